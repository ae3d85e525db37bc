"""GPT-2's published weights, in our own model class."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch

from tamis.bounds import DeviceName
from tamis.errors import UserError
from tamis.language.model import LanguageModel
from tamis.language.neural import build_predictor
from tamis.model_config import CONFIG, WEIGHTS, reading
from tamis.models.settings import GptShape
from tamis.storage import read_json
from tamis.tokens.text import Gpt2Bytes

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
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
    "add_cross_attention": False,
}


def load_gpt2(folder: Path, device: DeviceName) -> LanguageModel:
    with reading(folder / CONFIG):
        config = read_json(folder / CONFIG)
        for key, expected in EXPECTED.items():
            if config.get(key, expected) != expected:
                raise UserError(
                    f"{folder / CONFIG} has {key}={config[key]}, and Tamis loads only GPT-2's "
                    f"own architecture, with {expected}. Name another model."
                )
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
            tanh_gelu=True,
        )
    with reading(folder / Gpt2Bytes.FILE):
        tokenizer = Gpt2Bytes((folder / Gpt2Bytes.FILE).read_bytes())
    with reading(folder / WEIGHTS):
        weights = {}
        for name, tensor in safetensors.torch.load_file(folder / WEIGHTS).items():
            layer, module, role = found.groups() if (found := NAME.fullmatch(name)) else [None] * 3
            if module in MODULES:  # the others are stored masks, and a copy of the embedding
                is_transposed = layer is not None and tensor.ndim == 2
                prefix = f"layers.{layer}." if layer else ""
                weights[f"{prefix}{MODULES[module]}.{role}"] = tensor.T if is_transposed else tensor
        ours = {"kind": "gpt", "shape": asdict(shape), "stride": max(1, shape.context // 2)}
        return LanguageModel(build_predictor(ours, weights, tokenizer, device), tokenizer, False)
