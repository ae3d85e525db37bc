"""Multiply by weight matrices. In float32 on AMD's CPUs this uses oneDNN, at twice MKL's speed."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tamis.models.dispatch import has_kernel, product_dtype

# oneDNN builds a kernel for each new shape, so counts of rows are rounded up to a multiple of this.
ROW_MULTIPLE = 32


@cache
def _prefers_onednn() -> bool:
    """Say whether this is an AMD processor with AVX2, and PyTorch has oneDNN."""
    features = torch.cpu.get_capabilities()
    is_amd = features.get("sse4a", False)  # Only AMD has this extension.
    return is_amd and features.get("avx2", False) and torch.backends.mkldnn.is_available()


def linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `states @ weight.T + bias`, by oneDNN where that is quicker."""
    is_float32 = states.dtype == product_dtype(states) == torch.float32
    is_large = states.numel() >= ROW_MULTIPLE * states.shape[-1]
    if not (is_float32 and has_kernel(states) and is_large and _prefers_onednn()):
        return functional.linear(states, weight, bias)
    multiply = _OnednnProduct.apply if torch.is_grad_enabled() else _onednn_product
    result = multiply(states, weight)
    return result if bias is None else result + bias


def frozen_linear(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function that computes `states @ weight.T`, for a weight that will not change.

    The weight is cast, or laid out for oneDNN, only once for all calls.
    """
    if product_dtype(weight) == torch.float32 and has_kernel(weight) and _prefers_onednn():
        return partial(_onednn_product, weight=torch.ops.mkldnn._reorder_linear_weight(weight, 256))
    return partial(linear, weight=weight.to(product_dtype(weight)))


def _onednn_product(states: Tensor, weight: Tensor) -> Tensor:
    """Return `states @ weight.T` by oneDNN, with no gradient."""
    return torch.ops.mkldnn._linear_pointwise(states, weight, None, "none", [], "")


class _OnednnProduct(torch.autograd.Function):
    """This gives oneDNN's product a gradient."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(states, weight)
        return _onednn_product(
            states, weight
        ).data  # It must not be a view, so ReLU may overwrite it.

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        states, weight = ctx.saved_tensors
        by_weight = weight_gradient(gradient.flatten(0, -2), states.flatten(0, -2))
        by_states = _onednn_product(gradient, weight.T)
        return by_states, by_weight


def weight_gradient(gradient: Tensor, states: Tensor) -> Tensor:
    """Return the gradient of a linear map's weight, `gradient.T @ states`: [outputs, inputs].

    oneDNN has to copy its first operand if that is transposed. So in float32 the matrix with fewer
    columns is passed first, and the result is transposed back if needed.
    """
    if gradient.dtype != torch.float32 or gradient.shape[1] <= states.shape[1]:
        return linear(gradient.T, states.T)
    return linear(states.T, gradient.T).T.contiguous()
