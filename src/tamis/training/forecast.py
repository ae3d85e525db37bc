"""Estimate a run's time before it starts, by timing a rehearsal that changes no weight."""

import time
from collections.abc import Callable

from tamis.devices import wait_for
from tamis.training.loop import Batch, Task, Update, accumulate
from tamis.training.plan import Plan
from tamis.training.recipes import ScheduledOptimizer

REHEARSAL_SECONDS = 0.5


def expected_seconds(
    task: Task[Batch], plan: Plan, spare_optimizers: list[ScheduledOptimizer], valid_tokens: int
) -> float:
    """`spare_optimizers` are used up: their state is of no use for the real run."""
    first = next(task.updates())
    one_batch = Update(first.batches[-1:], first.tokens)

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

    gradients = len(first.batches) * seconds_for(lambda: accumulate(task, one_batch))
    stepping = seconds_for(step_nowhere)
    # A forward pass is a third of the work of a forward and a backward one.
    validation = gradients / 3 * valid_tokens / first.tokens
    return plan.updates * (gradients + stepping) + len(plan.checkpoints) * validation
