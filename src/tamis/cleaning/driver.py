"""Repair, score and filter the tables in a folder: a project's, or a command's own."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tamis.cleaning.audit.findings import Findings
from tamis.cleaning.filtering import decide, divide, refuse_emptying, report_unusual_drops
from tamis.cleaning.measure import SIDES, Context, Filtering, Rule
from tamis.cleaning.measures.word_models import read_in_domain
from tamis.cleaning.overrides import Overrides
from tamis.cleaning.plugins import plugin_measures, plugin_rules
from tamis.cleaning.repairs import find_repairs
from tamis.cleaning.review.page import Review
from tamis.cleaning.rules import all_rules, thresholds_kind
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.cleaning.settings import AuditSettings, RepairSettings, ScoreSettings, Selection
from tamis.cleaning.trusted import read_trusted
from tamis.cleaning.verdicts import Verdicts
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

# By a corpus's name: the name of its own preset, and the thresholds that are written there.
CorpusFilters = Mapping[str, tuple[str, Mapping[str, Any]]]


def complete_tables(folder: Path, findings: Findings, origins: Origins) -> None:
    """For a command, which has only read a corpus: write the rest that the steps below read."""
    findings.write(folder / layout.AUDIT)
    origins.write(folder / layout.ORIGINS)
    for path in (layout.NOISE, *layout.RAW.values()):
        if not (folder / path).exists():
            write_table(folder / path, [])


def repair_table(params: Params, folder: Path) -> None:
    names = [name for name, is_on in asdict(params.get("repair", RepairSettings)).items() if is_on]
    shards = shards_of(folder / layout.RAW["train"])
    write_shards(
        "Repairing pairs", partial(find_repairs, names=names), shards, folder / layout.REPAIRS
    )


def repaired_pairs(folder: Path) -> list[Shard]:
    return shards_of(folder / layout.RAW["train"], folder / layout.REPAIRS)


def training_pairs(folder: Path) -> list[Shard]:
    return shards_of(folder / layout.RAW["train"], folder / layout.REPAIRS, folder / layout.NOISE)


def score_tables(
    params: Params, folder: Path, trusted: Sequence[tuple[CorpusFiles, Reading]]
) -> None:
    settings, seed = params.get("score", ScoreSettings), params.get("corpus.seed", Seed)
    held_out = (read_table(folder / layout.RAW[name]).select(SIDES) for name in layout.HELD_OUT)
    languages, text = params.get("corpus", Languages), named_file(params, "score.in_domain")
    context = Context(
        languages,
        settings,
        seed,
        held_out=pl.concat(held_out),
        trusted=read_trusted(trusted, languages, settings.sample_pairs, seed),
        shifted=Findings.read(folder / layout.AUDIT).in_shifted_run(),
        origins=Origins.read(folder / layout.ORIGINS),
        in_domain=read_in_domain(text, settings.sample_pairs, seed) if text else None,
        tell=lambda text: warn(text, text),
        device=params.get("device", DeviceName),
    )
    measures = [*built_in_measures(), *plugin_measures(params)]
    score_table(training_pairs(folder), measures, context, folder / layout.SCORES)


def written_thresholds(params: Params, preset: str, rules: list[Rule]) -> dict[str, Any]:
    key = f"filter.{preset}"
    thresholds = asdict(params.get(key, thresholds_kind(rules)))
    return {name: thresholds[name] for name in thresholds if name in params.tree["filter"][preset]}


def read_filtering(params: Params, preset: str, scores: Path) -> tuple[list[Rule], Filtering]:
    rules = all_rules(plugin_rules(pl.read_parquet_schema(scores)))
    thresholds = written_thresholds(params, preset, rules)
    return rules, Filtering(preset, thresholds, params.get("model.max_bytes", Count))


def filtering_in_use(
    params: Params, scores: Path, origins: Origins, own_filters: CorpusFilters
) -> tuple[list[Rule], Filtering]:
    rules, filtering = read_filtering(params, params.preset_name("filter"), scores)
    filtering = replace(filtering, keep_shifted=params.get("audit", AuditSettings).action == "keep")
    by_origin = {
        origin: replace(filtering, preset=preset, thresholds=thresholds)
        for corpus, (preset, thresholds) in own_filters.items()
        for origin in origins.files_of(corpus)
    }
    return rules, replace(filtering, by_origin=by_origin)


def filter_tables(
    params: Params, folder: Path, own_filters: CorpusFilters, command: tuple[str, str]
) -> tuple[Verdicts, dict[str, Any]]:
    """Write the kept and rejected pairs and the review page. Also returns the counts."""
    scores, origins = folder / layout.SCORES, Origins.read(folder / layout.ORIGINS)
    rules, filtering = filtering_in_use(params, scores, origins, own_filters)
    selection, seed = params.get("filter", Selection), params.get("corpus.seed", Seed)
    path = named_file(params, "filter.overrides")
    overrides = Overrides.read(path) if path else Overrides()
    pairs = training_pairs(folder)
    marks = overrides.marks(pairs) if overrides.actions else None
    verdicts = decide(scores, rules, filtering, selection, seed, marks)
    review, tables = (
        Review(rules, filtering, verdicts, seed, folder / layout.REPAIRS),
        (folder / layout.KEPT, folder / layout.REJECTED),
    )
    tally, shown = divide(pairs, verdicts, tables, origins, review.rows)
    refuse_emptying(tally, rules, filtering.preset)
    counts, languages = tally.metrics(origins), params.get("corpus", Languages)
    review.write(folder / layout.REVIEW, shown, languages, counts, overrides, command)
    report_unusual_drops(tally, rules, filtering, origins)
    if marks and marks.unmatched:
        say(f"Note: the corpus lacks {marks.unmatched:,} of the pairs in {path}.")
    for rule in rules:
        if rule.is_firm and (count := tally.marked_to_keep[rule.reason]):
            say(f"Note: '{rule.reason}' still drops {count:,} marked to keep.")
    return verdicts, counts


def summary(counts: Mapping[str, Any]) -> str:
    dropped, repaired = (
        ", ".join(f"{count:,} {name}" for name, count in counts[key].items() if count)
        for key in ("dropped", "repaired")
    )
    kept, raw = counts["pairs"]["kept"], counts["pairs"]["raw"]
    text = f"Kept {kept:,} of {raw:,} pairs. Dropped: {dropped or 'none'}."
    return f"{text} Repaired: {repaired}." if repaired else text
