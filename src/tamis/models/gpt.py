"""This module defines the GPT, a pre-norm Transformer decoder with GELU.

One matrix embeds the tokens and projects onto the vocabulary.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamis.models.attention import Mask, SelfAttention
from tamis.models.dropout import Dropout
from tamis.models.latent_attention import LatentAttention
from tamis.models.layers import FeedForward, Layer, Residual, add_norm
from tamis.models.positions import rotations
from tamis.models.settings import GptShape

# A longer prompt is read this many tokens at a time, which bounds the memory that it takes.
PREFILL_CHUNK = 256


@dataclass
class GptCache:
    """This is a GPT's key-value cache for the tokens that it has read so far."""

    layers: list[Any]  # a `KeyValues` or a `Latents` for each layer
    position: int = 0  # the position of the next token

    @property
    def nbytes(self) -> int:
        """Return the bytes of memory that all layers' caches hold."""
        return sum(layer.nbytes for layer in self.layers)


class Gpt(nn.Module):
    """A GPT is a language model that predicts each token from those before it."""

    def __init__(self, shape: GptShape, vocab_size: int) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(vocab_size, shape.width)
        has_table = shape.positions == "learned"
        self.positions = nn.Embedding(shape.context, shape.width) if has_table else None
        self.dropout = Dropout(shape.dropout)
        self.layers = nn.ModuleList(_layer(shape) for _ in range(shape.layers))
        self.norm = nn.LayerNorm(shape.width)
        std = shape.width**-0.5 / 2
        nn.init.normal_(self.embedding.weight, std=std)
        if self.positions is not None:
            nn.init.normal_(self.positions.weight, std=std)

    @property
    def output(self) -> Tensor:
        """Return the matrix that turns states into logits: [vocabulary, width]."""
        return self.embedding.weight

    def forward(self, ids: Tensor, cache: GptCache | None = None) -> Tensor:
        """Return the state that predicts the token after each id: [rows, length, width].

        `ids` is [rows, length]. If a cache is given, the ids continue the tokens in the cache, and
        are added to it.
        """
        length = ids.shape[1]
        start = cache.position if cache else 0
        positions = torch.arange(start, start + length, device=ids.device)[None]  # [1, length]
        states = self.embedding(ids)
        if self.positions is None:
            rotation = rotations(positions, self.shape.rotary_width)
        else:
            rotation = None
            states = states + self.positions(positions)

        stream = Residual(self.dropout(states))
        mask = self._mask(positions[0], start)
        for index, layer in enumerate(self.layers):
            stream = layer(stream, rotation, mask, cache.layers[index] if cache else None)

        if cache:
            cache.position += length
            if self.shape.window:
                for layer_cache in cache.layers:
                    layer_cache.forget_all_but(self.shape.window - 1)
        _, normed = add_norm(stream, self.norm)
        return normed

    def empty_cache(self, rows: int = 1) -> GptCache:
        """Return a cache for this many sequences, with no tokens yet."""
        return GptCache([layer.attention.empty_cache(rows) for layer in self.layers])  # type: ignore[union-attr, operator]

    def read(self, ids: Tensor, cache: GptCache, chunk: int = PREFILL_CHUNK) -> Tensor:
        """Add ids of [rows, length] to the cache.

        Return the next token's logits: [rows, vocabulary].
        """
        for part in ids.split(chunk, dim=1):
            states = self(part, cache)
        return states[:, -1] @ self.output.T

    def _mask(self, positions: Tensor, start: int) -> Mask:
        """Return the mask for new tokens at `positions`, which follow `start` earlier tokens."""
        length = len(positions)
        if length == 1:
            return None  # The cache holds nothing that a single new token may not see.
        window = self.shape.window or start + length
        if start == 0 and window >= length:
            return "causal"
        first_key = max(0, start - window + 1)
        key_positions = torch.arange(first_key, start + length, device=positions.device)
        distance = positions[:, None] - key_positions  # [length, keys]
        return (distance >= 0) & (distance < window)


def _layer(shape: GptShape) -> Layer:
    """Build one layer of a GPT, with the kind of attention that its shape names."""
    attention: nn.Module
    if shape.attention == "latent":
        attention = LatentAttention(
            shape.width, shape.heads, shape.latent, shape.rotary_width, shape.bias
        )
    else:
        attention = SelfAttention(shape.width, shape.heads, shape.key_heads, shape.bias)
    gelu = partial(functional.gelu, approximate="tanh" if shape.tanh_gelu else "none")
    feed_forward = FeedForward(shape.width, shape.feed_forward, gelu, shape.bias)
    return Layer(attention, feed_forward, shape.width, shape.dropout)
