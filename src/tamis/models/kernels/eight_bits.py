"""Multiply matrices in eight bits, and round and scale them in the same pass.

Each row of the left factor and each column of the right one is rounded to whole *steps* of its own
size. The docstring of `bytes` explains words, tiles and the shift.
"""

import math
from functools import lru_cache
from threading import get_ident
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tamis.common.compiling import Array, helper, kernel
from tamis.models.dispatch import LANES, LEAST_RANGE, STEPS
from tamis.models.kernels.arrays import rows_of, uncleared
from tamis.models.kernels.bytes import (
    SHIFT,
    TILE_COLUMNS,
    TILE_ROWS,
    WORD_BYTES,
    larger_magnitude,
    largest_magnitude,
    load_sums,
    store_across,
    store_down,
    sum_tile,
)
from tamis.models.kernels.vectors import full, load, store, transpose

# A *panel* is this many rows of the left factor. It stays in the cache while the right one passes.
PANEL_ROWS = 16 * TILE_ROWS
# Working memory is kept for this many pairs of a thread and a size.
KEPT_MEMORIES = 64
# This is a word of four zeros after their shift.
SHIFTED_ZEROS = np.full(WORD_BYTES, SHIFT, np.uint8).view(np.int32)[0]


@helper
def round_rows(
    panel: Array, steps: Array, matrix: Array, first: int, count: int, shift: int
) -> None:
    """Write `count` rows of `matrix`, from the row `first` on, to `panel` as words."""
    for line in range(count):
        tops = full(LEAST_RANGE)
        for at in range(0, matrix.shape[1], LANES):
            tops = larger_magnitude(load(matrix, first + line, at), tops)
        steps[line] = largest_magnitude(tops) / np.float32(STEPS)
    for line in range(count):
        inverse = full(np.float32(1) / steps[line])
        for at in range(0, matrix.shape[1], LANES):
            vector = load(matrix, first + line, at) * inverse
            store_across(panel, line, at // WORD_BYTES, shift, vector)


@helper
def _tile_start(tile: int, columns: int) -> int:
    """Return a tile's first column. The last tile overlaps the one before, to end in time."""
    return min(tile * TILE_COLUMNS, columns - TILE_COLUMNS)


@helper
def _cancel_shift(words: Array, panel: Array, tile: Array) -> None:
    """Make the sums of each of a right factor's tiles start so low that the shift cancels out."""
    panel[:TILE_ROWS] = SHIFTED_ZEROS
    for of_tile in words:
        of_tile[0] = 0
        sum_tile(tile, panel, 0, of_tile)
        for column in range(TILE_COLUMNS):
            of_tile[0, column] = -tile[0, column]


@kernel
def _lay_out_rows(matrix: Array, words: Array, steps: Array, panel: Array, tile: Array) -> None:
    """Write the transpose of `matrix` as a right factor."""
    for number in range(len(words)):
        first = _tile_start(number, len(matrix))
        round_rows(panel, steps[0, first:], matrix, first, TILE_COLUMNS, 0)
        for line in range(0, TILE_COLUMNS, LANES):
            for word in range(0, panel.shape[1], LANES):
                transpose(words[number, 1:, line:], panel[line:], word)
    _cancel_shift(words, panel, tile)


@helper
def _round_columns(matrix: Array, words: Array, steps: Array, shift: int) -> None:
    """Write the columns of `matrix` as words, in tiles. `steps` is as in `RightFactor`."""
    rows, columns = matrix.shape
    steps[0] = LEAST_RANGE
    for row in range(rows):
        for at in range(0, columns, LANES):
            store(steps, 0, at, larger_magnitude(load(matrix, row, at), load(steps, 0, at)))
    for at in range(0, columns, LANES):
        store(steps, 0, at, load(steps, 0, at) / full(STEPS))
        store(steps, 1, at, full(1) / load(steps, 0, at))
    for row in range(0, rows, WORD_BYTES):
        for number in range(len(words)):
            for at in range(0, TILE_COLUMNS, LANES):
                column = _tile_start(number, columns) + at
                inverse = load(steps, 1, column)
                first = load(matrix, row, column) * inverse
                second = load(matrix, row + 1, column) * inverse
                third = load(matrix, row + 2, column) * inverse
                fourth = load(matrix, row + 3, column) * inverse
                word = 1 + row // WORD_BYTES
                store_down(words[number], word, at, shift, first, second, third, fourth)


@kernel
def _lay_out_columns(matrix: Array, words: Array, steps: Array, panel: Array, tile: Array) -> None:
    """Write `matrix` as a right factor."""
    _round_columns(matrix, words, steps, 0)
    _cancel_shift(words, panel, tile)


@helper
def multiply_panel(
    out: Array, panel: Array, row_steps: Array, words: Array, steps: Array, tile: Array
) -> None:
    """Fill `out` with the product of as many rows of `panel` and a right factor."""
    rows, columns = out.shape
    for number in range(len(words)):
        column = _tile_start(number, columns)
        for start in range(0, rows, TILE_ROWS):
            first = min(start, len(panel) - TILE_ROWS)
            sum_tile(tile, panel, first, words[number])
            for row in range(start, min(start + TILE_ROWS, rows)):
                row_step = full(row_steps[row])
                for at in range(0, TILE_COLUMNS, LANES):
                    scaled = load_sums(tile, row - first, at) * row_step
                    store(out, row, column + at, scaled * load(steps, 0, column + at))


@kernel
def _multiply(
    out: Array, left: Array, words: Array, steps: Array, panel: Array, tile: Array, row_steps: Array
) -> None:
    """Fill `out` with the product of `left` and a right factor."""
    for first in range(0, len(left), PANEL_ROWS):
        count = min(PANEL_ROWS, len(left) - first)
        round_rows(panel, row_steps, left, first, count, SHIFT)
        multiply_panel(out[first : first + count], panel, row_steps, words, steps, tile)


@kernel
def _multiply_transposed(
    out: Array,
    left: Array,
    left_words: Array,
    left_steps: Array,
    words: Array,
    steps: Array,
    tile: Array,
) -> None:
    """Fill `out` with the product of the transpose of `left` and a right factor."""
    _round_columns(left, left_words, left_steps, SHIFT)
    for number in range(len(left_words)):
        first = _tile_start(number, len(out))
        panel = left_words[number, 1 : 1 + len(left) // WORD_BYTES].T
        rows = out[first : first + TILE_COLUMNS]
        multiply_panel(rows, panel, left_steps[0, first:], words, steps, tile)


class RightFactor(NamedTuple):
    """This is a matrix of [inner, columns] in eight bits, in the order that the kernel reads."""

    words: Array  # [tiles, 1 + inner / 4 or more, TILE_COLUMNS], as `sum_tile` takes them
    steps: Array  # [2, columns], whose second row is working memory

    @classmethod
    def empty(cls, inner: int, columns: int) -> Self:
        # Words are transposed in blocks of `LANES`, so the last block needs room too.
        word_rows = 1 + math.ceil(inner / WORD_BYTES / LANES) * LANES
        words = uncleared(np.int32, math.ceil(columns / TILE_COLUMNS), word_rows, TILE_COLUMNS)
        return cls(words, np.empty((2, columns), np.float32))

    @classmethod
    def of(cls, tensor: Tensor, is_transposed: bool = False) -> Self:
        """Round a contiguous matrix, or its transpose."""
        matrix = rows_of(tensor)
        inner, columns = matrix.shape[::-1] if is_transposed else matrix.shape
        factor = cls.empty(inner, columns)
        lay_out = _lay_out_rows if is_transposed else _lay_out_columns
        panel, tile, _ = working_memory(inner)
        lay_out(matrix, *factor, panel, tile)
        return factor

    def after(self, left: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """Return `left @ self`, which is [..., columns]."""
        left = left.contiguous()
        *rows, inner = left.shape
        out = torch.empty(*rows, self.steps.shape[1], dtype=dtype)
        _multiply(rows_of(out), rows_of(left), *self, *working_memory(inner))
        return out

    def after_transposed(self, tensor: Tensor) -> Tensor:
        """Return `tensor.T @ self` in float32. The tensor must be contiguous."""
        left = rows_of(tensor)
        out = torch.empty(left.shape[1], self.steps.shape[1])
        _, tile, _ = working_memory(len(left))
        _multiply_transposed(rows_of(out), left, *self.empty(*left.shape), *self, tile)
        return out


@lru_cache(KEPT_MEMORIES)
def _memory_of_thread(_thread: int, inner: int) -> tuple[Array, Array, Array]:
    panel = uncleared(np.int32, PANEL_ROWS, inner // WORD_BYTES)
    return panel, uncleared(np.int32, TILE_ROWS, TILE_COLUMNS), np.empty(PANEL_ROWS, np.float32)


def working_memory(inner: int) -> tuple[Array, Array, Array]:
    """Return this thread's room for a panel of this inner size, a tile, and a panel's steps."""
    return _memory_of_thread(get_ident(), inner)


class RoundedProduct(torch.autograd.Function):
    """This is `states @ weight.T` in `dtype`. It and both its gradients use eight bits.

    The number of tokens must be a multiple of four, and both of the weight's sizes of `LANES`.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
        states = states.contiguous()
        ctx.save_for_backward(states, weight)
        return RightFactor.of(weight, is_transposed=True).after(states, dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        states, weight = ctx.saved_tensors
        gradient = gradient.contiguous()
        by_states = RightFactor.of(weight).after(gradient, states.dtype)
        by_weight = RightFactor.of(states).after_transposed(gradient)
        return by_states, by_weight, None
