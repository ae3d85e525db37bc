"""Compute attention for each sentence and head, with rotary positions and without padding.

Queries are the first columns of `query_rows`, and keys and values are the last columns of
`key_rows`. In self-attention both are the same array. A *lane* is one of the 16 floats of a SIMD
vector. Scores have a row for each key and a lane for each query, so that no sum runs across lanes.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tamis.common.compiling import Array, helper, kernel
from tamis.models.dispatch import LANES
from tamis.models.kernels.arrays import NO_ROWS, rows_of, scratch
from tamis.models.kernels.blocks import (
    TALL_ROWS,
    WIDE_ROWS,
    WIDE_VECTORS,
    multiply_tall_block,
    multiply_wide_block,
)
from tamis.models.kernels.vectors import (
    exp,
    full,
    load,
    maximum,
    splice,
    store,
    transpose,
    turn,
)
from tamis.models.packing import Packing


@helper
def _product(
    out: Array, a: Array, b: Array, rows: int, inner: int, columns: int, adds: bool
) -> None:
    """Set `out` to `a @ b`, or add that product to `out` if `adds` is true.

    `a` is [rows, inner], and `b` is [inner, columns]. It works on whole blocks, so it may write up
    to 15 rows and columns beyond the result.
    """
    if columns % (WIDE_VECTORS * LANES) == 0:
        for row in range(0, rows, WIDE_ROWS):
            for at in range(0, columns, WIDE_VECTORS * LANES):
                multiply_wide_block(out, a, b, row, at, inner, adds)
    else:
        for row in range(0, rows, TALL_ROWS):
            for at in range(0, columns, LANES):
                multiply_tall_block(out, a, b, row, at, inner, adds)


@helper
def _gather(
    part: Array, array: Array, first: int, count: int, column: int, rotation: Array
) -> None:
    """Copy one head of `count` tokens from `array` into `part`, and apply any rotation.

    The tokens start at the row `first`, and the head starts at `column`.
    """
    for row in range(count):
        for at in range(0, part.shape[1], LANES):
            vector = load(array, first + row, column + at)
            if len(rotation):
                vector = turn(vector, load(rotation, first + row, at), 1)
            store(part, row, at, vector)


@helper
def _scatter(
    part: Array, array: Array, first: int, count: int, column: int, rotation: Array
) -> None:
    """Copy `part` into one head of `count` tokens of `array`, and undo any rotation.

    It is the reverse of `_gather`.
    """
    for row in range(count):
        for at in range(0, part.shape[1], LANES):
            vector = load(part, row, at)
            if len(rotation):
                vector = turn(vector, load(rotation, first + row, at), -1)
            store(array, first + row, column + at, vector)


@helper
def _lanes_product(out: Array, a: Array, rows: int, block: Array, transposed: Array) -> None:
    """Set `out[i, j]` to the dot product of row i of `a` and row j of `block`.

    `block` has `LANES` rows, and `transposed` is working memory.
    """
    for column in range(0, block.shape[1], LANES):
        transpose(transposed, block, column)
    _product(out, a, transposed, rows, block.shape[1], LANES, False)


@helper
def _softmax(scores: Array, keys: int, first_query: int, scale: float) -> None:
    """Turn scores of [keys, LANES] into attention weights in place, by a softmax over the keys.

    Lane i is the query at position `first_query + i`, and sees no key after that position.
    """
    top, sums = full(-math.inf), full(0)
    for key in range(keys):
        score = splice(full(-math.inf), key - first_query, load(scores, key, 0) * full(scale))
        store(scores, key, 0, score)
        top = maximum(score, top)
    for key in range(keys):
        power = exp(load(scores, key, 0) - top)
        store(scores, key, 0, power)
        sums = sums + power
    inverse = full(1) / sums
    for key in range(keys):
        store(scores, key, 0, load(scores, key, 0) * inverse)


@helper
def _softmax_gradient(gradient: Array, weights: Array, keys: int, scale: float) -> None:
    """Turn the gradient of the attention weights into that of the scores, in place."""
    mean = full(0)
    for key in range(keys):
        mean = mean + load(gradient, key, 0) * load(weights, key, 0)
    for key in range(keys):
        centred = (load(gradient, key, 0) - mean) * full(scale)
        store(gradient, key, 0, centred * load(weights, key, 0))


@kernel
def _attention(
    query_rows: Array,
    key_rows: Array,
    rotation: Array,
    starts: Array,
    causal: bool,
    mixed: Array,
    query_row_grads: Array,
    key_row_grads: Array,
    parts: Array,
    lanes: Array,
) -> None:
    """Run the forward or the backward pass of attention over all sentences and heads.

    If `query_row_grads` has no rows, it writes the attention's output to `mixed`. Otherwise it
    reads the output's gradient from `mixed`, and writes `query_row_grads` and `key_row_grads`.

    `starts` is [2, sentences + 1], for the queries and for the keys. `parts` and `lanes` are
    working memory.
    """
    queries, keys, values = parts[0], parts[1], parts[2]
    block, key_grads, value_grads = parts[3], parts[4], parts[5]
    weights, score_grads, transposed = lanes[0], lanes[1], lanes[2]
    width, head = mixed.shape[1], parts.shape[2]
    scale, no_rotation = head**-0.5, rotation[:0]
    for sentence in range(starts.shape[1] - 1):
        first, end = starts[0, sentence], starts[0, sentence + 1]
        first_key, length = starts[1, sentence], starts[1, sentence + 1] - starts[1, sentence]
        for column in range(0, width, head):
            key_column = key_rows.shape[1] - 2 * width + column
            _gather(keys, key_rows, first_key, length, key_column, rotation)
            _gather(values, key_rows, first_key, length, key_column + width, no_rotation)
            # The last block of queries comes first. It sees every key, so it sets all the keys'
            # and values' gradients, and the other blocks add to them.
            for start in range(first + (end - first - 1) // LANES * LANES, first - 1, -LANES):
                rows, adds = min(LANES, end - start), start + LANES < end
                seen = start - first + rows if causal else length
                _gather(queries, query_rows, start, rows, column, rotation)
                _lanes_product(weights, keys, seen, queries, transposed)
                _softmax(weights, seen, start - first if causal else seen, scale)
                if not len(query_row_grads):
                    _product(block, weights.T, values, rows, seen, head, False)
                    _scatter(block, mixed, start, rows, column, no_rotation)
                    continue
                _gather(block, mixed, start, rows, column, no_rotation)
                _product(value_grads, weights, block, seen, rows, head, adds)
                _lanes_product(score_grads, values, seen, block, transposed)
                _softmax_gradient(score_grads, weights, seen, scale)
                _product(key_grads, score_grads, queries, seen, rows, head, adds)
                _product(block, score_grads.T, keys, rows, seen, head, False)
                _scatter(block, query_row_grads, start, rows, column, rotation)
            if len(query_row_grads):
                _scatter(key_grads, key_row_grads, first_key, length, key_column, rotation)
                _scatter(
                    value_grads, key_row_grads, first_key, length, key_column + width, no_rotation
                )


class SentenceAttention(torch.autograd.Function):
    """This is attention within packed sentences, which returns [rows, length, width].

    In cross-attention `projected` has the queries, and `source` is [tokens, 2, heads, head]. In
    self-attention `projected` has the queries, keys and values, and `source` is None.
    """

    @staticmethod
    def forward(
        ctx: Any,
        projected: Tensor,
        source: Tensor | None,
        rotation: Tensor | None,
        packing: Packing,
        head: int,
    ) -> Tensor:
        ctx.save_for_backward(projected, source, rotation)
        rows, length, columns = projected.shape
        queries = rows_of(projected)
        angles = NO_ROWS if rotation is None else rows_of(rotation).view(np.float32)
        angles = np.tile(angles, (rows, 1)) if rows > 1 else angles
        starts = np.concatenate([rows_of(side) for side in packing.starts])
        keys = queries if source is None else rows_of(source, 3)
        ctx.inputs = queries, keys, angles, starts, packing.causal
        longest = packing.longest[1] + LANES
        ctx.scratch = scratch(6, longest, head), scratch(3, max(longest, head), LANES)
        mixed = projected.new_empty(rows, length, columns // 3 if source is None else columns)
        _attention(*ctx.inputs, rows_of(mixed), queries[:0], queries[:0], *ctx.scratch)
        return mixed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        projected, source, _ = ctx.saved_tensors
        gradient = gradient.contiguous()
        projected_grad = torch.empty_like(projected)
        source_grad = None if source is None else torch.empty_like(source)
        query_grads = rows_of(projected_grad)
        key_grads = query_grads if source_grad is None else rows_of(source_grad, 3)
        _attention(*ctx.inputs, rows_of(gradient), query_grads, key_grads, *ctx.scratch)
        return projected_grad, source_grad, None, None, None
