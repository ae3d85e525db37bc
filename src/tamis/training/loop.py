"""The training loop. A task tells it what to learn, so it serves any neural model."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import torch
from torch import Tensor, nn

from tamis.devices import training_precision, wait_for
from tamis.errors import UserError
from tamis.progress import Progress
from tamis.training.checkpoints import Checkpoints
from tamis.training.plan import Plan
from tamis.training.recipes import ScheduledOptimizer

Batch = TypeVar("Batch")

# Reading the loss makes a GPU's host wait, so it is read only this often.
REPORT_EVERY_SECONDS = 1.0


@dataclass(frozen=True)
class Update(Generic[Batch]):
    batches: Sequence[Batch]
    tokens: int


class Task(Protocol[Batch]):
    @property
    def network(self) -> nn.Module: ...

    @property
    def device(self) -> torch.device: ...

    def updates(self) -> Iterator[Update[Batch]]:
        """The run's updates from its start, the same ones on every call."""

    def loss(self, batch: Batch) -> Tensor:
        """The training loss, summed over tokens."""

    def valid_loss(self) -> float: ...


@dataclass(frozen=True)
class Outcome:
    tokens: int
    seconds: float


def accumulate(task: Task[Batch], update: Update[Batch]) -> Tensor:
    """Leave the gradient of the update's mean loss in the network, and return that loss."""
    task.network.zero_grad()
    losses = []
    for batch in update.batches:
        with training_precision(task.device):
            loss = task.loss(batch) / update.tokens
        loss.backward()
        losses.append(loss.detach())
    return torch.stack(losses).sum()


def take_update(
    task: Task[Batch],
    update: Update[Batch],
    number: int,
    optimizers: Iterable[ScheduledOptimizer],
    clip_norm: float,
) -> Tensor:
    loss = accumulate(task, update)
    nn.utils.clip_grad_norm_(task.network.parameters(), clip_norm)
    for optimizer in optimizers:
        optimizer.step(number)
    return loss


def train(
    task: Task[Batch],
    plan: Plan,
    optimizers: list[ScheduledOptimizer],
    clip_norm: float,
    checkpoints: Checkpoints,
) -> Outcome:
    task.network.train()
    started = reported = time.monotonic()
    tokens = 0
    recent_losses: list[Tensor] = []
    valid_note = ""
    with Progress("Training", plan.updates) as progress:
        for number, update in enumerate(task.updates(), 1):
            recent_losses.append(take_update(task, update, number, optimizers, clip_norm))
            tokens += update.tokens
            if number in plan.checkpoints:
                valid_loss = _finite(task.valid_loss(), number)
                checkpoints.add(number, task.network, valid_loss)
                valid_note = f", valid {valid_loss:.2f}"
            if (now := time.monotonic()) - reported >= REPORT_EVERY_SECONDS:
                loss = _finite(torch.stack(recent_losses).mean().item(), number)
                speed = f"{tokens / (now - started):,.0f} tokens/s"
                progress.advance(len(recent_losses), f"loss {loss:.2f}{valid_note}, {speed}")
                reported, recent_losses = now, []
    wait_for(task.device)
    return Outcome(tokens, time.monotonic() - started)


def _finite(loss: float, update: int) -> float:
    if not math.isfinite(loss):
        raise UserError(
            f"Training diverged: the loss is {loss} by update {update}. Lower the learning rate "
            "(train.muon.rate, or the model's classic_rate in train.by_model)."
        )
    return loss
