"""A finding is a warning that bears on a run's scores. Its stage stores it with its metrics.

Metrics are committed and model cards are published, so a finding has no corpus text and no folder.
"""

from pathlib import Path
from typing import Any, NamedTuple

from tamis.common.files import write_json
from tamis.common.progress import say

# The key of the findings in a file of metrics. It holds a list, which DVC leaves out of its tables.
FINDINGS = "findings"


class Finding(NamedTuple):
    """A finding is one warning about a run, as its stage's metrics store it."""

    kind: str  # Runs that have the same fault have the same kind, whatever their figures.
    text: str


# The findings so far, in order and each once. A stage is a process, so they are all one stage's.
_noted: dict[Finding, None] = {}


def note_finding(kind: str, text: str) -> None:
    """Keep a finding for the stage's metrics, without printing it."""
    _noted[Finding(kind, text)] = None


def warn(kind: str, text: str) -> None:
    """Print a warning, and keep it as a finding for the stage's metrics."""
    say(text)
    note_finding(kind, text)


def write_metrics(path: Path, metrics: dict[str, Any]) -> None:
    """Write a stage's metrics, together with the findings that it has noted."""
    if _noted:
        metrics = metrics | {FINDINGS: [finding._asdict() for finding in _noted]}
    write_json(path, metrics)
    _noted.clear()


def findings_in(metrics: dict[str, Any]) -> list[Finding]:
    """Return the findings that `write_metrics` stored among a stage's metrics."""
    return [Finding(**stored) for stored in metrics.get(FINDINGS, ())]
