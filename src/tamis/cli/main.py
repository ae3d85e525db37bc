"""The commands and their options. Each imports its work only when it runs, so help is quick."""

import gc
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from tamis.decoding.settings import MAX_BEAM
from tamis.errors import UserError, plain_errors
from tamis.pipeline import layout

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


class StrictCommand(TyperCommand):
    """Of an option that is given twice, Typer would take the last and say nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in (option for option in given if given.count(option) > 1):
            if not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} is given more than once, but takes one value.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        gc.set_threshold(200_000)  # as for a stage
        with plain_errors():
            return super().invoke(ctx)


command = partial(app.command, cls=StrictCommand)

FINAL_MODEL = str(layout.FINAL)
ModelFolder = Annotated[str, Option(metavar="DIR|NAME", help="A folder, or a Hub name.")]
ClusterAddress = Annotated[
    str | None, Option(metavar="ADDRESS", help="Of a Dask scheduler, whose workers do the work.")
]
AsJson = Annotated[bool, Option("--json", help="Print the report as JSON.")]
AsMarkdown = Annotated[bool, Option("--markdown", help="Print it for a pull request.")]
AsLatex = Annotated[bool, Option("--latex", help="Print its tables for a paper.")]
References = Annotated[
    list[Path] | None, Option(metavar="FILE", help="References. For runs, besides the set's own.")
]
LanguageModelName = Annotated[
    Literal["ngram", "neural_ngram", "gpt", "mixture"] | None,
    Option(help="Be about this language model, not about translation."),
]
AnyLanguageModel = Annotated[
    str,
    Option(metavar="NAME|DIR", help="ngram, neural_ngram, gpt, mixture, a folder, or a Hub name."),
]
CorpusName = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="A file of pairs, the prefix of two, a folder or a glob."),
]
Documents = Annotated[
    Path | None,
    Option(metavar="FILE", help="Each test line's document. Documents are resampled whole."),
]
MetricName = Annotated[
    str | None,
    Option(metavar="NAME", help="What decides, if not BLEU: chrf, chrf++, ter, bits_per_byte…"),
]
PipelineName = Annotated[Literal["translation", "lm"], Argument(help="lm: language models.")]
TextFile = Annotated[Path, Argument(help="UTF-8 text, or - for standard input.")]
PageFile = Annotated[Path | None, Option(metavar="FILE", help="Also write an offline page.")]
SourceCode = Annotated[str, Option(metavar="CODE", help="The source language.")]
TargetCode = Annotated[str, Option(metavar="CODE", help="The target language.")]
Encoding = Annotated[str, Option(metavar="NAME", help="Of plain text files.")]
Column = Annotated[str | None, Option(metavar="NAME", help="A name, or a number from 1.")]


def _columns(**given: str | None) -> dict[str, int | str | None]:
    return {key: int(n) if n and n.isdecimal() and int(n) else n for key, n in given.items()}


def _style(**asked: bool) -> Any:
    if len(chosen := [name for name in asked if asked[name]]) > 1:
        raise UserError(f"Choose one of --{chosen[0]} and --{chosen[1]}.")
    return chosen[0] if chosen else "text"


@app.callback()
def tamis() -> None:
    """Check a corpus, use the models that `dvc repro` trains on it, and compare them."""


@command()
def init(
    folder: Annotated[Path, Argument(help="New, or without a pipeline of its own.")],
    train: CorpusName = None,
    valid: CorpusName = None,
    test: CorpusName = None,
    src: Annotated[str | None, Option(metavar="CODE", help="The source language.")] = None,
    tgt: Annotated[str | None, Option(metavar="CODE", help="The target language.")] = None,
    text: Annotated[
        list[Path] | None, Option(metavar="FILE|DIR", help="For the language models.")
    ] = None,
) -> None:
    """Make a git and DVC project. Without a corpus of your own, it runs the demo."""
    from tamis.project.creation import create_project

    splits = {"train": train, "valid": valid, "test": test}
    corpus = {split: names for split, names in splits.items() if names}
    create_project(folder, corpus, src, tgt, text or [])


@command()
def upgrade() -> None:
    """Bring this project's pipeline files up to the installed Tamis, and keep your edits."""
    from tamis.project.creation import upgrade_project

    upgrade_project(Path())


