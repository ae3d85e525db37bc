"""A recipe is a set of optimizers, each with its schedule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import nn

from tamis.training.muon import Muon
from tamis.training.plan import Plan, recipe_name, warmup
from tamis.training.schedules import LinearDecay, Noam
from tamis.training.settings import AdamSettings, ModelTraining, MuonRecipe, TrainSettings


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
    scale = settings.init_rate if settings.init else 1.0
    if recipe_name(settings, model) == "muon":
        return muon_recipe(network, width, plan, settings.muon, settings.adam, scale)
    # A short run warms up sooner, but never to a higher rate than a long one.
    peak = scale * model.classic_rate * (width * model.classic_warmup) ** -0.5
    noam = Noam(peak, warmup(settings, model, plan.phases[0]), scale * settings.classic.min_rate)
    return [ScheduledOptimizer(_adam(network.parameters(), settings.adam), noam)]


def muon_recipe(
    network: nn.Module,
    width: int,
    plan: Plan,
    muon: MuonRecipe,
    adam: AdamSettings,
    scale: float = 1.0,
) -> list[ScheduledOptimizer]:
    def schedule(peak: float) -> LinearDecay:
        return LinearDecay(scale * peak, muon.warmup_share, muon.decay_share, plan.phases)

    matrices = [module.weight for module in network.modules() if isinstance(module, nn.Linear)]
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    return [
        ScheduledOptimizer(Muon(matrices, muon), schedule(muon.rate)),
        # Embeddings shrink with the root of the width, and their steps with them.
        ScheduledOptimizer(_adam(others, adam), schedule(muon.adam_rate * width**-0.5)),
    ]


def _adam(parameters: Iterable[nn.Parameter], settings: AdamSettings) -> torch.optim.Adam:
    betas = (settings.beta1, settings.beta2)
    return torch.optim.Adam(parameters, betas=betas, eps=settings.epsilon, fused=True)
