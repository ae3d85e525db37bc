"""This module defines the linear layer, which multiplies in the precision that is in use."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn

from tamis.common.devices import IN_EIGHT_BITS
from tamis.models.dispatch import LANES, product_dtype
from tamis.models.products import linear
from tamis.models.rounding import RoundedLinear, has_rounding_kernel

Network = TypeVar("Network", bound=nn.Module)


class Linear(nn.Linear):
    """This is `nn.Linear`, which can also use oneDNN, or train in eight bits."""

    # If its outputs are the queries, keys or values of several heads, this is the size of each.
    head_width: int | None = None

    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and self._trains_in_eight_bits(input)):
            return linear(input, self.weight, self.bias)
        from tamis.models.kernels.eight_bits import RoundedProduct

        return RoundedProduct.apply(input, self.weight, product_dtype(input))

    def _trains_in_eight_bits(self, states: Tensor) -> bool:
        """Say whether eight bits are in use, and the kernels can compute all three products."""
        if torch.compiler.is_compiling() or not IN_EIGHT_BITS.get():
            return False
        tokens = states.numel() // self.in_features
        has_whole_vectors = tokens % LANES == 0 and self.out_features % LANES == 0
        return has_whole_vectors and self.bias is None and has_rounding_kernel(self.weight)


def with_lowered_weights(network: Network, dtype: torch.dtype) -> Network:
    """Return a copy of the network with its linear layers in `dtype`, for inference.

    Each weight would otherwise be cast at each use. For float32, the network itself is returned.
    """
    if dtype == torch.float32:
        return network
    network = copy.deepcopy(network)
    for name, module in list(network.named_modules()):
        if not isinstance(module, Linear):
            continue
        if dtype == torch.int8:
            network.set_submodule(name, RoundedLinear(module.weight, module.bias))
        else:
            module.to(dtype)
    return network
