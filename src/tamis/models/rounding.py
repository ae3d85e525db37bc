"""Multiply by a weight matrix in eight bits.

Each token's state and each output's weights are rounded to whole steps of their own size. The sums
of whole numbers are exact, so a token's result does not depend on the other tokens in its batch.
"""

from torch import Tensor, nn

from tamis.common.devices import vnni_lanes
from tamis.common.settings import Precision
from tamis.models.dispatch import LEAST_RANGE, STEPS, has_kernel
from tamis.models.products import linear

# The kernels need at least this many inputs and outputs.
MIN_KERNEL_SIZE = 64


def has_rounding_kernel(weight: Tensor) -> bool:
    """Say whether the eight-bit kernels can multiply by this matrix of [outputs, inputs]."""
    is_large = min(weight.shape) >= MIN_KERNEL_SIZE
    return is_large and has_kernel(weight, weight.shape[1]) and vnni_lanes() > 0


def suits_eight_bits(network: nn.Module) -> bool:
    """Say whether eight bits are the quickest precision for this network, and are safe for it.

    Only public models have biases. Their states may have outliers, which rounding cannot bear.
    """
    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    return all(layer.bias is None and has_rounding_kernel(layer.weight) for layer in layers)


def quickest_exact_precision(network: nn.Module) -> Precision:
    """Return the quickest precision in which a translation does not depend on its batch."""
    return "int8" if suits_eight_bits(network) else "float32"


def rounded_rows(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return each row as whole numbers of steps, and the size of its step: [..., 1]."""
    steps = matrix.abs().amax(-1, keepdim=True).clamp_min(LEAST_RANGE) / STEPS
    return (matrix * steps.reciprocal()).round(), steps


class RoundedLinear(nn.Module):
    """This is a linear layer whose weights will not change, in eight bits.

    Without the instructions for that, it multiplies the same whole numbers in float32. That is
    slower, but gives the same result.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.bias = bias
        weight = weight.detach()
        self.for_kernel = None
        if has_rounding_kernel(weight):
            from tamis.models.kernels.eight_bits import RightFactor

            self.for_kernel = RightFactor.of(weight, is_transposed=True)
        else:
            self._weight, self._steps = rounded_rows(weight)

    def forward(self, states: Tensor) -> Tensor:
        if self.for_kernel:
            result = self.for_kernel.after(states)
        else:
            rounded, steps = rounded_rows(states)
            result = linear(rounded, self._weight) * steps * self._steps.T
        return result if self.bias is None else result + self.bias
