"""Write a model's weights, and check that a model's files are undamaged."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tamis.common.files import file_sha256, read_json
from tamis.models.folder import CHECKSUMS, CONFIG, LEXICON, TAMIS_KEY, WEIGHTS, reading
from tamis.tokens.tokenizer import TOKENIZER, TOKENIZER_JSON


def checksums_of(folder: Path, *names: str) -> dict[str, dict[str, str]]:
    """Return the entry for a folder's config.json that has the checksums of these files."""
    return {CHECKSUMS: {name: file_sha256(folder / name) for name in names}}


def verify_checksums(folder: Path) -> None:
    """Raise a `UserError` if one of a model's files differs from its stored checksum."""
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        if "transformers_version" in config:
            # `transformers` keeps the old checksums when it saves a model that it trained further.
            return
        checksums = dict(config.get(TAMIS_KEY, config).get(CHECKSUMS, {}))
    for name in (WEIGHTS, TOKENIZER, TOKENIZER_JSON, LEXICON):
        if name in checksums:
            with reading(folder / name):
                if file_sha256(folder / name) != checksums[name]:
                    raise ValueError  # `reading` reports it as damage to this file.


def check_finite(weights: Iterable[Any]) -> None:
    """Raise a `ValueError` if any weight is infinite or NaN.

    This is the only check of damage for a model that has no checksums.
    """
    if not all(bool((abs(tensor) < math.inf).all()) for tensor in weights):
        raise ValueError


def write_weights(folder: Path, weights: Mapping[str, Any], for_transformers: bool = False) -> None:
    """Write named NumPy arrays or torch tensors to a folder's model.safetensors."""
    arrays = {
        name: weight if isinstance(weight, np.ndarray) else weight.cpu().numpy()
        for name, weight in weights.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    metadata = {"format": "pt"} if for_transformers else None
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(arrays, metadata))
