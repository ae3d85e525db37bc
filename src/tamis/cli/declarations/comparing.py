"""The commands that show a run's scores, and compare runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from tamis.cli.declarations.options import AsJson, ClusterAddress, PageFile
from tamis.errors import UserError

AsMarkdown = Annotated[
    bool, Option("--markdown", help="Print the report as Markdown, such as for a pull request.")
]
AsLatex = Annotated[bool, Option("--latex", help="Print the report's tables as LaTeX.")]
References = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE",
        help="A file of reference translations. For runs, it is used besides the set's own. "
        "Repeat the option for several.",
    ),
]
MetricName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The metric that decides the verdict instead of BLEU, such as chrf, chrf++, ter "
        "or bits_per_byte.",
    ),
]
Documents = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A file that names each test line's document. The significance test then "
        "resamples whole documents.",
    ),
]
LanguageModelName = Annotated[
    Literal["ngram", "neural_ngram", "gpt", "mixture"] | None,
    Option(
        metavar="NAME",
        help="Compare this language model instead of the translation model: ngram, "
        "neural_ngram, gpt or mixture.",
    ),
]


def _style(**flags: bool) -> Any:
    """Return the name of the one flag that is set, or "text" if none is."""
    chosen = [name for name, is_set in flags.items() if is_set]
    if len(chosen) > 1:
        raise UserError(f"Choose one of --{chosen[0]} and --{chosen[1]}.")
    return chosen[0] if chosen else "text"


def summary(
    lm: Annotated[
        bool,
        Option("--lm", help="Rank the language models instead of showing the translation scores."),
    ] = False,
) -> None:
    """Show the last run's scores, and what to try next."""
    from tamis.cli.summary import print_ranking, print_summary

    if lm:
        print_ranking()
    else:
        print_summary()


def compare(
    systems: Annotated[
        list[str],
        Argument(
            metavar="SYSTEMS",
            help="The runs to compare, each a commit, a tag, an experiment or `workspace`. "
            "Changes are given from the first (A) to the second (B), which is the workspace by "
            "default. Three or more are ranked. With --ref and --lang, they are files of "
            "translations instead.",
        ),
    ],
    ref: References = None,
    lang: Annotated[
        str | None,
        Option(metavar="CODE", help="The language of the references, when files are compared."),
    ] = None,
    source: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The source lines, when files are compared by a plug-in's metric."
        ),
    ] = None,
    on: Annotated[
        str,
        Option(
            "--set",
            metavar="NAME",
            help="The set to compare on: test, valid, or the name of an extra test set.",
        ),
    ] = "test",
    metric: MetricName = None,
    documents: Documents = None,
    tokenize: Annotated[
        str | None,
        Option(metavar="NAME", help="The sacreBLEU tokenizer to score with, such as ja-mecab."),
    ] = None,
    lm: LanguageModelName = None,
    as_json: AsJson = False,
    markdown: AsMarkdown = False,
    latex: AsLatex = False,
    html: PageFile = None,
    svg: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write the figure as SVG, into this new folder."),
    ] = None,
) -> None:
    """Say whether the scores of runs really differ, and what else changed between them."""
    from tamis.cli.compare import compare_and_print
    from tamis.experiments.scored import Scoring

    scoring = Scoring(metric, documents, tokenize, tuple(ref or ()))
    style = _style(json=as_json, markdown=markdown, latex=latex)
    compare_and_print(systems, lang, source, on, scoring, lm, style, html, svg)


def study(
    params: Annotated[
        list[str] | None,
        Option(
            "--set-param",
            "-S",
            metavar="KEY=A,B",
            help="A param and the values to try. A single value is set for all runs. With "
            "--search, KEY=LOW..HIGH gives a range.",
        ),
    ] = None,
    ablate: Annotated[
        Literal["rules", "corpora"] | None,
        Option(
            metavar="rules|corpora",
            help="Leave out each of the filter's rules, or each training corpus, in turn.",
        ),
    ] = None,
    control: Annotated[
        bool,
        Option(
            "--control",
            help="With --ablate, add runs that drop the same number of pairs at random.",
        ),
    ] = False,
    search: Annotated[
        bool,
        Option(
            "--search",
            help="Search for the best thresholds of the filter, or the best values of the params "
            "given by -S.",
        ),
    ] = False,
    runs: Annotated[
        int | None,
        Option(
            min=2,
            metavar="N",
            help="The number of trials for --search. It is 16 if --minutes is not given either.",
        ),
    ] = None,
    minutes: Annotated[
        float | None,
        Option(
            min=0.1,
            metavar="M",
            help="The time limit for --search, including the runs that confirm its result.",
        ),
    ] = None,
    seeds: Annotated[
        int, Option(min=1, metavar="N", help="The number of seeds to train each setting with.")
    ] = 3,
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="NAME",
            help="The name of the study's folder in studies/, and of its experiments.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="The number of runs at once. By default there is one for each GPU or core.",
        ),
    ] = None,
    cluster: ClusterAddress = None,
    metric: MetricName = None,
    documents: Documents = None,
    lm: LanguageModelName = None,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run", help="Only prepare the data and estimate how long the study would take."
        ),
    ] = False,
    ref: References = None,
    markdown: AsMarkdown = False,
    latex: AsLatex = False,
) -> None:
    """Train several settings with several seeds each, and say which effects are real."""
    from tamis.cli.study import plan, study_and_print
    from tamis.experiments.scored import Scoring

    grid, design = plan(params or [], seeds, ablate, control, search, runs, minutes)
    scoring = Scoring(metric, documents, None, tuple(ref or ()))
    style = _style(markdown=markdown, latex=latex)
    study_and_print(grid, design, name, jobs, cluster, scoring, lm, dry_run, style)
