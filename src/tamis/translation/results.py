"""What `evaluate` leaves: the files of each set in models/translations, and metrics/eval.json."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tamis.common.files import fingerprint, write_json, write_lines
from tamis.evaluation.metric import Counts, Metric, Outputs, all_metrics, mean_of_lines
from tamis.evaluation.metrics.prose import has_many_spans
from tamis.pipeline import layout
from tamis.translation.inference.stand_ins import prepared_pair
from tamis.translation.vocabulary import Vocabulary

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


def preparation_fingerprint(vocabulary: Vocabulary, outputs: Outputs) -> str:
    """Return a hash of a set as the model is shown it, with stand-ins in the place of its spans.

    A stand-in costs few bits, so likelihoods are comparable only where this hash is the same.
    """
    if not vocabulary.stand_ins:
        return UNPREPARED
    texts = zip(outputs.sources, outputs.references, strict=True)
    pairs = [prepared_pair(src, tgt, None) for src, tgt in texts]
    return set_fingerprint(*zip(*pairs, strict=True))


def origins_path(name: str) -> Path:
    """Each line's corpus, where there are several."""
    return layout.TRANSLATIONS / f"{set_key(name)}.origin.txt"


def seen_path(name: str) -> Path:
    """It has a 1 for each line that a parent or a teacher was trained on, if there are any."""
    return layout.TRANSLATIONS / f"{set_key(name)}.seen.txt"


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
    with_spans: bool | None = None,
) -> tuple[Outputs, list[Metric]]:
    """Return a set's outputs and all metrics of its run.

    `read` gives None for a file that the run did not write. `with_spans` says whether the prose
    scores are among the metrics. By default the set's references decide that.
    """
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
    with_spans = has_many_spans(references) if with_spans is None else with_spans
    metrics = all_metrics(plugins, deciding, with_spans)
    return replace(outputs, source_language=languages[0]), metrics
