"""What every model folder has: a versioned config.json, weights, a tokenizer and checksums."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from tamis.common.files import read_json
from tamis.errors import UserError, refuse_newer
from tamis.tokens.tokenizer import TOKENIZER

# In a folder for `transformers` or CTranslate2, our own config is under this key of theirs.
TAMIS_KEY = "tamis"
CHECKSUMS = "sha256"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
# A public model may have these.
PICKLED_WEIGHTS, TOKENIZER_CONFIG = "pytorch_model.bin", "tokenizer_config.json"
MODEL_FILES = CONFIG, WEIGHTS, TOKENIZER


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong with a file of a model folder is put down to that file."""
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
    return "model_type" in read_json(folder / CONFIG)


def read_versioned(folder: Path, newest: int) -> dict[str, Any]:
    fields = read_json(folder / CONFIG)
    if is_for_transformers(folder) and TAMIS_KEY not in fields:
        raise UserError(f"{folder} was not made by Tamis. Load it with `transformers`.")
    fields = fields.get(TAMIS_KEY, fields)
    refuse_newer(folder, fields.pop("format_version"), newest)
    fields.pop(CHECKSUMS, None)
    return fields


def is_imported(folder: Path) -> bool:
    if not (folder / CONFIG).is_file():
        return False
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        return config.get("model_type") == "marian" and TAMIS_KEY not in config
