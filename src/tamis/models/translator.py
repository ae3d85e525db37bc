"""The encoder-decoder Transformer.

One matrix embeds the source, embeds the target and projects onto the vocabulary.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tamis.models.attention import Lookup
from tamis.models.candidates import CandidateSampler
from tamis.models.dropout import Dropout
from tamis.models.embedding import look_up
from tamis.models.layers import DecoderLayer, EncoderLayer, Residual, add_norm
from tamis.models.loss import Softmax, cross_entropy, smoothed_loss, token_losses
from tamis.models.packing import Packing
from tamis.models.positions import position_tables
from tamis.models.settings import Shape
from tamis.tokens.batches import PairBatch, Side


class DecoderCache(NamedTuple):
    """Keys and values by layer, each [tokens, 2, heads, head]. A search only adds to `past`."""

    source: list[Tensor]
    past: list[Tensor]


class Translator(nn.Module):
    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__()
        self.shape = shape
        last_norm = nn.LayerNorm if shape.design.pre_norm else nn.Identity
        self.embedding = nn.Embedding(vocab_size, shape.width)
        self.dropout = Dropout(shape.dropout)
        self.encoder = nn.ModuleList(EncoderLayer(shape) for _ in range(shape.encoder_layers))
        self.encoder_norm = last_norm(shape.width)
        self.decoder = nn.ModuleList(DecoderLayer(shape) for _ in range(shape.decoder_layers))
        self.decoder_norm = last_norm(shape.width)
        self.is_compiled = False
        self.softmax: Softmax = cross_entropy
        nn.init.normal_(self.embedding.weight, std=shape.width**-0.5)

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    def forward(self, batch: PairBatch) -> Tensor:
        """The state from which each label is predicted, [tokens, width]."""
        encoded, target = self.encode(batch.source), batch.target
        mask = Packing.of(target, target, self.shape.head_width, causal=True)
        source_mask = Packing.of(target, batch.source, self.shape.head_width)
        stream, rotation = self._embed(target.ids, target.positions, target.longest)
        for layer, source in zip(self.decoder, self._read(encoded), strict=True):
            stream = layer(stream, rotation, mask, source, source_mask)
        return add_norm(stream, self.decoder_norm)[1].squeeze(0)[: len(batch.labels)]

    def loss(
        self, batch: PairBatch, smoothing: float, sampler: CandidateSampler | None = None
    ) -> Tensor:
        candidates = sampler.draw(batch.host_labels, self.device) if sampler else None
        output = self.embedding.weight
        return smoothed_loss(self(batch), output, batch.labels, smoothing, self.softmax, candidates)

    def token_losses(self, batch: PairBatch) -> Tensor:
        return token_losses(self(batch), self.embedding.weight, batch.labels)

    def encode(self, source: Side) -> Tensor:
        mask = Packing.of(source, source, self.shape.head_width)
        stream, rotation = self._embed(source.ids, source.positions, source.longest)
        for layer in self.encoder:
            stream = layer(stream, rotation, mask)
        return add_norm(stream, self.encoder_norm)[1]  # [1, tokens, width]

    def start(self, source: Side, slots: int) -> DecoderCache:
        """Encode the sources, and make room for this many tokens of all beams together."""
        read = self._read(self.encode(source))
        return DecoderCache(read, [layer.new_empty(slots, *layer.shape[1:]) for layer in read])

    def step(self, ids: Tensor, cache: DecoderCache, past: Lookup, source: Lookup) -> Tensor:
        """From each beam's latest id, the state that predicts its next one: [beams, width]."""
        length = past.places.shape[1]
        stream, rotation = self._embed(ids, slice(length - 1, length), length)
        for layer, read, written in zip(self.decoder, *cache, strict=True):
            stream = layer(stream, rotation, past, read, source, written)
        return add_norm(stream, self.decoder_norm)[1][0]

    def _embed(
        self, ids: Tensor, positions: Tensor | slice, longest: int
    ) -> tuple[Residual, Tensor | None]:
        shape = self.shape
        waves, turns = position_tables(
            1 << longest.bit_length(), shape.width, shape.head_width, ids.device
        )
        states = torch.add(
            waves[positions], look_up(self.embedding.weight, ids), alpha=shape.width**0.5
        )
        rotation = turns[positions][None] if shape.design.rotary else None
        return Residual(self.dropout(states[None])), rotation

    def _read(self, encoded: Tensor) -> list[Tensor]:
        return [layer.cross_attention.read(encoded) for layer in self.decoder]  # type: ignore[union-attr, operator]
