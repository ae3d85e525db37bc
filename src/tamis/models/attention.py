"""Self-attention and cross-attention, both through PyTorch's fused kernels."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamis.models.positions import rotate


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


def same_sentence_mask(queries: Tensor, keys: Tensor, causal: bool = False) -> Tensor:
    """An additive mask, [rows, 1, queries, keys], from the sentence numbers of both sides."""
    # Padding may look anywhere: its result is unused, and an empty softmax has no gradient.
    visible = (queries[:, :, None] == keys[:, None, :]) | (queries[:, :, None] == 0)
    if causal:
        visible = visible.tril()
    return torch.where(visible, 0.0, -torch.inf)[:, None]


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    mixed = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)
    return mixed.transpose(1, 2).flatten(2)  # [rows, length, width]


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = nn.Linear(width, 3 * width, bias=False)
        self.output = nn.Linear(width, width, bias=False)

    def forward(
        self, states: Tensor, rotation: Tensor, mask: Tensor | None, past: KeyValues | None = None
    ) -> Tensor:
        projected = self.query_key_value(states).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = projected.unbind(2)  # each [rows, length, heads, head]
        queries = rotate(queries, rotation).transpose(1, 2)
        keys = rotate(keys, rotation).transpose(1, 2)
        values = values.transpose(1, 2)
        if past is not None:
            past.append(keys, values)
            keys, values = past.keys, past.values
        return self.output(_attend(queries, keys, values, mask))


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

    def forward(self, states: Tensor, source: KeyValues, mask: Tensor) -> Tensor:
        mixed = _attend(self._queries(states, source), source.keys, source.values, mask)
        return self.output(mixed).view(states.shape)

    def weights(self, states: Tensor, source: KeyValues, mask: Tensor) -> Tensor:
        """What the fused kernel never shows: [rows, heads, queries, keys]."""
        scores = self._queries(states, source) @ source.keys.mT / source.keys.shape[-1] ** 0.5
        return (scores + mask).softmax(-1)

    def _queries(self, states: Tensor, source: KeyValues) -> Tensor:
        # In a search, a sentence's beams become the queries of one row, and share its keys.
        rows, _, _, head_width = source.keys.shape
        return self.query(states).view(rows, -1, self.heads, head_width).transpose(1, 2)
