"""A search's step: attention to keys that are looked up, and each beam's best pieces."""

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
    asking: Array,
    rotation: Array,
    memory: Array,
    places: Array,
    first_new: int,
    mixed: Array,
    scores: Array,
) -> None:
    width, heads = mixed.shape[1], len(scores)
    head = width // heads
    scale = full(head**-0.5)
    for row in range(len(asking)):
        for at in range(0, asking.shape[1], LANES):
            vector = load(asking, row, at)
            if len(rotation) and at < 2 * width:
                vector = turn(vector, load(rotation, 0, at % head), 1)
            if at < width:
                store(mixed, row, at, vector * scale)  # until it is replaced by the answer
            else:
                store(memory, first_new + row, at - width, vector)
        length = places.shape[1]
        while places[row, length - 1] < 0:
            length -= 1
        for number in range(heads):
            for key in range(length):
                products = full(0)
                for at in range(number * head, (number + 1) * head, LANES):
                    known = load(memory, places[row, key], at)
                    products = products + load(mixed, row, at) * known
                scores[number, key] = total(products)
        for number in range(heads):
            inverse = full(1 / exponentiate(scores, number, length)[1])
            for at in range(number * head, (number + 1) * head, LANES):
                sums = full(0)
                for key in range(length):
                    value = load(memory, places[row, key], width + at)
                    sums = sums + load_one(scores, number, key) * value
                store(mixed, row, at, sums * inverse)


def attend_at(
    asking: Tensor, rotation: Tensor | None, memory: Tensor, places: Tensor, first_new: int
) -> Tensor:
    _, _, heads, head = memory.shape
    mixed = asking.new_empty(1, places.shape[0], heads * head)
    angles = NO_ROWS if rotation is None else rows_of(rotation).view(np.float32)
    given = rows_of(asking), angles, rows_of(memory, 3), rows_of(places), first_new
    _attend_at(*given, rows_of(mixed), scratch(heads, places.shape[1]))
    return mixed


@helper
def _insert(scores: Array, pieces: Array, row: int, score: float, piece: int) -> None:
    """Into a row that is sorted, best first, in place of its last."""
    rank = scores.shape[1] - 1
    while rank and score > scores[row, rank - 1]:
        scores[row, rank], pieces[row, rank] = scores[row, rank - 1], pieces[row, rank - 1]
        rank -= 1
    scores[row, rank], pieces[row, rank] = score, piece


@kernel
def _best(
    logits: Array, bans: Array, kinds: Array, scores: Array, pieces: Array, room: Array
) -> None:
    size, last = logits.shape[1], scores.shape[1] - 1
    for row in range(len(logits)):
        top = lane_tops = full(-math.inf)
        for at in range(0, size - LANES + 1, LANES):
            top = maximum(load(logits, row, at), top)
            lane_tops = maximum(load(logits, row, at) + load(bans, kinds[row], at), lane_tops)
        offset = highest(maximum(load(logits, row, size - LANES), top))
        # The best of each lane give a bound that few others reach.
        store(room, 0, 0, lane_tops)
        scores[row] = -math.inf
        for lane in range(LANES):
            if room[0, lane] > scores[row, last]:
                _insert(scores, pieces, row, room[0, lane], 0)
        bound, sums = scores[row, last], full(0)
        scores[row] = -math.inf
        for start in range(0, size, LANES):
            at = min(start, size - LANES)
            vector = load(logits, row, at)
            sums = sums + splice(full(0), start - at, exp(vector - full(offset)))
            better, piece = lanes_from(vector, bound) >> (start - at), start
            store(room, 0, 0, vector)
            while better:
                score = room[0, piece - at] + bans[kinds[row], piece]
                if better & 1 and score > scores[row, last]:
                    _insert(scores, pieces, row, score, piece)
                better, piece = better >> 1, piece + 1
        for rank in range(last + 1):
            scores[row, rank] -= offset + math.log(total(sums))


def top_allowed(logits: Tensor, bans: Tensor, kinds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    shape = logits.shape[0], count
    found = np.empty(shape, np.float32), np.zeros(shape, np.int64)
    _best(rows_of(logits), rows_of(bans), rows_of(kinds)[0], *found, scratch(1, LANES))
    return torch.from_numpy(found[0]), torch.from_numpy(found[1])
