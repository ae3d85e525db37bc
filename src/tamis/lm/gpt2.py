"""GPT-2's weights as `transformers` stores them, to and from our own model class."""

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

MODULES = {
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
NAME = re.compile(r"(?:transformer\.)?(?:h\.(\d+)\.)?(.+)\.(weight|bias)")
# With any other value, the weights would load and give wrong results.
EXPECTED: dict[str, Any] = {
    "model_type": "gpt2",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
    "add_cross_attention": False,
}


IS_TANH = {"gelu_new": True, "gelu": False}


def gpt2_config(network: Gpt) -> dict[str, Any]:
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
    theirs: dict[str, Tensor] = {}
    their_names = {ours: name for name, ours in MODULES.items()}
    for name, tensor in weights.items():
        [(layer, module, role)] = re.findall(r"^(?:layers\.(\d+)\.)?(.+)\.(\w+)$", name)
        stem = f"transformer.{f'h.{layer}.' if layer else ''}{their_names[module]}"
        if layer and tensor.ndim == 2:
            theirs.setdefault(f"{stem}.bias", tensor.new_zeros(len(tensor)))
            tensor = tensor.T
        theirs[f"{stem}.{role}"] = tensor.contiguous()
    return theirs


def load_gpt2(folder: Path, device: DeviceName) -> LanguageModel:
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        if config["model_type"] == "marian" and TAMIS_KEY in config:
            raise UserError(f"{folder} has a translation model. Use it with `tamis translate`.")
        activation = config.get("activation_function", "gelu_new")
        known = activation if activation in IS_TANH else "gelu_new"
        for key, expected in (EXPECTED | {"activation_function": known}).items():
            if config.get(key, expected) != expected:
                raise UserError(
                    f"{folder / CONFIG} has {key}={config[key]}, and Tamis loads only GPT-2's "
                    f"own architecture, with {expected}. Name another model."
                )
        stored = read_versioned(folder, FORMAT_VERSION) if TAMIS_KEY in config else {}
        shape = GptShape(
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
            tanh_gelu=IS_TANH[activation],
        )
    with reading(path := tokenizer_path(folder)):
        tokenizer = read_tokenizer(path)
    with reading(folder / WEIGHTS):
        weights = {}
        for name, tensor in safetensors.torch.load_file(folder / WEIGHTS).items():
            layer, module, role = found.groups() if (found := NAME.fullmatch(name)) else [None] * 3
            if module in MODULES:  # the others are stored masks, and a copy of the embedding
                is_transposed = layer is not None and tensor.ndim == 2
                prefix = f"layers.{layer}." if layer else ""
                weights[f"{prefix}{MODULES[module]}.{role}"] = tensor.T if is_transposed else tensor
        ours = {"kind": "gpt", "shape": asdict(shape), "stride": max(1, shape.context // 2)}
        predictor = build_predictor(ours | stored, weights, tokenizer, device)
        return LanguageModel(predictor, tokenizer, stored.get("lowercase", False))
