"""One update: its gradient over all batches and processes, the guard's verdict, and the step."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tamis.common.devices import choose_precision, memory_advice, training_precision
from tamis.common.threads import in_threads, workers_on
from tamis.errors import UserError
from tamis.models.dropout import GENERATOR
from tamis.tokens.arrays import Indices
from tamis.tokens.order import deal, into_batches
from tamis.training.distributed.group import ProcessGroup
from tamis.training.guard import Guard
from tamis.training.optim.recipes import Recipe
from tamis.training.settings import LoopSettings
from tamis.training.task import Task

# A thread with fewer would spend its time on Python and on the weights.
MIN_PART_TOKENS = 200
OVERFLOW = "float16 overflowed, and the loss scale was halved"


@dataclass(frozen=True)
class Step:
    tokens: int
    loss: float  # summed over those tokens
    dropped_because: str | None = None
    culprits: tuple[int, ...] = ()  # rows


class _Objective(nn.Module):
    """DistributedDataParallel follows only what goes through `forward`."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network, self._loss = task.network, task.loss

    def forward(self, rows: Indices) -> Tensor:
        return self._loss(rows)


class Stepper:
    def __init__(
        self, task: Task, optimizers: Recipe, settings: LoopSettings, group: ProcessGroup
    ) -> None:
        self.task, self.optimizers, self.settings, self.group = task, optimizers, settings, group
        self._parameters = list(task.network.parameters())
        self.guard = Guard(settings.guard)
        self.precision = choose_precision(settings.precision, task.device)
        self.scaler = torch.GradScaler(task.device.type, enabled=self.precision == torch.float16)
        self._batch_tokens = getattr(settings.batch_tokens, task.device.type)
        self._objective: nn.Module = _Objective(task)
        # DistributedDataParallel, compiled layers and the loss scaler all expect one thread.
        is_plain = group.size == 1 and not getattr(task.network, "is_compiled", False)
        self._workers = workers_on(task.device) if is_plain and not self.scaler.is_enabled() else 1
        if group.size > 1:
            self._objective = DistributedDataParallel(self._objective, gradient_as_bucket_view=True)

    def batches(self, rows: Indices) -> list[Indices]:
        return into_batches(rows, self.task.sizes(rows), self._batch_tokens, self.group.size)

    def accumulate(self, batches: list[Indices]) -> Tensor:
        """Leave the gradient of the mean loss of all batches, and return each one's summed loss."""
        task, group = self.task, self.group
        tokens = int(task.tokens(np.concatenate(batches)).sum())
        for parameter in self._parameters:
            parameter.grad = None
        losses = torch.zeros(len(batches), device=task.device)
        share = range(group.rank, len(batches), group.size)
        # DDP takes the mean over processes. One with no batch still has to take part.
        divisor = tokens / group.size if share else math.inf
        advice = (
            f"Lower train.batch_tokens.{task.device.type}, which is {self._batch_tokens}: the "
            "updates stay the same, and the run resumes. Or choose a smaller model."
        )
        for batch in share or [0]:
            is_last = not share or batch == share[-1]
            deferred = nullcontext() if is_last or group.size == 1 else self._objective.no_sync()  # type: ignore[operator]
            with memory_advice(advice), deferred:
                loss = self._add_gradient(batches[batch], divisor)
            if share:
                losses[batch] = loss
        return group.all_sum(losses)

    def _add_gradient(self, rows: Indices, divisor: float) -> Tensor:
        """On a CPU, each thread takes a part of the batch. Their gradients are summed in order."""
        task, sizes = self.task, self.task.sizes(rows)
        count = min(self._workers, len(rows), int(sizes.sum()) // MIN_PART_TOKENS)

        def loss_of(part: Indices) -> tuple[Tensor, Tensor]:
            with training_precision(task.device, self.precision):
                loss = self._objective(part)
            return loss.detach(), self.scaler.scale(loss / divisor)

        if count < 2:
            loss, scaled = loss_of(rows)
            scaled.backward()
            return loss

        def work(number: int) -> tuple[Tensor, tuple[Tensor, ...]]:
            GENERATOR.set(torch.Generator().manual_seed(seeds[number]))
            loss, scaled = loss_of(rows[dealt == number])
            return loss, torch.autograd.grad(scaled, parameters)

        parameters, dealt = self._parameters, deal(sizes, count)
        seeds = torch.randint(2**62, (count,)).tolist()
        losses, gradients = zip(*in_threads(work, range(count), self._workers), strict=True)

        def add_up(first: int) -> None:
            for number in range(first, len(parameters), count):
                for part in (of_part[number] for of_part in gradients):
                    so_far = parameters[number].grad
                    parameters[number].grad = part if so_far is None else so_far.add_(part)

        list(in_threads(add_up, range(count), self._workers))
        return torch.stack(losses).sum()

    def conclude(self, update: int, batches: list[Indices], losses: Tensor) -> Step:
        """Step, or drop the update. Every process sees the same figures, so all do the same."""
        for scheduled in self.optimizers:
            self.scaler.unscale_(scheduled.optimizer)
        # On a worker, or PyTorch's own threads would wake, and then spin on the workers' cores.
        clip = partial(nn.utils.clip_grad_norm_, max_norm=self.settings.clip_norm)
        [norm] = in_threads(clip, [self._parameters], self._workers)
        *batch_losses, length = torch.cat([losses, norm[None]]).tolist()  # the one wait for a GPU
        step = self._judge(update, batches, batch_losses, math.isfinite(length))
        if not step.dropped_because:
            self.step([job for scheduled in self.optimizers for job in scheduled.jobs(update)])
        self.scaler.update()
        return step

    def step(self, jobs: list[Callable[[], object]]) -> None:
        # Muon's products of gradients would underflow in float16.
        precision = torch.float32 if self.precision == torch.float16 else self.precision

        @memory_advice("The optimizer's state does not fit. Choose a smaller model.")
        def run(job: Callable[[], object]) -> None:
            with training_precision(self.task.device, precision):
                job()

        list(in_threads(run, jobs, self._workers))

    def _judge(
        self, update: int, batches: list[Indices], losses: list[float], finite_gradient: bool
    ) -> Step:
        guard = self.guard
        counts = [int(self.task.tokens(batch).sum()) for batch in batches]
        tokens, loss = sum(counts), sum(losses)
        suspects = guard.suspects(losses, counts)
        reason = None
        if not math.isfinite(loss):
            reason = "the loss was not finite"
        elif suspects:
            worst = max(losses[batch] / counts[batch] for batch in suspects)
            reason = f"a batch had a loss of {worst:.2f}, against an average of {guard.average:.2f}"
        elif not finite_gradient:
            reason = OVERFLOW if self.scaler.get_scale() > 1 else "the gradient was not finite"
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
