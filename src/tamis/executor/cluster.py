"""Run tasks on the workers of a Dask scheduler.

Only paths and numbers pass through the scheduler. A step's function, with all the data that it
holds, is pickled into a file that each worker loads once. `_check_worker` and all functions below
it run on the workers.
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
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from tamis.common.installation import installation
from tamis.common.parallel import release_freed_memory
from tamis.common.progress import say
from tamis.errors import ClusterError
from tamis.executor.steps import Cancelled, Job, Listener

Result = TypeVar("Result")

# The name of the Dask resource by which a worker declares its GPUs.
GPU = "GPU"
# How long to wait for the scheduler to answer.
CONNECT_SECONDS = 5
# While waiting, this is how often to check for new workers, or for a request to stop.
POLL_SECONDS = 1
# A *witness* is an empty file whose name starts with this prefix. A worker that can see the file
# shares the command's file system.
WITNESS_PREFIX = "witness-"
GO_ON = "The same command goes on after the shards that are finished."


class WorkerSize(NamedTuple):
    """A worker's size is the number of its threads and of its GPUs."""

    threads: int
    gpus: int


@contextmanager
def connected(address: str, folder: Path) -> Iterator["Cluster"]:
    """Connect to the Dask scheduler at `address`, and wait until it has a worker.

    The workers will write to `folder`, so they must be able to see it. TLS settings come from
    Dask's own configuration.
    """
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            "A cluster needs an extra. Run `pip install -e '.[cluster]'`, or leave the address out."
        ) from None
    # Each fault gets one message of ours, instead of Dask's log.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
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
    """Return the start of an error's message, or the error's class name if the message is empty."""
    first_line = str(error).strip().partition("\n")[0]
    return first_line.rstrip(".")[:200] or type(error).__name__


