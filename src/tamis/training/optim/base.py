"""Define what the training loop needs of an optimizer.

The classes of `torch.optim` are not used. They import PyTorch's compiler, which takes over a
second, and they step on only one thread.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from tamis.tokens.order import deal


class Verdict(NamedTuple):
    """A verdict tells the optimizers how to scale an update's gradient, or to drop the update.

    It stays on the device, so the host does not wait for it.
    """

    divisor: Tensor  # Dividing the gradient by this undoes the loss scale, and clips the gradient.
    is_dropped: Tensor  # This is 1.0 if no weight and no state may change, and otherwise 0.0.


class Optimizer(Protocol):
    """An optimizer updates some of a network's parameters from their gradients."""

    parameters: list[Tensor]
    state: list[Tensor]  # all that a resumed run needs

    def step(self, rate: float, verdict: Verdict) -> None:
        """Update the parameters at this learning rate, unless the verdict drops the update."""


def gradients_of(parameters: list[Tensor]) -> list[Tensor]:
    """Return the gradient of each parameter. All of them must have one."""
    return [parameter.grad for parameter in parameters]  # type: ignore[misc]


def in_piles(parameters: Sequence[Tensor], count: int) -> list[list[Tensor]]:
    """Divide parameters into at most `count` lists of about equal size, for threads to share.

    No list is empty.
    """
    sizes = np.array([parameter.numel() for parameter in parameters])
    piles: list[list[Tensor]] = [[] for _ in range(count)]
    for parameter, pile in zip(parameters, deal(sizes, count).tolist(), strict=True):
        piles[pile].append(parameter)
    return [pile for pile in piles if pile]
