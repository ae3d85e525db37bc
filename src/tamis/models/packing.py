"""Attention among sentences that lie end to end, in which each sees only its own tokens."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from tamis.models.dispatch import has_kernel
from tamis.tokens.batches import Rows, Side

FIRST_FLASH_GPU = (8, 0)
FLASH_HEAD_WIDTHS = range(8, 129, 8)


def same_sentence_mask(queries: Tensor, keys: Tensor, causal: bool = False) -> Tensor:
    """An additive mask, [rows, 1, queries, keys], from the sentence numbers of both sides."""
    visible = queries[:, :, None] == keys[:, None, :]
    return torch.where(visible.tril() if causal else visible, 0.0, -torch.inf)[:, None]


def fused_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, **options: Any
) -> Tensor:
    """On a CPU it stays in float32, where its gradient takes a sixth of the time."""
    if not queries.is_cpu or not torch.is_autocast_enabled("cpu"):
        return functional.scaled_dot_product_attention(queries, keys, values, mask, **options)
    with torch.autocast("cpu", enabled=False):
        return fused_attention(queries.float(), keys.float(), values.float(), mask, **options)


def has_flash(device: torch.device, head_width: int) -> bool:
    return (
        device.type == "cuda"
        and torch.is_autocast_enabled("cuda")
        and torch.cuda.get_device_capability(device) >= FIRST_FLASH_GPU
        and head_width in FLASH_HEAD_WIDTHS
    )


class Packing(NamedTuple):
    """Each of its pairs has that of the queries, and that of the keys."""

    starts: tuple[Tensor, Tensor]
    longest: tuple[int, int]
    causal: bool
    rows: tuple[Rows, Rows] | None = None  # where no kernel does without them
    mask: Tensor | None = None

    @classmethod
    def of(cls, queries: Side, keys: Side, head_width: int, causal: bool = False) -> Self:
        packing = cls((queries.starts, keys.starts), (queries.longest, keys.longest), causal)
        if has_flash(queries.ids.device, head_width) or has_kernel(queries.ids, head_width):
            return packing
        rows = queries.rows(), keys.rows()
        mask = same_sentence_mask(rows[0].sentences, rows[1].sentences, causal)
        return packing._replace(rows=rows, mask=mask)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """All are [tokens, heads, head]."""
        if self.rows is None:
            from torch.nn.attention.varlen import varlen_attn

            bounds, window = (*self.starts, *self.longest), (-1, 0 if self.causal else -1)
            return varlen_attn(queries, keys, values, *bounds, window_size=window)  # type: ignore[return-value]
        asking, asked = self.rows
        parts = in_rows(queries, asking), in_rows(keys, asked), in_rows(values, asked)
        queries, keys, values = (part.transpose(1, 2) for part in parts)
        mixed = fused_attention(queries, keys, values, self.mask)
        return _Reorder.apply(mixed.transpose(1, 2).flatten(0, 1), asking.slots, asking.occupants)


def in_rows(tokens: Tensor, rows: Rows) -> Tensor:
    """From [tokens, ...] to [rows, width, ...]."""
    return _Reorder.apply(tokens, rows.occupants, rows.slots).unflatten(0, rows.sentences.shape)


class _Reorder(torch.autograd.Function):
    """Like `index_select`, but its gradient is a copy too, not a slow sum into zeros.

    Padding thus gets some token's gradient. That does no harm, since it sees only padding.
    """

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, order: Tensor, way_back: Tensor) -> Tensor:
        ctx.save_for_backward(way_back)
        return tensor.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, *ctx.saved_tensors), None, None
