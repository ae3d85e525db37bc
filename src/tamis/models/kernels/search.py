"""This kernel runs the attention of a search's step, over the cached keys and values."""

import numpy as np
from torch import Tensor

from tamis.common.compiling import Array, kernel
from tamis.models.dispatch import LANES
from tamis.models.kernels.arrays import NO_ROWS, rows_of, scratch
from tamis.models.kernels.vectors import (
    exponentiate,
    full,
    load,
    load_one,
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
    query: Array,
) -> None:
    """Write to `mixed` each query's attention over the slots of `memory` that `places` names.

    A row of `projected` has a query. In self-attention it also has a key and a value, which are
    first stored in `memory`, from the slot `first_new` on. `scores` and `query` are working memory.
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
                store(query, 0, at, vector * scale)
            else:
                store(memory, first_new + row, at - width, vector)
        length = places.shape[1]
        while places[row, length - 1] < 0:
            length -= 1
        # Each slot is read from end to end, which suits the processor's caches.
        for key in range(length):
            slot = places[row, key]
            for head_index in range(heads):
                products = full(0)
                for at in range(head_index * head, (head_index + 1) * head, LANES):
                    products = products + load(query, 0, at) * load(memory, slot, at)
                scores[head_index, key] = total(products)
        for head_index in range(heads):
            inverse = full(1 / exponentiate(scores, head_index, length)[1])
            start, end = head_index * head, (head_index + 1) * head
            # Four vectors are summed side by side, so that none waits for its own last sum. In a
            # narrow head, some of them are the same one.
            for first in range(start, end, 4 * LANES):
                second = min(first + LANES, end - LANES)
                third = min(second + LANES, end - LANES)
                fourth = min(third + LANES, end - LANES)
                a = b = c = d = full(0)
                for key in range(length):
                    weight, slot = load_one(scores, head_index, key), places[row, key]
                    a = a + weight * load(memory, slot, width + first)
                    b = b + weight * load(memory, slot, width + second)
                    c = c + weight * load(memory, slot, width + third)
                    d = d + weight * load(memory, slot, width + fourth)
                store(mixed, row, first, a * inverse)
                store(mixed, row, second, b * inverse)
                store(mixed, row, third, c * inverse)
                store(mixed, row, fourth, d * inverse)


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
    _attend_at(*inputs, rows_of(mixed), scratch(heads, places.shape[1]), scratch(1, heads * head))
    return mixed
