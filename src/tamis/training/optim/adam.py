"""Run Adam through PyTorch's fused kernel."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from tamis.training.optim.base import Verdict, gradients_of
from tamis.training.settings import AdamSettings


class Adam:
    """This optimizer is AdamW. It can skip a step without waiting for a GPU."""

    def __init__(
        self, parameters: list[Tensor], settings: AdamSettings, weight_decay: float = 0.0
    ) -> None:
        self._weight_decay = weight_decay
        self.parameters = parameters
        self._settings = settings
        # These are the moving averages of the gradients and of their squares.
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._steps = [parameter.new_zeros(()) for parameter in parameters]
        self.state = [*self._means, *self._squares, *self._steps]

    @torch.no_grad()
    def step(self, rate: float, verdict: Verdict) -> None:
        """Update the parameters at this learning rate, unless the verdict drops the update."""
        gradients = gradients_of(self.parameters)
        settings = self._settings
        is_mps = verdict.divisor.is_mps
        if is_mps:
            # Some releases of PyTorch ignore `grad_scale` and `found_inf` there.
            if verdict.is_dropped:
                return
            torch._foreach_div_(gradients, verdict.divisor)
        adam(
            params=self.parameters,
            grads=gradients,
            exp_avgs=self._means,
            exp_avg_sqs=self._squares,
            max_exp_avg_sqs=[],
            state_steps=self._steps,
            fused=True,
            grad_scale=None if is_mps else verdict.divisor,
            found_inf=None if is_mps else verdict.is_dropped,
            lr=rate,
            beta1=settings.beta1,
            beta2=settings.beta2,
            eps=settings.epsilon,
            weight_decay=self._weight_decay,
            decoupled_weight_decay=True,
            amsgrad=False,
            maximize=False,
        )
