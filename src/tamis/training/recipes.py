"""A recipe is a set of optimizers, each with its schedule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import nn

from tamis.training.muon import Muon
from tamis.training.plan import Plan
from tamis.training.schedules import LinearDecay, Noam
from tamis.training.settings import ModelTraining, TrainSettings


@dataclass(frozen=True)
class ScheduledOptimizer:
    optimizer: torch.optim.Optimizer
    schedule: Callable[[int], float]

    def step(self, update: int) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule(update)
        self.optimizer.step()


def build_recipe(
    network: nn.Module, width: int, plan: Plan, settings: TrainSettings, model: ModelTraining
) -> list[ScheduledOptimizer]:
    def adam(parameters: Iterable[nn.Parameter]) -> torch.optim.Adam:
        betas = (settings.adam.beta1, settings.adam.beta2)
        return torch.optim.Adam(parameters, betas=betas, eps=settings.adam.epsilon, fused=True)

    def updates_in(share: float) -> int:
        return max(1, round(share * plan.updates))

    if plan.recipe == "classic":
        # A short run warms up sooner, but never to a higher rate than a long one.
        peak = model.classic_rate * (width * model.classic_warmup) ** -0.5
        warmup = min(model.classic_warmup, updates_in(settings.classic.max_warmup_share))
        noam = Noam(peak, warmup, settings.classic.min_rate)
        return [ScheduledOptimizer(adam(network.parameters()), noam)]

    muon = settings.muon
    matrices = [module.weight for module in network.modules() if isinstance(module, nn.Linear)]
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    timing = (updates_in(muon.warmup_share), updates_in(muon.decay_share), plan.updates)
    return [
        ScheduledOptimizer(Muon(matrices, muon), LinearDecay(muon.rate, *timing)),
        # Embeddings shrink with the root of the width, and their steps with them.
        ScheduledOptimizer(adam(others), LinearDecay(muon.adam_rate * width**-0.5, *timing)),
    ]
