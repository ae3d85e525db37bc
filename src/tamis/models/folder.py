"""Name and read the files of any model folder: a versioned config.json, weights and a tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from tamis.common.files import read_json
from tamis.errors import UserError, refuse_newer
from tamis.tokens.tokenizer import TOKENIZER

# In a folder that is exported for `transformers` or CTranslate2, config.json is in that library's
# format, and has Tamis's config under this key.
TAMIS_KEY = "tamis"
# This key of the config has the checksum of each other file.
CHECKSUMS = "sha256"
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
MODEL_FILES = (CONFIG, WEIGHTS, TOKENIZER)
# A translator that Tamis trained has this too, from format version 4 on.
LEXICON = "lexicon.json"
# A public model may have these.
PICKLED_WEIGHTS = "pytorch_model.bin"
TOKENIZER_CONFIG = "tokenizer_config.json"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Guard a block that reads one of a model's files.

    A `UserError` is raised if the file is missing. A parsing error in the block becomes a
    `UserError` that calls the file damaged.
    """
    if not path.is_file():
        raise UserError(
            f"{path} does not exist. Train a model with `dvc repro`, fetch one with "
            "`dvc pull --allow-missing`, or name another model folder."
        )
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError, SafetensorError):
        raise UserError(
            f"{path} is damaged, or belongs to another model. Copy the whole model folder again."
        ) from None


def is_for_transformers(folder: Path) -> bool:
    """Say whether a model folder's config.json is in the format of `transformers`."""
    return "model_type" in read_json(folder / CONFIG)


def read_versioned(folder: Path, newest: int) -> dict[str, Any]:
    """Return the fields of a folder's Tamis config, without its format version and checksums.

    It raises a `UserError` if Tamis did not make the model, or if its format is newer than
    `newest`.
    """
    fields = read_json(folder / CONFIG)
    if is_for_transformers(folder) and TAMIS_KEY not in fields:
        raise UserError(f"{folder} was not made by Tamis. Load it with `transformers`.")
    fields = fields.get(TAMIS_KEY, fields)
    refuse_newer(folder, fields.pop("format_version"), newest)
    fields.pop(CHECKSUMS, None)
    return fields


def has_lexicon(folder: Path) -> bool:
    """Say whether a folder's config names a lexicon among the model's files."""
    if not (folder / CONFIG).is_file():
        return False
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        if "transformers_version" in config:
            return False  # `transformers` has saved the model again, and left the lexicon behind
        return LEXICON in config.get(TAMIS_KEY, config).get(CHECKSUMS, {})


def is_imported(folder: Path) -> bool:
    """Say whether a folder holds a public Marian model, rather than one that Tamis wrote."""
    if not (folder / CONFIG).is_file():
        return False
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        return config.get("model_type") == "marian" and TAMIS_KEY not in config
