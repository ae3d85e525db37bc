"""Audit a corpus outside the pipeline, and try the strict filter on it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tamis.bounds import Count, Seed
from tamis.cleaning.audit import Findings, audit_table
from tamis.cleaning.examples import examples_by_reason
from tamis.cleaning.filtering import divide
from tamis.cleaning.rules import first_reasons, rules_for
from tamis.cleaning.scores import score_table
from tamis.cleaning.settings import ScoreSettings, Thresholds
from tamis.corpus.files import read_rows, to_batches
from tamis.corpus.formats.aligned import UnequalLinesError
from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.paths import find_files
from tamis.corpus.settings import Languages, ReadingSettings
from tamis.corpus.tables import PAIR_SCHEMA, count_rows, read_batches, write_table
from tamis.errors import UserError
from tamis.pipeline.params import default_params

PRESET = "strict"


@dataclass(frozen=True)
class Report:
    languages: Languages
    findings: Findings
    counts: dict[str, Any]
    examples: dict[str, list[dict[str, Any]]]  # by reason
    unequal_lines: UnequalLinesError | None

    def as_json(self) -> dict[str, Any]:
        shifts, shown = map(asdict, self.findings.shifted), ("first_line", "last_line", "offset")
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
    paths = list(names)
    if len(paths) == 1:
        paths = find_files(str(paths[0]), languages, Path.cwd(), given_in="the name")
    with TemporaryDirectory() as scratch:
        return _examine(paths, Reading(languages, settings), Path(scratch))


def _examine(paths: list[Path], reading: Reading, scratch: Path) -> Report:
    params, languages = default_params(), reading.languages
    table, scores, rejected = scratch / "pairs", scratch / "scores", scratch / "rejected"
    unequal_lines = None

    def rows() -> Iterator[Row]:
        # Files of unequal length are the likeliest to be shifted, so what they share is examined.
        nonlocal unequal_lines
        try:
            yield from read_rows(paths, reading)
        except UnequalLinesError as error:
            unequal_lines = error

    write_table(table, to_batches(rows(), " and ".join(map(str, paths)), with_scores=False))
    findings = audit_table(table, languages)
    score_table(
        lambda: read_batches(table),
        count_rows(table),
        pl.DataFrame(schema=PAIR_SCHEMA),
        findings.in_shifted_run(),
        languages,
        params.get("score", ScoreSettings),
        params.get("corpus.seed", Seed),
        scores,
    )
    limits = params.get(f"filter.{PRESET}", Thresholds)
    rules = rules_for(limits, PRESET, params.get("model.max_bytes", Count))
    reasons = first_reasons(read_batches(scores), rules)
    counts = divide(read_batches(table), reasons, scratch / "kept", rejected).metrics()
    examples = {
        reason: [{key: pair[key] for key in ("src", "tgt", "line")} for pair in pairs]
        for reason, pairs in examples_by_reason(rejected).items()
    }
    return Report(languages, findings, counts, examples, unequal_lines)
