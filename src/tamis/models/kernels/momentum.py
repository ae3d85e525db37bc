"""Clip a gradient, apply Nesterov's momentum and cast the result, all in one pass."""

import torch
from torch import Tensor

from tamis.common.compiling import Array, kernel
from tamis.models.dispatch import LANES
from tamis.models.kernels.arrays import rows_of
from tamis.models.kernels.vectors import full, load, store


@kernel
def _look_ahead(gradients: Array, momentum: Array, beta: float, scale: float, ahead: Array) -> None:
    """Mix the scaled gradients into `momentum`, and write the update's direction to `ahead`."""
    for row in range(len(gradients)):
        for at in range(0, gradients.shape[1], LANES):
            new = load(gradients, row, at) * full((1 - beta) * scale)
            mean = load(momentum, row, at) * full(beta) + new
            store(momentum, row, at, mean)
            store(ahead, row, at, mean * full(beta) + new)


def look_ahead(
    gradients: Tensor,
    momentum: Tensor,
    beta: float,
    divisor: float,
    is_dropped: bool,
    dtype: torch.dtype,
) -> Tensor:
    """Update `momentum` in place, and return Nesterov's update direction in `dtype`.

    The gradients are first divided by `divisor`, which clips them. If `is_dropped` is true, the
    momentum stays as it is, and zeros are returned.
    """
    ahead = torch.empty_like(gradients, dtype=dtype)
    if is_dropped:
        return ahead.zero_()
    _look_ahead(rows_of(gradients), rows_of(momentum), float(beta), 1 / divisor, rows_of(ahead))
    return ahead
