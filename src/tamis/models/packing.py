"""Compute attention over sentences that lie end to end, so that none sees another's tokens."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from tamis.models.dispatch import has_kernel
from tamis.tokens.batches import Rows, Side

# Flash attention needs at least this compute capability, and one of these head widths.
FIRST_FLASH_GPU = (8, 0)
FLASH_HEAD_WIDTHS = range(8, 129, 8)


def same_sentence_mask(queries: Tensor, keys: Tensor, causal: bool = False) -> Tensor:
    """Return an additive mask that hides the keys of other sentences: [rows, 1, queries, keys].

    The inputs have the sentence number of each slot, as [rows, queries] and [rows, keys].
    """
    visible = queries[:, :, None] == keys[:, None, :]
    if causal:
        visible = visible.tril()
    return torch.where(visible, 0.0, -torch.inf)[:, None]


def fused_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, **options: Any
) -> Tensor:
    """Call PyTorch's scaled dot-product attention.

    On a CPU it runs in float32 even under autocast, since the backward pass is then six times as
    fast.
    """
    if not queries.is_cpu or not torch.is_autocast_enabled("cpu"):
        return functional.scaled_dot_product_attention(queries, keys, values, mask, **options)
    with torch.autocast("cpu", enabled=False):
        return fused_attention(queries.float(), keys.float(), values.float(), mask, **options)


def has_flash(device: torch.device, head_width: int) -> bool:
    """Say whether flash attention can run on this device, with heads of this width."""
    return (
        device.type == "cuda"
        and torch.is_autocast_enabled("cuda")
        and torch.cuda.get_device_capability(device) >= FIRST_FLASH_GPU
        and head_width in FLASH_HEAD_WIDTHS
    )


class Packing(NamedTuple):
    """A packing says where a batch's sentences start, so attention stays within each sentence.

    In cross-attention, a target attends only to its own source. Each tuple has an entry for the
    queries and one for the keys.
    """

    starts: tuple[Tensor, Tensor]  # [sentences + 1]
    longest: tuple[int, int]
    causal: bool
    # These two give a layout in padded rows. They are set only if neither flash attention nor the
    # CPU kernel can be used, since those need only `starts`.
    rows: tuple[Rows, Rows] | None = None
    mask: Tensor | None = None  # [rows, 1, queries, keys]

    @classmethod
    def of(cls, queries: Side, keys: Side, head_width: int, causal: bool = False) -> Self:
        """Return the packing for attention from the sentences `queries` to the sentences `keys`."""
        starts = (queries.starts, keys.starts)
        longest = (queries.longest, keys.longest)
        if has_flash(queries.ids.device, head_width) or has_kernel(queries.ids, head_width):
            return cls(starts, longest, causal)
        query_rows, key_rows = queries.rows(), keys.rows()
        mask = same_sentence_mask(query_rows.sentences, key_rows.sentences, causal)
        return cls(starts, longest, causal, (query_rows, key_rows), mask)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Attend by flash attention, or else in padded rows. All are [tokens, heads, head]."""
        if self.rows is None:
            from torch.nn.attention.varlen import varlen_attn

            # This is how far a query sees back and ahead, where -1 is no limit.
            window = (-1, 0) if self.causal else (-1, -1)
            bounds = (*self.starts, *self.longest)
            return varlen_attn(queries, keys, values, *bounds, window_size=window)  # type: ignore[return-value]
        query_rows, key_rows = self.rows
        padded = in_rows(queries, query_rows), in_rows(keys, key_rows), in_rows(values, key_rows)
        # Each becomes [rows, heads, row width, head].
        queries, keys, values = (part.transpose(1, 2) for part in padded)
        mixed = fused_attention(queries, keys, values, self.mask)
        by_slot = mixed.transpose(1, 2).flatten(0, 1)  # [rows * row width, heads, head]
        return _Reorder.apply(by_slot, query_rows.slots, query_rows.occupants)


def in_rows(tokens: Tensor, rows: Rows) -> Tensor:
    """Lay out packed tokens in padded rows, from [tokens, ...] to [rows, width, ...]."""
    return _Reorder.apply(tokens, rows.occupants, rows.slots).unflatten(0, rows.sentences.shape)


class _Reorder(torch.autograd.Function):
    """This is `index_select`, with a backward pass that gathers instead of slowly scattering.

    `way_back` is the inverse of `order`. A padding slot thus gets the gradient of some real token.
    That does no harm, since padding attends only to padding.
    """

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, order: Tensor, way_back: Tensor) -> Tensor:
        ctx.save_for_backward(way_back)
        return tensor.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, *ctx.saved_tensors), None, None
