"""Hashes of the sentences that a model was trained on. They lie beside its folder, not in it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from tamis.common.files import file_sha256
from tamis.errors import UserError, refuse_newer

FORMAT_VERSION = 1

Hashes = NDArray[np.uint64]


def write_hashes(path: Path, parts: Iterable[Hashes], weights: Path) -> None:
    facts = {"format_version": FORMAT_VERSION, "weights_sha256": file_sha256(weights)}
    every = np.sort(np.concatenate(list(parts)))  # `np.unique` hashes, which is slower
    hashes = {"hashes": np.delete(every, np.flatnonzero(every[1:] == every[:-1]))}
    path.write_bytes(safetensors.numpy.save(hashes, {"tamis": json.dumps(facts)}))


def read_hashes(path: Path) -> Hashes:
    """Sorted."""
    return safetensors.numpy.load_file(path)["hashes"]


def is_of_model(path: Path, weights: Path) -> bool:
    return (
        path.is_file()
        and weights.is_file()
        and _facts(path)["weights_sha256"] == file_sha256(weights)
    )


def _facts(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "np") as content:
            facts = json.loads(content.metadata()["tamis"])
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise UserError(f"{path} is damaged. Copy it again, or move it.") from None
    refuse_newer(path, facts["format_version"], FORMAT_VERSION)
    return facts
