"""Run a model on a CPU with one thread for each piece of the work.

By default, torch splits every operation among the cores, so its threads wait for each other after
each operation. Here each thread runs a whole piece of work, such as a batch, before it waits. That
is faster for small models, and on a busy machine.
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

# More threads would mostly wait for the GIL. Any further cores are used inside torch's operations.
MAX_WORKERS = 4


def workers_on(device: torch.device) -> int:
    """Return how many threads should share the work on this device. A GPU needs only one."""
    return min(torch.get_num_threads(), MAX_WORKERS) if device.type == "cpu" else 1


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Return `work(item)` for each item in order, computed by this many threads.

    Autocast and `torch.no_grad` are thread-local, so `work` must not rely on the caller's settings.
    """
    if workers < 2:
        return map(work, items)
    return _pool(workers, torch.get_num_threads()).map(work, items)


def map_batches(
    work: Callable[[Item], Result], batches: Sequence[Item], device: torch.device
) -> Iterator[Result]:
    """Return `work(batch)` for each batch in order, with several batches at once on a CPU.

    A lone batch runs in the calling thread, where its operations use all cores.
    """
    return in_threads(work, batches, workers_on(device) if len(batches) > 1 else 1)


@cache
def _pool(workers: int, threads: int) -> ThreadPoolExecutor:
    """Return a pool of `workers` threads, which divide torch's `threads` among themselves.

    The pool is cached, since each thread keeps the matrix kernels that it has built.
    """
    # Each worker waits here, so that each of them runs `start` exactly once.
    all_started = Barrier(workers)

    def start(_: int) -> None:
        # A thread's first call into torch resets its thread count to the process's count. So that
        # call must come before `set_num_threads`.
        torch.get_num_threads()
        torch.set_num_threads(max(1, threads // workers))
        all_started.wait()

    pool = ThreadPoolExecutor(workers)
    list(pool.map(start, range(workers)))
    torch.set_num_threads(threads)
    return pool


# A forked process has none of the pool's threads.
os.register_at_fork(after_in_child=_pool.cache_clear)
