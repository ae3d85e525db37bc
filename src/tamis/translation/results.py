"""Write and read the results of `evaluate`: models/translations and metrics/eval.json."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tamis.common.files import fingerprint, write_json, write_lines
from tamis.evaluation.metric import Counts, Metric, Outputs, all_metrics, mean_of_lines
from tamis.evaluation.metrics.prose import has_many_spans
from tamis.pipeline import layout
from tamis.translation.inference.stand_ins import prepared_pair
from tamis.translation.vocabulary import Vocabulary

# `average` writes the valid set's likelihoods to this file beside the model that it chose, so that
# `evaluate` need not work them out again.
VALID_LIKELIHOOD = "valid-likelihood.json"
# `preparation_fingerprint` returns this for a model without stand-ins, which reads the text
# unchanged.
UNPREPARED = "none"
# Each of these fields of `Outputs` has a file, such as test.source.txt, with a line for each pair.
ENDINGS = {"sources": ".source", "references": ".reference", "translations": "", "bits": ".bits"}


def set_key(name: str) -> str:
    """Return the key of a held-out set in metrics/eval.json, which also names the set's files."""
    return name if name in ("valid", "test") else f"extra.{name}"


def sets_in(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Return each set's scores by its name, from metrics/eval.json or from its section `before`."""
    if not scores:
        return {}
    return {"valid": scores["valid"], "test": scores["test"], **scores.get("extra", {})}


def set_fingerprint(sources: Sequence[str], references: Sequence[str]) -> str:
    """Return a hash of a set's pairs that ignores their order.

    Two runs' scores are comparable only if this hash is the same.
    """
    return fingerprint(json.dumps(sorted(zip(sources, references, strict=True))).encode())


def preparation_fingerprint(vocabulary: Vocabulary, outputs: Outputs) -> str:
    """Return a hash of a set after its placeholders and tags are replaced by stand-ins.

    A stand-in is one reserved token, and costs far fewer bits than the text that it replaces. So
    two runs' likelihoods are comparable only if this hash is the same.
    """
    if not vocabulary.stand_ins:
        return UNPREPARED
    texts = zip(outputs.sources, outputs.references, strict=True)
    pairs = [prepared_pair(src, tgt, None) for src, tgt in texts]
    return set_fingerprint([src for src, _ in pairs], [tgt for _, tgt in pairs])


def origins_path(name: str) -> Path:
    """Return the file that names each line's corpus. It exists only if there are several."""
    return layout.TRANSLATIONS / f"{set_key(name)}.origin.txt"


def seen_path(name: str) -> Path:
    """Return the file that has a 1 for each line of a set that leaked through another model.

    A line has leaked if the run's parent, reverse model or teacher was trained on it.
    """
    return layout.TRANSLATIONS / f"{set_key(name)}.seen.txt"


def write_set(name: str, outputs: Outputs, counts: Counts) -> None:
    """Write a set's sources, references, translations and bits, and any scores of plug-ins."""
    stem = layout.TRANSLATIONS / set_key(name)
    outputs = replace(outputs, bits=np.round(outputs.bits, 4).tolist())
    for field, ending in ENDINGS.items():
        write_lines(Path(f"{stem}{ending}.txt"), map(str, getattr(outputs, field)))
    # Only a plug-in's metric has a version. Its scores are stored, so that a comparison needs no
    # plug-in to run.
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
    """Return a held-out set's stored outputs, and all metrics that its run was scored with.

    `read` returns a file's bytes, or None if the run did not write that file. `deciding` is the key
    of the metric that decides a comparison. `with_spans` says whether to include the prose scores,
    which ignore placeholders and tags. By default they are included if many references have such
    spans.
    """
    stem = layout.TRANSLATIONS / set_key(name)
    if read(Path(f"{stem}.txt")) is None:  # release 0.2 wrote no `extra.` before a name
        stem = layout.TRANSLATIONS / name

    def read_lines(field: str) -> list[str]:
        content = read(Path(f"{stem}{ENDINGS[field]}.txt")) or b""
        return content.decode().split("\n")[:-1]

    src, tgt = languages
    outputs = Outputs(
        sources=read_lines("sources"),
        references=read_lines("references"),
        translations=read_lines("translations"),
        language=tgt,
        bleu_tokenizer=bleu_tokenizer,
        bits=[float(bits) for bits in read_lines("bits")],
        source_language=src,
    )
    stored = json.loads(read(Path(f"{stem}.scores.json")) or b"{}")
    plugins = [_stored_metric(key, *fields) for key, fields in stored.items()]
    if with_spans is None:
        with_spans = has_many_spans(outputs.references)
    return outputs, all_metrics(plugins, deciding, with_spans)


def _stored_metric(key: str, higher_is_better: bool, version: str, scores: list[float]) -> Metric:
    """Return a plug-in's metric that gives these stored scores, instead of running the plug-in."""
    return mean_of_lines(key, higher_is_better, version, lambda _outputs: scores)
