"""An update's gradient, summed over its batches, and over threads or processes."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from contextvars import copy_context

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

# A thread with fewer would spend its time on Python and on the weights.
MIN_PART_TOKENS = 200


class _Objective(nn.Module):
    """DistributedDataParallel follows only what goes through `forward`."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network, self._loss = task.network, task.loss

    def forward(self, rows: Indices) -> Tensor:
        return self._loss(rows)


class Gradients:
    def __init__(self, task: Task, precision: torch.dtype, group: ProcessGroup) -> None:
        self._task, self._precision, self._group = task, precision, group
        # DistributedDataParallel and compiled layers both expect one thread.
        is_plain = group.size == 1 and not getattr(task.network, "is_compiled", False)
        self._goes_by_parts = is_plain and task.device.type == "cpu"
        self.workers = workers_on(task.device) if is_plain else 1
        self._parameters: list[Tensor] = list(task.network.parameters())
        self._piles = in_piles(self._parameters, self.workers)
        self._objective: nn.Module = _Objective(task)
        if group.size > 1:
            self._objective = DistributedDataParallel(self._objective, gradient_as_bucket_view=True)

    def accumulate(self, batches: list[Indices], scale: Tensor) -> Tensor:
        """Leave the gradient of the scaled mean loss, and return each batch's summed loss."""
        task, group = self._task, self._group
        tokens = int(task.tokens(np.concatenate(batches)).sum())
        for parameter in self._parameters:
            parameter.grad = None
        losses = torch.zeros(len(batches), device=task.device)
        share = range(group.rank, len(batches), group.size)
        # DDP takes the mean over processes. One with no batch still has to take part.
        factor = scale / (tokens / group.size if share else math.inf)
        add = self._add_by_parts if self._goes_by_parts else self._add_whole
        for batch in share or [0]:
            is_last = not share or batch == share[-1]
            with nullcontext() if is_last or group.size == 1 else self._objective.no_sync():  # type: ignore[operator]
                loss = add(batches[batch], factor)
            if share:
                losses[batch] = loss
        return group.all_sum(losses)

    def norm(self) -> Tensor:
        # On the workers, or PyTorch's own threads would wake, and then spin on the workers' cores.
        def of_pile(pile: list[Tensor]) -> Tensor:
            return torch.stack(torch._foreach_norm(gradients_of(pile)))

        return torch.cat(list(in_threads(of_pile, self._piles, self.workers))).norm()

    def _loss(self, rows: Indices) -> Tensor:
        with computing_in(self._task.device, self._precision):
            return self._objective(rows)

    def _add_whole(self, rows: Indices, factor: Tensor) -> Tensor:
        loss = self._loss(rows)
        (loss * factor).backward()
        return loss.detach()

    def _add_by_parts(self, rows: Indices, factor: Tensor) -> Tensor:
        """Each thread takes a part of the batch. Their gradients are summed in order."""
        sizes = self._task.sizes(rows)
        count = max(1, min(self.workers, len(rows), int(sizes.sum()) // MIN_PART_TOKENS))
        dealt, seeds = deal(sizes, count), torch.randint(2**62, (count,)).tolist()

        def work(number: int) -> tuple[Tensor, dict[Tensor, Tensor]]:
            GENERATOR.set(torch.Generator().manual_seed(seeds[number]))
            SPARSE_GRADIENTS.set(True)
            loss = self._loss(rows[dealt == number])
            found = torch.autograd.grad(loss * factor, self._parameters)
            return loss.detach(), dict(zip(self._parameters, found, strict=True))

        def add_up(pile: list[Tensor]) -> None:
            for part in parts:
                _add_to_gradients(pile, [part[parameter] for parameter in pile])

        threads = self.workers if count > 1 else 1
        done = in_threads(lambda number: copy_context().run(work, number), range(count), threads)
        losses, parts = zip(*done, strict=True)
        list(in_threads(add_up, self._piles, threads))
        return torch.stack(losses).sum()


def _add_to_gradients(parameters: Sequence[Tensor], addends: Sequence[Tensor]) -> None:
    sums, dense = [], []
    for parameter, addend in zip(parameters, addends, strict=True):
        if addend.is_sparse:
            total = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            parameter.grad = total.index_add_(0, addend._indices()[0], addend._values())
        elif parameter.grad is None:
            parameter.grad = addend
        else:
            sums.append(parameter.grad)
            dense.append(addend)
    if sums:
        torch._foreach_add_(sums, dense)
