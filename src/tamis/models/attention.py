"""Compute self-attention and cross-attention: in training, in a search, and with a GPT's cache.

In the shapes, `head` is the width of one head.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from tamis.models.dispatch import has_kernel
from tamis.models.linear import Linear
from tamis.models.packing import Packing, fused_attention
from tamis.models.positions import rotate

# The CPU kernel is made for short sequences. A GPT with a longer input uses PyTorch's attention.
MAX_KERNEL_WINDOW = 256


class Lookup(NamedTuple):
    """A lookup tells each query of a search which slots of the cache it may attend to.

    So the cached keys and values never have to move when the beams are reordered.
    """

    places: Tensor  # [queries, most keys], cache slots, padded with -1
    first_new: int = 0  # the first slot for this step's keys and values

    def attend(self, projected: Tensor, memory: Tensor, rotation: Tensor | None = None) -> Tensor:
        """Attend to the key-value cache `memory`, and return [1, queries, width].

        `memory` is [slots, 2, heads, head], and `projected` is [1, queries, columns]. In
        cross-attention those columns are the queries. In self-attention they also have this step's
        keys and values, which are first written to the cache.
        """
        if has_kernel(projected, memory.shape[-1]):
            from tamis.models.kernels.search import attend_at

            return attend_at(projected, rotation, memory, self.places, self.first_new)
        # Each part is [1, queries, heads, head].
        queries, *keys_and_values = projected.unflatten(-1, (-1, *memory.shape[2:])).unbind(2)
        if keys_and_values:
            new_keys, new_values = keys_and_values
            if rotation is not None:
                queries, new_keys = rotate(queries, rotation), rotate(new_keys, rotation)
            new_slots = slice(self.first_new, self.first_new + len(self.places))
            memory[new_slots, 0] = new_keys[0]
            memory[new_slots, 1] = new_values[0]
        # Both are [queries, heads, most keys, head].
        keys, values = memory[self.places.clamp_min(0)].permute(2, 0, 3, 1, 4)
        is_visible = self.places[:, None, None] >= 0  # [queries, 1, 1, most keys]
        mixed = fused_attention(queries[0, :, :, None], keys, values, is_visible)
        return mixed.flatten(1)[None]


# A mask says which keys each query sees. If it is None, every query sees all keys.
Mask = Tensor | Packing | Lookup | Literal["causal"] | None


@dataclass
class KeyValues:
    """This is the cache of one layer of a GPT: the keys and values of the tokens so far."""

    keys: Tensor  # [rows, heads, length, head]
    values: Tensor  # [rows, heads, length, head]

    def append(self, keys: Tensor, values: Tensor) -> None:
        """Add the keys and values of new tokens at the end."""
        self.keys = torch.cat([self.keys, keys], dim=2)
        self.values = torch.cat([self.values, values], dim=2)

    def forget_all_but(self, length: int) -> None:
        """Keep only the last `length` tokens, and free the memory of the others."""
        forgotten = self.keys.shape[2] - length
        if forgotten > 0:
            self.keys = self.keys[:, :, forgotten:].clone()
            self.values = self.values[:, :, forgotten:].clone()

    @property
    def nbytes(self) -> int:
        """Return the bytes of memory that the cache holds."""
        return sum(part.untyped_storage().nbytes() for part in (self.keys, self.values))


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Any, scale: float | None = None
) -> Tensor:
    """Attend with inputs of [rows, heads, length, head], and return [rows, length, width].

    If there are fewer key heads than query heads, each key head serves a group of query heads.
    """
    if isinstance(mask, Packing):  # A packed batch is a single row.
        by_token = [part.squeeze(0).transpose(0, 1) for part in (queries, keys, values)]
        return mask.attend(*by_token).flatten(1)[None]
    is_causal = isinstance(mask, str)
    mixed = fused_attention(
        queries,
        keys,
        values,
        None if is_causal else mask,
        is_causal=is_causal,
        scale=scale,
        enable_gqa=keys.shape[1] < queries.shape[1],
    )
    return mixed.transpose(1, 2).flatten(2)  # [rows, length, width]


class SelfAttention(nn.Module):
    """This is multi-head self-attention. With fewer `key_heads`, it is grouped-query attention."""

    def __init__(
        self, width: int, heads: int, key_heads: int | None = None, bias: bool = False
    ) -> None:
        super().__init__()
        self.heads = heads
        self.key_heads = key_heads or heads
        self.head = width // heads
        self.query_key_value = Linear(width, width + 2 * self.key_heads * self.head, bias=bias)
        self.output = Linear(width, width, bias=bias)

    def empty_cache(self, rows: int) -> KeyValues:
        """Return a cache for this many sequences, with no tokens yet."""
        nothing = self.output.weight.new_empty(rows, self.key_heads, 0, self.head)
        return KeyValues(nothing, nothing)

    def forward(
        self, states: Tensor, rotation: Tensor | None, mask: Mask, past: Any = None
    ) -> Tensor:
        """Map states of [rows, length, width] to the same shape.

        `past` is the key-value cache, if there is one. It is a tensor of [slots, 2, heads, head] in
        a beam search, and a `KeyValues` in a GPT.
        """
        projected = self.query_key_value(states)
        if isinstance(mask, Lookup):
            return self.output(mask.attend(projected, past, rotation))
        if past is None and self.key_heads == self.heads:
            mixed = _attend_by_kernel(projected, None, rotation, mask, self.head)
            if mixed is not None:
                return self.output(mixed)

        heads = projected.unflatten(-1, (-1, self.head))  # [rows, length, all heads, head]
        queries_and_keys, values = heads.split([self.heads + self.key_heads, self.key_heads], 2)
        if rotation is not None:
            queries_and_keys = rotate(queries_and_keys, rotation)
        queries, keys = queries_and_keys.split([self.heads, self.key_heads], 2)
        # Each becomes [rows, heads, length, head].
        queries, keys, values = (part.transpose(1, 2) for part in (queries, keys, values))
        if past is not None:
            past.append(keys, values)
            keys, values = past.keys, past.values
        return self.output(attend(queries, keys, values, mask))


def _attend_by_kernel(
    projected: Tensor, source: Tensor | None, rotation: Tensor | None, mask: Mask, head: int
) -> Tensor | None:
    """Attend with the CPU's fused kernel, or return None if it does not suit these inputs.

    In cross-attention `projected` has the queries, and `source` the keys and values. In
    self-attention `projected` has all three, and `source` is None.
    """
    if not has_kernel(projected, head):
        return None
    rows, length, _ = projected.shape
    if isinstance(mask, str) and length <= MAX_KERNEL_WINDOW:
        # Each row of a GPT's batch is passed to the kernel as one sentence.
        starts = torch.arange(0, rows * length + 1, length, dtype=torch.int32)
        mask = Packing((starts, starts), (length, length), causal=True)
    if not isinstance(mask, Packing):
        return None
    from tamis.models.kernels.attention import SentenceAttention

    return SentenceAttention.apply(projected, source, rotation, mask, head)


class CrossAttention(nn.Module):
    """This is the decoder's multi-head attention to the encoded source."""

    def __init__(self, width: int, heads: int, bias: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=bias)
        self.key_value = Linear(width, 2 * width, bias=bias)
        self.output = Linear(width, width, bias=bias)

    def read(self, encoded: Tensor) -> Tensor:
        """Project the encoder's [1, tokens, width] to keys and values: [tokens, 2, heads, head]."""
        return self.key_value(encoded).view(encoded.shape[1], 2, self.heads, -1)

    def forward(self, states: Tensor, source: Tensor, mask: Lookup | Packing) -> Tensor:
        """Map states of [1, tokens, width] to the same shape. `source` is what `read` returned."""
        queries = self.query(states)
        head = source.shape[-1]
        if isinstance(mask, Lookup):
            return self.output(mask.attend(queries, source))
        mixed = _attend_by_kernel(queries, source, None, mask, head)
        if mixed is None:
            by_head = queries.view(-1, self.heads, head)  # [tokens, heads, head]
            keys, values = source.unbind(1)
            mixed = mask.attend(by_head, keys, values).flatten(1)[None]
        return self.output(mixed)

    def weights(self, states: Tensor, source: Tensor) -> Tensor:
        """Return the attention weights for a single pair: [heads, queries, keys].

        They are computed apart from `forward`, since the fused kernels do not return them.
        """
        queries = self.query(states[0]).unflatten(-1, (self.heads, -1))
        scores = torch.einsum("qhd,khd->hqk", queries, source[:, 0])
        return (scores / source.shape[-1] ** 0.5).softmax(-1)
