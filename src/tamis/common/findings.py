"""A finding is a warning that bears on a run's scores. Its stage stores it with its metrics.

Metrics are committed and model cards are published, so a finding must not contain text from the
corpus or the user's paths.
"""

from pathlib import Path
from typing import Any, NamedTuple

from tamis.common.files import write_json
from tamis.common.progress import say

# The key of the findings in a file of metrics. It holds a list, which DVC leaves out of its tables.
FINDINGS = "findings"


class Finding(NamedTuple):
    """A finding is one warning about a run, as its stage's metrics store it."""

    # This names the problem. Unlike the text, it is the same in all runs that have the problem.
    kind: str
    text: str


# The findings so far, as an ordered set. Each stage is a process of its own, so they all belong to
# one stage.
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
