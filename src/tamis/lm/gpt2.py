"""Convert between our GPT and GPT-2's config and weights as `transformers` stores them."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from tamis.common.files import read_json
from tamis.common.settings import DeviceName
from tamis.errors import UserError
from tamis.lm.model import FORMAT_VERSION, LanguageModel
from tamis.lm.neural import build_predictor
from tamis.lm.tokenizer import read_tokenizer, tokenizer_path
from tamis.models.folder import CONFIG, TAMIS_KEY, WEIGHTS, read_versioned, reading
from tamis.models.gpt import Gpt
from tamis.models.settings import GptShape

# This gives our name for each of GPT-2's modules.
OUR_MODULES = {
    "wte": "embedding",
    "wpe": "positions",
    "ln_f": "norm",
    "ln_1": "attention_norm",
    "attn.c_attn": "attention.query_key_value",
    "attn.c_proj": "attention.output",
    "ln_2": "feed_forward_norm",
    "mlp.c_fc": "feed_forward.expand",
    "mlp.c_proj": "feed_forward.output",
}
# These split a tensor's name into its layer number (if any), its module, and "weight" or "bias".
GPT2_TENSOR_NAME = re.compile(r"(?:transformer\.)?(?:h\.(\d+)\.)?(.+)\.(weight|bias)")
OUR_TENSOR_NAME = re.compile(r"^(?:layers\.(\d+)\.)?(.+)\.(\w+)$")
# config.json must have these values. With others, the weights would load but give wrong results.
EXPECTED: dict[str, Any] = {
    "model_type": "gpt2",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
    "add_cross_attention": False,
}
# For each activation that we support, this says whether it is the tanh approximation of GELU.
IS_TANH = {"gelu_new": True, "gelu": False}
DEFAULT_ACTIVATION = "gelu_new"


def gpt2_config(network: Gpt) -> dict[str, Any]:
    """Return the fields of config.json with which `transformers` builds this network."""
    shape = network.shape
    return {
        **EXPECTED,
        "architectures": ["GPT2LMHeadModel"],
        "activation_function": "gelu_new" if shape.tanh_gelu else "gelu",
        "vocab_size": len(network.output),
        "n_embd": shape.width,
        "n_head": shape.heads,
        "n_layer": shape.layers,
        "n_inner": shape.feed_forward,
        "n_positions": shape.context,
    }


def to_gpt2(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return our GPT's weights with the names and layout that `transformers` expects."""
    their_modules = {ours: theirs for theirs, ours in OUR_MODULES.items()}
    converted: dict[str, Tensor] = {}
    for name, tensor in weights.items():
        [(layer, module, role)] = OUR_TENSOR_NAME.findall(name)
        prefix = f"transformer.h.{layer}" if layer else "transformer"
        stem = f"{prefix}.{their_modules[module]}"
        if layer and tensor.ndim == 2:
            # GPT-2's linear layers always have a bias, and store their matrices transposed.
            converted.setdefault(f"{stem}.bias", tensor.new_zeros(len(tensor)))
            tensor = tensor.T
        converted[f"{stem}.{role}"] = tensor.contiguous()
    return converted


def _from_gpt2(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return GPT-2's weights with the names and layout of our GPT."""
    converted = {}
    for name, tensor in weights.items():
        match = GPT2_TENSOR_NAME.fullmatch(name)
        if not match or match[2] not in OUR_MODULES:
            continue  # It is a stored attention mask, or a copy of the embedding.
        layer, module, role = match.groups()
        prefix = f"layers.{layer}." if layer else ""
        is_transposed = layer is not None and tensor.ndim == 2
        converted[f"{prefix}{OUR_MODULES[module]}.{role}"] = tensor.T if is_transposed else tensor
    return converted


def load_gpt2(folder: Path, device: DeviceName) -> LanguageModel:
    """Load a GPT-2 from a folder in the format of `transformers`, whoever wrote it."""
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        _check_architecture(config, folder)
        # A folder that Tamis has exported keeps its own settings under one key.
        our_fields = read_versioned(folder, FORMAT_VERSION) if TAMIS_KEY in config else {}
        shape = _shape_of(config)
    tokenizer_file = tokenizer_path(folder)
    with reading(tokenizer_file):
        tokenizer = read_tokenizer(tokenizer_file)
    with reading(folder / WEIGHTS):
        weights = _from_gpt2(safetensors.torch.load_file(folder / WEIGHTS))
        defaults = {"kind": "gpt", "shape": asdict(shape), "stride": max(1, shape.context // 2)}
        predictor = build_predictor(defaults | our_fields, weights, tokenizer, device)
        return LanguageModel(predictor, tokenizer, our_fields.get("lowercase", False))


def _check_architecture(config: dict[str, Any], folder: Path) -> None:
    """Refuse a config.json that describes anything but GPT-2's own architecture."""
    if config["model_type"] == "marian" and TAMIS_KEY in config:
        raise UserError(f"{folder} has a translation model. Use it with `tamis translate`.")
    required = dict(EXPECTED)
    if config.get("activation_function", DEFAULT_ACTIVATION) not in IS_TANH:
        required["activation_function"] = DEFAULT_ACTIVATION
    for key, expected in required.items():
        if config.get(key, expected) != expected:
            raise UserError(
                f"{folder / CONFIG} has {key}={config[key]}, and Tamis loads only GPT-2's "
                f"own architecture, with {expected}. Name another model."
            )


def _shape_of(config: dict[str, Any]) -> GptShape:
    return GptShape(
        width=config["n_embd"],
        heads=config["n_head"],
        layers=config["n_layer"],
        feed_forward=config.get("n_inner") or 4 * config["n_embd"],
        context=config["n_positions"],
        dropout=0.0,
        shared_heads=config["n_head"],
        latent=1,
        attention="multi_head",
        positions="learned",
        window=None,
        bias=True,
        tanh_gelu=IS_TANH[config.get("activation_function", DEFAULT_ACTIVATION)],
    )