@command()
def enable(pipeline: PipelineName) -> None:
    """Switch a pipeline on. If the other one has never run here, that is switched off."""
    from tamis.project.creation import enable_pipeline

    enable_pipeline(Path(), pipeline)


@command()
def disable(pipeline: PipelineName) -> None:
    """Switch off a pipeline that you do not use, so that DVC does not look for its outputs."""
    from tamis.project.creation import disable_pipeline

    disable_pipeline(Path(), pipeline)


@command()
def translate(
    file: Annotated[
        Path | None, Argument(help="UTF-8 text, or a PO or XLIFF file. Standard input if left out.")
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="A new file, instead of standard output.")
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="DIR|NAME", help="models/final if left out. Several are an ensemble."),
    ] = None,
    beam: Annotated[
        int | None,
        Option(min=1, max=MAX_BEAM, metavar="N", help="Instead of the model's own; 1 is greedy."),
    ] = None,
    domain: Annotated[
        str | None, Option(metavar="NAME", help="Translate like the corpus with this tag.")
    ] = None,
    glossary: Annotated[
        Path | None, Option(metavar="FILE", help="A table of terms that must be used.")
    ] = None,
    n_best: Annotated[
        int | None, Option(min=1, max=MAX_BEAM, metavar="N", help="Translations of each line.")
    ] = None,
    sample: Annotated[bool, Option("--sample", help="Draw translations at random.")] = False,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="To repeat a sample.")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Each line's text, confidence and warnings.")
    ] = False,
) -> None:
    """Translate text, one line out for each line in, or fill a PO or XLIFF file."""
    from tamis.cli.translate import translate_input

    translate_input(
        file,
        output,
        model or [FINAL_MODEL],
        beam=beam,
        domain=domain,
        glossary=glossary,
        n_best=n_best,
        sample=sample,
        seed=seed,
        as_json=as_json,
    )


@command()
def attention(
    sentence: Annotated[str, Argument(help="In the model's source language.")],
    model: ModelFolder = FINAL_MODEL,
    layer: Annotated[
        int | None, Option(min=1, metavar="N", help="Draw this layer, not the mean of all.")
    ] = None,
    html: PageFile = None,
) -> None:
    """Translate a sentence, draw the cross-attention, and give its entropy by layer."""
    from tamis.cli.attention import draw_attention

    draw_attention(sentence, model, layer, html)


@command()
def audit(
    file: Annotated[Path, Argument(help="The source file, or any other corpus.")],
    target_file: Annotated[Path | None, Argument(help="Line-aligned with the first.")] = None,
    *,
    src: SourceCode,
    tgt: TargetCode,
    as_json: AsJson = False,
    encoding: Encoding = "UTF-8",
    src_column: Column = None,
    tgt_column: Column = None,
) -> None:
    """Find shifted lines and swapped sides, and show what the strict filter would drop.

    Exits with 1 for a shift or a swap, 2 for input that cannot be read, and otherwise 0.
    """
    with plain_errors(status=2):
        from tamis.cli.audit import audit_files

        columns = _columns(src_column=src_column, tgt_column=tgt_column)
        files = [file, target_file] if target_file else [file]
        status = audit_files(files, src, tgt, as_json, encoding=encoding, **columns)
    raise typer.Exit(status)


