"""A residual sum and the layer norm that follows it, with the cast for the next product."""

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
    rows, width = states.shape
    for row in range(rows):
        first, second = full(0), full(0)
        for at in range(0, width, LANES):
            value = load(states, row, at)
            if len(branch):
                value = value + load(branch, row, at)
            store(sums, row, at, value)
            first = first + value
        moment = total(first) / width
        mean = full(moment)
        for at in range(0, width, LANES):
            centred = load(sums, row, at) - mean
            second = second + centred * centred
        scale = 1 / math.sqrt(total(second) / width + epsilon)
        moments[row, 0], moments[row, 1] = moment, scale
        for at in range(0, width, LANES):
            unit = (load(sums, row, at) - mean) * full(scale)
            store(normed, row, at, unit * load(weight, 0, at) + load(bias, 0, at))


@kernel
def _gradients(
    sums: Array,
    weight: Array,
    moments: Array,
    of_sums: Array,
    of_normed: Array,
    of_states: Array,
    of_branch: Array,
    of_affine: Array,
) -> None:
    rows, width = sums.shape
    for row in range(rows):
        mean, scale = full(moments[row, 0]), full(moments[row, 1])
        along_ones, along_unit = full(0), full(0)
        for at in range(0, width, LANES):
            unit, gradient = (load(sums, row, at) - mean) * scale, load(of_normed, row, at)
            store(of_affine, 0, at, load(of_affine, 0, at) + gradient * unit)
            store(of_affine, 1, at, load(of_affine, 1, at) + gradient)
            gradient = gradient * load(weight, 0, at)
            along_ones, along_unit = along_ones + gradient, along_unit + gradient * unit
        along_ones, along_unit = full(total(along_ones) / width), full(total(along_unit) / width)
        for at in range(0, width, LANES):
            unit = (load(sums, row, at) - mean) * scale
            gradient = load(of_normed, row, at) * load(weight, 0, at)
            gradient = (gradient - along_ones - unit * along_unit) * scale
            if len(of_sums):
                gradient = gradient + load(of_sums, row, at)
            store(of_states, row, at, gradient)
            store(of_branch, row, at, gradient)


class AddNorm(torch.autograd.Function):
    """`branch` has the products' type, or is None. The sum stays in float32."""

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
        sums, normed = torch.empty(states.shape), torch.empty(states.shape, dtype=dtype)
        states, branch = states.contiguous(), None if branch is None else branch.contiguous()
        inputs, scales = rows_of(states), rows_of(weight)
        outputs = rows_of(sums), rows_of(normed), np.empty((len(inputs), 2), np.float32)
        added = outputs[1][:0] if branch is None else rows_of(branch)
        _norm(inputs, added, scales, rows_of(bias), epsilon, *outputs)
        ctx.given = outputs[0], scales, outputs[2]
        ctx.save_for_backward(sums, weight)
        ctx.set_materialize_grads(False)
        return sums, normed

    @staticmethod
    def backward(ctx: Any, of_sums: Tensor | None, of_normed: Tensor) -> Any:
        sums, weight = ctx.saved_tensors
        of_states, of_branch = torch.empty_like(sums), torch.empty_like(sums, dtype=of_normed.dtype)
        of_sums = None if of_sums is None else of_sums.contiguous()
        of_normed = of_normed.contiguous()
        given = NO_ROWS if of_sums is None else rows_of(of_sums), rows_of(of_normed)
        of_affine = scratch(2, weight.numel())
        _gradients(*ctx.given, *given, rows_of(of_states), rows_of(of_branch), of_affine)
        branch = of_branch if ctx.needs_input_grad[1] else None
        return of_states, branch, *map(torch.from_numpy, of_affine), None, None
