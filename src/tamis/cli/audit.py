"""`tamis audit`."""

import json
from collections.abc import Iterator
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
from tamis.progress import show

PRESET = "strict"
EXAMPLE_WIDTH = 90


@dataclass(frozen=True)
class Report:
    findings: Findings
    counts: dict[str, Any]
    examples: dict[str, list[dict[str, Any]]]  # by reason
    unequal_lines: UnequalLinesError | None


def audit_files(names: list[Path], src: str, tgt: str, as_json: bool, **reading: Any) -> int:
    """Print the report, and return the exit status."""
    try:
        languages = Languages(src, tgt)
        settings = ReadingSettings(**reading)
    except ValueError as error:
        raise UserError(f"{error}.") from None
    paths = names if len(names) == 2 else find_files(str(names[0]), languages, Path())
    with TemporaryDirectory() as scratch:
        report = _examine(paths, Reading(languages, settings), Path(scratch))
    show(_as_json(report) if as_json else "\n".join(_as_lines(report, languages)))
    if report.findings.shifted or report.findings.swapped:
        return 1
    if report.unequal_lines:
        counts = report.unequal_lines.counts
        raise UserError(f"{counts}, and no shift was found. Compare the last lines of both.")
    return 0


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
    return Report(findings, counts, examples, unequal_lines)


def _as_json(report: Report) -> str:
    shifts = map(asdict, report.findings.shifted)
    content = {
        "shifted": [{key: s[key] for key in ("first_line", "last_line", "offset")} for s in shifts],
        "swapped": bool(report.findings.swapped),
        "unequal_line_counts": bool(report.unequal_lines),
        **report.counts,
        "examples": report.examples,
    }
    return json.dumps(content, indent=2, ensure_ascii=False)


def _as_lines(report: Report, languages: Languages) -> Iterator[str]:
    if report.unequal_lines:
        yield f"{report.unequal_lines.counts}."
    yield from report.findings.describe(languages, limit=None) or [
        "No shifted lines or swapped sides were found."
    ]
    raw, kept = report.counts["pairs"]["raw"], report.counts["pairs"]["kept"]
    yield f"\n`{PRESET}` would keep {kept:,} of {raw:,} pairs ({kept / raw:.1%})."
    for reason, count in sorted(report.counts["dropped"].items(), key=lambda item: -item[1]):
        if count:
            yield f"\n{reason}: {count:,}"
        for pair in report.examples.get(reason, []):
            yield f"  {pair['line']:>8}  {_shortened(pair['src'])}"
            yield " " * 12 + _shortened(pair["tgt"])


def _shortened(text: str) -> str:
    return text if len(text) <= EXAMPLE_WIDTH else text[: EXAMPLE_WIDTH - 1] + "…"
