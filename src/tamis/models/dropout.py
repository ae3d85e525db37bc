"""This module has a dropout that is quick on a CPU, and repeatable when threads share a batch."""

from contextvars import ContextVar

import torch
from torch import Tensor, nn

# A thread sets this to have a random generator of its own. None means torch's default generator.
GENERATOR: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


class Dropout(nn.Dropout):
    """This dropout draws 16 random bits for each element on a CPU, where PyTorch's own draws 64."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        if not input.is_cpu or torch.compiler.is_compiling():
            return super().forward(input)
        # Each random 64-bit integer gives four 16-bit draws.
        bits = torch.empty((input.numel() + 3) // 4, dtype=torch.int64)
        bits.random_(-(2**63), None, generator=GENERATOR.get())
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        # Of the 2**16 values of a draw, which start at -2**15, the lowest `dropped` give a zero.
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        factors = draws.float().ge_(dropped - 2**15).mul_(2**16 / (2**16 - dropped))
        return (input * factors).type_as(input)
