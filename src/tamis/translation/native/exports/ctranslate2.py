"""Write a translator as a model that CTranslate2 decodes with."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

from tamis.common.files import read_json, write_json
from tamis.errors import UserError
from tamis.models.folder import CONFIG, TAMIS_KEY
from tamis.models.positions import LONGEST_WAVELENGTH, sinusoids
from tamis.models.settings import Shape
from tamis.tokens.tokenizer import TOKENIZER
from tamis.translation.native.config import FORMAT_VERSION
from tamis.translation.native.folder import TrainedModel

# This is the length of the table of position encodings. By default, CTranslate2 truncates its input
# to half of this.
POSITIONS = 2048
# This is the width of each head in the dummy first layer that a rotary model gets.
EMPTY_HEAD_WIDTH = 2
# A `rotary_dim` of 0 rotates all of a head's dimensions.
ROTARY = {"rotary_dim": 0, "rotary_interleave": True, "rotary_base": LONGEST_WAVELENGTH}


def write_ctranslate2(
    model: TrainedModel, folder: Path, weights: Literal["float32", "int8"]
) -> None:
    """Write the model for CTranslate2, with weights of this type.

    The folder gets the tokenizer too, since the exported model reads and writes pieces.
    """
    try:
        from ctranslate2 import specs
    except ImportError:
        raise UserError("This needs CTranslate2. Install it: pip install ctranslate2") from None
    network = model.network
    shape = model.config.shape
    if shape.design.bias:  # the layers below are copied without biases
        raise UserError("A public Marian model cannot be exported. Use ct2-transformers-converter.")
    # CTranslate2 adds sinusoids only if the first layer has no rotary positions. So a rotary
    # model gets an extra first layer, as small as can be, whose weights are all zero.
    extra = 1 if shape.design.rotary else 0
    pre_norm = shape.design.pre_norm
    encoder = specs.TransformerEncoderSpec(extra + shape.encoder_layers, shape.heads, pre_norm)
    decoder = specs.TransformerDecoderSpec(extra + shape.decoder_layers, shape.heads, pre_norm)
    embeddings = _array(network.embedding.weight)
    encoder.embeddings[0].weight = embeddings
    decoder.embeddings.weight = embeddings
    decoder.projection.weight = embeddings
    _copy_stack(encoder, network.encoder, network.encoder_norm, shape)
    _copy_stack(decoder, network.decoder, network.decoder_norm, shape)

    spec = specs.TransformerSpec(encoder, decoder)
    spec.config.add_source_eos = True
    pieces = [model.tokenizer.piece(piece_id) for piece_id in range(len(model.tokenizer))]
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.validate()
    spec.optimize(quantization=weights)
    folder.mkdir(parents=True, exist_ok=True)
    spec.save(str(folder))
    (folder / TOKENIZER).write_bytes(model.tokenizer.serialized)
    our_config = {"format_version": FORMAT_VERSION, **asdict(model.config)}
    write_json(folder / CONFIG, read_json(folder / CONFIG) | {TAMIS_KEY: our_config})


def _copy_stack(theirs: Any, our_layers: Any, our_norm: Any, shape: Shape) -> None:
    """Fill the spec of an encoder or a decoder with our positions, layers and final norm."""
    from ctranslate2.specs.attention_spec import MultiHeadAttentionSpec

    theirs.position_encodings.encodings = _array(sinusoids(torch.arange(POSITIONS), shape.width))
    if shape.design.pre_norm:
        _copy_norm(theirs.layer_norm, our_norm)
    their_layers = theirs.layer
    if shape.design.rotary:
        extra_layer, *their_layers = their_layers
        _fill_with_zeros(extra_layer, shape.width, shape.heads)
        for layer in their_layers:
            layer.self_attention = MultiHeadAttentionSpec(True, **ROTARY)
    for their_layer, our_layer in zip(their_layers, our_layers, strict=True):
        _copy_layer(their_layer, our_layer)


def _fill_with_zeros(layer: Any, width: int, heads: int) -> None:
    """Make a layer's spec pass its input on unchanged, with the smallest matrices of zeros."""
    from ctranslate2.specs.attention_spec import MultiHeadAttentionSpec

    inner = heads * EMPTY_HEAD_WIDTH

    def fill(norm: Any, matrices: list[Any], input_rows: list[int]) -> None:
        """Fill one block, whose last matrix is its output and whose others read its input."""
        _copy_norm(norm, nn.LayerNorm(width))
        sizes = [*((rows, width) for rows in input_rows), (width, inner)]
        for matrix, size in zip(matrices, sizes, strict=True):
            matrix.weight = np.zeros(size, np.float32)

    layer.self_attention = MultiHeadAttentionSpec(True, head_dim=EMPTY_HEAD_WIDTH)
    fill(layer.self_attention.layer_norm, layer.self_attention.linear, [3 * inner])
    fill(layer.ffn.layer_norm, [layer.ffn.linear_0, layer.ffn.linear_1], [inner])
    if hasattr(layer, "attention"):  # this is a decoder's cross-attention
        layer.attention = MultiHeadAttentionSpec(head_dim=EMPTY_HEAD_WIDTH)
        fill(layer.attention.layer_norm, layer.attention.linear, [inner, 2 * inner])


def _copy_layer(theirs: Any, ours: Any) -> None:
    """Copy the weights of one of our encoder or decoder layers into CTranslate2's spec of it."""
    attention = ours.attention
    forward = ours.feed_forward
    _copy_norm(theirs.self_attention.layer_norm, ours.attention_norm)
    _copy_matrices(theirs.self_attention.linear, [attention.query_key_value, attention.output])
    _copy_norm(theirs.ffn.layer_norm, ours.feed_forward_norm)
    _copy_matrices([theirs.ffn.linear_0, theirs.ffn.linear_1], [forward.expand, forward.output])
    if cross := getattr(ours, "cross_attention", None):
        _copy_norm(theirs.attention.layer_norm, ours.cross_attention_norm)
        _copy_matrices(theirs.attention.linear, [cross.query, cross.key_value, cross.output])


def _copy_matrices(theirs: list[Any], ours: list[nn.Linear]) -> None:
    for target, source in zip(theirs, ours, strict=True):
        target.weight = _array(source.weight)


def _copy_norm(theirs: Any, ours: nn.LayerNorm) -> None:
    theirs.gamma = _array(ours.weight)
    theirs.beta = _array(ours.bias)


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()  # quantizing works in place
