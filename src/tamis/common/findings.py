"""A finding is a warning that bears on a run's scores. Its stage stores it with its metrics.

Metrics are committed and model cards are published, so a finding has no corpus text and no folder.
"""

from pathlib import Path
from typing import Any, NamedTuple

from tamis.common.files import write_json
from tamis.common.progress import say

# In a file of metrics. It holds a list, which DVC leaves out of its tables.
FINDINGS = "findings"


class Finding(NamedTuple):
    kind: str  # the same for runs that have the same fault, whatever its figures
    text: str


# A stage is a process of its own, so these are one stage's.
_noted: dict[Finding, None] = {}


def note_finding(kind: str, text: str) -> None:
    """Keep a finding for the stage's metrics, where the log says it in other words."""
    _noted[Finding(kind, text)] = None


def warn(kind: str, text: str) -> None:
    say(text)
    note_finding(kind, text)


def write_metrics(path: Path, metrics: dict[str, Any]) -> None:
    """Write a stage's metrics with all that it has found."""
    found = {FINDINGS: [finding._asdict() for finding in _noted]} if _noted else {}
    write_json(path, metrics | found)
    _noted.clear()


def findings_in(metrics: dict[str, Any]) -> list[Finding]:
    return [Finding(**stored) for stored in metrics.get(FINDINGS, ())]
