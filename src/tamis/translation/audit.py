"""Audit a corpus outside the pipeline, and try the strict filter on it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tamis.cleaning.audit.findings import Findings, audit_table
from tamis.cleaning.filtering import divide, examples_by_reason
from tamis.cleaning.measure import Context
from tamis.cleaning.rules import first_reasons
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.cleaning.settings import ScoreSettings
from tamis.common.settings import Seed
from tamis.corpus.files import read_corpus
from tamis.corpus.formats.aligned import UnequalLinesError
from tamis.corpus.formats.rows import Reading
from tamis.corpus.paths import CorpusFiles, find_files
from tamis.corpus.settings import Languages, ReadingSettings
from tamis.corpus.tables import count_rows, in_full_batches, read_batches, write_table
from tamis.errors import UserError
from tamis.pipeline.params import default_params
from tamis.pipeline.plugins import plugin_measures
from tamis.translation.stages.cleaning import read_filtering

PRESET = "strict"


@dataclass(frozen=True)
class Report:
    languages: Languages
    findings: Findings
    counts: dict[str, Any]
    examples: dict[str, list[dict[str, Any]]]  # by reason
    unequal_lines: UnequalLinesError | None
    has_several_files: bool

    def as_json(self) -> dict[str, Any]:
        shifts = map(asdict, self.findings.shifted)
        shown = ("first_line", "last_line", "offset", *["origin"] * self.has_several_files)
        return {
            "shifted": [{key: shift[key] for key in shown} for shift in shifts],
            "swapped": bool(self.findings.swapped),
            "unequal_line_counts": bool(self.unequal_lines),
            **self.counts,
            "examples": self.examples,
        }


def examine(names: Sequence[Path], src: str, tgt: str, **reading: Any) -> Report:
    """`names` are two aligned files, their prefix, or one file with both sides."""
    try:
        languages = Languages(src, tgt)
        settings = ReadingSettings(**reading)
    except ValueError as error:
        raise UserError(f"{error}.") from None
    if len(names) == 1:
        files = find_files(str(names[0]), languages, Path.cwd(), given_in="the name")
    else:
        files = CorpusFiles.of_sides(" and ".join(map(str, names)), *names)
    with TemporaryDirectory() as scratch:
        return _examine(files, Reading(languages, settings), Path(scratch))


def _examine(files: CorpusFiles, reading: Reading, scratch: Path) -> Report:
    params, languages = default_params(), reading.languages
    table, scores, rejected = scratch / "pairs", scratch / "scores", scratch / "rejected"
    unequal_lines = None

    def batches() -> Iterator[pl.DataFrame]:
        # Files of unequal length are the likeliest to be shifted, so what they share is examined.
        nonlocal unequal_lines
        try:
            yield from read_corpus(files, reading)
        except UnequalLinesError as error:
            unequal_lines = error

    write_table(table, in_full_batches(batches()))
    findings = audit_table(table, languages)
    settings, seed = params.get("score", ScoreSettings), params.get("corpus.seed", Seed)
    context = Context(languages, settings, seed, shifted=findings.in_shifted_run())
    measures = [*built_in_measures(), *plugin_measures(params)]
    score_table(lambda: read_batches(table), count_rows(table), measures, context, scores)
    reasons = first_reasons(read_batches(scores), *read_filtering(params, PRESET, scores))
    tally = divide(read_batches(table), reasons, scratch / "kept", rejected)
    several = any(origin != files.name for origin, _, _ in tally.counts)
    shown = ("src", "tgt", "line", *["origin"] * several)
    found = examples_by_reason(rejected).items()
    examples = {why: [{key: pair[key] for key in shown} for pair in pairs] for why, pairs in found}
    return Report(languages, findings, tally.metrics(), examples, unequal_lines, several)
