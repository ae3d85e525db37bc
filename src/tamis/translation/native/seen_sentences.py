"""Store the hashes of the sentences that a model was trained on, to find leaks of a test set.

The file lies beside the model's folder, not in it. It has the checksum of the model's weights, so
that it is never taken for another model's.
"""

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
    """Write the distinct hashes of all arrays in `parts`, sorted.

    `weights` is the model's weights file, whose checksum is stored with the hashes.
    """
    metadata = {"format_version": FORMAT_VERSION, "weights_sha256": file_sha256(weights)}
    hashes = np.sort(np.concatenate(list(parts)))  # `np.unique` would be slower
    distinct = np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))
    path.write_bytes(safetensors.numpy.save({"hashes": distinct}, {"tamis": json.dumps(metadata)}))


def read_hashes(path: Path) -> Hashes:
    """Return the hashes in a file, which are sorted."""
    return safetensors.numpy.load_file(path)["hashes"]


def is_of_model(path: Path, weights: Path) -> bool:
    """Say whether the file of hashes exists, and was written for the model with these weights."""
    return (
        path.is_file()
        and weights.is_file()
        and _read_metadata(path)["weights_sha256"] == file_sha256(weights)
    )


def _read_metadata(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "np") as content:
            metadata = json.loads(content.metadata()["tamis"])
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise UserError(f"{path} is damaged. Copy it again, or move it.") from None
    refuse_newer(path, metadata["format_version"], FORMAT_VERSION)
    return metadata
