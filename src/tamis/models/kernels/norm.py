"""Compute a residual sum and its layer norm in one pass, cast for the next matrix product."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tamis.common.compiling import Array, kernel
from tamis.models.dispatch import LANES
from tamis.models.kernels.arrays import NO_ROWS, rows_of, scratch
from tamis.models.kernels.vectors import full, load, store, total


@kernel
def _norm(
    states: Array,
    branch: Array,
    weight: Array,
    bias: Array,
    epsilon: float,
    sums: Array,
    normed: Array,
    moments: Array,
) -> None:
    """Write `states + branch` to `sums`, and its layer norm to `normed`. All are [rows, width].

    An empty `branch` means that nothing is added. `moments`, [rows, 2], gets each row's mean and
    inverse standard deviation, for the backward pass.
    """
    rows, width = states.shape
    for row in range(rows):
        value_sums, square_sums = full(0), full(0)
        for at in range(0, width, LANES):
            value = load(states, row, at)
            if len(branch):
                value = value + load(branch, row, at)
            store(sums, row, at, value)
            value_sums = value_sums + value
        row_mean = total(value_sums) / width
        mean = full(row_mean)
        for at in range(0, width, LANES):
            centred = load(sums, row, at) - mean
            square_sums = square_sums + centred * centred
        scale = 1 / math.sqrt(total(square_sums) / width + epsilon)
        moments[row, 0], moments[row, 1] = row_mean, scale
        for at in range(0, width, LANES):
            unit = (load(sums, row, at) - mean) * full(scale)
            store(normed, row, at, unit * load(weight, 0, at) + load(bias, 0, at))


@kernel
def _gradients(
    sums: Array,
    weight: Array,
    moments: Array,
    sums_grad: Array,
    normed_grad: Array,
    states_grad: Array,
    branch_grad: Array,
    affine_grads: Array,
) -> None:
    """Run the backward pass of `_norm`, from the gradients of its two outputs.

    An empty `sums_grad` counts as zeros. The states and the branch get the same gradient, each in
    its own dtype. The gradients of the weight and the bias are added to the two rows of
    `affine_grads`.
    """
    rows, width = sums.shape
    for row in range(rows):
        mean, scale = full(moments[row, 0]), full(moments[row, 1])
        # The norm ignores a row's shift and scale, so the gradient loses those two components.
        along_ones, along_unit = full(0), full(0)
        for at in range(0, width, LANES):
            unit, gradient = (load(sums, row, at) - mean) * scale, load(normed_grad, row, at)
            store(affine_grads, 0, at, load(affine_grads, 0, at) + gradient * unit)
            store(affine_grads, 1, at, load(affine_grads, 1, at) + gradient)
            gradient = gradient * load(weight, 0, at)
            along_ones, along_unit = along_ones + gradient, along_unit + gradient * unit
        along_ones, along_unit = full(total(along_ones) / width), full(total(along_unit) / width)
        for at in range(0, width, LANES):
            unit = (load(sums, row, at) - mean) * scale
            gradient = load(normed_grad, row, at) * load(weight, 0, at)
            gradient = (gradient - along_ones - unit * along_unit) * scale
            if len(sums_grad):
                gradient = gradient + load(sums_grad, row, at)
            store(states_grad, row, at, gradient)
            store(branch_grad, row, at, gradient)


class AddNorm(torch.autograd.Function):
    """This returns `states + branch` in float32, and the layer norm of that sum in `dtype`.

    `branch` must be in `dtype` too, or be None.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        branch: Tensor | None,
        weight: Tensor,
        bias: Tensor,
        epsilon: float,
        dtype: torch.dtype,
    ) -> tuple[Tensor, Tensor]:
        sums = torch.empty(states.shape)
        normed = torch.empty(states.shape, dtype=dtype)
        states = states.contiguous()
        branch = None if branch is None else branch.contiguous()
        inputs, scales = rows_of(states), rows_of(weight)
        sum_rows, normed_rows = rows_of(sums), rows_of(normed)
        moments = np.empty((len(inputs), 2), np.float32)
        # An absent branch still has the usual dtype, so the kernel is not compiled again for it.
        added = normed_rows[:0] if branch is None else rows_of(branch)
        _norm(inputs, added, scales, rows_of(bias), epsilon, sum_rows, normed_rows, moments)
        ctx.from_forward = sum_rows, scales, moments
        ctx.save_for_backward(sums, weight)
        ctx.set_materialize_grads(False)
        return sums, normed

    @staticmethod
    def backward(ctx: Any, sums_grad: Tensor | None, normed_grad: Tensor) -> Any:
        sums, weight = ctx.saved_tensors
        states_grad = torch.empty_like(sums)
        branch_grad = torch.empty_like(sums, dtype=normed_grad.dtype)
        sums_grad = None if sums_grad is None else sums_grad.contiguous()
        normed_grad = normed_grad.contiguous()
        affine_grads = scratch(2, weight.numel())
        _gradients(
            *ctx.from_forward,
            NO_ROWS if sums_grad is None else rows_of(sums_grad),
            rows_of(normed_grad),
            rows_of(states_grad),
            rows_of(branch_grad),
            affine_grads,
        )
        weight_grad, bias_grad = map(torch.from_numpy, affine_grads)
        has_branch = ctx.needs_input_grad[1]
        return states_grad, branch_grad if has_branch else None, weight_grad, bias_grad, None, None
