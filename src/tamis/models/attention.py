"""Self-attention and cross-attention, both through PyTorch's fused kernels."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from tamis.models.packing import Packing, fused_attention
from tamis.models.positions import rotate

Mask = Tensor | Packing | Literal["causal"] | None


@dataclass
class KeyValues:
    keys: Tensor  # [rows, heads, length, head]
    values: Tensor

    def append(self, keys: Tensor, values: Tensor) -> None:
        self.keys = torch.cat([self.keys, keys], dim=2)
        self.values = torch.cat([self.values, values], dim=2)

    def keep(self, rows: Tensor) -> None:
        self.keys = self.keys.index_select(0, rows)
        self.values = self.values.index_select(0, rows)

    def forget_all_but(self, length: int) -> None:
        if (old := self.keys.shape[2] - length) > 0:
            self.keys, self.values = self.keys[:, :, old:].clone(), self.values[:, :, old:].clone()

    @property
    def nbytes(self) -> int:
        return sum(part.untyped_storage().nbytes() for part in (self.keys, self.values))


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Mask, scale: float | None = None
) -> Tensor:
    """With fewer heads of keys than of queries, each serves a group of them."""
    if isinstance(mask, Packing):  # there is one row
        parts = (part.squeeze(0).transpose(0, 1) for part in (queries, keys, values))
        return mask.attend(*parts).flatten(1)[None]
    mixed = fused_attention(
        queries,
        keys,
        values,
        None if isinstance(mask, str) else mask,
        is_causal=isinstance(mask, str),
        scale=scale,
        enable_gqa=keys.shape[1] < queries.shape[1],
    )
    return mixed.transpose(1, 2).flatten(2)  # [rows, length, width]


class SelfAttention(nn.Module):
    """Multi-head, or grouped-query if there are fewer `key_heads`."""

    def __init__(
        self, width: int, heads: int, key_heads: int | None = None, bias: bool = False
    ) -> None:
        super().__init__()
        self.heads, self.key_heads, self.head = heads, key_heads or heads, width // heads
        self.query_key_value = nn.Linear(width, width + 2 * self.key_heads * self.head, bias=bias)
        self.output = nn.Linear(width, width, bias=bias)

    def empty_cache(self, rows: int) -> KeyValues:
        nothing = self.output.weight.new_empty(rows, self.key_heads, 0, self.head)
        return KeyValues(nothing, nothing)

    def forward(
        self, states: Tensor, rotation: Tensor | None, mask: Mask, past: KeyValues | None = None
    ) -> Tensor:
        projected = self.query_key_value(states).unflatten(-1, (-1, self.head))
        # Each is [rows, length, its heads, head].
        queries, keys, values = projected.split([self.heads, self.key_heads, self.key_heads], 2)
        if rotation is not None:
            queries, keys = rotate(queries, rotation), rotate(keys, rotation)
        queries, keys = queries.transpose(1, 2), keys.transpose(1, 2)
        values = values.transpose(1, 2)
        if past is not None:
            past.append(keys, values)
            keys, values = past.keys, past.values
        return self.output(attend(queries, keys, values, mask))


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.output = nn.Linear(width, width, bias=False)

    def read(self, encoded: Tensor) -> KeyValues:
        keys, values = self.key_value(encoded).unflatten(-1, (2, self.heads, -1)).unbind(2)
        return KeyValues(keys.transpose(1, 2), values.transpose(1, 2))

    def forward(self, states: Tensor, source: KeyValues, mask: Mask) -> Tensor:
        mixed = attend(self._queries(states, source), source.keys, source.values, mask)
        return self.output(mixed).view(states.shape)

    def weights(self, states: Tensor, source: KeyValues) -> Tensor:
        """What the fused kernel never shows, for one pair: [1, heads, queries, keys]."""
        scores = self._queries(states, source) @ source.keys.mT / source.keys.shape[-1] ** 0.5
        return scores.softmax(-1)

    def _queries(self, states: Tensor, source: KeyValues) -> Tensor:
        # In a search, a sentence's beams become the queries of one row, and share its keys.
        rows, _, _, head_width = source.keys.shape
        return self.query(states).view(rows, -1, self.heads, head_width).transpose(1, 2)