class Cluster:
    """A cluster is a connection to a Dask scheduler whose workers have our code and files."""

    def __init__(self, client: Any, address: str, folder: Path) -> None:
        self._client = client
        self._address = address
        # A worker that finds this empty file sees the same folder, and not just one of the same
        # name.
        self._witness = folder / f"{WITNESS_PREFIX}{uuid4().hex}"
        self._witness.touch()
        if not self.workers():
            say(f"Waiting for a worker to join {address}.")
        while not self.workers():
            time.sleep(POLL_SECONDS)
        self.check([])
        if any(worker.threads < worker.gpus for worker in self.workers()):
            say(
                "Note: a worker has fewer threads than GPUs, and runs one task on each thread. "
                "To use all its GPUs, start it with as many --nthreads."
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the loss of the scheduler or of workers in the block into a `ClusterError`."""
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise ClusterError(
                f"Several workers died on the same shard. Give each more memory. {GO_ON}"
            ) from None
        except BaseException as error:
            is_from_dask = type(error).__module__.startswith("distributed")
            is_lost = self._client.status != "running" or is_from_dask
            if not is_lost or isinstance(error, GeneratorExit | KeyboardInterrupt):
                raise
            raise ClusterError(
                f"The scheduler at {self._address} was lost. Start it again. {GO_ON}"
            ) from None

    def workers(self) -> list[WorkerSize]:
        """Return the threads and the GPUs of each worker that is connected."""
        with self._explained():
            scheduler = self._client.sync(self._client.scheduler.identity, n_workers=-1)
        return [
            WorkerSize(worker["nthreads"], int(worker["resources"].get(GPU, 0)))
            for worker in scheduler["workers"].values()
        ]

    def check(self, files: Iterable[Path]) -> None:
        """Raise unless every worker has our code and libraries, and sees these files as we do."""
        sizes = {path.absolute(): path.stat().st_size for path in (self._witness, *files)}
        with self._explained():
            outcomes = self._client.run(_check_worker, installation(), sizes, on_error="return")
        for worker, error in outcomes.items():
            if isinstance(error, ClusterError):
                raise error
            # A worker that has just died is no fault: Dask gives its work to the others.
            if isinstance(error, ImportError | AttributeError):
                raise ClusterError(
                    f"The worker {worker} cannot run Tamis ({_cause(error)}). "
                    "Start it in the same environment as this command."
                )

    def _submit(self, work: Callable[..., object], arguments: Iterable[object], gpus: int) -> Any:
        """Start a task for each argument, with this many GPUs each, and return their futures.

        Each task first checks its worker's versions and files, since the worker may have joined
        after `check` ran.
        """
        return self._client.map(
            partial(_check_and_run, work, installation(), {self._witness: 0}),
            list(arguments),
            key=f"tamis-{uuid4().hex}",
            resources={GPU: gpus} if gpus else None,
            pure=False,
        )

    def run(self, job: Job, numbers: Sequence[int], on_progress: Listener) -> Generator[None]:
        """Run a job's tasks on the workers, and yield once for each that has ended.

        The tasks are awaited in order, so if several fail, the same error is raised as without a
        cluster.
        """
        import cloudpickle

        if not numbers:
            return
        job_file = job.folder / f".job-{uuid4().hex}"
        job_file.write_bytes(cloudpickle.dumps(job))
        uses_gpu = job.runs_model and any(worker.gpus for worker in self.workers())
        gpus = 1 if uses_gpu else 0
        # Tasks report their progress as Dask events, each of which is a time and an amount.
        topic = self._witness.name
        with self._explained():
            self._client.subscribe_topic(topic, lambda event: on_progress(event[1]))
            futures = self._submit(partial(_run_task, job_file, topic, gpus), numbers, gpus)
            try:
                for future in futures:
                    yield self._result(future, gpus, is_stopped=lambda: False)
            finally:
                for future in futures:
                    future.release()
                self._client.unsubscribe_topic(topic)
        job_file.unlink()

    def call(
        self, work: Callable[[], Result], gpus: int, is_stopped: Callable[[], object]
    ) -> Result:
        """Run `work` on some worker with this many GPUs, and return its result.

        If that worker dies, another runs it again. Once `is_stopped` returns true, this raises
        `Cancelled`.
        """
        with self._explained():
            [future] = self._submit(operator.call, [work], gpus)
            try:
                return self._result(future, gpus, is_stopped)
            finally:
                future.release()

    def _result(self, future: Any, gpus: int, is_stopped: Callable[[], object]) -> Any:
        """Wait for a task's result, and tell the user whenever no worker can run the task."""
        lacked_worker = False
        while not is_stopped():
            with suppress(TimeoutError):
                future.exception(POLL_SECONDS)  # This only waits. `result` raises the task's error.
            if future.done():
                return future.result()
            lacks_worker = not any(worker.gpus >= gpus for worker in self.workers())
            if lacks_worker and not lacked_worker:
                wanted = "a worker with a GPU" if gpus else "a worker"
                say(f"Waiting for {wanted} to join {self._address}.")
            lacked_worker = lacks_worker
        raise Cancelled


# The rest runs on workers.

_loading_lock = Lock()
_claiming_lock = Lock()
_gpus_in_use: set[int] = set()


def _check_worker(expected: dict[str, str], sizes: dict[Path, int]) -> None:
    """Raise unless this worker has the expected versions, and sees files of these sizes."""
    here = f"A worker on {socket.gethostname()}"
    for name, wanted in expected.items():
        installed = installation()[name]
        if installed != wanted:
            raise ClusterError(
                f"{here} has another {name} ({installed}, not {wanted}). "
                "Start the workers anew, in the same environment as this command."
            )
    for path, size in sizes.items():
        if not (os.access(path, os.R_OK) and path.stat().st_size == size):
            shown = path.parent if path.name.startswith(WITNESS_PREFIX) else path
            raise ClusterError(
                f"{here} does not see the same {shown}. Keep the input and the results on a "
                "file system that all machines mount at the same path."
            )


def _check_and_run(
    work: Callable[[Any], Result], expected: dict[str, str], sizes: dict[Path, int], argument: Any
) -> Result:
    _check_worker(expected, sizes)
    return work(argument)


def _run_task(job_file: Path, topic: str, gpus: int, number: int) -> None:
    """Run one task of a pickled job, and send its progress to the client under `topic`."""
    from distributed import get_worker

    worker = get_worker()
    is_cancelled = cancellation()

    def listener(amount: int) -> None:
        if is_cancelled():
            raise Cancelled
        worker.log_event(topic, amount)

    with _loading_lock:
        job = _load_job(job_file)
    with claimed_gpus(gpus) as claimed:
        job.run(number, listener, gpu=claimed[0] if claimed else 0)


@lru_cache(maxsize=1)
def _load_job(path: Path) -> Job:
    """Unpickle a job. The latest job is cached, so a worker loads it once for all its tasks."""
    release_freed_memory()
    return pickle.loads(path.read_bytes())


def cancellation() -> Callable[[], bool]:
    """Return a function that says whether the task in this thread has been cancelled.

    Dask cancels a task whose client has disconnected, but cannot stop the task's thread. So the
    task has to poll this function.
    """
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled"


@contextmanager
def claimed_gpus(count: int) -> Iterator[list[int]]:
    """Reserve this many of the worker's GPUs for the block, and yield their numbers.

    Dask counts a worker's GPUs, but does not say which are free.
    """
    with _claiming_lock:
        candidates = range(len(_gpus_in_use) + count)
        claimed = [gpu for gpu in candidates if gpu not in _gpus_in_use][:count]
        _gpus_in_use.update(claimed)
    try:
        yield claimed
    finally:
        _gpus_in_use.difference_update(claimed)
