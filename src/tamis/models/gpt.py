"""A pre-norm decoder with GELU. One matrix embeds the tokens and projects onto them."""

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
    layers: list[Any]  # each attention's own kind of cache
    position: int = 0

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self.layers)


class Gpt(nn.Module):
    def __init__(self, shape: GptShape, vocab_size: int) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(vocab_size, shape.width)
        is_learned = shape.positions == "learned"
        self.positions = nn.Embedding(shape.context, shape.width) if is_learned else None
        self.dropout = Dropout(shape.dropout)
        self.layers = nn.ModuleList(_layer(shape) for _ in range(shape.layers))
        self.norm = nn.LayerNorm(shape.width)
        for table in filter(None, (self.embedding, self.positions)):
            nn.init.normal_(table.weight, std=shape.width**-0.5 / 2)

    @property
    def output(self) -> Tensor:
        return self.embedding.weight

    def forward(self, ids: Tensor, cache: GptCache | None = None) -> Tensor:
        """From [rows, length] to the states that `output` turns into each next token's logits."""
        start, window = cache.position if cache else 0, self.shape.window
        positions = torch.arange(start, start + ids.shape[1], device=ids.device)[None]
        states, rotation = self.embedding(ids), None
        if self.positions is None:
            rotation = rotations(positions, self.shape.rotary_width)
        else:
            states = states + self.positions(positions)
        stream, mask = Residual(self.dropout(states)), self._mask(positions[0], start)
        for number, layer in enumerate(self.layers):
            stream = layer(stream, rotation, mask, cache.layers[number] if cache else None)
        if cache:
            cache.position += ids.shape[1]
            for past in cache.layers if window else ():
                past.forget_all_but(window - 1)  # type: ignore[operator]
        return add_norm(stream, self.norm)[1]

    def empty_cache(self, rows: int = 1) -> GptCache:
        return GptCache([layer.attention.empty_cache(rows) for layer in self.layers])  # type: ignore[union-attr, operator]

    def read(self, ids: Tensor, cache: GptCache, chunk: int = PREFILL_CHUNK) -> Tensor:
        """Add [rows, length] to the cache, and get the next token's logits, [rows, vocabulary]."""
        for part in ids.split(chunk, dim=1):
            states = self(part, cache)
        return states[:, -1] @ self.output.T

    def _mask(self, positions: Tensor, start: int) -> Mask:
        window = self.shape.window or start + len(positions)
        if len(positions) == 1:
            return None  # the cache holds nothing that it may not see
        if not start and window >= len(positions):
            return "causal"
        first = max(0, start - window + 1)
        keys = torch.arange(first, start + len(positions), device=positions.device)
        distance = positions[:, None] - keys
        return (distance >= 0) & (distance < window)


def _layer(shape: GptShape) -> Layer:
    attention: nn.Module
    if shape.attention == "latent":
        sizes = shape.width, shape.heads, shape.latent, shape.rotary_width
        attention = LatentAttention(*sizes, shape.bias)
    else:
        attention = SelfAttention(shape.width, shape.heads, shape.key_heads, shape.bias)
    gelu = partial(functional.gelu, approximate="tanh" if shape.tanh_gelu else "none")
    feed_forward = FeedForward(shape.width, shape.feed_forward, gelu, shape.bias)
    return Layer(attention, feed_forward, shape.width, shape.dropout)
