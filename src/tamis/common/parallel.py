"""The cores and the memory that this process may use, and simple ways to work in threads."""

import ctypes
import math
import os
import platform
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds a batch in memory, and more threads than this mostly wait for the GIL.
MAX_THREADS = 16

# The files with a container's quota of CPU time and its period, in cgroups v2 and v1.
QUOTA_FILES = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
# The file with a container's memory limit, in cgroups v2 and v1.
MEMORY_FILES = ("memory.max", "memory.limit_in_bytes")
# The root of the tree of cgroups, and the file that lists the cgroups of this process.
CGROUP = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def _cgroups(controller: str) -> list[Path]:
    """Return the folders of this process's cgroup and of all that enclose it.

    Any of these cgroups may set a limit. A container's limit is at the root, and a Slurm job's
    limit is several levels down.
    """
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    groups = [Path()]
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            groups += [group, *group.parents]
    # Version 1 has a tree for each controller.
    return [top / group for top in (CGROUP, CGROUP / controller) for group in set(groups)]


def usable_cores() -> int:
    """Return the number of cores that this process may use, within any container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for group, names in product(_cgroups("cpu"), QUOTA_FILES):
        with suppress(OSError):
            quota, period = " ".join((group / name).read_text() for name in names).split()
            if quota.isdecimal():  # No limit is written as "max" or as -1.
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def usable_memory() -> int:
    """Return the bytes of memory that this process may use."""
    import psutil

    memory: int = psutil.virtual_memory().total
    for group, name in product(_cgroups("memory"), MEMORY_FILES):
        if (group / name).exists():
            limit = (group / name).read_text().strip()
            if limit.isdecimal():  # No limit is written as "max".
                memory = min(memory, int(limit))
    return memory


def release_freed_memory() -> None:
    """Hand freed memory back to the operating system.

    By default glibc keeps what one thread has freed, though the other threads cannot use it.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def in_background(work: Callable[..., Result], *arguments: object) -> Future[Result]:
    """Start a call in a thread of its own, and return its future."""
    pool = ThreadPoolExecutor(1)
    result = pool.submit(work, *arguments)
    pool.shutdown(wait=False)
    return result


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, while threads work on the next few items.

    Only one item for each thread is read ahead. If iterating over `items` raises, the results of
    the earlier items are yielded first.
    """
    threads = threads or min(usable_cores(), MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        waiting = iter(items)
        while True:
            try:
                running.append(pool.submit(work, next(waiting)))
            except Exception as ending:
                yield from (future.result() for future in running)
                if isinstance(ending, StopIteration):
                    return
                raise
            if len(running) > threads:
                yield running.popleft().result()
