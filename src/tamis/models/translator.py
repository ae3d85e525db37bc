"""This module defines the encoder-decoder Transformer.

One matrix embeds the source, embeds the target and projects onto the vocabulary.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamis.models.attention import Lookup
from tamis.models.candidates import CandidateSampler
from tamis.models.dispatch import LANES
from tamis.models.dropout import Dropout
from tamis.models.embedding import look_up
from tamis.models.layers import DecoderLayer, EncoderLayer, Residual, add_norm
from tamis.models.linear import with_lowered_weights
from tamis.models.loss import Softmax, cross_entropy, pulled_together, smoothed_loss, token_losses
from tamis.models.packing import Packing
from tamis.models.positions import position_tables
from tamis.models.rounding import RoundedLinear
from tamis.models.settings import Shape
from tamis.tokens.batches import PairBatch, Side


class DecoderCache(NamedTuple):
    """This is a search's key-value cache: a tensor of [tokens, 2, heads, head] for each layer."""

    source: list[Tensor]  # for cross-attention, computed once
    past: list[Tensor]  # for self-attention, where each step fills more slots


class Translator(nn.Module):
    """A translator is the network that predicts a target's tokens from its source."""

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
        self.rounded_projection: RoundedLinear | None = None  # only in a copy for a search
        self.is_compiled = False
        self.softmax: Softmax = cross_entropy
        nn.init.normal_(self.embedding.weight, std=shape.width**-0.5)

    @property
    def device(self) -> torch.device:
        """Return the device that the weights are on."""
        return self.embedding.weight.device

    def forward(self, batch: PairBatch) -> Tensor:
        """Return the decoder's state from which each label is predicted: [tokens, width]."""
        target = batch.target
        encoded = self.encode(batch.source)
        mask = Packing.of(target, target, self.shape.head_width, causal=True)
        source_mask = Packing.of(target, batch.source, self.shape.head_width)
        stream, rotation = self._embed(target.ids, target.positions, target.longest)
        for layer, source in zip(self.decoder, self._source_keys_and_values(encoded), strict=True):
            stream = layer(stream, rotation, mask, source, source_mask)
        return self._last_states(stream)[: len(batch.labels)]  # A filler pair has no labels.

    def loss(
        self,
        batch: PairBatch,
        smoothing: float,
        sampler: CandidateSampler | None = None,
        consistency: float = 0.0,
    ) -> Tensor:
        """Return a batch's training loss: the smoothed cross-entropy, summed over its labels.

        With a `sampler`, the softmax runs over sampled candidates. `consistency` is the weight of
        R-Drop. If it is not 0, the batch runs twice under different dropout, and the two
        predictions are pulled together.
        """
        states = self(batch)
        labels, host_labels = batch.labels, batch.host_labels
        softmax = self.softmax
        if consistency:
            # Each token's two states become neighbours: [2 * tokens, width].
            states = torch.stack([states, self(batch)], 1).flatten(0, 1)
            labels, host_labels = labels.repeat_interleave(2), host_labels.repeat(2)
            softmax = pulled_together(softmax, consistency)
        candidates = sampler.draw(host_labels, self.device) if sampler else None
        loss = smoothed_loss(states, self.projection(), labels, smoothing, softmax, candidates)
        return loss / 2 if consistency else loss

    def token_losses(self, batch: PairBatch) -> Tensor:
        """Return the negative log-likelihood of each of a batch's labels: [tokens]."""
        return token_losses(self(batch), self.projection(), batch.labels)

    def projection(self) -> Tensor:
        """Return the matrix that turns states into logits: [vocabulary, width].

        An output bias is appended as one more column, and padded with zeros to `LANES` columns,
        since the CPU kernels need a width that is a multiple of `LANES`. `_last_states` appends the
        matching columns of ones to the states.
        """
        if self.output_bias is None:
            return self.embedding.weight
        bias_columns = functional.pad(self.output_bias, (0, LANES - 1))  # [vocabulary, LANES]
        return torch.cat([self.embedding.weight, bias_columns], 1)

    def in_precision(self, dtype: torch.dtype) -> Self:
        """Return the network for a search in this precision. It is a copy, except in float32."""
        network = with_lowered_weights(self, dtype)
        if dtype == torch.int8:
            network.rounded_projection = RoundedLinear(self.projection())
        return network

    def encode(self, source: Side) -> Tensor:
        """Run the encoder over a batch's sources, and return its states: [1, tokens, width]."""
        mask = Packing.of(source, source, self.shape.head_width)
        stream, rotation = self._embed(source.ids, source.positions, source.longest)
        for layer in self.encoder:
            stream = layer(stream, rotation, mask)
        _, normed = add_norm(stream, self.encoder_norm)
        return normed

    def start(self, source: Side, slots: int) -> DecoderCache:
        """Encode the sources, and return a cache with room for `slots` target tokens in all."""
        by_layer = self._source_keys_and_values(self.encode(source))
        past = [layer.new_empty(slots, *layer.shape[1:]) for layer in by_layer]
        return DecoderCache(by_layer, past)

    def step(self, ids: Tensor, cache: DecoderCache, past: Lookup, source: Lookup) -> Tensor:
        """Read each beam's latest token, and return the decoder's output state: [beams, width].

        `past` has the cache slots of each beam's own tokens, and `source` has the cache slots of
        the beam's source tokens.
        """
        length = past.places.shape[1]
        stream, rotation = self._embed(ids, slice(length - 1, length), length)
        for layer, source_cache, past_cache in zip(
            self.decoder, cache.source, cache.past, strict=True
        ):
            stream = layer(stream, rotation, past, source_cache, source, past_cache)
        return self._last_states(stream)

    def _embed(
        self, ids: Tensor, positions: Tensor | slice, longest: int
    ) -> tuple[Residual, Tensor | None]:
        """Return the first layer's input, [1, tokens, width], and any rotary positions."""
        shape = self.shape
        table_length = 1 << longest.bit_length()  # With powers of 2, only a few tables are cached.
        sinusoids, rotations = position_tables(
            table_length, shape.width, shape.head_width, ids.device
        )
        embedded = look_up(self.embedding.weight, ids)  # [tokens, width]
        states = torch.add(sinusoids[positions], embedded, alpha=shape.width**0.5)
        rotation = rotations[positions][None] if shape.design.rotary else None
        return Residual(self.dropout(states[None])), rotation

    def _last_states(self, stream: Residual) -> Tensor:
        """Return the last layer's output in the form that `projection` takes: [tokens, width]."""
        _, normed = add_norm(stream, self.decoder_norm)
        states = normed.squeeze(0)
        if self.output_bias is None:
            return states
        return functional.pad(states, (0, LANES), value=1)

    def _source_keys_and_values(self, encoded: Tensor) -> list[Tensor]:
        """Return each decoder layer's keys and values of the source: [tokens, 2, heads, head]."""
        return [layer.cross_attention.read(encoded) for layer in self.decoder]  # type: ignore[union-attr, operator]
