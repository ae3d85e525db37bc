"""Estimate a run's time before it starts, by timing a dry run that changes no weight."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch

from tamis.common.devices import wait_for
from tamis.common.progress import duration
from tamis.decoding.settings import GREEDY, SearchSettings
from tamis.training.distributed.group import ProcessGroup
from tamis.training.optim.base import Verdict
from tamis.training.optim.recipes import Recipe
from tamis.training.plan import Plan
from tamis.training.settings import LoopSettings
from tamis.training.step import Stepper
from tamis.training.task import Task

# Each piece of work is repeated for at least this long, to time it.
REHEARSAL_SECONDS = 0.2


@dataclass(frozen=True)
class Scoring:
    """This says how many pairs `evaluate` will translate after a training, and by which search."""

    pairs: int = 0
    search: SearchSettings = GREEDY


@dataclass(frozen=True)
class Forecast:
    """A forecast gives the seconds that each part of a run is expected to take."""

    updates: float  # all remaining updates
    validation: float  # all validations that are still certain to come
    scoring: float  # of the finished model

    @classmethod
    def of(
        cls,
        task: Task,
        plan: Plan,
        spare_optimizers: Recipe,
        settings: LoopSettings,
        processes: int = 1,
        done: int = 0,
        rehearsal_seconds: float = REHEARSAL_SECONDS,
    ) -> Self:
        """Time a rehearsal, and forecast the rest of a run that has had `done` updates.

        `spare_optimizers` must not be the real run's optimizers, since the timing changes their
        state. A batch is timed for `rehearsal_seconds`.
        """
        update_seconds = seconds_for_an_update(
            task, spare_optimizers, settings, processes, rehearsal_seconds
        )
        task.network.eval()
        validation_seconds, scoring_seconds = task.rehearse_scoring()
        task.network.train()
        before_the_end = [update for update in plan.checkpoints if done < update < plan.end]
        validations = len(before_the_end) + 1  # The last update is always validated.
        return cls(
            updates=(plan.end - done) * update_seconds,
            validation=validations * validation_seconds,
            scoring=scoring_seconds,
        )

    @property
    def total(self) -> float:
        """Return the seconds of all parts together."""
        return self.updates + self.validation + self.scoring

    def __str__(self) -> str:
        parts = ", ".join(f"{name} {duration(seconds)}" for name, seconds in vars(self).items())
        return f"Expected time: about {duration(self.total)} ({parts})."


def seconds_for(
    work: Callable[[], object],
    device: torch.device,
    warm_up: bool = True,
    rehearsal_seconds: float = REHEARSAL_SECONDS,
) -> float:
    """Return the mean seconds of one call to `work`, including the wait for the device."""
    if warm_up:
        work()  # The first call pays for memory and kernels.
    wait_for(device)
    started = time.monotonic()
    rounds = 0
    while time.monotonic() - started < rehearsal_seconds:
        work()
        wait_for(device)
        rounds += 1
    return (time.monotonic() - started) / rounds


def seconds_for_an_update(
    task: Task,
    spare_optimizers: Recipe,
    settings: LoopSettings,
    processes: int,
    rehearsal_seconds: float,
) -> float:
    """Return the seconds that one update takes. It is timed at a learning rate of zero.

    `spare_optimizers` must not be the real run's optimizers, since the timing changes their state.
    """
    idle = [replace(spare, schedule=lambda _: 0.0) for spare in spare_optimizers]
    stepper = Stepper(task, idle, settings, ProcessGroup(task.device))
    batches = stepper.batches(next(task.updates()))

    batch_seconds = seconds_for(
        lambda: stepper.accumulate(batches[-1:]), task.device, True, rehearsal_seconds
    )
    # Even at a rate of zero, a gradient that is not finite would spoil the weights.
    task.network.zero_grad(set_to_none=False)
    verdict = Verdict(
        divisor=torch.tensor(1.0, device=task.device),
        is_dropped=torch.tensor(0.0, device=task.device),
    )
    step_seconds = seconds_for(lambda: stepper.step(1, verdict), task.device)
    return len(batches) * batch_seconds / processes + step_seconds
