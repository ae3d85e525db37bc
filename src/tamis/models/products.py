"""Products with weight matrices. In float32 on AMD's CPUs, oneDNN is twice as quick as MKL."""

import copy
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamis.models.dispatch import has_kernel, product_dtype

# oneDNN builds a kernel for each new shape, so counts of rows are rounded up to a multiple of this.
ROW_MULTIPLE = 32

Network = TypeVar("Network", bound=nn.Module)


@cache
def _prefers_onednn() -> bool:
    features = torch.cpu.get_capabilities()
    is_amd = features.get("sse4a", False)
    return is_amd and features.get("avx2", False) and torch.backends.mkldnn.is_available()


def linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    is_float32 = states.dtype == product_dtype(states) == torch.float32
    is_large = states.numel() >= ROW_MULTIPLE * states.shape[-1]
    if not (is_float32 and has_kernel(states) and is_large and _prefers_onednn()):
        return functional.linear(states, weight, bias)
    product = _Product.apply if torch.is_grad_enabled() else _product
    return product(states, weight) if bias is None else product(states, weight) + bias


def frozen_linear(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """For many products with weights that stay as they are, which oneDNN then lays out once."""
    if product_dtype(weight) == torch.float32 and has_kernel(weight) and _prefers_onednn():
        return partial(_product, weight=torch.ops.mkldnn._reorder_linear_weight(weight, 256))
    return partial(linear, weight=weight.to(product_dtype(weight)))


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def _product(states: Tensor, weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(states, weight, None, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(states, weight)
        return _product(states, weight).data  # no view, so that ReLU may overwrite it

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        states, weight = ctx.saved_tensors
        of_weight = weight_gradient(gradient.flatten(0, -2), states.flatten(0, -2))
        return _product(gradient, weight.T), of_weight


def weight_gradient(gradient: Tensor, states: Tensor) -> Tensor:
    """oneDNN copies a transposed first factor, so that is the narrower one."""
    if gradient.dtype != torch.float32 or gradient.shape[1] <= states.shape[1]:
        return linear(gradient.T, states.T)
    return linear(states.T, gradient.T).T.contiguous()


def with_lowered_weights(network: Network, dtype: torch.dtype) -> Network:
    """A copy for inference under autocast, which would otherwise cast each weight at each use."""
    if dtype == torch.float32:
        return network
    network = copy.deepcopy(network)
    for module in network.modules():
        if isinstance(module, Linear):
            module.to(dtype)
    return network