@command()
def clean(
    files: Annotated[
        list[str], Argument(help="Corpora. Two files such as a.en and a.fr are the sides of one.")
    ],
    src: SourceCode,
    tgt: TargetCode,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")],
    preset: Annotated[str, Option(metavar="NAME", help="strict, loose or none.")] = "strict",
    trusted: Annotated[
        list[str] | None, Option(metavar="FILE", help="Clean pairs to learn the languages from.")
    ] = None,
    held_out: Annotated[
        list[str] | None, Option(metavar="FILE", help="A valid or test set to keep out.")
    ] = None,
    overrides: Annotated[
        Path | None, Option(metavar="FILE", help="Your marks, saved from the review page.")
    ] = None,
    kind: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="text, tsv, csv, xlsx, jsonl, json, parquet, tmx or po.",
        ),
    ] = None,
    params: Annotated[
        list[str] | None,
        Option(
            "--set-param", "-S", metavar="KEY=VALUE", help="Such as filter.strict.max_words=80."
        ),
    ] = None,
    as_json: AsJson = False,
    encoding: Encoding = "UTF-8",
    src_column: Column = None,
    tgt_column: Column = None,
    score_column: Column = None,
    cluster: ClusterAddress = None,
) -> None:
    """Repair and filter a corpus. Write the kept and rejected pairs, scores and a review page."""
    from tamis.cli.clean import clean_and_print

    options = {"src": src, "tgt": tgt, "preset": preset, "format": kind, "encoding": encoding}
    named = {"trusted": trusted or [], "held_out": held_out or [], "overrides": overrides}
    columns = _columns(src_column=src_column, tgt_column=tgt_column, score_column=score_column)
    clean_and_print(
        files, out, params or [], as_json, cluster=cluster, **options, **named, **columns
    )


@command()
def compare(
    systems: Annotated[
        list[str],
        Argument(
            metavar="A [B]...",
            help="Commits, tags, experiments or `workspace`, which is B if left out. With --ref "
            "and --lang, text files. Changes are from A to B, and three or more are ranked.",
        ),
    ],
    ref: References = None,
    lang: Annotated[
        str | None, Option(metavar="CODE", help="The language of those references.")
    ] = None,
    source: Annotated[
        Path | None, Option(metavar="FILE", help="Their sources, for your plug-ins' metrics.")
    ] = None,
    on: Annotated[
        str, Option("--set", metavar="NAME", help="test, valid, or an extra test set.")
    ] = "test",
    metric: MetricName = None,
    documents: Documents = None,
    tokenize: Annotated[
        str | None, Option(metavar="NAME", help="sacreBLEU's tokenizer, such as ja-mecab.")
    ] = None,
    lm: LanguageModelName = None,
    as_json: AsJson = False,
    markdown: AsMarkdown = False,
    latex: AsLatex = False,
    html: PageFile = None,
    svg: Annotated[Path | None, Option(metavar="DIR", help="A new folder for the figure.")] = None,
) -> None:
    """Say whether runs really differ, and what else changed between them."""
    from tamis.cli.compare import compare_and_print
    from tamis.experiments.scored import Scoring

    scoring = Scoring(metric, documents, tokenize, tuple(ref or ()))
    style = _style(json=as_json, markdown=markdown, latex=latex)
    compare_and_print(systems, lang, source, on, scoring, lm, style, html, svg)


@command()
def study(
    params: Annotated[
        list[str] | None,
        Option(
            "--set-param",
            "-S",
            metavar="KEY=A,B",
            help="A factor, or with one value a constant. For --search, also KEY=LOW..HIGH.",
        ),
    ] = None,
    ablate: Annotated[
        Literal["rules", "corpora"] | None, Option(help="Leave each one out in turn.")
    ] = None,
    control: Annotated[
        bool, Option("--control", help="Also drop as many pairs at random.")
    ] = False,
    search: Annotated[
        bool, Option("--search", help="Find the filter's thresholds, or the params given by -S.")
    ] = False,
    runs: Annotated[
        int | None, Option(min=2, metavar="N", help="A search's trials. 16 if it has no limit.")
    ] = None,
    minutes: Annotated[
        float | None, Option(min=0.1, metavar="M", help="For a search and its confirmation.")
    ] = None,
    seeds: Annotated[int, Option(min=1, metavar="N", help="Runs of each arm.")] = 3,
    name: Annotated[
        str | None, Option(help="Of its folder in studies/, and its experiments.")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Runs at once. If left out, one a GPU or core.")
    ] = None,
    cluster: ClusterAddress = None,
    metric: MetricName = None,
    documents: Documents = None,
    lm: LanguageModelName = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Prepare the data and estimate the time only.")
    ] = False,
    ref: References = None,
    markdown: AsMarkdown = False,
    latex: AsLatex = False,
) -> None:
    """Run experiments with several seeds, and say which effects are real."""
    from tamis.cli.study import plan, study_and_print
    from tamis.experiments.scored import Scoring

    grid, design = plan(params or [], seeds, ablate, control, search, runs, minutes)
    scoring, style = (
        Scoring(metric, documents, None, tuple(ref or ())),
        _style(markdown=markdown, latex=latex),
    )
    study_and_print(grid, design, name, jobs, cluster, scoring, lm, dry_run, style)


