"""A trained model on disk: weights, settings and tokenizer. Loading it runs no code."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from safetensors import SafetensorError

from tamis.errors import UserError
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.storage import read_json, write_json
from tamis.tokens.tokenizer import Tokenizer

FORMAT_VERSION = 1
WEIGHTS, CONFIG, TOKENIZER = "model.safetensors", "config.json", "tokenizer.model"


@dataclass(frozen=True)
class ModelConfig:
    src: str
    tgt: str
    vocab_size: int
    shape: Shape
    max_source_tokens: int  # longer input is translated in parts
    target_tokens_per_source_token: float
    domains: Sequence[str]

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, "shape": Shape(**fields["shape"])})


@dataclass(frozen=True)
class TrainedModel:
    config: ModelConfig
    network: Translator
    tokenizer: Tokenizer


def save_weights(weights: Mapping[str, torch.Tensor], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(safetensors.torch.save(dict(weights)))


def build_network(
    config: ModelConfig, weights: Mapping[str, torch.Tensor], device: torch.device
) -> Translator:
    network = Translator(config.shape, config.vocab_size)
    network.load_state_dict(weights)
    return network.to(device).eval()


def save_model(model: TrainedModel, folder: Path) -> None:
    save_weights(model.network.state_dict(), folder / WEIGHTS)
    (folder / TOKENIZER).write_bytes(model.tokenizer.serialized)
    write_json(folder / CONFIG, {"format_version": FORMAT_VERSION, **asdict(model.config)})


def load_model(folder: Path, device: torch.device) -> TrainedModel:
    for name in (CONFIG, WEIGHTS, TOKENIZER):
        if not (folder / name).is_file():
            raise UserError(
                f"{folder / name} does not exist. Train a model with `dvc repro`, fetch one with "
                "`dvc pull --allow-missing`, or name another model folder."
            )
    reading = CONFIG
    try:
        fields = read_json(folder / CONFIG)
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise UserError(
                f"{folder} has model format {version}, and this Tamis reads up to "
                f"{FORMAT_VERSION}. Upgrade Tamis."
            )
        config = ModelConfig.from_dict(fields)
        reading = WEIGHTS
        network = build_network(config, safetensors.torch.load_file(folder / WEIGHTS), device)
        reading = TOKENIZER
        tokenizer = Tokenizer((folder / TOKENIZER).read_bytes())
        if len(tokenizer) != config.vocab_size:
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError, SafetensorError):
        raise UserError(
            f"{folder / reading} is damaged, or belongs to another model. "
            "Copy the whole model folder again."
        ) from None
    return TrainedModel(config, network, tokenizer)
