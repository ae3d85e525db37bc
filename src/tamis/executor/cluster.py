"""Run tasks on the workers of a Dask scheduler.

Only paths and numbers pass through it. A step's function, with all that it has learned, is a file
that each worker loads once.
"""

import logging
import operator
import os
import pickle
import socket
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar
from uuid import uuid4

from tamis.common.installation import installation
from tamis.common.parallel import release_freed_memory
from tamis.common.progress import say
from tamis.errors import ClusterError
from tamis.executor.steps import Cancelled, Job, Listener

Result = TypeVar("Result")

GPU = "GPU"  # the name of the resource that workers declare
CONNECT_SECONDS, POLL_SECONDS = 5, 1
GO_ON = "The same command goes on after the shards that are finished."


@contextmanager
def connected(address: str, folder: Path) -> Iterator["Cluster"]:
    """Dask's own configuration has the TLS settings. `folder` is one that workers will write to."""
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            "A cluster needs an extra. Run `pip install -e '.[cluster]'`, or leave the address out."
        ) from None
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # each fault gets our one message
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address} ({_cause(error)}). Give the address that "
            "`dask scheduler` prints, such as tcp://10.0.0.5:8786."
        ) from None
    try:
        yield Cluster(client, address, folder)
    finally:
        with suppress(Exception):
            client.close(timeout=CONNECT_SECONDS)


def _cause(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")[:200] or type(error).__name__


class Cluster:
    def __init__(self, client: Any, address: str, folder: Path) -> None:
        self._client, self._address = client, address
        # A worker that sees another folder at this path does not find it.
        self._witness = folder / f"witness-{uuid4().hex}"
        self._witness.touch()
        if not self.workers():
            say(f"Waiting for a worker to join {address}.")
        while not self.workers():
            time.sleep(POLL_SECONDS)
        self.check([])
        if any(threads < gpus for threads, gpus in self.workers()):
            say(
                "Note: a worker has fewer threads than GPUs, and runs one task on each thread. "
                "To use all its GPUs, start it with as many --nthreads."
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise ClusterError(
                f"Several workers died on the same shard. Give each more memory. {GO_ON}"
            ) from None
        except BaseException as error:
            is_lost = self._client.status != "running" or type(error).__module__.startswith(
                "distributed"
            )
            if not is_lost or isinstance(error, GeneratorExit | KeyboardInterrupt):
                raise
            raise ClusterError(
                f"The scheduler at {self._address} was lost. Start it again. {GO_ON}"
            ) from None

    def workers(self) -> list[tuple[int, int]]:
        """The threads and the GPUs of each."""
        with self._explained():
            found = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"]
        return [(each["nthreads"], int(each["resources"].get(GPU, 0))) for each in found.values()]

    def check(self, files: Iterable[Path]) -> None:
        sizes = {path.absolute(): path.stat().st_size for path in (self._witness, *files)}
        with self._explained():
            found = self._client.run(_check, installation(), sizes, on_error="return")
        for worker, error in found.items():
            if isinstance(error, ClusterError):
                raise error
            # One that has just died is no fault: Dask gives its work to the others.
            if isinstance(error, ImportError | AttributeError):
                raise ClusterError(
                    f"The worker {worker} cannot run Tamis ({_cause(error)}). "
                    "Start it in the same environment as this command."
                )

    def _submit(self, work: Callable[..., object], arguments: Iterable[object], gpus: int) -> Any:
        """Each task checks its worker again, which may have joined since."""
        expected, resources = (installation(), {self._witness: 0}), {GPU: gpus} if gpus else None
        options = {"key": f"tamis-{uuid4().hex}", "resources": resources, "pure": False}
        return self._client.map(partial(_checked, work, *expected), list(arguments), **options)

    def run(self, job: Job, numbers: Sequence[int], hear: Listener) -> Generator[None]:
        """Yields as the tasks end, in order, so that the first fault is the same as without it."""
        import cloudpickle

        if not numbers:
            return
        (path := job.folder / f".job-{uuid4().hex}").write_bytes(cloudpickle.dumps(job))
        gpus = job.is_model and any(gpus for _, gpus in self.workers())
        with self._explained():
            self._client.subscribe_topic(self._witness.name, lambda event: hear(event[1]))
            futures = self._submit(
                partial(_run_task, path, self._witness.name, gpus), numbers, gpus
            )
            try:
                for future in futures:
                    yield self._result(future, gpus, lambda: False)
            finally:
                for future in futures:
                    future.release()
                self._client.unsubscribe_topic(self._witness.name)
        path.unlink()

    def call(
        self, work: Callable[[], Result], gpus: int, is_stopped: Callable[[], object]
    ) -> Result:
        """On some worker, and on another if that one dies."""
        with self._explained():
            [future] = self._submit(operator.call, [work], gpus)
            try:
                return self._result(future, gpus, is_stopped)
            finally:
                future.release()

    def _result(self, future: Any, gpus: int, is_stopped: Callable[[], object]) -> Any:
        was_idle = False
        while not is_stopped():
            with suppress(TimeoutError):
                future.exception(POLL_SECONDS)
            if future.done():
                return future.result()
            is_idle = not any(own >= gpus for _, own in self.workers())
            if is_idle and not was_idle:
                say(f"Waiting for a worker{' with a GPU' * bool(gpus)} to join {self._address}.")
            was_idle = is_idle
        raise Cancelled


# The rest runs on workers.

_loading, _claiming = Lock(), Lock()
_gpus_in_use: set[int] = set()


def _check(expected: dict[str, str], sizes: dict[Path, int]) -> None:
    here = f"A worker on {socket.gethostname()}"
    for name, wanted in expected.items():
        if (found := installation()[name]) != wanted:
            raise ClusterError(
                f"{here} has another {name} ({found}, not {wanted}). "
                "Start the workers anew, in the same environment as this command."
            )
    for path, size in sizes.items():
        if not (os.access(path, os.R_OK) and path.stat().st_size == size):
            shown = path.parent if path.name.startswith("witness-") else path
            raise ClusterError(
                f"{here} does not see the same {shown}. Keep the input and the results on a "
                "file system that all machines mount at the same path."
            )


def _checked(
    work: Callable[[Any], Result], expected: dict[str, str], sizes: dict[Path, int], argument: Any
) -> Result:
    _check(expected, sizes)
    return work(argument)


def _run_task(path: Path, topic: str, gpus: int, number: int) -> None:
    from distributed import get_worker

    def listener(amount: int) -> None:
        if is_cancelled():
            raise Cancelled
        worker.log_event(topic, amount)

    worker, is_cancelled = get_worker(), cancellation()
    with _loading:
        job = _load(path)
    with claimed_gpus(gpus) as claimed:
        job.run(number, listener, *claimed)


@lru_cache(maxsize=1)
def _load(path: Path) -> Job:
    release_freed_memory()
    return pickle.loads(path.read_bytes())


def cancellation() -> Callable[[], bool]:
    """Says whether the running task's client has gone. Dask itself cannot stop a thread."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled"


@contextmanager
def claimed_gpus(count: int) -> Iterator[list[int]]:
    """Dask counts a worker's GPUs, but does not say which are free."""
    with _claiming:
        claimed = sorted(set(range(len(_gpus_in_use) + count)) - _gpus_in_use)[:count]
        _gpus_in_use.update(claimed)
    try:
        yield claimed
    finally:
        _gpus_in_use.difference_update(claimed)
