"""The encoder-decoder Transformer.

One matrix embeds the source, embeds the target and projects onto the vocabulary.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamis.models.attention import Lookup
from tamis.models.candidates import CandidateSampler
from tamis.models.dispatch import LANES
from tamis.models.dropout import Dropout
from tamis.models.embedding import look_up
from tamis.models.layers import DecoderLayer, EncoderLayer, Residual, add_norm
from tamis.models.loss import Softmax, cross_entropy, pulled_together, smoothed_loss, token_losses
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
        self.output_bias = nn.Parameter(torch.zeros(vocab_size, 1)) if shape.design.bias else None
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
        return self._last_states(stream)[: len(batch.labels)]

    def loss(
        self,
        batch: PairBatch,
        smoothing: float,
        sampler: CandidateSampler | None = None,
        consistency: float = 0.0,
    ) -> Tensor:
        passes = [self(batch) for _ in range(1 + bool(consistency))]
        states, labels, softmax = passes[0], batch.labels, self.softmax
        if consistency:
            states, labels = torch.stack(passes, 1).flatten(0, 1), labels.repeat_interleave(2)
            softmax = pulled_together(softmax, consistency)
        host_labels = batch.host_labels.repeat(len(passes))
        candidates = sampler.draw(host_labels, self.device) if sampler else None
        loss = smoothed_loss(states, self.projection(), labels, smoothing, softmax, candidates)
        return loss / 2 if consistency else loss

    def token_losses(self, batch: PairBatch) -> Tensor:
        return token_losses(self(batch), self.projection(), batch.labels)

    def projection(self) -> Tensor:
        """From states to logits. A bias is in more columns, which meet ones in the states."""
        if self.output_bias is None:
            return self.embedding.weight
        return torch.cat(
            [self.embedding.weight, functional.pad(self.output_bias, (0, LANES - 1))], 1
        )

    def _last_states(self, stream: Residual) -> Tensor:
        states = add_norm(stream, self.decoder_norm)[1].squeeze(0)
        return states if self.output_bias is None else functional.pad(states, (0, LANES), value=1)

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
        return self._last_states(stream)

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
