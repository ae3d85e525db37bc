"""What `evaluate` leaves: the files of each set in models/translations, and metrics/eval.json."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tamis.common.files import fingerprint, write_json, write_lines
from tamis.evaluation.metric import Counts, Metric, Outputs, all_metrics, mean_of_lines
from tamis.pipeline import layout

# In the folder of the model that `average` chose, so that `evaluate` need not score them again.
VALID_LIKELIHOOD = "valid-likelihood.json"
# The `preparation` of a set whose model reads text as it is.
UNPREPARED = "none"
PARTS = {"sources": ".source", "references": ".reference", "translations": "", "bits": ".bits"}


def set_key(name: str) -> str:
    """In metrics/eval.json, and in the names of its files."""
    return name if name in ("valid", "test") else f"extra.{name}"


def sets_in(scores: Mapping[str, Any]) -> dict[str, Any]:
    """From metrics/eval.json, or its section `before`, by the sets' names."""
    return {name: scores[name] for name in ("valid", "test") if scores} | scores.get("extra", {})


def set_fingerprint(sources: Sequence[str], references: Sequence[str]) -> str:
    """Scores are comparable only where this is the same."""
    return fingerprint(json.dumps(sorted(zip(sources, references, strict=True))).encode())


def origins_path(name: str) -> Path:
    """Each line's corpus, where there are several."""
    return layout.TRANSLATIONS / f"{set_key(name)}.origin.txt"


def write_set(name: str, outputs: Outputs, counts: Counts) -> None:
    stem = layout.TRANSLATIONS / set_key(name)
    outputs = replace(outputs, bits=np.round(outputs.bits, 4).tolist())
    for part, ending in PARTS.items():
        write_lines(Path(f"{stem}{ending}.txt"), map(str, getattr(outputs, part)))
    # Stored, so that a comparison runs no plug-in.
    plugins = {
        metric.key: [metric.higher_is_better, metric.version, lines[:, 0].tolist()]
        for metric, lines in counts.items()
        if metric.version
    }
    if plugins:
        write_json(Path(f"{stem}.scores.json"), plugins)


def read_set(
    read: Callable[[Path], bytes | None],
    name: str,
    languages: tuple[str, str],
    bleu_tokenizer: str,
    deciding: str | None = None,
) -> tuple[Outputs, list[Metric]]:
    """With all metrics of its run. `read` gives None for a file that the run did not write."""
    stem = layout.TRANSLATIONS / set_key(name)
    if read(Path(f"{stem}.txt")) is None:  # release 0.2 wrote no `extra.` before a name
        stem = layout.TRANSLATIONS / name
    sources, references, translations, bits = (
        (read(Path(f"{stem}{ending}.txt")) or b"").decode().split("\n")[:-1]
        for ending in PARTS.values()
    )
    stored = json.loads(read(Path(f"{stem}.scores.json")) or b"{}")
    plugins = [
        mean_of_lines(key, higher_is_better, version, partial(lambda scores, _: scores, scores))
        for key, (higher_is_better, version, scores) in stored.items()
    ]
    spent = list(map(float, bits))
    outputs = Outputs(sources, references, translations, languages[1], bleu_tokenizer, spent)
    return replace(outputs, source_language=languages[0]), all_metrics(plugins, deciding)


def overlap_notes(scores: Mapping[str, Any]) -> Iterator[str]:
    """From metrics/eval.json, for what other models may have taught this one of its test sets."""
    for key, share in scores.get("test_seen_by", {}).items():
        model = {"model": "reverse model", "parent": "parent model"}.get(key, key)
        if share == "unknown":
            yield f"The {model}'s training data is unknown, and so is any leak of the test set."
        elif share:
            yield f"The {model} was trained on {share:.1%} of the test set."
    for name, figures in sets_in(scores).items():
        if share := figures.get("parent_overlap"):
            overlap = f"The parent model was trained on {share:.1%} of the {name} set"
            if unseen := figures.get("unseen"):
                listing = ", ".join(
                    f"{key} {value}" for key, value in unseen.items() if key != "intact"
                )
                yield f"{overlap}. Without those lines: {listing}."
            else:
                yield f"{overlap}, so that set's scores say nothing about new text."
