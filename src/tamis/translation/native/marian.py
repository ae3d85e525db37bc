"""The weights of the `marian` architecture, under the names that `transformers` gives them."""

import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from tamis.common.files import read_json
from tamis.errors import UserError
from tamis.models.folder import CONFIG, WEIGHTS, reading
from tamis.models.settings import Shape
from tamis.tokens.imported import ImportedTokenizer
from tamis.tokens.tokenizer import BOS, PAD
from tamis.translation.native.imported import files_of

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
# One matrix, which a file may have under any of these names.
TIED = (
    "model.shared.weight",
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
    "lm_head.weight",
)
NEVER = -30.0  # the logit of a piece that only our vocabulary has


def _names(shape: Shape) -> Iterator[tuple[str, list[str]]]:
    yield "embedding.weight", ["model.shared.weight"]
    in_a_layer = {}
    for role in ("weight", "bias"):
        for ours in MATRICES if role == "weight" or shape.design.bias else ():
            in_a_layer[f"{ours}.{role}"] = [f"{name}.{role}" for name in MATRICES[ours]]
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


def read_public_weights(
    folder: Path, shape: Shape, tokenizer: ImportedTokenizer
) -> dict[str, Tensor]:
    """With the vocabulary in our order."""
    config, path = read_json(folder / CONFIG), folder / files_of(folder)[1]
    with reading(path):
        try:
            is_safe = path.name == WEIGHTS
            stored = load_file(path) if is_safe else torch.load(path, "cpu", weights_only=True)
        except (pickle.UnpicklingError, EOFError):
            raise UserError(
                f"{path} holds more than weights, or is damaged. Use a {WEIGHTS}."
            ) from None
        theirs = {name: tensor.float() for name, tensor in stored.items()}
        table = next(theirs[name] for name in (*TIED, "") if name in theirs or not name)
        bias = theirs.pop("final_logits_bias", torch.zeros(1, len(table)))
        weights = from_marian(theirs | {TIED[0]: table}, shape)
        rows = [tokenizer.their_ids.get(tokenizer.piece(n), 0) for n in range(len(tokenizer))]
        rows[BOS] = config["decoder_start_token_id"]
    weights["embedding.weight"], weights["output_bias"] = table[rows], bias.T[rows]
    weights["embedding.weight"][PAD], weights["output_bias"][PAD] = 0, NEVER
    if not config.get("scale_embedding"):
        # Our embeddings are always scaled up. The last norm makes up for smaller ones.
        weights["embedding.weight"] /= (scale := shape.width**0.5)
        for role in ("weight", "bias"):
            weights[f"decoder.{shape.decoder_layers - 1}.feed_forward_norm.{role}"] *= scale
    return weights
