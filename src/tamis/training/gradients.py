"""Compute an update's gradient, summed over its batches, and over threads or processes."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tamis.common.devices import computing_in
from tamis.common.threads import in_threads, workers_on
from tamis.models.dropout import GENERATOR
from tamis.models.embedding import SPARSE_GRADIENTS
from tamis.tokens.arrays import Indices
from tamis.tokens.order import deal
from tamis.training.distributed.group import ProcessGroup
from tamis.training.optim.base import gradients_of, in_piles
from tamis.training.task import Task

# Each thread gets about this many tokens or more. With fewer, its time would go to Python's
# overhead and to work on the weights, which does not shrink with the batch.
MIN_PART_TOKENS = 200


class _Objective(nn.Module):
    """This module's forward pass is a task's loss.

    It is needed because DistributedDataParallel follows only what goes through `forward`.
    """

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network = task.network
        self._loss = task.loss

    def forward(self, rows: Indices) -> Tensor:
        return self._loss(rows)


class _Part(NamedTuple):
    """This is what one thread has computed on its part of a batch."""

    loss: Tensor
    gradients: dict[Tensor, Tensor]  # by parameter


class Gradients:
    """This object computes the gradients of a task's network, and leaves them in its parameters."""

    def __init__(self, task: Task, precision: torch.dtype, group: ProcessGroup) -> None:
        self._task = task
        self._precision = precision
        self._group = group
        # DistributedDataParallel and compiled layers both expect one thread.
        allows_threads = group.size == 1 and not getattr(task.network, "is_compiled", False)
        self._splits_batches = allows_threads and task.device.type == "cpu"
        self.workers = workers_on(task.device) if allows_threads else 1
        self._parameters: list[Tensor] = list(task.network.parameters())
        self._piles = in_piles(self._parameters, self.workers)
        self._objective: nn.Module = _Objective(task)
        if group.size > 1:
            self._objective = DistributedDataParallel(self._objective, gradient_as_bucket_view=True)

    def accumulate(self, batches: list[Indices], scale: Tensor) -> Tensor:
        """Compute the gradient of the mean loss per token, multiplied by `scale`.

        The batches are dealt out among the processes. Return each batch's summed loss.
        """
        task, group = self._task, self._group
        tokens = int(task.tokens(np.concatenate(batches)).sum())
        for parameter in self._parameters:
            parameter.grad = None
        losses = torch.zeros(len(batches), device=task.device)
        own_batches = range(group.rank, len(batches), group.size)
        if own_batches:
            # DistributedDataParallel takes the mean over the processes, and this makes it a sum.
            factor = scale / (tokens / group.size)
            for batch in own_batches:
                with self._exchanging_gradients(batch == own_batches[-1]):
                    losses[batch] = self._add_batch(batches[batch], factor)
        else:
            # A process with no batch still has to take part, so it adds a gradient of zeros.
            self._add_batch(batches[0], scale / math.inf)
        return group.all_sum(losses)

    def norm(self) -> Tensor:
        """Return the L2 norm of the whole gradient, which still includes the loss scale."""

        def norms_of(pile: list[Tensor]) -> Tensor:
            return torch.stack(torch._foreach_norm(gradients_of(pile)))

        # The norms are computed in the worker threads. In the main thread, PyTorch would wake its
        # own thread pool, which would then busy-wait on the workers' cores.
        norms = list(in_threads(norms_of, self._piles, self.workers))
        return torch.cat(norms).norm()

    def _exchanging_gradients(self, is_last_batch: bool) -> AbstractContextManager[None]:
        """Return a context in which processes exchange gradients only after their last batch."""
        if is_last_batch or self._group.size == 1:
            return nullcontext()
        return self._objective.no_sync()  # type: ignore[operator]

    def _loss(self, rows: Indices) -> Tensor:
        with computing_in(self._task.device, self._precision):
            return self._objective(rows)

    def _add_batch(self, rows: Indices, factor: Tensor) -> Tensor:
        """Add the gradient of a batch's loss, times `factor`. Return the batch's summed loss."""
        if self._splits_batches:
            return self._add_batch_in_parts(rows, factor)
        loss = self._loss(rows)
        (loss * factor).backward()
        return loss.detach()

    def _add_batch_in_parts(self, rows: Indices, factor: Tensor) -> Tensor:
        """Do the work of `_add_batch` on a CPU, where each thread takes a part of the batch.

        The parts' gradients are summed in a fixed order, so that the result is always the same.
        """
        sizes = self._task.sizes(rows)
        part_count = max(1, min(self.workers, len(rows), int(sizes.sum()) // MIN_PART_TOKENS))
        part_of_row = deal(sizes, part_count)
        seeds = torch.randint(2**62, (part_count,)).tolist()
        threads = self.workers if part_count > 1 else 1

        def compute_part(number: int) -> _Part:
            GENERATOR.set(torch.Generator().manual_seed(seeds[number]))
            SPARSE_GRADIENTS.set(True)
            loss = self._loss(rows[part_of_row == number])
            gradients = torch.autograd.grad(loss * factor, self._parameters)
            return _Part(loss.detach(), dict(zip(self._parameters, gradients, strict=True)))

        def compute_in_own_context(number: int) -> _Part:
            # The context variables that a part sets must not outlast it.
            return copy_context().run(compute_part, number)

        parts = list(in_threads(compute_in_own_context, range(part_count), threads))

        def add_up(pile: list[Tensor]) -> None:
            for part in parts:
                _add_to_gradients(pile, [part.gradients[parameter] for parameter in pile])

        list(in_threads(add_up, self._piles, threads))
        return torch.stack([part.loss for part in parts]).sum()


def _add_to_gradients(parameters: Sequence[Tensor], addends: Sequence[Tensor]) -> None:
    """Add a dense or sparse tensor to each parameter's gradient, which may still be None."""
    dense_sums, dense_addends = [], []
    for parameter, addend in zip(parameters, addends, strict=True):
        if addend.is_sparse:
            total = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            parameter.grad = total.index_add_(0, addend._indices()[0], addend._values())
        elif parameter.grad is None:
            parameter.grad = addend
        else:
            dense_sums.append(parameter.grad)
            dense_addends.append(addend)
    if dense_sums:
        torch._foreach_add_(dense_sums, dense_addends)
