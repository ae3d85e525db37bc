"""Estimate a run's time before it starts, by timing a rehearsal that changes no weight."""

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

REHEARSAL_SECONDS = 0.2


@dataclass(frozen=True)
class Scoring:
    """What `evaluate` will translate after a training."""

    pairs: int = 0
    search: SearchSettings = GREEDY


@dataclass(frozen=True)
class Forecast:
    """In seconds."""

    updates: float
    validation: float
    scoring: float

    @classmethod
    def of(
        cls,
        task: Task,
        plan: Plan,
        spare_optimizers: Recipe,
        settings: LoopSettings,
        processes: int = 1,
        done: int = 0,
    ) -> Self:
        an_update = seconds_for_an_update(task, spare_optimizers, settings, processes)
        task.network.eval()
        a_validation, scoring = task.rehearse_scoring()
        task.network.train()
        validations = {update for update in plan.checkpoints if done < update < plan.end}
        return cls((plan.end - done) * an_update, (len(validations) + 1) * a_validation, scoring)

    @property
    def total(self) -> float:
        return self.updates + self.validation + self.scoring

    def __str__(self) -> str:
        parts = ", ".join(f"{name} {duration(seconds)}" for name, seconds in vars(self).items())
        return f"Expected time: about {duration(self.total)} ({parts})."


def seconds_for(work: Callable[[], object], device: torch.device, warm_up: bool = True) -> float:
    if warm_up:
        work()  # the first call pays for memory and kernels
    wait_for(device)
    started, rounds = time.monotonic(), 0
    while time.monotonic() - started < REHEARSAL_SECONDS:
        work()
        wait_for(device)
        rounds += 1
    return (time.monotonic() - started) / rounds


def seconds_for_an_update(
    task: Task, spare_optimizers: Recipe, settings: LoopSettings, processes: int
) -> float:
    """`spare_optimizers` are used up: their state is of no use for the real run."""
    idle = [replace(spare, schedule=lambda _: 0.0) for spare in spare_optimizers]
    stepper = Stepper(task, idle, settings, ProcessGroup(task.device))
    batches = stepper.batches(next(task.updates()))

    gradients = len(batches) * seconds_for(lambda: stepper.accumulate(batches[-1:]), task.device)
    # Even at a rate of zero, a gradient that is not finite would spoil the weights.
    task.network.zero_grad(set_to_none=False)
    verdict = Verdict(*torch.tensor([1.0, 0.0], device=task.device))
    return gradients / processes + seconds_for(lambda: stepper.step(1, verdict), task.device)
