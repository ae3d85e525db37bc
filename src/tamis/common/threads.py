"""Give each core a piece of the work, rather than a part of every operation.

Threads then meet only when a piece ends. Small models gain from that, and so does a busy machine.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would mostly wait for Python's lock, so further cores help inside the operations.
MAX_WORKERS = 4


def workers_on(device: torch.device) -> int:
    return min(torch.get_num_threads(), MAX_WORKERS) if device.type == "cpu" else 1


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """In order. Autocast and the mode of autograd do not carry over into `work`."""
    return (map if workers < 2 else _pool(workers, torch.get_num_threads()).map)(work, items)


def map_batches(
    work: Callable[[Item], Result], batches: Sequence[Item], device: torch.device
) -> Iterator[Result]:
    """A lone batch gets all cores inside its operations."""
    return in_threads(work, batches, workers_on(device) if len(batches) > 1 else 1)


@cache
def _pool(workers: int, threads: int) -> ThreadPoolExecutor:
    """It lasts, since each thread keeps the matrix kernels that it has built."""

    def start(_: int) -> None:
        torch.get_num_threads()  # a thread's first call sets its count from the process's
        torch.set_num_threads(max(1, threads // workers))
        all_started.wait()

    pool, all_started = ThreadPoolExecutor(workers), Barrier(workers)
    list(pool.map(start, range(workers)))
    torch.set_num_threads(threads)
    return pool


os.register_at_fork(after_in_child=_pool.cache_clear)  # a fork has none of the threads
