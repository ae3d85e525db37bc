"""Estimate a run's time before it starts, by timing a rehearsal that changes no weight."""

import time
from collections.abc import Callable

from tamis.devices import wait_for
from tamis.training.recipes import ScheduledOptimizer
from tamis.training.settings import LoopSettings
from tamis.training.step import Stepper
from tamis.training.task import Task
from tamis.training.team import Team

REHEARSAL_SECONDS = 0.3


def seconds_for_an_update(
    task: Task, spare_optimizers: list[ScheduledOptimizer], settings: LoopSettings, processes: int
) -> float:
    """`spare_optimizers` are used up: their state is of no use for the real run."""
    stepper = Stepper(task, spare_optimizers, settings, Team(task.device))
    batches = stepper.batches(next(task.updates()))

    def step_nowhere() -> None:
        for spare in spare_optimizers:
            ScheduledOptimizer(spare.optimizer, lambda _: 0.0).step(1)

    def seconds_for(work: Callable[[], object]) -> float:
        work()  # the first call pays for memory and kernels
        wait_for(task.device)
        started, rounds = time.monotonic(), 0
        while time.monotonic() - started < REHEARSAL_SECONDS:
            work()
            wait_for(task.device)
            rounds += 1
        return (time.monotonic() - started) / rounds

    gradients = len(batches) * seconds_for(lambda: stepper.accumulate(batches[-1:]))
    # Even at a rate of zero, a gradient that is not finite would spoil the weights.
    task.network.zero_grad(set_to_none=False)
    return gradients / processes + seconds_for(step_nowhere)
