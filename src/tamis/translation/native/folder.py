"""Save and load a model's folder of weights, config, tokenizer and lexicon. It holds no code."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch

from tamis.common.devices import memory_advice
from tamis.common.files import write_json
from tamis.models.folder import (
    CONFIG,
    LEXICON,
    WEIGHTS,
    has_lexicon,
    is_for_transformers,
    is_imported,
    reading,
)
from tamis.models.layers import NoRandomWeights
from tamis.models.translator import Translator
from tamis.models.weights import check_finite, checksums_of, verify_checksums, write_weights
from tamis.tokens.tokenizer import TOKENIZER, Tokenizer
from tamis.translation.native.config import FORMAT_VERSION, ModelConfig, read_config, read_tokenizer
from tamis.translation.native.imported import read_imported_tokenizer
from tamis.translation.native.marian import from_marian, read_public_weights


@dataclass(frozen=True)
class TrainedModel:
    """This is a network with its config, tokenizer and lexicon: all that a folder holds."""

    config: ModelConfig
    network: Translator
    tokenizer: Tokenizer
    lexicon: bytes | None = None  # as in `TranslationModel`


def build_network(
    config: ModelConfig, weights: Mapping[str, torch.Tensor], device: torch.device
) -> Translator:
    """Return a network with these weights, on the device and in evaluation mode."""
    with memory_advice("The model does not fit. Use another device."):
        with NoRandomWeights():
            network = Translator(config.shape, config.vocab_size)
        network.load_state_dict(weights)
        return network.to(device).eval()


def save_model(model: TrainedModel, folder: Path) -> None:
    """Write the model's weights, tokenizer, lexicon and config into the folder."""
    write_weights(folder, model.network.state_dict())
    write_json(folder / CONFIG, save_beside_weights(model, folder))


def save_beside_weights(model: TrainedModel, folder: Path) -> dict[str, object]:
    """Write the tokenizer and the lexicon. Return the config to store, with all checksums."""
    files = {TOKENIZER: model.tokenizer.serialized}
    if model.lexicon:
        files[LEXICON] = model.lexicon
    for name, content in files.items():
        (folder / name).write_bytes(content)
    checksums = checksums_of(folder, WEIGHTS, *files)
    return {"format_version": FORMAT_VERSION, **asdict(model.config), **checksums}


def load_model(folder: Path, device: torch.device, tgt: str | None = None) -> TrainedModel:
    """Load a model that Tamis saved or exported for `transformers`, or a public Marian model.

    `tgt` chooses among the target languages of a public model that has several.
    """
    config = read_config(folder, tgt)
    if is_imported(folder):
        tokenizer = read_imported_tokenizer(folder, config.tgt)
        weights = read_public_weights(folder, config.shape, tokenizer)
        with reading(folder / CONFIG):
            return TrainedModel(config, build_network(config, weights, device), tokenizer)
    verify_checksums(folder)
    with reading(folder / WEIGHTS):
        weights = safetensors.torch.load_file(folder / WEIGHTS)
        check_finite(weights.values())
        if is_for_transformers(folder):
            weights = from_marian(weights, config.shape)
        network = build_network(config, weights, device)
    return TrainedModel(config, network, read_tokenizer(folder, config), read_lexicon(folder))


def read_lexicon(folder: Path) -> bytes | None:
    """Return the content of a model's lexicon, or None if the model has none."""
    if not has_lexicon(folder):
        return None
    with reading(folder / LEXICON):
        return (folder / LEXICON).read_bytes()
