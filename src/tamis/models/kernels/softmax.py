"""The smoothed cross-entropy of logits, which are overwritten with its gradient."""

import math

import torch
from torch import Tensor

from tamis.common.compiling import Array, kernel
from tamis.models.dispatch import LANES
from tamis.models.kernels.arrays import rows_of, scratch
from tamis.models.kernels.vectors import (
    copy_row,
    exponentiate,
    full,
    load,
    store,
    total,
)


@kernel
def _cross_entropy(
    logits: Array, labels: Array, smoothing: float, weights: Array, losses: Array, room: Array
) -> None:
    """`weights` has one row, which ends in zeros. With no row, no gradient is wanted."""
    size, all_weights = logits.shape[1], full(0)
    for at in range(0, size * len(weights), LANES):
        all_weights = all_weights + load(weights, 0, at)
    spread = smoothing / total(all_weights) if smoothing else 0.0
    for row in range(len(logits)):
        copy_row(room, 0, logits, row, size, 1)
        sums, of_label = full(0), room[0, labels[row]]
        for at in range(0, size if smoothing else 0, LANES):
            sums = sums + load(room, 0, at) * load(weights, 0, at)
        wanted = (1 - smoothing) * of_label + spread * total(sums)
        offset, divisor = exponentiate(room, 0, size)
        if len(weights):
            sums = full(0)
            for at in range(0, size, LANES):
                sums = sums + load(room, 0, at) * load(weights, 0, at)
            divisor = total(sums)
            room[0, labels[row]] -= (1 - smoothing) * divisor
            inverse = full(1 / divisor)
            for start in range(0, size, LANES):
                at = min(start, size - LANES)
                gradient = load(room, 0, at) * inverse - full(spread)
                store(logits, row, at, gradient * load(weights, 0, at))
        losses[row] = offset + math.log(divisor) - wanted


def cross_entropy_in_place(
    logits: Tensor, labels: Tensor, smoothing: float, weights: Tensor | None
) -> Tensor:
    """With no weights, the logits stay as they are."""
    losses, size = torch.empty(len(logits)), logits.shape[1]
    padded = scratch(int(weights is not None), size)
    padded[:, :size] = 0 if weights is None else rows_of(weights)
    given = rows_of(logits), labels.contiguous().numpy(), float(smoothing), padded
    _cross_entropy(*given, losses.numpy(), scratch(1, size))
    return losses
