"""The smoothed cross-entropy of logits, which are overwritten with its gradient."""

import math

import torch
from torch import Tensor

from tamis.models.dispatch import LANES
from tamis.models.kernels.compiling import Array, kernel, rows_of, scratch
from tamis.models.kernels.vectors import (
    copy_row,
    exponentiate,
    first_lanes,
    full,
    load,
    store,
    total,
)


@kernel
def _cross_entropy(
    logits: Array, labels: Array, smoothing: float, losses: Array, room: Array
) -> None:
    size = logits.shape[1]
    for row in range(len(logits)):
        copy_row(room, 0, logits, row, size, 1)
        sums, of_label = full(0), room[0, labels[row]]
        for at in range(0, size if smoothing else 0, LANES):
            sums = sums + first_lanes(load(room, 0, at), size - at, 0)
        offset, divisor = exponentiate(room, 0, size)
        wanted = (1 - smoothing) * of_label + smoothing * total(sums) / size
        losses[row] = offset + math.log(divisor) - wanted
        room[0, labels[row]] -= (1 - smoothing) * divisor
        inverse, spread = full(1 / divisor), full(smoothing / size)
        for start in range(0, size, LANES):
            at = min(start, size - LANES)
            store(logits, row, at, load(room, 0, at) * inverse - spread)


def cross_entropy_in_place(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    losses, room = torch.empty(len(logits)), scratch(1, logits.shape[1])
    _cross_entropy(
        rows_of(logits), labels.contiguous().numpy(), float(smoothing), losses.numpy(), room
    )
    return losses
