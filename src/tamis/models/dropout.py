"""Dropout that is quick on a CPU too."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """PyTorch's CPU kernel draws 64 random bits for each element. This one draws 16."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu) or torch.compiler.is_compiling():
            return super().forward(input)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        factors = draws.float().ge_(dropped - 2**15).mul_(2**16 / (2**16 - dropped))
        return (input * factors).type_as(input)
