"""Run `tamis audit`, and print its report."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tamis.cleaning.commands.audit import PRESET, Report, examine
from tamis.cleaning.filtering import example_lines
from tamis.common.progress import show
from tamis.errors import UserError


def audit_files(names: list[Path], src: str, tgt: str, as_json: bool, **reading: Any) -> int:
    """Audit a corpus, print the report, and return the exit status.

    The status is 1 if lines are misaligned or the languages are swapped, and otherwise 0.
    """
    report = examine(names, src, tgt, **reading)
    if as_json:
        show(json.dumps(report.as_json(), indent=2, ensure_ascii=False))
    else:
        show("\n".join(_as_lines(report)))
    if report.findings.shifted or report.findings.swapped:
        return 1
    if report.unequal_lines:
        counts = report.unequal_lines.counts
        raise UserError(f"{counts}, and no shift was found. Compare the last lines of both.")
    return 0


def _as_lines(report: Report) -> Iterator[str]:
    """Yield the report as text: the findings, and then each reason with its examples."""
    if report.unequal_lines:
        yield f"{report.unequal_lines.counts}."
    if findings := report.findings.describe(report.languages, limit=None):
        yield from findings
    else:
        yield "No shifted lines or swapped sides were found."
    raw, kept = report.counts["pairs"]["raw"], report.counts["pairs"]["kept"]
    yield f"\n`{PRESET}` would keep {kept:,} of {raw:,} pairs ({kept / raw:.1%})."
    for reason, count in Counter(report.counts["dropped"]).most_common():
        if count:
            yield f"\n{reason}: {count:,}"
        yield from example_lines(report.examples.get(reason, []), report.has_several_files)
