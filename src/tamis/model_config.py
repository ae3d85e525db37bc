"""The files of a model folder, and what its config.json says. Reading that needs no torch."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError

from tamis.errors import UserError
from tamis.models.settings import Shape
from tamis.storage import file_sha256, read_json

FORMAT_VERSION = 3
# In a folder for `transformers`, our own config is under this key of theirs.
OWN_KEY = "tamis"
CHECKSUMS = "sha256"
MODEL_FILES = CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.model"


@dataclass(frozen=True)
class ModelConfig:
    src: str
    tgt: str
    vocab_size: int
    shape: Shape
    max_source_tokens: int  # longer input is translated in parts
    target_tokens_per_source_token: float
    domains: Sequence[str]
    search: dict[str, Any] | None = None  # the `decode` settings that it was scored with

    def check_domain(self, domain: str | None) -> None:
        if domain and domain not in (known := self.domains):
            offer = f"It knows {', '.join(known)}" if known else "It was trained without domains"
            raise UserError(f"The model has no domain {domain}. {offer}.")

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, "shape": Shape(**fields["shape"])})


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
    if is_for_transformers(folder):
        if OWN_KEY not in fields:
            raise UserError(f"{folder} was not made by Tamis. Load it with `transformers`.")
        fields = fields[OWN_KEY]
    if (version := fields.pop("format_version")) > newest:
        raise UserError(
            f"{folder} has model format {version}, and this Tamis reads up to {newest}. "
            "Upgrade Tamis."
        )
    fields.pop(CHECKSUMS, None)
    return fields


def checksums_of(folder: Path, *names: str) -> dict[str, dict[str, str]]:
    """For the folder's config.json, once those files are written."""
    return {CHECKSUMS: {name: file_sha256(folder / name) for name in names}}


def verify_checksums(folder: Path) -> None:
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        # `transformers` keeps our config when it saves a model that it has trained further.
        stored = {} if "transformers_version" in config else config.get(OWN_KEY, config)
        checksums = dict(stored.get(CHECKSUMS, {}))
    for name in (WEIGHTS, TOKENIZER, "tokenizer.json"):
        if name in checksums:
            with reading(folder / name):
                if file_sha256(folder / name) != checksums[name]:
                    raise ValueError


def check_finite(weights: Iterable[Any]) -> None:
    """All that can be told of a model that has no checksums."""
    if not all(bool((abs(tensor) < math.inf).all()) for tensor in weights):
        raise ValueError


def read_config(folder: Path) -> ModelConfig:
    with reading(folder / CONFIG):
        fields = read_versioned(folder, FORMAT_VERSION)
        if "kind" in fields:
            raise UserError(f"{folder} has a language model. Use it with `tamis generate`.")
        fields["shape"].setdefault("architecture", "rotary")  # format 1 knew no other
        return ModelConfig.from_dict(fields)
