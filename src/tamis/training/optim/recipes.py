"""A recipe is a set of optimizers, each with a schedule for its learning rate.

A schedule takes the number of an update, counted from 1, and returns the rate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from torch import Size, Tensor, nn

from tamis.common.threads import MAX_WORKERS
from tamis.models.linear import Linear
from tamis.training.optim.adam import Adam
from tamis.training.optim.base import Optimizer, in_piles
from tamis.training.optim.muon import Muon
from tamis.training.plan import Phase, Plan, recipe_name, warmup
from tamis.training.settings import (
    AdamSettings,
    EmbeddingSettings,
    ModelTraining,
    MuonRecipe,
    TrainSettings,
)


@dataclass(frozen=True)
class Noam:
    """This schedule rises linearly, and then falls with the inverse square root to a floor."""

    peak: float
    warmup: int
    floor: float

    def __call__(self, update: int) -> float:
        if update <= self.warmup:
            return self.peak * update / self.warmup
        return max(self.floor, float(self.peak * (self.warmup / update) ** 0.5))


@dataclass(frozen=True)
class LinearDecay:
    """This schedule rises linearly, stays at its peak, and then falls linearly.

    It starts again in each phase, which is the run's first budget or an extension of it. The fall
    would reach zero one update after the phase's end.
    """

    peak: float
    warmup_share: float
    decay_share: float
    phases: tuple[Phase, ...]

    def __call__(self, update: int) -> float:
        phase = next(phase for phase in reversed(self.phases) if phase.start < update)
        update_in_phase = update - phase.start
        rise = update_in_phase / phase.share(self.warmup_share)
        fall = (phase.updates + 1 - update_in_phase) / phase.share(self.decay_share)
        return self.peak * min(1.0, rise, fall)


@dataclass(frozen=True)
class ScheduledOptimizers:
    """These optimizers share one learning-rate schedule."""

    optimizers: Sequence[Optimizer]  # They share no parameters, so they can step in parallel.
    schedule: Callable[[int], float]


Recipe = list[ScheduledOptimizers]


def build_recipe(
    network: nn.Module, width: int, plan: Plan, settings: TrainSettings, model: ModelTraining
) -> Recipe:
    """Build fresh optimizers and schedules for a translator, by the recipe in the settings."""
    scale = settings.init_rate if settings.init else 1.0
    if recipe_name(settings, model) == "muon":
        muon = replace(settings.muon, weight_decay=settings.muon.weight_decay + model.weight_decay)
        embeddings = replace(muon.embeddings, weight_decay=0) if settings.init else muon.embeddings
        return muon_recipe(network, width, plan, muon, settings.adam, scale, embeddings)
    # A short run warms up sooner, but never to a higher rate than a long one.
    peak = scale * model.classic_rate * (width * model.classic_warmup) ** -0.5
    noam = Noam(peak, warmup(settings, model, plan.phases[0]), scale * settings.classic.min_rate)
    return [ScheduledOptimizers(_adams(list(network.parameters()), settings.adam), noam)]


def muon_recipe(
    network: nn.Module,
    width: int,
    plan: Plan,
    muon: MuonRecipe,
    adam: AdamSettings,
    scale: float = 1.0,
    embeddings: EmbeddingSettings | None = None,
) -> Recipe:
    """Build Muon for the matrices of the network's linear layers, and Adam for all else.

    `scale` multiplies every learning rate. `embeddings` gives those their own settings for Adam.
    """

    def schedule(peak: float) -> LinearDecay:
        return LinearDecay(scale * peak, muon.warmup_share, muon.decay_share, plan.phases)

    layers = [module for module in network.modules() if isinstance(module, Linear)]
    tables = [module.weight for module in network.modules() if isinstance(module, nn.Embedding)]
    taken = {id(layer.weight) for layer in layers} | set(map(id, tables))
    others: list[Tensor] = [
        parameter for parameter in network.parameters() if id(parameter) not in taken
    ]
    own = embeddings or EmbeddingSettings(adam.beta1, adam.beta2, weight_decay=0.0)
    for_tables = replace(adam, beta1=own.beta1, beta2=own.beta2)
    adams = [Adam(tables, for_tables, own.weight_decay)]
    if others:
        adams.append(Adam(others, adam))
    # Each head's queries, keys and values count as a matrix. In one matrix, the values' larger
    # gradients would take most of the step.
    by_shape: dict[tuple[Size, int], list[Tensor]] = {}
    for layer in layers:
        block_rows = layer.head_width or layer.out_features
        by_shape.setdefault((layer.weight.shape, block_rows), []).append(layer.weight)
    muons = [Muon(alike, block_rows, muon) for (_, block_rows), alike in by_shape.items()]
    return [
        ScheduledOptimizers(muons, schedule(muon.rate)),
        # Embeddings are initialised in proportion to 1 / sqrt(width), so their learning rate is
        # scaled alike.
        ScheduledOptimizers(adams, schedule(muon.adam_rate * width**-0.5)),
    ]


def _adams(parameters: Sequence[Tensor], settings: AdamSettings) -> list[Adam]:
    """Divide the parameters among several Adam optimizers, so that threads can share the step."""
    return [Adam(pile, settings) for pile in in_piles(parameters, MAX_WORKERS)]
