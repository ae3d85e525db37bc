"""A language model on disk: config.json, model.safetensors and its tokenizer. No code is run."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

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

PARTS = ("ngram", "neural_ngram", "gpt")
NAMES = (*PARTS, "mixture")


def save_language_model(model: LanguageModel, folder: Path) -> None:
    kind, fields, arrays = _describe(model.predictor)
    write_tokenizer(model.tokenizer, folder)
    write_weights(folder, arrays)
    checksums = checksums_of(folder, WEIGHTS, model.tokenizer.FILE)
    _write_config(folder, kind, model.lowercase, fields | checksums)


def save_mixture(parts: Mapping[str, Path], weights: Mapping[str, float], folder: Path) -> None:
    """It gets a copy of each part, so that it too works alone."""
    for name, part in parts.items():
        shutil.copytree(part, folder / name, copy_function=shutil.copyfile, dirs_exist_ok=True)
    lowercase = read_json(next(iter(parts.values())) / CONFIG)["lowercase"]
    _write_config(folder, "mixture", lowercase, {"weights": dict(weights)})


def _write_config(folder: Path, kind: str, lowercase: bool, fields: dict[str, Any]) -> None:
    common = {"format_version": FORMAT_VERSION, "kind": kind, "lowercase": lowercase}
    write_json(folder / CONFIG, common | fields)


def _describe(predictor: Any) -> tuple[str, dict[str, Any], dict[str, np.ndarray]]:
    if isinstance(predictor, NGramPredictor):
        levels = vars(predictor.table).items()
        arrays = {f"{name}.{n}": array for name, part in levels for n, array in enumerate(part, 1)}
        return "ngram", {"order": predictor.table.order}, arrays
    network = predictor.network
    arrays = network.state_dict()
    if hasattr(predictor, "stride"):
        return "gpt", {"shape": asdict(network.shape), "stride": predictor.stride}, arrays
    return "neural_ngram", {"shape": asdict(network.shape)}, arrays


def load_language_model(folder: Path, device: DeviceName = "auto") -> LanguageModel:
    """Also reads a GPT-2 as `transformers` saves it. An n-gram model loads without torch."""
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
            raise ValueError
        lowercase = config["lowercase"]
        if config["kind"] == "mixture":
            weights = {name: float(config["weights"][name]) for name in PARTS}
            parts = {name: load_language_model(folder / name, device) for name in PARTS}
            mixture = Mixture({name: part.predictor for name, part in parts.items()}, weights)
            return LanguageModel(mixture, parts["ngram"].tokenizer, lowercase)
    with reading(path := tokenizer_path(folder)):
        tokenizer = read_tokenizer(path)
    with reading(folder / WEIGHTS):
        arrays = safetensors.numpy.load_file(folder / WEIGHTS)
        return LanguageModel(_predictor(config, arrays, tokenizer, device), tokenizer, lowercase)


def _predictor(
    config: dict[str, Any], arrays: dict[str, Any], tokenizer: TextTokenizer, device: DeviceName
) -> Predictor:
    if config["kind"] != "ngram":
        from tamis.lm.neural import build_predictor

        return build_predictor(config, arrays, tokenizer, device)
    order = config["order"]
    sizes = {"keys": order, "log_probabilities": order, "log_backoffs": order - 1}
    parts = ([arrays[f"{name}.{n + 1}"] for n in range(size)] for name, size in sizes.items())
    table = NGram(*parts)
    if table.vocab_size != len(tokenizer.token_bytes):
        raise ValueError
    return NGramPredictor(table)


ALIASES = {"gpt2": "openai-community/gpt2"}


def locate(name: str, root: Path) -> Path:
    if name in NAMES:
        if not (root / layout.LM_MODELS / name).is_dir():
            raise UserError(
                f"{layout.LM_MODELS / name} does not exist. "
                f"Train it with `dvc repro {layout.LM.file}`."
            )
        return root / layout.LM_MODELS / name
    folder = find_folder(name if (root / name).is_dir() else ALIASES.get(name, name), root)
    if not folder.is_dir():
        raise UserError(
            f"There is no model {name}. Name one of {', '.join(NAMES)}, a model's folder, "
            "or one on the Hub, such as openai-community/gpt2."
        )
    return folder