@command()
def generate(
    prompt: Annotated[str, Argument(help="The text to go on from.")] = "",
    model: AnyLanguageModel = "gpt",
    greedy: Annotated[bool, Option("--greedy", help="Always the likeliest token.")] = False,
    temperature: Annotated[float | None, Option(min=0, metavar="T")] = None,
    top_k: Annotated[int | None, Option(min=1, metavar="N")] = None,
    top_p: Annotated[float | None, Option(min=0, max=1, metavar="P")] = None,
    max_tokens: Annotated[int | None, Option(min=1, metavar="N")] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="To repeat a text.")] = None,
) -> None:
    """Write text with a language model. The defaults are lm.generate in params.yaml."""
    from tamis.cli.language import write_text

    limits = {"top_k": top_k, "top_p": top_p, "max_tokens": max_tokens}
    write_text(model, prompt, seed, temperature=0.0 if greedy else temperature, **limits)


@command()
def perplexity(
    file: TextFile,
    model: AnyLanguageModel = "gpt",
    lines: Annotated[bool, Option("--lines", help="Score each line alone.")] = False,
    stride: Annotated[
        int | None, Option(min=1, metavar="N", help="Tokens between a GPT's windows.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a text: cross-entropy in nats a token, perplexity, and bits per byte."""
    from tamis.cli.language import print_perplexity

    print_perplexity(model, file, lines, stride, as_json)


@command()
def tokens(file: TextFile, model: AnyLanguageModel = "ngram", as_json: AsJson = False) -> None:
    """Show how a language model's tokenizer cuts a text, and the text's commonest words."""
    from tamis.cli.language import print_tokens

    print_tokens(model, file, as_json)


@command()
def estimate(
    preset: Annotated[str | None, Argument(help="The one in use if left out.")] = None,
    translation: Annotated[
        bool, Option("--translation", help="A preset of `model`, not of `lm.gpt`.")
    ] = False,
    vocab_size: Annotated[int | None, Option(min=1, metavar="N")] = None,
    context: Annotated[int | None, Option(min=2, metavar="N", help="In tokens.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count a preset's parameters, FLOPs and cache, for each kind of attention."""
    from tamis.cli.estimate import print_estimate

    print_estimate(preset, translation, vocab_size, context, as_json)


@command()
def export(
    out: Annotated[Path, Argument(help="The file or folder to write.")],
    kind: Annotated[Literal["ctranslate2", "huggingface", "arpa"], Option("--format")],
    model: Annotated[
        str | None, Option(metavar="NAME|DIR", help="ngram or models/final if left out.")
    ] = None,
    weights: Annotated[Literal["float32", "int8"], Option(help="For ctranslate2.")] = "float32",
) -> None:
    """Write a model for CTranslate2 or the Hugging Face Hub, or n-grams as ARPA."""
    from tamis.cli.export import export_arpa, export_ctranslate2, export_huggingface

    if kind == "ctranslate2":
        export_ctranslate2(model or FINAL_MODEL, out, weights)
    elif weights != "float32":
        raise UserError(f"Only ctranslate2 has {weights} weights. Leave --weights out.")
    elif kind == "huggingface":
        export_huggingface(model or FINAL_MODEL, out)
    else:
        export_arpa(model or "ngram", out)


@command()
def summary(lm: Annotated[bool, Option("--lm", help="Of the language models.")] = False) -> None:
    """Show the last run's scores, and what to try next."""
    from tamis.cli.summary import print_ranking, print_summary

    (print_ranking if lm else print_summary)()
