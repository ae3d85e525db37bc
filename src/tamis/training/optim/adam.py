"""Adam, by PyTorch's fused kernel."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from tamis.training.optim.base import Verdict, gradients_of
from tamis.training.settings import AdamSettings


class Adam:
    def __init__(self, parameters: list[Tensor], settings: AdamSettings) -> None:
        self.parameters, self._settings = parameters, settings
        self._means, self._squares = (list(map(torch.zeros_like, parameters)) for _ in range(2))
        self._steps = [parameter.new_zeros(()) for parameter in parameters]
        self.state = [*self._means, *self._squares, *self._steps]

    @torch.no_grad()
    def step(self, rate: float, verdict: Verdict) -> None:
        gradients, settings = gradients_of(self.parameters), self._settings
        is_mps = verdict.divisor.is_mps
        if is_mps:  # some releases of PyTorch ignore the verdict there
            if verdict.is_dropped:
                return
            torch._foreach_div_(gradients, verdict.divisor)
        adam(
            *(self.parameters, gradients, self._means, self._squares, [], self._steps),
            fused=True,
            grad_scale=None if is_mps else verdict.divisor,
            found_inf=None if is_mps else verdict.is_dropped,
            lr=rate,
            beta1=settings.beta1,
            beta2=settings.beta2,
            eps=settings.epsilon,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )
