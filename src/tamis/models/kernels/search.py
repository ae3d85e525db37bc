"""These kernels run a search's step: attention to cached keys, and each beam's best pieces."""

import math

import numpy as np
import torch
from torch import Tensor

from tamis.common.compiling import Array, helper, kernel
from tamis.models.dispatch import LANES
from tamis.models.kernels.arrays import NO_ROWS, rows_of, scratch
from tamis.models.kernels.vectors import (
    exp,
    exponentiate,
    full,
    highest,
    lanes_from,
    load,
    load_one,
    maximum,
    splice,
    store,
    total,
    turn,
)


@kernel
def _attend_at(
    projected: Array,
    rotation: Array,
    memory: Array,
    places: Array,
    first_new: int,
    mixed: Array,
    scores: Array,
) -> None:
    """Write to `mixed` each query's attention over the slots of `memory` that `places` names.

    A row of `projected` has a query. In self-attention it also has a key and a value, which are
    first stored in `memory`, from the slot `first_new` on. `scores` is working memory.
    """
    width, heads = mixed.shape[1], len(scores)
    head = width // heads
    scale = full(head**-0.5)
    for row in range(len(projected)):
        for at in range(0, projected.shape[1], LANES):
            vector = load(projected, row, at)
            if len(rotation) and at < 2 * width:
                vector = turn(vector, load(rotation, 0, at % head), 1)
            if at < width:
                # The query is kept here until the result replaces it.
                store(mixed, row, at, vector * scale)
            else:
                store(memory, first_new + row, at - width, vector)
        length = places.shape[1]
        while places[row, length - 1] < 0:
            length -= 1
        for head_index in range(heads):
            for key in range(length):
                products = full(0)
                for at in range(head_index * head, (head_index + 1) * head, LANES):
                    key_vector = load(memory, places[row, key], at)
                    products = products + load(mixed, row, at) * key_vector
                scores[head_index, key] = total(products)
        for head_index in range(heads):
            inverse = full(1 / exponentiate(scores, head_index, length)[1])
            for at in range(head_index * head, (head_index + 1) * head, LANES):
                sums = full(0)
                for key in range(length):
                    value = load(memory, places[row, key], width + at)
                    sums = sums + load_one(scores, head_index, key) * value
                store(mixed, row, at, sums * inverse)


def attend_at(
    projected: Tensor, rotation: Tensor | None, memory: Tensor, places: Tensor, first_new: int
) -> Tensor:
    """Return [1, queries, width]: each query's attention over the cache slots in `places`.

    This is the kernel's form of `Lookup.attend`, which describes the arguments.
    """
    _, _, heads, head = memory.shape
    mixed = projected.new_empty(1, places.shape[0], heads * head)
    angles = NO_ROWS if rotation is None else rows_of(rotation).view(np.float32)
    inputs = rows_of(projected), angles, rows_of(memory, 3), rows_of(places), first_new
    _attend_at(*inputs, rows_of(mixed), scratch(heads, places.shape[1]))
    return mixed


@helper
def _insert(scores: Array, pieces: Array, row: int, score: float, piece: int) -> None:
    """Insert a piece into a row that is sorted by score, best first, and drop the worst piece."""
    rank = scores.shape[1] - 1
    while rank and score > scores[row, rank - 1]:
        scores[row, rank], pieces[row, rank] = scores[row, rank - 1], pieces[row, rank - 1]
        rank -= 1
    scores[row, rank], pieces[row, rank] = score, piece


@kernel
def _best(
    logits: Array, bans: Array, kinds: Array, scores: Array, pieces: Array, buffer: Array
) -> None:
    """Fill `scores` and `pieces` with each row's best allowed log-probabilities and their ids.

    Row i may not have the pieces that `bans[kinds[i]]` rules out. `buffer` is one vector of working
    memory.
    """
    size, last = logits.shape[1], scores.shape[1] - 1
    for row in range(len(logits)):
        # The first pass finds the highest logit, and the best allowed one in each lane.
        top = lane_tops = full(-math.inf)
        for at in range(0, size - LANES + 1, LANES):
            top = maximum(load(logits, row, at), top)
            lane_tops = maximum(load(logits, row, at) + load(bans, kinds[row], at), lane_tops)
        offset = highest(maximum(load(logits, row, size - LANES), top))
        # Each of the 16 lanes now has its best allowed logit. Ranking these gives a lower bound on
        # the worst logit that will be returned, and few other logits reach that bound.
        store(buffer, 0, 0, lane_tops)
        scores[row] = -math.inf
        for lane in range(LANES):
            if buffer[0, lane] > scores[row, last]:
                _insert(scores, pieces, row, buffer[0, lane], 0)
        bound, sums = scores[row, last], full(0)
        scores[row] = -math.inf
        # The second pass sums the softmax's divisor, and ranks the logits that reach the bound.
        # The last vector may overlap the one before, so its repeated lanes are left out.
        for start in range(0, size, LANES):
            at = min(start, size - LANES)
            vector = load(logits, row, at)
            sums = sums + splice(full(0), start - at, exp(vector - full(offset)))
            better, piece = lanes_from(vector, bound) >> (start - at), start
            store(buffer, 0, 0, vector)
            while better:
                score = buffer[0, piece - at] + bans[kinds[row], piece]
                if better & 1 and score > scores[row, last]:
                    _insert(scores, pieces, row, score, piece)
                better, piece = better >> 1, piece + 1
        for rank in range(last + 1):
            scores[row, rank] -= offset + math.log(total(sums))


def top_allowed(logits: Tensor, bans: Tensor, kinds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the log-probabilities and ids of each row's best allowed pieces: [rows, count].

    This is the kernel's form of `best_pieces`, which describes the arguments.
    """
    shape = logits.shape[0], count
    scores = np.empty(shape, np.float32)
    pieces = np.zeros(shape, np.int64)
    _best(rows_of(logits), rows_of(bans), rows_of(kinds)[0], scores, pieces, scratch(1, LANES))
    return torch.from_numpy(scores), torch.from_numpy(pieces)
