"""Carry out one update: its gradient, the guard's verdict on it, and the optimizers' step.

The *verdict*, to keep or to drop the update, is reached and applied on the device. The host reads
it only later, in `settle`. By then the host has queued the next update's batches, so a GPU is never
left idle.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tamis.common.devices import (
    Readback,
    choose_precision,
    computing_in,
    memory_advice,
    on_device,
)
from tamis.common.settings import Precision
from tamis.common.threads import in_threads
from tamis.errors import UserError
from tamis.models.dispatch import LANES
from tamis.models.rounding import MIN_KERNEL_SIZE, suits_eight_bits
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
FIRST_LOSS_SCALE = 2.0**16
# The loss scale is doubled once in this many updates, and halved on each overflow.
UPDATES_TO_DOUBLE_SCALE = 2000
OVERFLOW = "float16 overflowed, and the loss scale was halved"


@dataclass(frozen=True)
class Step:
    """A step is the record of how one update went."""

    tokens: int
    loss: float  # summed over those tokens
    dropped_because: str | None = None
    culprits: tuple[int, ...] = ()  # the rows of the examples that caused the drop


class _Unsettled(NamedTuple):
    """This is an update that the device has been given, but whose figures the host has not read."""

    update: int
    batches: list[Indices]
    batch_tokens: list[int]
    figures: Readback  # each batch's summed loss, then the gradient's norm, then the loss scale


def training_precision(name: Precision, task: Task) -> torch.dtype:
    """Return the precision that `train.precision` names. `auto` is the quickest for this task."""
    if name == "int8" and not suits_eight_bits(task.network):
        raise UserError(
            "Training in int8 needs a processor with VNNI, and a model of Tamis's own whose width "
            f"is a multiple of {LANES} from {MIN_KERNEL_SIZE} up. Set train.precision to auto."
        )
    # Intel's matrix units multiply faster in bfloat16 than VNNI does in eight bits.
    has_matrix_units = torch.cpu.get_capabilities().get("amx_bf16", False)
    if name == "auto" and suits_eight_bits(task.network) and not has_matrix_units:
        return torch.int8
    return choose_precision(name, task.device)


class Stepper:
    """A stepper trains a task's network, one update at a time.

    For each update, call `batches`, `accumulate` and `conclude`. Call `settle` once before the next
    `conclude`, to learn how the update went.
    """

    def __init__(
        self, task: Task, recipe: Recipe, settings: LoopSettings, group: ProcessGroup
    ) -> None:
        self.task = task
        self.recipe = recipe
        self.settings = settings
        self.group = group
        self.guard = Guard(settings.guard)
        self.precision = training_precision(settings.precision, task)
        scale = FIRST_LOSS_SCALE if self.precision == torch.float16 else 1.0
        self.loss_scale = torch.tensor(scale, device=task.device)
        self._batch_tokens = getattr(settings.batch_tokens, task.device.type)
        self._gradients = Gradients(task, self.precision, group)
        self._unsettled: _Unsettled | None = None

    def batches(self, rows: Indices) -> list[Indices]:
        """Divide an update's examples into batches that each fit the device's memory."""
        return into_batches(rows, self.task.sizes(rows), self._batch_tokens, self.group.size)

    def accumulate(self, batches: list[Indices]) -> Tensor:
        """Compute the gradient of all batches' mean loss, and return each batch's summed loss.

        The gradient is left in the parameters, multiplied by the loss scale.
        """
        with memory_advice(
            f"Lower train.batch_tokens.{self.task.device.type}, which is {self._batch_tokens}: the "
            "updates stay the same, and the run resumes. Or choose a smaller model."
        ):
            return self._gradients.accumulate(batches, self.loss_scale)

    def conclude(self, update: int, batches: list[Indices], losses: Tensor) -> None:
        """Apply the clipped gradient, or drop it if it is not finite or a batch's loss is too high.

        The host does not wait for the device here. Every process sees the same losses and gradient
        norm, so all of them keep or drop the update alike.
        """
        assert self._unsettled is None, "the guard must first hear of the update before"
        batch_tokens = [int(self.task.tokens(batch).sum()) for batch in batches]
        bounds = on_device(self.guard.bounds(batch_tokens), self.task.device)
        scale = self.loss_scale
        norm = self._gradients.norm()
        is_sound = (losses <= bounds).all() & norm.isfinite()
        # One division undoes the loss scale, and also clips a gradient that is too long.
        divisor = torch.maximum(scale, norm / self.settings.clip_norm)
        self.step(update, Verdict(divisor, is_dropped=(~is_sound).float()))

        figures = Readback(torch.cat([losses, norm[None], scale[None]]))
        self._unsettled = _Unsettled(update, batches, batch_tokens, figures)
        if self.precision == torch.float16:
            growth = 2 if update % UPDATES_TO_DOUBLE_SCALE == 0 else 1
            self.loss_scale = torch.where(norm.isfinite(), scale * growth, scale / 2)

    def step(self, update: int, verdict: Verdict) -> None:
        """Step every optimizer at this update's learning rate. On a CPU, threads share the work."""
        # Muon's products of gradients would underflow in float16.
        precision = torch.float32 if self.precision == torch.float16 else self.precision

        @memory_advice("The optimizer does not fit. Choose a smaller model.")
        def step_one(job: tuple[Optimizer, float]) -> None:
            optimizer, rate = job
            with computing_in(self.task.device, precision):
                optimizer.step(rate, verdict)

        jobs = [
            (optimizer, scheduled.schedule(update))
            for scheduled in self.recipe
            for optimizer in scheduled.optimizers
        ]
        list(in_threads(step_one, jobs, self._gradients.workers))

    def settle(self) -> Step | None:
        """Wait for the last update's losses, pass them to the guard, and return how it went.

        Return None if this was already done for that update. Raise an error if the run has
        diverged.
        """
        if self._unsettled is None:
            return None
        update, batches, batch_tokens, figures = self._unsettled
        self._unsettled = None
        *losses, norm, scale = figures.read()
        tokens = sum(batch_tokens)
        loss = sum(losses)
        is_loss_finite = math.isfinite(loss)
        is_gradient_finite = math.isfinite(norm)

        # The device has dropped or kept the update. The host repeats its test, to find the reason.
        guard = self.guard
        suspects = guard.suspects(losses, batch_tokens)
        reason = None
        if not is_loss_finite:
            reason = "the loss was not finite"
        elif suspects:
            worst = max(losses[batch] / batch_tokens[batch] for batch in suspects)
            reason = f"a batch had a loss of {worst:.2f}, against an average of {guard.average:.2f}"
        elif not is_gradient_finite:
            reason = OVERFLOW if scale > 1 else "the gradient was not finite"
        culprits = []
        for batch in suspects:
            culprits += self._culprits(batches[batch], is_spike=is_loss_finite)

        if is_loss_finite:
            guard.observe(loss / tokens)
        # An overflow is no sign of divergence, since the smaller loss scale will cure it.
        if reason != OVERFLOW:
            guard.count_not_finite(is_finite=is_loss_finite and is_gradient_finite)
        if guard.has_diverged:
            raise diverged(update)
        return Step(tokens, loss, reason, tuple(culprits))

    def _culprits(self, rows: Indices, is_spike: bool) -> list[int]:
        """Return the rows to blame for a batch's high loss, or [] outside the main process."""
        if not self.group.is_main:
            return []
        losses = self.task.example_losses(rows)
        return rows[self.guard.culprits(losses, self.task.tokens(rows), is_spike)].tolist()


def diverged(update: int) -> UserError:
    """Return the error for a run whose numbers have stopped being finite by this update."""
    return UserError(
        f"Training diverged: nothing is finite any more by update {update:,}. Lower the learning "
        "rate (train.muon.rate, or the model's classic_rate in train.by_model)."
    )
