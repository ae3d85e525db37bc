"""Dropout that is quick on a CPU too, and that repeats when threads share a batch."""

from contextvars import ContextVar

import torch
from torch import Tensor, nn

# Set in a thread that needs random numbers of its own. None is the device's usual generator.
GENERATOR: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


class Dropout(nn.Dropout):
    """PyTorch's CPU kernel draws 64 random bits for each element. This one draws 16."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        if not input.is_cpu or torch.compiler.is_compiling():
            return super().forward(input)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64)
        bits.random_(-(2**63), None, generator=GENERATOR.get())
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        factors = draws.float().ge_(dropped - 2**15).mul_(2**16 / (2**16 - dropped))
        return (input * factors).type_as(input)
