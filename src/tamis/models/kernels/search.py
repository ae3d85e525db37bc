"""A search's step: attention to keys that are looked up, and each beam's best pieces."""

import math

import torch
from torch import Tensor

from tamis.models.dispatch import LANES
from tamis.models.kernels.compiling import Array, kernel, rows_of, scratch
from tamis.models.kernels.vectors import (
    copy_row,
    exponentiate,
    full,
    lanes_above,
    load,
    load_one,
    store,
    total,
)


@kernel
def _attend_at(queries: Array, memory: Array, places: Array, mixed: Array, scores: Array) -> None:
    width, heads = queries.shape[1], len(scores)
    head = width // heads
    scale = full(head**-0.5)
    for row in range(len(queries)):
        length = places.shape[1]
        while places[row, length - 1] < 0:
            length -= 1
        for number in range(heads):
            for key in range(length):
                products = full(0)
                for at in range(number * head, (number + 1) * head, LANES):
                    products = products + load(queries, row, at) * load(
                        memory, places[row, key], at
                    )
                scores[number, key] = total(products * scale)
        for number in range(heads):
            inverse = full(1 / exponentiate(scores, number, length)[1])
            for at in range(number * head, (number + 1) * head, LANES):
                sums = full(0)
                for key in range(length):
                    value = load(memory, places[row, key], width + at)
                    sums = sums + load_one(scores, number, key) * value
                store(mixed, row, at, sums * inverse)


def attend_at(queries: Tensor, memory: Tensor, places: Tensor) -> Tensor:
    queries, room = queries.contiguous(), scratch(queries.shape[1], places.shape[1])
    mixed = queries.new_empty(1, places.shape[0], math.prod(queries.shape[1:]))
    _attend_at(rows_of(queries, 2), rows_of(memory, 3), rows_of(places), rows_of(mixed), room)
    return mixed


@kernel
def _best(
    logits: Array, bans: Array, kinds: Array, scores: Array, pieces: Array, room: Array
) -> None:
    size, last = logits.shape[1], scores.shape[1] - 1
    for row in range(len(logits)):
        copy_row(room, 0, logits, row, size, 1)
        offset, divisor = exponentiate(room, 0, size)
        for start in range(0, size, LANES):
            at = min(start, size - LANES)
            allowed = load(logits, row, at) + load(bans, kinds[row], at)
            better, piece = lanes_above(allowed, scores[row, last]) >> (start - at), start
            while better:
                score, rank = logits[row, piece], last
                if better & 1 and score > scores[row, last]:
                    while rank and score > scores[row, rank - 1]:
                        scores[row, rank], pieces[row, rank] = (
                            scores[row, rank - 1],
                            pieces[row, rank - 1],
                        )
                        rank -= 1
                    scores[row, rank], pieces[row, rank] = score, piece
                better, piece = better >> 1, piece + 1
        for rank in range(last + 1):
            scores[row, rank] -= offset + math.log(divisor)


def top_allowed(logits: Tensor, bans: Tensor, kinds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    scores = torch.full((len(logits), count), -torch.inf)
    pieces, room = torch.zeros_like(scores, dtype=torch.int64), scratch(1, logits.shape[1])
    _best(rows_of(logits), rows_of(bans), kinds.numpy(), scores.numpy(), pieces.numpy(), room)
    return scores, pieces
