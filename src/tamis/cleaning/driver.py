"""The driver repairs, scores and filters tables of pairs. All cleaning goes through it.

Its callers are the pipeline's stages, `tamis clean`, `tamis audit` and the code that filters
synthetic pairs. A `folder` is laid out like a project: it is the project itself, or a command's
temporary folder.

The steps are separate functions, because a stage reruns whenever any code that it can reach
changes. That way a change to filtering does not rerun scoring.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tamis.cleaning.audit.findings import Findings
from tamis.cleaning.filtering import Tally, decide, divide, refuse_emptying, report_unusual_drops
from tamis.cleaning.measure import SIDES, Context, Filtering, Rule
from tamis.cleaning.measures.word_models import read_in_domain
from tamis.cleaning.overrides import Overrides
from tamis.cleaning.plugins import plugin_measures, plugin_rules
from tamis.cleaning.repairs import find_repairs
from tamis.cleaning.review.page import Review
from tamis.cleaning.rules import all_rules, thresholds_type
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.cleaning.settings import AuditSettings, RepairSettings, ScoreSettings, Selection
from tamis.cleaning.trusted import read_trusted
from tamis.cleaning.verdicts import Verdicts, apply_rules
from tamis.common.findings import warn
from tamis.common.progress import say
from tamis.common.settings import Count, DeviceName, Seed
from tamis.corpus.formats.rows import Reading
from tamis.corpus.origins import Origins
from tamis.corpus.shards import Shard, shards_of, write_shards
from tamis.corpus.sources.paths import CorpusFiles
from tamis.corpus.tables import read_table, write_table
from tamis.pipeline import layout
from tamis.pipeline.inputs import named_file
from tamis.pipeline.params import Params
from tamis.text.languages import Languages

# This maps each corpus that names its own filter preset to that preset's name and thresholds.
CorpusFilters = Mapping[str, tuple[str, Mapping[str, Any]]]


# The tables in a folder


def complete_tables(folder: Path, findings: Findings, origins: Origins) -> None:
    """Write the other files that scoring and filtering need, once a corpus is in `folder`.

    This is for commands that run outside the pipeline. The audit's findings and the origins are
    written. The noise table and any missing held-out sets are written empty.
    """
    findings.write(folder / layout.AUDIT)
    origins.write(folder / layout.ORIGINS)
    for path in (layout.NOISE, *layout.RAW.values()):
        if not (folder / path).exists():
            write_table(folder / path, [])


def repaired_pairs(folder: Path) -> list[Shard]:
    """Return the shards of the training table, with the repairs applied."""
    return shards_of(folder / layout.RAW["train"], folder / layout.REPAIRS)


def training_pairs(folder: Path) -> list[Shard]:
    """Return the shards of the training table, with the repairs and any injected noise applied."""
    return shards_of(folder / layout.RAW["train"], folder / layout.REPAIRS, folder / layout.NOISE)


def held_out_pairs(folder: Path) -> pl.DataFrame:
    """Return the sources and targets of all held-out sets, in one frame."""
    tables = [read_table(folder / layout.RAW[name]) for name in layout.HELD_OUT]
    return pl.concat(table.select(SIDES) for table in tables)


# Repairing


def enabled_repairs(params: Params) -> list[str]:
    """Return the names of the repairs that are switched on in the `repair` section."""
    switches = asdict(params.get("repair", RepairSettings))
    return [name for name, is_on in switches.items() if is_on]


def repair_table(params: Params, folder: Path) -> None:
    """Write the table of the training pairs that a repair changes."""
    repair_shard = partial(find_repairs, names=enabled_repairs(params))
    shards = shards_of(folder / layout.RAW["train"])
    write_shards("Repairing pairs", repair_shard, shards, folder / layout.REPAIRS)


# Scoring


def write_scores(
    params: Params,
    folder: Path,
    pairs: Sequence[Shard],
    scores: Path,
    *,
    trusted: pl.DataFrame,
    tell: Callable[[str], object],
    shifted: pl.Expr | None = None,
    in_domain: pl.Series | None = None,
) -> None:
    """Apply the built-in and plug-in measures to `pairs`, and write the score table to `scores`.

    The held-out sets and the origins are read from `folder`. The keyword arguments become the
    fields of the measures' `Context` that have the same names.
    """
    context = Context(
        params.get("corpus", Languages),
        params.get("score", ScoreSettings),
        params.get("corpus.seed", Seed),
        held_out=held_out_pairs(folder),
        trusted=trusted,
        shifted=pl.lit(False) if shifted is None else shifted,
        origins=Origins.read(folder / layout.ORIGINS),
        in_domain=in_domain,
        tell=tell,
        device=params.get("device", DeviceName),
    )
    measures = [*built_in_measures(), *plugin_measures(params)]
    score_table(pairs, measures, context, scores)


def score_tables(
    params: Params, folder: Path, trusted: Sequence[tuple[CorpusFiles, Reading]]
) -> None:
    """Score the folder's training pairs, using the trusted corpora and any in-domain text."""
    sample_size = params.get("score", ScoreSettings).sample_pairs
    seed = params.get("corpus.seed", Seed)
    languages = params.get("corpus", Languages)
    domain_text = named_file(params, "score.in_domain")
    write_scores(
        params,
        folder,
        training_pairs(folder),
        folder / layout.SCORES,
        trusted=read_trusted(trusted, languages, sample_size, seed),
        tell=lambda text: warn(text, text),
        shifted=Findings.read(folder / layout.AUDIT).in_shifted_run(),
        in_domain=read_in_domain(domain_text, sample_size, seed) if domain_text else None,
    )


