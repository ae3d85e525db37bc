"""Write a model's weights, and tell whether they are still whole."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tamis.common.files import file_sha256, read_json
from tamis.models.folder import CHECKSUMS, CONFIG, TAMIS_KEY, WEIGHTS, reading
from tamis.tokens.tokenizer import TOKENIZER, TOKENIZER_JSON


def checksums_of(folder: Path, *names: str) -> dict[str, dict[str, str]]:
    """For the folder's config.json, once those files are written."""
    return {CHECKSUMS: {name: file_sha256(folder / name) for name in names}}


def verify_checksums(folder: Path) -> None:
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        # `transformers` keeps our config when it saves a model that it has trained further.
        stored = {} if "transformers_version" in config else config.get(TAMIS_KEY, config)
        checksums = dict(stored.get(CHECKSUMS, {}))
    for name in (WEIGHTS, TOKENIZER, TOKENIZER_JSON):
        if name in checksums:
            with reading(folder / name):
                if file_sha256(folder / name) != checksums[name]:
                    raise ValueError


def check_finite(weights: Iterable[Any]) -> None:
    """All that can be told of a model that has no checksums."""
    if not all(bool((abs(tensor) < math.inf).all()) for tensor in weights):
        raise ValueError


def write_weights(folder: Path, weights: Mapping[str, Any], for_transformers: bool = False) -> None:
    """They are NumPy's arrays, or torch's tensors."""
    arrays = {n: w if isinstance(w, np.ndarray) else w.cpu().numpy() for n, w in weights.items()}
    folder.mkdir(parents=True, exist_ok=True)
    metadata = {"format": "pt"} if for_transformers else None
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(arrays, metadata))
