"""Self-attention and cross-attention, for training, for a search, and with a GPT's cache."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from tamis.models.dispatch import has_kernel
from tamis.models.packing import Packing, fused_attention
from tamis.models.positions import rotate
from tamis.models.products import Linear

# The kernel is made for sentences. A GPT's longer windows go to PyTorch's own.
MAX_KERNEL_WINDOW = 256


class Lookup(NamedTuple):
    """In a search, keys and values never move. Each query is told where its own are."""

    places: Tensor  # [queries, most keys], and then -1
    first_new: int = 0  # where this step's keys go

    def attend(self, asking: Tensor, memory: Tensor, rotation: Tensor | None = None) -> Tensor:
        """From [1, queries, columns] to a memory of [tokens, 2, heads, head].

        In self-attention the columns have keys and values too, which are first added to it.
        """
        if has_kernel(asking, memory.shape[-1]):
            from tamis.models.kernels.search import attend_at

            return attend_at(asking, rotation, memory, self.places, self.first_new)
        queries, *new = asking.unflatten(-1, (-1, *memory.shape[2:])).unbind(2)
        if rotation is not None:
            queries, new[0] = rotate(queries, rotation), rotate(new[0], rotation)
        for number, part in enumerate(new):
            memory[self.first_new : self.first_new + len(self.places), number] = part[0]
        keys, values = memory[self.places.clamp_min(0)].permute(2, 0, 3, 1, 4)
        is_visible = self.places[:, None, None] >= 0
        return fused_attention(queries[0, :, :, None], keys, values, is_visible).flatten(1)[None]


Mask = Tensor | Packing | Lookup | Literal["causal"] | None


@dataclass
class KeyValues:
    keys: Tensor  # [rows, heads, length, head]
    values: Tensor

    def append(self, keys: Tensor, values: Tensor) -> None:
        self.keys = torch.cat([self.keys, keys], dim=2)
        self.values = torch.cat([self.values, values], dim=2)

    def forget_all_but(self, length: int) -> None:
        if (old := self.keys.shape[2] - length) > 0:
            self.keys, self.values = self.keys[:, :, old:].clone(), self.values[:, :, old:].clone()

    @property
    def nbytes(self) -> int:
        return sum(part.untyped_storage().nbytes() for part in (self.keys, self.values))


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Any, scale: float | None = None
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
        self.query_key_value = Linear(width, width + 2 * self.key_heads * self.head, bias=bias)
        self.output = Linear(width, width, bias=bias)

    def empty_cache(self, rows: int) -> KeyValues:
        nothing = self.output.weight.new_empty(rows, self.key_heads, 0, self.head)
        return KeyValues(nothing, nothing)

    def forward(
        self, states: Tensor, rotation: Tensor | None, mask: Mask, past: Any = None
    ) -> Tensor:
        projected = self.query_key_value(states)
        if isinstance(mask, Lookup):
            return self.output(mask.attend(projected, past, rotation))
        if (
            past is None
            and self.key_heads == self.heads
            and (fused := _by_sentence(projected, None, rotation, mask, self.head)) is not None
        ):
            return self.output(fused)
        heads = projected.unflatten(-1, (-1, self.head))  # [rows, length, all heads, head]
        turned, values = heads.split([self.heads + self.key_heads, self.key_heads], 2)
        turned = turned if rotation is None else rotate(turned, rotation)
        queries, keys = turned.split([self.heads, self.key_heads], 2)
        queries, keys, values = (part.transpose(1, 2) for part in (queries, keys, values))
        if past is not None:
            past.append(keys, values)
            keys, values = past.keys, past.values
        return self.output(attend(queries, keys, values, mask))


def _by_sentence(
    asking: Tensor, asked: Tensor | None, rotation: Tensor | None, mask: Mask, head: int
) -> Tensor | None:
    """By the CPU's kernel, if that suits."""
    if not has_kernel(asking, head):
        return None
    if isinstance(mask, str) and (length := asking.shape[1]) <= MAX_KERNEL_WINDOW:
        starts = torch.arange(0, len(asking) * length + 1, length, dtype=torch.int32)
        mask = Packing((starts, starts), (length, length), causal=True)
    if not isinstance(mask, Packing):
        return None
    from tamis.models.kernels.attention import SentenceAttention

    return SentenceAttention.apply(asking, asked, rotation, mask, head)


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int, bias: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=bias)
        self.key_value = Linear(width, 2 * width, bias=bias)
        self.output = Linear(width, width, bias=bias)

    def read(self, encoded: Tensor) -> Tensor:
        """The source's keys and values, [tokens, 2, heads, head]."""
        return self.key_value(encoded).view(encoded.shape[1], 2, self.heads, -1)

    def forward(self, states: Tensor, source: Tensor, mask: Lookup | Packing) -> Tensor:
        queries, head = self.query(states), source.shape[-1]
        if isinstance(mask, Lookup):
            return self.output(mask.attend(queries, source))
        if (mixed := _by_sentence(queries, source, None, mask, head)) is None:
            by_head = queries.view(-1, self.heads, head)
            mixed = mask.attend(by_head, *source.unbind(1)).flatten(1)[None]
        return self.output(mixed)

    def weights(self, states: Tensor, source: Tensor) -> Tensor:
        """What the fused kernels never show, for one pair: [heads, queries, keys]."""
        queries = self.query(states[0]).unflatten(-1, (self.heads, -1))
        scores = torch.einsum("qhd,khd->hqk", queries, source[:, 0])
        return (scores / source.shape[-1] ** 0.5).softmax(-1)
