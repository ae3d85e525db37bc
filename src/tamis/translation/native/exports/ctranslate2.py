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
from tamis.tokens.tokenizer import TOKENIZER
from tamis.translation.native.config import FORMAT_VERSION
from tamis.translation.native.folder import TrainedModel

# CTranslate2 reads positions from a table. By default it cuts its input at half of this.
POSITIONS = 2048
EMPTY_HEAD = 2
ROTARY = {"rotary_dim": 0, "rotary_interleave": True, "rotary_base": LONGEST_WAVELENGTH}


def write_ctranslate2(
    model: TrainedModel, folder: Path, weights: Literal["float32", "int8"]
) -> None:
    """The folder gets the tokenizer too, whose plain pieces are the model's input."""
    try:
        from ctranslate2 import specs
    except ImportError:
        raise UserError("This needs CTranslate2. Install it: pip install ctranslate2") from None
    network, shape = model.network, model.config.shape
    if shape.design.bias:  # the layers below are copied without biases
        raise UserError("A public Marian model cannot be exported. Use ct2-transformers-converter.")
    # CTranslate2 adds sinusoids only if the first layer has no rotary positions. So a rotary
    # model gets an extra first layer, as small as can be, whose weights are all zero.
    extra, pre_norm = int(shape.design.rotary), shape.design.pre_norm
    encoder = specs.TransformerEncoderSpec(extra + shape.encoder_layers, shape.heads, pre_norm)
    decoder = specs.TransformerDecoderSpec(extra + shape.decoder_layers, shape.heads, pre_norm)
    embeddings = _array(network.embedding.weight)
    encoder.embeddings[0].weight = decoder.embeddings.weight = embeddings
    decoder.projection.weight = embeddings
    sides: list[tuple[Any, Any, Any]] = [
        (encoder, network.encoder, network.encoder_norm),
        (decoder, network.decoder, network.decoder_norm),
    ]
    for side, layers, norm in sides:
        side.position_encodings.encodings = _array(sinusoids(torch.arange(POSITIONS), shape.width))
        if pre_norm:
            _copy_norm(side.layer_norm, norm)
        if shape.design.rotary:
            _fill_with_zeros(side.layer[0], shape.width, shape.heads)
            for layer in side.layer[1:]:
                layer.self_attention = specs.attention_spec.MultiHeadAttentionSpec(True, **ROTARY)
        for theirs, ours in zip(side.layer[extra:], layers, strict=True):
            _copy_layer(theirs, ours)

    spec = specs.TransformerSpec(encoder, decoder)
    spec.config.add_source_eos = True
    pieces = list(map(model.tokenizer.piece, range(len(model.tokenizer))))
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.validate()
    spec.optimize(quantization=weights)
    folder.mkdir(parents=True, exist_ok=True)
    spec.save(str(folder))
    (folder / TOKENIZER).write_bytes(model.tokenizer.serialized)
    ours = {"format_version": FORMAT_VERSION, **asdict(model.config)}
    write_json(folder / CONFIG, read_json(folder / CONFIG) | {TAMIS_KEY: ours})


def _fill_with_zeros(layer: Any, width: int, heads: int) -> None:
    from ctranslate2.specs.attention_spec import MultiHeadAttentionSpec

    inner = heads * EMPTY_HEAD
    layer.self_attention = MultiHeadAttentionSpec(True, head_dim=EMPTY_HEAD)
    blocks = [
        (layer.self_attention, layer.self_attention.linear, [3 * inner]),
        (layer.ffn, [layer.ffn.linear_0, layer.ffn.linear_1], [inner]),
    ]
    if hasattr(layer, "attention"):
        layer.attention = MultiHeadAttentionSpec(head_dim=EMPTY_HEAD)
        blocks.append((layer.attention, layer.attention.linear, [inner, 2 * inner]))
    for block, matrices, rows in blocks:
        _copy_norm(block.layer_norm, nn.LayerNorm(width))
        sizes = [*((count, width) for count in rows), (width, inner)]
        for matrix, size in zip(matrices, sizes, strict=True):
            matrix.weight = np.zeros(size, np.float32)


def _copy_layer(theirs: Any, ours: Any) -> None:
    attention, forward = ours.attention, ours.feed_forward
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
    theirs.gamma, theirs.beta = _array(ours.weight), _array(ours.bias)


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()  # quantizing works in place
