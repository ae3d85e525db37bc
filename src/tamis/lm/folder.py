"""Save, find and load a language model's folder.

The folder has config.json, model.safetensors and a tokenizer. Loading runs no code from the folder.
"""

import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from tamis.common.files import read_json, write_json
from tamis.common.settings import DeviceName
from tamis.errors import UserError
from tamis.lm.model import FORMAT_VERSION, LanguageModel
from tamis.lm.predictors import Mixture, NGramPredictor, Predictor
from tamis.lm.tokenizer import TextTokenizer, read_tokenizer, tokenizer_path, write_tokenizer
from tamis.models.folder import CONFIG, WEIGHTS, is_for_transformers, read_versioned, reading
from tamis.models.hub import find_folder
from tamis.models.ngram import NGram
from tamis.models.weights import checksums_of, verify_checksums, write_weights
from tamis.pipeline import layout

# These are the models that the mixture is made of.
PARTS = ("ngram", "neural_ngram", "gpt")
# These are all the models that the pipeline makes.
NAMES = (*PARTS, "mixture")
# These are short names for models on the Hugging Face Hub.
ALIASES = {"gpt2": "openai-community/gpt2"}


class _StoredPredictor(NamedTuple):
    """This is what a model's folder records of its predictor."""

    kind: str
    fields: dict[str, Any]  # for config.json
    arrays: dict[str, np.ndarray]  # for model.safetensors


def save_language_model(model: LanguageModel, folder: Path) -> None:
    """Write an n-gram model, a neural n-gram model or a GPT to a folder."""
    stored = _as_stored(model.predictor)
    write_tokenizer(model.tokenizer, folder)
    write_weights(folder, stored.arrays)
    checksums = checksums_of(folder, WEIGHTS, model.tokenizer.FILE)
    _write_config(folder, stored.kind, model.lowercase, stored.fields | checksums)


def save_mixture(parts: Mapping[str, Path], weights: Mapping[str, float], folder: Path) -> None:
    """Write a mixture's folder. Each component model is copied into it, so it is self-contained."""
    for name, part in parts.items():
        shutil.copytree(part, folder / name, copy_function=shutil.copyfile, dirs_exist_ok=True)
    first_part = next(iter(parts.values()))
    lowercase = read_json(first_part / CONFIG)["lowercase"]
    _write_config(folder, "mixture", lowercase, {"weights": dict(weights)})


def _write_config(folder: Path, kind: str, lowercase: bool, fields: dict[str, Any]) -> None:
    common = {"format_version": FORMAT_VERSION, "kind": kind, "lowercase": lowercase}
    write_json(folder / CONFIG, common | fields)


def _as_stored(predictor: Any) -> _StoredPredictor:
    if isinstance(predictor, NGramPredictor):
        arrays = {
            f"{field}.{order}": array
            for field, levels in vars(predictor.table).items()
            for order, array in enumerate(levels, 1)
        }
        return _StoredPredictor("ngram", {"order": predictor.table.order}, arrays)
    shape = asdict(predictor.network.shape)
    weights = predictor.network.state_dict()
    # Only a GPT has a stride. An `isinstance` check would need an import that loads torch, which
    # saving an n-gram model should avoid.
    if hasattr(predictor, "stride"):
        return _StoredPredictor("gpt", {"shape": shape, "stride": predictor.stride}, weights)
    return _StoredPredictor("neural_ngram", {"shape": shape}, weights)


def load_language_model(folder: Path, device: DeviceName = "auto") -> LanguageModel:
    """Load a language model from one of our folders, or a GPT-2 as `transformers` saves it.

    An n-gram model loads without torch.
    """
    with reading(folder / CONFIG):
        is_foreign = is_for_transformers(folder)
    verify_checksums(folder)
    if is_foreign:
        from tamis.lm.gpt2 import load_gpt2

        return load_gpt2(folder, device)

    with reading(folder / CONFIG):
        config = read_versioned(folder, FORMAT_VERSION)
        if "src" in config:
            raise UserError(f"{folder} has a translation model. Use it with `tamis translate`.")
        if config["kind"] not in NAMES:
            raise ValueError  # `reading` reports the file as damaged.
        lowercase = config["lowercase"]
        if config["kind"] == "mixture":
            return _load_mixture(folder, config, device)
    tokenizer_file = tokenizer_path(folder)
    with reading(tokenizer_file):
        tokenizer = read_tokenizer(tokenizer_file)
    with reading(folder / WEIGHTS):
        arrays = safetensors.numpy.load_file(folder / WEIGHTS)
        return LanguageModel(_predictor(config, arrays, tokenizer, device), tokenizer, lowercase)


def _load_mixture(folder: Path, config: dict[str, Any], device: DeviceName) -> LanguageModel:
    weights = {name: float(config["weights"][name]) for name in PARTS}
    parts = {name: load_language_model(folder / name, device) for name in PARTS}
    mixture = Mixture({name: part.predictor for name, part in parts.items()}, weights)
    return LanguageModel(mixture, parts["ngram"].tokenizer, config["lowercase"])


def _predictor(
    config: dict[str, Any], arrays: dict[str, Any], tokenizer: TextTokenizer, device: DeviceName
) -> Predictor:
    """Build the predictor that a folder's config.json and arrays describe."""
    if config["kind"] != "ngram":
        from tamis.lm.neural import build_predictor

        return build_predictor(config, arrays, tokenizer, device)

    def levels(field: str, count: int) -> list[Any]:
        return [arrays[f"{field}.{order}"] for order in range(1, count + 1)]

    table = NGram(
        keys=levels("keys", config["order"]),
        log_probabilities=levels("log_probabilities", config["order"]),
        log_backoffs=levels("log_backoffs", config["order"] - 1),
    )
    if table.vocab_size != len(tokenizer.token_bytes):
        raise ValueError  # `reading` reports the file as another model's.
    return NGramPredictor(table)


def find_language_model(name: str, root: Path) -> Path:
    """Return the folder of a model that a user has named, in the project at `root`.

    `name` is one of `NAMES`, a path, or the name of a model on the Hugging Face Hub.
    """
    if name in NAMES:
        if not (root / layout.LM_MODELS / name).is_dir():
            raise UserError(
                f"{layout.LM_MODELS / name} does not exist. "
                f"Train it with `dvc repro {layout.LM.file}`."
            )
        return root / layout.LM_MODELS / name
    is_local = (root / name).is_dir()
    folder = find_folder(name if is_local else ALIASES.get(name, name), root)
    if not folder.is_dir():
        raise UserError(
            f"There is no model {name}. Name one of {', '.join(NAMES)}, a model's folder, "
            "or one on the Hub, such as openai-community/gpt2."
        )
    return folder