# Filtering


def written_thresholds(params: Params, preset: str, rules: list[Rule]) -> dict[str, Any]:
    """Validate a filter preset, and return the thresholds that params.yaml spells out for it."""
    thresholds = asdict(params.get(f"filter.{preset}", thresholds_type(rules)))
    written = params.tree["filter"][preset]
    return {name: value for name, value in thresholds.items() if name in written}


def read_filtering(params: Params, preset: str, scores: Path) -> tuple[list[Rule], Filtering]:
    """Return the rules that apply to a score table, and the thresholds of the named preset."""
    rules = all_rules(plugin_rules(pl.read_parquet_schema(scores)))
    thresholds = written_thresholds(params, preset, rules)
    return rules, Filtering(preset, thresholds, params.get("model.max_bytes", Count))


def filtering_in_use(
    params: Params, scores: Path, origins: Origins, corpus_filters: CorpusFilters
) -> tuple[list[Rule], Filtering]:
    """Return the rules, and the thresholds of `filter.preset` and of each corpus's own preset."""
    rules, filtering = read_filtering(params, params.preset_name("filter"), scores)
    keep_shifted = params.get("audit", AuditSettings).action == "keep"
    filtering = replace(filtering, keep_shifted=keep_shifted)
    by_origin = {
        origin: replace(filtering, preset=preset, thresholds=thresholds)
        for corpus, (preset, thresholds) in corpus_filters.items()
        for origin in origins.files_of(corpus)
    }
    return rules, replace(filtering, by_origin=by_origin)


def filter_by_rules(
    params: Params,
    folder: Path,
    pairs: Sequence[Shard],
    scores: Path,
    corpus_filters: CorpusFilters,
    outputs: tuple[Path, Path],
) -> Tally:
    """Write the kept and the rejected `pairs` to the two `outputs`, and return their counts.

    Only the rules decide. Unlike `filter_tables`, this applies no overrides and no selection,
    which are about the user's training corpus, and it writes no review page.
    """
    origins = Origins.read(folder / layout.ORIGINS)
    rules, filtering = filtering_in_use(params, scores, origins, corpus_filters)
    tally, _ = divide(pairs, apply_rules(scores, rules, filtering), outputs)
    return tally


def filter_tables(
    params: Params, folder: Path, corpus_filters: CorpusFilters, command: tuple[str, str]
) -> tuple[Verdicts, dict[str, Any]]:
    """Filter the folder's training pairs, and write the two tables and the review page.

    Return the verdicts, and the counts for metrics/filter.json. `command` is shown on the page:
    it has the command that filters again, and that command's option for the overrides.
    """
    scores = folder / layout.SCORES
    origins = Origins.read(folder / layout.ORIGINS)
    rules, filtering = filtering_in_use(params, scores, origins, corpus_filters)
    selection = params.get("filter", Selection)
    seed = params.get("corpus.seed", Seed)
    overrides_file = named_file(params, "filter.overrides")
    overrides = Overrides.read(overrides_file) if overrides_file else Overrides()

    pairs = training_pairs(folder)
    marks = overrides.marks(pairs) if overrides.actions else None
    verdicts = decide(scores, rules, filtering, selection, seed, marks)
    review = Review(rules, filtering, verdicts, seed, folder / layout.REPAIRS)
    outputs = folder / layout.KEPT, folder / layout.REJECTED
    tally, shown_pairs = divide(pairs, verdicts, outputs, origins, review.rows)
    refuse_emptying(tally, rules, filtering.preset)

    counts = tally.metrics(origins)
    languages = params.get("corpus", Languages)
    review.write(folder / layout.REVIEW, shown_pairs, languages, counts, overrides, command)
    report_unusual_drops(tally, rules, filtering, origins)
    if marks and marks.unmatched:
        say(f"Note: the corpus lacks {marks.unmatched:,} of the pairs in {overrides_file}.")
    for rule in rules:
        if rule.is_firm and (count := tally.marked_to_keep[rule.reason]):
            say(f"Note: '{rule.reason}' still drops {count:,} marked to keep.")
    return verdicts, counts


def summary(counts: Mapping[str, Any]) -> str:
    """Return one line that says how many pairs were kept, dropped and repaired."""
    kept, raw = counts["pairs"]["kept"], counts["pairs"]["raw"]
    dropped = list_counts(counts["dropped"])
    text = f"Kept {kept:,} of {raw:,} pairs. Dropped: {dropped or 'none'}."
    if repaired := list_counts(counts["repaired"]):
        text += f" Repaired: {repaired}."
    return text


def list_counts(counts: Mapping[str, int]) -> str:
    """Return the counts that are not zero as text, such as "1,200 duplicate, 3 leak"."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
