"""Compute the smoothed cross-entropy of logits, and overwrite them with its gradient."""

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
    logits: Array, labels: Array, smoothing: float, weights: Array, losses: Array, buffer: Array
) -> None:
    """Write each row's loss to `losses`, and replace its logits by their gradient.

    `weights` is one row with each column's importance weight, padded with zeros to a multiple of
    16. If `weights` is empty, no gradient is computed and the logits stay as they are. `buffer` is
    one row of working memory.
    """
    size, all_weights = logits.shape[1], full(0)
    for at in range(0, size * len(weights), LANES):
        all_weights = all_weights + load(weights, 0, at)
    spread = smoothing / total(all_weights) if smoothing else 0.0
    for row in range(len(logits)):
        copy_row(buffer, 0, logits, row, size, 1)
        sums, label_score = full(0), buffer[0, labels[row]]
        for at in range(0, size if smoothing else 0, LANES):
            sums = sums + load(buffer, 0, at) * load(weights, 0, at)
        target_score = (1 - smoothing) * label_score + spread * total(sums)
        offset, divisor = exponentiate(buffer, 0, size)
        if len(weights):
            sums = full(0)
            for at in range(0, size, LANES):
                sums = sums + load(buffer, 0, at) * load(weights, 0, at)
            divisor = total(sums)
            buffer[0, labels[row]] -= (1 - smoothing) * divisor
            inverse = full(1 / divisor)
            for start in range(0, size, LANES):
                at = min(start, size - LANES)
                gradient = load(buffer, 0, at) * inverse - full(spread)
                store(logits, row, at, gradient * load(weights, 0, at))
        losses[row] = offset + math.log(divisor) - target_score


def cross_entropy_in_place(
    logits: Tensor, labels: Tensor, smoothing: float, weights: Tensor | None
) -> Tensor:
    """Return each row's loss, and overwrite `logits`, [tokens, columns], with their gradient.

    `weights` has each column's importance weight in a sampled softmax, or ones for a full softmax.
    If `weights` is None, `smoothing` must be 0, and the logits stay as they are.
    """
    size = logits.shape[1]
    losses = torch.empty(len(logits))
    padded = scratch(0 if weights is None else 1, size)
    padded[:, :size] = 0 if weights is None else rows_of(weights)
    inputs = rows_of(logits), labels.contiguous().numpy(), float(smoothing), padded
    _cross_entropy(*inputs, losses.numpy(), scratch(1, size))
    return losses
