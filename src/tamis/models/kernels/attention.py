"""Attention for each sentence and head, with the rotation inside, and no padding or masks.

Queries are the first columns of `asking`, and keys and values the last columns of `asked`. In
self-attention both are one array.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tamis.models.dispatch import LANES
from tamis.models.kernels.compiling import NO_ROWS, Array, helper, kernel, rows_of, scratch
from tamis.models.kernels.vectors import exponentiate, full, load, load_one, store, total, turn

# Queries whose scores are in memory at once.
BLOCK = 32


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
def _transpose(out: Array, part: Array, count: int) -> None:
    for column in range(part.shape[1]):
        for row in range(count):
            out[column, row] = part[row, column]


@helper
def _softmax(scores: Array, row: int, visible: int, keys: int, scale: float) -> None:
    for at in range(0, visible, LANES):
        store(scores, row, at, load(scores, row, at) * full(scale))
    inverse = full(1 / exponentiate(scores, row, visible)[1])
    for at in range(0, keys, LANES):
        store(scores, row, at, load(scores, row, at) * inverse if at < visible else full(0))


@helper
def _softmax_gradient(gradient: Array, weights: Array, row: int, keys: int, scale: float) -> None:
    mean = full(0)
    for at in range(0, keys, LANES):
        mean = mean + load(gradient, row, at) * load(weights, row, at)
    mean = full(total(mean))
    for at in range(0, keys, LANES):
        centred = (load(gradient, row, at) - mean) * full(scale)
        store(gradient, row, at, centred * load(weights, row, at))


@kernel
def _attention(
    asking: Array,
    asked: Array,
    rotation: Array,
    starts: Any,
    causal: bool,
    mixed: Array,
    gradients: Any,
    room: Any,
) -> None:
    """It fills `mixed`. Given arrays for the `gradients`, it instead reads its gradient there."""
    (of_asking, of_asked), (parts, turned, scores) = gradients, room
    queries, keys, values, block, of_keys, of_values = (
        parts[0],
        parts[1],
        parts[2],
        parts[3],
        parts[4],
        parts[5],
    )
    weights, of_scores, width, head = scores[0], scores[1], mixed.shape[1], parts.shape[2]
    scale, unturned = head**-0.5, rotation[:0]
    for sentence in range(len(starts[0]) - 1):
        first, end = starts[0][sentence], starts[0][sentence + 1]
        first_key, length = starts[1][sentence], starts[1][sentence + 1] - starts[1][sentence]
        for column in range(0, width, head):
            key_column = asked.shape[1] - 2 * width + column
            _gather(keys, asked, first_key, length, key_column, rotation)
            _gather(values, asked, first_key, length, key_column + width, unturned)
            _transpose(turned[0], keys, length)
            if len(of_asking):
                _transpose(turned[1], values, length)
            # From the last block on, since that one sees every key.
            for start in range(first + (end - first - 1) // BLOCK * BLOCK, first - 1, -BLOCK):
                rows, adds = min(BLOCK, end - start), start + BLOCK < end
                seen = start - first + rows if causal else length
                _gather(queries, asking, start, rows, column, rotation)
                _product(weights, queries, turned[0], rows, head, seen, False)
                for row in range(rows):
                    _softmax(weights, row, start - first + row + 1 if causal else seen, seen, scale)
                if not len(of_asking):
                    _product(block, weights, values, rows, seen, head, False)
                    _scatter(block, mixed, start, rows, column, unturned)
                    continue
                _gather(block, mixed, start, rows, column, unturned)
                _product(of_values, weights.T, block, seen, rows, head, adds)
                _product(of_scores, block, turned[1], rows, head, seen, False)
                for row in range(rows):
                    _softmax_gradient(of_scores, weights, row, seen, scale)
                _product(of_keys, of_scores.T, queries, seen, rows, head, adds)
                _product(block, of_scores, keys, rows, seen, head, False)
                _scatter(block, of_asking, start, rows, column, rotation)
            if len(of_asking):
                _scatter(of_keys, of_asked, first_key, length, key_column, rotation)
                _scatter(of_values, of_asked, first_key, length, key_column + width, unturned)


class SentenceAttention(torch.autograd.Function):
    """`asked` is None in self-attention. `starts` are those of the queries and of the keys."""

    @staticmethod
    def forward(
        ctx: Any,
        asking: Tensor,
        asked: Tensor | None,
        rotation: Tensor | None,
        starts: Any,
        causal: bool,
        head: int,
    ) -> Tensor:
        ctx.save_for_backward(asking, asked)
        ctx.starts = tuple(rows_of(part)[0].copy() for part in starts)
        longest = max(BLOCK, int((ctx.starts[1][1:] - ctx.starts[1][:-1]).max())) + LANES
        ctx.room = scratch(6, longest, head), scratch(2, head, longest), scratch(2, BLOCK, longest)
        ctx.causal, ctx.rotation = causal, NO_ROWS
        if rotation is not None:  # it is the same for each of several rows
            ctx.rotation = np.tile(rows_of(rotation).view(np.float32), (asking.shape[0], 1))
        mixed = asking.new_empty(*asking.shape[:2], asking.shape[2] // (3 if asked is None else 1))
        SentenceAttention._run(ctx, asking, asked, mixed, (rows_of(mixed)[:0],) * 2)
        return mixed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        asking, asked = ctx.saved_tensors
        of_asking, of_asked = (
            torch.empty_like(asking),
            None if asked is None else torch.empty_like(asked),
        )
        gradients = (
            rows_of(of_asking),
            rows_of(of_asking) if of_asked is None else rows_of(of_asked, 3),
        )
        SentenceAttention._run(ctx, asking, asked, gradient.contiguous(), gradients)
        return of_asking, of_asked, None, None, None, None

    @staticmethod
    def _run(ctx: Any, asking: Tensor, asked: Tensor | None, mixed: Tensor, gradients: Any) -> None:
        sides = rows_of(asking), rows_of(asking) if asked is None else rows_of(asked, 3)
        _attention(
            *sides, ctx.rotation, ctx.starts, ctx.causal, rows_of(mixed), gradients, ctx.room
        )
