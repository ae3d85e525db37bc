"""Attention for each sentence and head, with the rotation inside, and no padding or masks.

Queries are the first columns of `asking`, and keys and values the last columns of `asked`. In
self-attention both are one array. Scores have a row for each key and a lane for each query, so
that no sum runs across lanes.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tamis.common.compiling import Array, helper, kernel
from tamis.models.dispatch import LANES
from tamis.models.kernels.arrays import NO_ROWS, rows_of, scratch
from tamis.models.kernels.vectors import (
    exp,
    full,
    load,
    load_one,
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
    """It may write up to three more rows, and the rest of the last vector."""
    for row in range(0, rows, 4):
        for at in range(0, columns, LANES):
            first = second = third = fourth = full(0)
            if adds:
                first, second = load(out, row, at), load(out, row + 1, at)
                third, fourth = load(out, row + 2, at), load(out, row + 3, at)
            for step in range(inner):
                factor = load(b, step, at)
                first = first + load_one(a, row, step) * factor
                second = second + load_one(a, row + 1, step) * factor
                third = third + load_one(a, row + 2, step) * factor
                fourth = fourth + load_one(a, row + 3, step) * factor
            store(out, row, at, first)
            store(out, row + 1, at, second)
            store(out, row + 2, at, third)
            store(out, row + 3, at, fourth)


@helper
def _gather(
    part: Array, array: Array, first: int, count: int, column: int, rotation: Array
) -> None:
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
    for row in range(count):
        for at in range(0, part.shape[1], LANES):
            vector = load(part, row, at)
            if len(rotation):
                vector = turn(vector, load(rotation, first + row, at), -1)
            store(array, first + row, column + at, vector)


@helper
def _lanes_product(out: Array, a: Array, rows: int, block: Array, turned: Array) -> None:
    """Each row of `a` times each row of the block, which gets a lane."""
    for column in range(0, block.shape[1], LANES):
        transpose(turned, block, column)
    _product(out, a, turned, rows, block.shape[1], LANES, False)


@helper
def _softmax(scores: Array, keys: int, first_query: int, scale: float) -> None:
    """No query sees a key that comes after it."""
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
    mean = full(0)
    for key in range(keys):
        mean = mean + load(gradient, key, 0) * load(weights, key, 0)
    for key in range(keys):
        centred = (load(gradient, key, 0) - mean) * full(scale)
        store(gradient, key, 0, centred * load(weights, key, 0))


@kernel
def _attention(
    asking: Array,
    asked: Array,
    rotation: Array,
    starts: Array,
    causal: bool,
    mixed: Array,
    of_asking: Array,
    of_asked: Array,
    parts: Array,
    lanes: Array,
) -> None:
    """It fills `mixed`. Given rows for the gradients, it instead reads its gradient there."""
    queries, keys, values = parts[0], parts[1], parts[2]
    block, of_keys, of_values = parts[3], parts[4], parts[5]
    weights, of_scores, turned = lanes[0], lanes[1], lanes[2]
    width, head = mixed.shape[1], parts.shape[2]
    scale, unturned = head**-0.5, rotation[:0]
    for sentence in range(starts.shape[1] - 1):
        first, end = starts[0, sentence], starts[0, sentence + 1]
        first_key, length = starts[1, sentence], starts[1, sentence + 1] - starts[1, sentence]
        for column in range(0, width, head):
            key_column = asked.shape[1] - 2 * width + column
            _gather(keys, asked, first_key, length, key_column, rotation)
            _gather(values, asked, first_key, length, key_column + width, unturned)
            # From the last block of queries on, since that one sees every key.
            for start in range(first + (end - first - 1) // LANES * LANES, first - 1, -LANES):
                rows, adds = min(LANES, end - start), start + LANES < end
                seen = start - first + rows if causal else length
                _gather(queries, asking, start, rows, column, rotation)
                _lanes_product(weights, keys, seen, queries, turned)
                _softmax(weights, seen, start - first if causal else seen, scale)
                if not len(of_asking):
                    _product(block, weights.T, values, rows, seen, head, False)
                    _scatter(block, mixed, start, rows, column, unturned)
                    continue
                _gather(block, mixed, start, rows, column, unturned)
                _product(of_values, weights, block, seen, rows, head, adds)
                _lanes_product(of_scores, values, seen, block, turned)
                _softmax_gradient(of_scores, weights, seen, scale)
                _product(of_keys, of_scores, queries, seen, rows, head, adds)
                _product(block, of_scores.T, keys, rows, seen, head, False)
                _scatter(block, of_asking, start, rows, column, rotation)
            if len(of_asking):
                _scatter(of_keys, of_asked, first_key, length, key_column, rotation)
                _scatter(of_values, of_asked, first_key, length, key_column + width, unturned)


class SentenceAttention(torch.autograd.Function):
    """`asked` is None in self-attention."""

    @staticmethod
    def forward(
        ctx: Any,
        asking: Tensor,
        asked: Tensor | None,
        rotation: Tensor | None,
        packing: Packing,
        head: int,
    ) -> Tensor:
        ctx.save_for_backward(asking, asked, rotation)
        (rows, length, columns), queries = asking.shape, rows_of(asking)
        angles = NO_ROWS if rotation is None else rows_of(rotation).view(np.float32)
        angles = np.tile(angles, (rows, 1)) if rows > 1 else angles
        starts = np.concatenate([rows_of(side) for side in packing.starts])
        keys = queries if asked is None else rows_of(asked, 3)
        ctx.given = queries, keys, angles, starts, packing.causal
        longest = packing.longest[1] + LANES
        ctx.room = scratch(6, longest, head), scratch(3, max(longest, head), LANES)
        mixed = asking.new_empty(rows, length, columns // 3 if asked is None else columns)
        _attention(*ctx.given, rows_of(mixed), queries[:0], queries[:0], *ctx.room)
        return mixed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        asking, asked, _ = ctx.saved_tensors
        gradient, of_asking = gradient.contiguous(), torch.empty_like(asking)
        of_asked = None if asked is None else torch.empty_like(asked)
        of_queries = rows_of(of_asking)
        of_keys = of_queries if of_asked is None else rows_of(of_asked, 3)
        _attention(*ctx.given, rows_of(gradient), of_queries, of_keys, *ctx.room)
        return of_asking, of_asked, None, None, None
