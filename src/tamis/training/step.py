"""One update: its gradient, the guard's verdict, and the step.

The verdict is reached and applied on the device. The host hears of it only when it settles the
update, by which time it has given a GPU the next one's batches to work on.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tamis.common.devices import (
    Readback,
    choose_precision,
    computing_in,
    memory_advice,
    on_device,
)
from tamis.common.threads import in_threads
from tamis.errors import UserError
from tamis.tokens.arrays import Indices
from tamis.tokens.order import into_batches
from tamis.training.distributed.group import ProcessGroup
from tamis.training.gradients import Gradients
from tamis.training.guard import Guard
from tamis.training.optim.base import Optimizer, Verdict
from tamis.training.optim.recipes import Recipe
from tamis.training.settings import LoopSettings
from tamis.training.task import Task

# In float16, the loss is scaled up so that small gradients are not lost.
FIRST_LOSS_SCALE, UPDATES_TO_DOUBLE_IT = 2.0**16, 2000
OVERFLOW = "float16 overflowed, and the loss scale was halved"


@dataclass(frozen=True)
class Step:
    tokens: int
    loss: float  # summed over those tokens
    dropped_because: str | None = None
    culprits: tuple[int, ...] = ()  # rows


class Stepper:
    def __init__(
        self, task: Task, recipe: Recipe, settings: LoopSettings, group: ProcessGroup
    ) -> None:
        self.task, self.recipe, self.settings, self.group = task, recipe, settings, group
        self.guard = Guard(settings.guard)
        self.precision = choose_precision(settings.precision, task.device)
        scale = FIRST_LOSS_SCALE if self.precision == torch.float16 else 1.0
        self.loss_scale = torch.tensor(scale, device=task.device)
        self._batch_tokens = getattr(settings.batch_tokens, task.device.type)
        self._gradients = Gradients(task, self.precision, group)
        self._unsettled: tuple[int, list[Indices], list[int], Readback] | None = None

    def batches(self, rows: Indices) -> list[Indices]:
        return into_batches(rows, self.task.sizes(rows), self._batch_tokens, self.group.size)

    def accumulate(self, batches: list[Indices]) -> Tensor:
        """Leave the gradient of the mean loss of all batches, and return each one's summed loss."""
        with memory_advice(
            f"Lower train.batch_tokens.{self.task.device.type}, which is {self._batch_tokens}: the "
            "updates stay the same, and the run resumes. Or choose a smaller model."
        ):
            return self._gradients.accumulate(batches, self.loss_scale)

    def conclude(self, update: int, batches: list[Indices], losses: Tensor) -> None:
        """Step, or drop the update. Every process sees the same figures, so all do the same."""
        assert self._unsettled is None, "the guard must first hear of the update before"
        counts = [int(self.task.tokens(batch).sum()) for batch in batches]
        bounds = on_device(self.guard.bounds(counts), self.task.device)
        scale, norm = self.loss_scale, self._gradients.norm()
        is_sound = (losses <= bounds).all() & norm.isfinite()
        divisor = torch.maximum(scale, norm / self.settings.clip_norm)
        self.step(update, Verdict(divisor, (~is_sound).float()))
        figures = Readback(torch.cat([losses, norm[None], scale[None]]))
        self._unsettled = update, batches, counts, figures
        if self.precision == torch.float16:
            growth = 1 if update % UPDATES_TO_DOUBLE_IT else 2
            self.loss_scale = torch.where(norm.isfinite(), scale * growth, scale / 2)

    def step(self, update: int, verdict: Verdict) -> None:
        # Muon's products of gradients would underflow in float16.
        precision = torch.float32 if self.precision == torch.float16 else self.precision

        @memory_advice("The optimizer does not fit. Choose a smaller model.")
        def run(job: tuple[Optimizer, float]) -> None:
            with computing_in(self.task.device, precision):
                job[0].step(job[1], verdict)

        jobs = [(each, part.schedule(update)) for part in self.recipe for each in part.optimizers]
        list(in_threads(run, jobs, self._gradients.workers))

    def settle(self) -> Step | None:
        """What became of the last update, unless that has been told."""
        if self._unsettled is None:
            return None
        (update, batches, counts, figures), self._unsettled = self._unsettled, None
        *losses, norm, scale = figures.read()
        return self._judge(update, batches, counts, losses, math.isfinite(norm), scale)

    def _judge(
        self,
        update: int,
        batches: list[Indices],
        counts: list[int],
        losses: list[float],
        finite_gradient: bool,
        scale: float,
    ) -> Step:
        guard = self.guard
        tokens, loss = sum(counts), sum(losses)
        suspects = guard.suspects(losses, counts)
        reason = None
        if not math.isfinite(loss):
            reason = "the loss was not finite"
        elif suspects:
            worst = max(losses[batch] / counts[batch] for batch in suspects)
            reason = f"a batch had a loss of {worst:.2f}, against an average of {guard.average:.2f}"
        elif not finite_gradient:
            reason = OVERFLOW if scale > 1 else "the gradient was not finite"
        is_spike = math.isfinite(loss)
        culprits = [row for batch in suspects for row in self._culprits(batches[batch], is_spike)]
        if math.isfinite(loss):
            guard.observe(loss / tokens)
        if reason != OVERFLOW:
            is_finite = math.isfinite(loss) and finite_gradient
            guard.not_finite_in_a_row = 0 if is_finite else guard.not_finite_in_a_row + 1
        if guard.not_finite_in_a_row > guard.settings.max_in_a_row:
            raise diverged(update)
        return Step(tokens, loss, reason, tuple(culprits))

    def _culprits(self, rows: Indices, is_spike: bool) -> list[int]:
        if not self.group.is_main:
            return []
        losses = self.task.example_losses(rows)
        return rows[self.guard.culprits(losses, self.task.tokens(rows), is_spike)].tolist()


def diverged(update: int) -> UserError:
    return UserError(
        f"Training diverged: nothing is finite any more by update {update:,}. Lower the learning "
        "rate (train.muon.rate, or the model's classic_rate in train.by_model)."
    )
