"""Rates and times that more than one benchmark takes. It needs only what training needs."""

import statistics
import time
from collections.abc import Callable
from itertools import islice

import torch

from tamis.common.devices import choose_precision, wait_for
from tamis.common.settings import Precision
from tamis.models.products import linear
from tamis.training.distributed.group import ProcessGroup
from tamis.training.step import Stepper
from tamis.translation.native.task import TranslationTask


def seconds_for(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def matrix_product_rate(device: torch.device, precision: Precision = "auto") -> float:
    """Return the FLOP/s that the device reaches in a large matrix product."""
    size, dtype = 8192 if device.type == "cuda" else 2048, choose_precision(precision, device)
    matrix = torch.randn(size, size, device=device, dtype=dtype)

    @torch.no_grad()
    def multiply() -> None:
        linear(matrix, matrix)
        wait_for(device)

    return 2 * size**3 / statistics.median(seconds_for(multiply) for _ in range(11))


def flops_a_token(task: TranslationTask) -> float:
    """Return the FLOPs of the weights' matrix products per target token, forward and backward."""
    sizes = {
        name: tensor.numel() for name, tensor in task.network.named_parameters() if tensor.ndim == 2
    }
    of_source = sum(n for name, n in sizes.items() if "encoder." in name or ".key_value" in name)
    source_share = len(task.corpus.train.src.ids) / len(task.corpus.train.tgt.ids)
    return 6 * (of_source * source_share + sum(sizes.values()) - of_source)


def tokens_a_second(task: TranslationTask, untimed: int, timed: int) -> float:
    """Return the target tokens trained per second, with packing, the guard and the optimizer."""
    stepper = Stepper(task, task.recipe(), task.settings, ProcessGroup(task.device))
    updates, counts = enumerate(task.updates(), 1), []

    def train(count: int) -> None:
        for number, rows in islice(updates, count):
            batches = stepper.batches(rows)
            losses = stepper.accumulate(batches)
            stepper.settle()
            stepper.conclude(number, batches, losses)
            counts.append(int(task.tokens(rows).sum()))
        wait_for(task.device)

    train(untimed)
    seconds = seconds_for(lambda: train(timed))
    return sum(counts[untimed:]) / seconds
