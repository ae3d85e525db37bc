"""The weights of the `marian` architecture, under the names that `transformers` gives them."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from tamis.errors import UserError
from tamis.models.settings import Shape

# Each of our matrices is theirs, one above the other.
MATRICES = {
    "attention.query_key_value": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attention.output": ["self_attn.out_proj"],
    "cross_attention.query": ["encoder_attn.q_proj"],
    "cross_attention.key_value": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_attention.output": ["encoder_attn.out_proj"],
    "feed_forward.expand": ["fc1"],
    "feed_forward.output": ["fc2"],
}
NORMS = {
    "attention_norm": "self_attn_layer_norm",
    "cross_attention_norm": "encoder_attn_layer_norm",
    "feed_forward_norm": "final_layer_norm",
}


def _names(shape: Shape) -> Iterator[tuple[str, list[str]]]:
    yield "embedding.weight", ["model.shared.weight"]
    in_a_layer = {f"{ours}.weight": [f"{n}.weight" for n in MATRICES[ours]] for ours in MATRICES}
    for role in ("weight", "bias"):
        in_a_layer |= {f"{ours}.{role}": [f"{name}.{role}"] for ours, name in NORMS.items()}
    for side, layers in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        for layer in range(layers):
            for ours, parts in in_a_layer.items():
                if side == "decoder" or not ours.startswith("cross"):
                    prefix = f"model.{side}.layers.{layer}."
                    yield f"{side}.{layer}.{ours}", [prefix + part for part in parts]


def to_marian(weights: Mapping[str, Tensor], shape: Shape) -> dict[str, Tensor]:
    theirs = {"final_logits_bias": torch.zeros(1, len(weights["embedding.weight"]))}
    for ours, names in _names(shape):
        for name, part in zip(names, weights[ours].chunk(len(names)), strict=True):
            theirs[name] = part.clone()
            if part.ndim == 2 and ours != "embedding.weight":
                theirs[name.removesuffix("weight") + "bias"] = torch.zeros(len(part))
    return theirs


def from_marian(theirs: Mapping[str, Tensor], shape: Shape) -> dict[str, Tensor]:
    left = dict(theirs)
    weights = {ours: torch.cat([left.pop(name) for name in names]) for ours, names in _names(shape)}
    if any(tensor.any() for name, tensor in left.items() if name.endswith("bias")):
        raise UserError(
            "This model was trained further with `transformers`, and now has biases that Tamis's "
            "layers lack. Translate with `transformers`, or name the folder that Tamis exported."
        )
    return weights
