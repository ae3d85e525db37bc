"""What the loop needs of an optimizer.

`torch.optim`'s classes take over a second to import their compiler, and step on one thread.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from tamis.tokens.order import deal


class Verdict(NamedTuple):
    """On an update's gradient. It stays on the device, so the host does not wait for it."""

    divisor: Tensor  # it undoes the loss scale, and clips
    is_dropped: Tensor  # 1.0, and then nothing may change; or 0.0


class Optimizer(Protocol):
    parameters: list[Tensor]
    state: list[Tensor]  # all that a resumed run needs

    def step(self, rate: float, verdict: Verdict) -> None: ...


def gradients_of(parameters: list[Tensor]) -> list[Tensor]:
    return [parameter.grad for parameter in parameters]  # type: ignore[misc]


def in_piles(parameters: Sequence[Tensor], count: int) -> list[list[Tensor]]:
    """Of about the same size, and none empty."""
    dealt = deal(np.array([parameter.numel() for parameter in parameters]), count)
    return [list(compress(parameters, dealt == pile)) for pile in np.unique(dealt)]
