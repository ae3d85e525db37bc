"""Hashes of the sentences that a model was trained on. They lie beside its folder, not in it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from tamis.errors import UserError
from tamis.storage import file_sha256

FORMAT_VERSION = 1

Hashes = NDArray[np.uint64]


def hashes_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.hashes")


def write_hashes(path: Path, parts: Iterable[Hashes], weights: Path) -> None:
    facts = {"format_version": FORMAT_VERSION, "weights_sha256": file_sha256(weights)}
    hashes = {"hashes": np.unique(np.concatenate(list(parts)))}
    path.write_bytes(safetensors.numpy.save(hashes, {"tamis": json.dumps(facts)}))


def read_hashes(path: Path) -> Hashes:
    """Sorted."""
    return safetensors.numpy.load_file(path)["hashes"]


def is_of_model(path: Path, weights: Path) -> bool:
    return path.is_file() and _facts(path)["weights_sha256"] == file_sha256(weights)


def overlap_notes(metrics: dict[str, Any]) -> list[str]:
    """From metrics/eval.json, for each set that the parent was trained on."""
    sets = {name: metrics[name] for name in ("valid", "test")} | metrics.get("extra", {})
    return [_describe(name, own) for name, own in sets.items() if own.get("parent_overlap")]


def _describe(name: str, scores: dict[str, Any]) -> str:
    overlap = f"The parent model was trained on {scores['parent_overlap']:.1%} of the {name} set"
    if "unseen" not in scores:
        return f"{overlap}, so that set's scores say nothing about new text."
    return "{}. The other {pairs:,} pairs have BLEU {bleu:.2f} and chrF {chrf:.2f}.".format(
        overlap, **scores["unseen"]
    )


def _facts(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "np") as content:
            facts = json.loads(content.metadata()["tamis"])
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise UserError(
            f"{path} is damaged, or is not Tamis's. Copy it again, or move it."
        ) from None
    if facts["format_version"] > FORMAT_VERSION:
        raise UserError(f"{path} was written by a later release. Upgrade Tamis.")
    return facts
