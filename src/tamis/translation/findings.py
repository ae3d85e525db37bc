"""Collect the warnings of a translation run, including those that follow from its scores.

A *finding* is a warning that a stage stores in its metrics file. A *contributing model* is an
existing model that the run learns from: the parent that it fine-tunes, a reverse model for
back-translation, or a teacher.
"""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tamis.common.findings import Finding, findings_in
from tamis.pipeline import layout
from tamis.translation.results import sets_in

# These are the roles of contributing models, with the name that a message gives each.
MODEL_NAMES = {"model": "reverse model", "parent": "parent model", "teacher": "teacher"}


def run_findings(read_metrics: Callable[[Path], Any]) -> list[Finding]:
    """Return the findings of all stages. `read_metrics` gives None for a file that is missing."""
    stored = {
        stage: findings_in(read_metrics(layout.METRICS[stage]) or {})
        for stage in ("eval", "train", "reverse", "filter", "score", "corpus")
    }
    stored["reverse"] = [
        Finding(f"reverse {kind}", f"In training the reverse model: {text}")
        for kind, text in stored["reverse"]
    ]
    # A run of release 0.3 stored only the figures.
    if not stored["eval"]:
        stored["eval"] = list(findings_of_scores(read_metrics(layout.METRICS["eval"])))
    return [finding for findings in stored.values() for finding in findings]


def findings_of_scores(scores: Mapping[str, Any]) -> Iterator[Finding]:
    """Yield the warnings about leaks and copying that follow from metrics/eval.json."""
    for role, share in scores.get("test_seen_by", {}).items():
        if share == "unknown":
            text = "training data is unknown, and so is any leak of the test set."
            yield Finding(f"unknown data of {role}", f"The {MODEL_NAMES[role]}'s {text}")
        elif share:
            text = f"The {MODEL_NAMES[role]} was trained on {share:.1%} of the test set."
            yield Finding(f"test seen by {role}", text)
    for name, figures in sets_in(scores).items():
        yield from _leak_findings(name, figures)
        yield from _copying_findings(name, figures)


def _leak_findings(name: str, figures: Mapping[str, Any]) -> Iterator[Finding]:
    """Yield a finding if a contributing model was trained on some lines of this set."""
    if share := figures.get("parent_overlap"):
        text = f"The parent model was trained on {share:.1%} of the {name} set"
    elif share := figures.get("seen_share"):
        text = f"Models that made synthetic pairs were trained on {share:.1%} of the {name} set"
    else:
        return
    if unseen := figures.get("unseen"):
        listing = ", ".join(
            f"{key} {value}" for key, value in unseen.items() if not isinstance(value, dict)
        )
        yield Finding(f"{name} seen", f"{text}. Without those lines: {listing}.")
    else:
        yield Finding(f"{name} seen", f"{text}, so that set's scores say nothing about new text.")


def _copying_findings(name: str, figures: Mapping[str, Any]) -> Iterator[Finding]:
    """Yield a finding if copying the sources scores at least the model's BLEU or chrF."""
    copied = figures.get("copy", {})
    lower = [
        f"{figures[key]:.2f} {label} against {copied[key]:.2f}"
        for key, label in (("bleu", "BLEU"), ("chrf", "chrF"))
        if key in copied and figures[key] <= copied[key]
    ]
    if lower:
        text = f"On the {name} set, the model is no better than copying the source"
        yield Finding(f"{name} copying", f"{text}: {', and '.join(lower)}.")
