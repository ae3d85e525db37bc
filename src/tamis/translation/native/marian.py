"""Convert weights between Tamis's names and those that `transformers` gives a Marian model.

In this module, "our" means Tamis's, and "their" means that of `transformers`.
"""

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
from tamis.translation.native.imported import weights_name

# Each Tamis matrix is the listed Marian matrices, stacked along the rows.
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
# The embeddings are one tied matrix, which a file may have under any of these names.
EMBEDDING_NAMES = (
    "model.shared.weight",
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
    "lm_head.weight",
)
# Tamis's PAD is a piece that the public model lacks. With this output bias it is never predicted.
PADDING_LOGIT = -30.0


def _names(shape: Shape) -> Iterator[tuple[str, list[str]]]:
    """Yield each Tamis tensor's name, with the names of the Marian tensors that it stacks."""
    yield "embedding.weight", ["model.shared.weight"]
    in_a_layer = _names_in_a_layer(shape)
    for side, layers in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        for layer in range(layers):
            prefix = f"model.{side}.layers.{layer}."
            for ours, theirs in in_a_layer.items():
                if side == "decoder" or not ours.startswith("cross"):
                    yield f"{side}.{layer}.{ours}", [prefix + name for name in theirs]


def _names_in_a_layer(shape: Shape) -> dict[str, list[str]]:
    """Map the Tamis names in a decoder layer to Marian names.

    An encoder layer has the same names, except those of the cross-attention.
    """
    names = {}
    for role in ("weight", "bias"):
        if role == "weight" or shape.design.bias:
            for ours, matrices in MATRICES.items():
                names[f"{ours}.{role}"] = [f"{matrix}.{role}" for matrix in matrices]
        for ours, norm in NORMS.items():
            names[f"{ours}.{role}"] = [f"{norm}.{role}"]
    return names


def to_marian(weights: Mapping[str, Tensor], shape: Shape) -> dict[str, Tensor]:
    """Return Tamis weights under Marian names, with zeros for the biases that Tamis lacks."""
    theirs = {"final_logits_bias": torch.zeros(1, len(weights["embedding.weight"]))}
    for ours, names in _names(shape):
        for name, part in zip(names, weights[ours].chunk(len(names)), strict=True):
            theirs[name] = part.clone()
            if part.ndim == 2 and ours != "embedding.weight":
                theirs[name.removesuffix("weight") + "bias"] = torch.zeros(len(part))
    return theirs


def from_marian(theirs: Mapping[str, Tensor], shape: Shape) -> dict[str, Tensor]:
    """Return Marian weights under Tamis names. A bias that Tamis's layers lack must be zero."""
    unused = dict(theirs)
    weights = {}
    for ours, names in _names(shape):
        weights[ours] = torch.cat([unused.pop(name) for name in names])
    if any(tensor.any() for name, tensor in unused.items() if name.endswith("bias")):
        raise UserError(
            "This model was trained further with `transformers`, and now has biases that Tamis's "
            "layers lack. Translate with `transformers`, or name the folder that Tamis exported."
        )
    return weights


def read_public_weights(
    folder: Path, shape: Shape, tokenizer: ImportedTokenizer
) -> dict[str, Tensor]:
    """Return a public model's weights under Tamis names, with its pieces in Tamis's id order."""
    config = read_json(folder / CONFIG)
    path = folder / weights_name(folder)
    with reading(path):
        theirs = _read_tensors(path)
        embeddings = _embeddings_in(theirs)
        output_bias = theirs.pop("final_logits_bias", torch.zeros(1, len(embeddings)))
        weights = from_marian(theirs | {"model.shared.weight": embeddings}, shape)
        pieces = [tokenizer.piece(our_id) for our_id in range(len(tokenizer))]
        their_ids = [tokenizer.their_ids.get(piece, 0) for piece in pieces]
        their_ids[BOS] = config["decoder_start_token_id"]
    weights["embedding.weight"] = embeddings[their_ids]
    weights["embedding.weight"][PAD] = 0
    weights["output_bias"] = output_bias.T[their_ids]
    weights["output_bias"][PAD] = PADDING_LOGIT
    if not config.get("scale_embedding"):
        # Tamis always multiplies the embeddings by sqrt(width), and this model does not, so they
        # are divided by that first. The tied output layer shrinks with them, so the decoder's last
        # layer norm is scaled up to compensate.
        scale = shape.width**0.5
        weights["embedding.weight"] /= scale
        for role in ("weight", "bias"):
            weights[f"decoder.{shape.decoder_layers - 1}.feed_forward_norm.{role}"] *= scale
    return weights


def _read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a safetensors file or a pickle in float32. A pickle may hold nothing but tensors."""
    try:
        if path.name == WEIGHTS:
            stored = load_file(path)
        else:
            stored = torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, EOFError):
        raise UserError(
            f"{path} holds more than weights, or is damaged. Use a {WEIGHTS}."
        ) from None
    return {name: tensor.float() for name, tensor in stored.items()}


def _embeddings_in(theirs: Mapping[str, Tensor]) -> Tensor:
    for name in EMBEDDING_NAMES:
        if name in theirs:
            return theirs[name]
    raise KeyError(EMBEDDING_NAMES[0])  # `reading` reports the file as damaged
