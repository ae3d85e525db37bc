"""A step runs one function on each shard of a corpus, in threads or on a cluster's workers.

One call of the function is a *task*. Each task writes into a temporary folder, which is renamed to
the task's number when the task has finished. So a task may safely run twice or die midway, and a
restarted command skips the tasks whose folders exist.
"""

import os
import pickle
import shutil
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import Context, ContextVar
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from threading import Event
from typing import Any, Generic, Protocol, TypeVar
from uuid import uuid4

from tamis.common.parallel import MAX_THREADS, release_freed_memory, usable_cores
from tamis.common.progress import Progress, collected_notes, say
from tamis.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")

# The file in a task's folder that holds two pickles: the task's messages, and then its result.
RESULT = "result"
# A listener is told how much more a task has done. It raises `Cancelled` to stop the task.
Listener = Callable[[int], None]
_listener: ContextVar[Listener] = ContextVar("listener")
# The index of the running task's GPU among the GPUs of its worker.
task_gpu: ContextVar[int] = ContextVar("gpu", default=0)


class Cancelled(Exception):
    """This is raised in a task, or while waiting for a task, if its result is no longer wanted."""


@dataclass(frozen=True)
class Job:
    """A job is all that a thread or a worker needs to run any task of one step."""

    folder: Path
    work: Callable[[Any, Path], Any]
    items: Sequence[Any]
    # A task that runs a model takes a GPU where there is one, or else all cores of its machine.
    runs_model: bool

    def run(self, number: int, listener: Listener, gpu: int = 0) -> None:
        """Run the task for the item with this number, and store its result."""
        # In an empty context `current_place` is unset, so a step that the task itself starts runs
        # in this process.
        context = Context()
        context.run(_listener.set, listener)
        context.run(task_gpu.set, gpu)
        context.run(self._run, number)

    def _run(self, number: int) -> None:
        task_folder = self.folder / f".{uuid4().hex}"
        task_folder.mkdir()
        with collected_notes() as notes:
            try:
                result = self.work(self.items[number], task_folder)
            except UserError as error:
                # A subclass of `UserError` might fail to unpickle on its way back from a worker.
                plain_error = UserError(str(error))
                plain_error.__notes__ = notes
                raise plain_error from None
        (task_folder / RESULT).write_bytes(pickle.dumps(notes) + pickle.dumps(result))
        _publish(task_folder, self.folder / str(number))


def _publish(task_folder: Path, finished_folder: Path) -> None:
    """Sync a task's files to the disk, and then give their folder its final name."""
    for path in task_folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as stream:
                os.fsync(stream.fileno())
    try:
        task_folder.rename(finished_folder)
    except OSError:
        # If the folder exists, another run of the same task was quicker.
        if not finished_folder.exists():
            raise


def _ignore_progress(amount: int) -> None:
    pass


def advance(amount: int) -> None:
    """Report progress from inside a long task. This raises `Cancelled` if the task should stop."""
    listener = _listener.get(_ignore_progress)
    listener(amount)


def run_here(job: Job, numbers: Sequence[int], on_progress: Listener) -> Generator[None]:
    """Run a job's tasks in this process, and yield once for each that has ended, in order."""
    is_over = Event()

    def listener(amount: int) -> None:
        if is_over.is_set():
            raise Cancelled
        on_progress(amount)

    def run_task(number: int) -> None:
        job.run(number, listener)

    if job.runs_model or len(numbers) == 1:
        for number in numbers:
            run_task(number)
            yield
        return
    # There is one more thread than cores, since some threads always wait for the disk or the GIL.
    with ThreadPoolExecutor(min(usable_cores() + 1, MAX_THREADS)) as pool:
        try:
            yield from pool.map(run_task, numbers)
        finally:
            is_over.set()
    release_freed_memory()


class Place(Protocol):
    """This is the interface of `Workplace`, which runs a command's steps and keeps their files."""

    def new_folder(self) -> Path:
        """Return the folder for the next step. It may hold the tasks of an interrupted run."""

    def run(self, job: Job, numbers: Sequence[int], on_progress: Listener) -> Generator[None]:
        """Run a job's tasks, and yield once for each that has ended, in order."""


# `working_in` sets this. Without it, steps run in this process and in temporary folders.
current_place: ContextVar[Place | None] = ContextVar("place", default=None)


class Scratch:
    """A scratch folder holds temporary files, in a place that a cluster's workers can see.

    Inside a `working_in` block, the folder is part of that block's work folder. Elsewhere it is
    deleted when this object is garbage-collected.
    """

    def __init__(self) -> None:
        if place := current_place.get():
            self.folder = place.new_folder()
        else:
            self.folder = Path(mkdtemp(prefix="tamis-"))
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


class Step(Generic[Result]):
    """A step holds the results and the files of its tasks, in the order of their items.

    Iterating over it reads the results from the disk, one at a time.
    """

    def __init__(self, size: int) -> None:
        self._scratch = Scratch()  # The folder may be deleted once nothing refers to this.
        self._size = size
        self.folder = self._scratch.folder

    def __iter__(self) -> Iterator[Result]:
        for path in self.files(RESULT):
            with path.open("rb") as stream:
                pickle.load(stream)  # This skips the task's messages.
                yield pickle.load(stream)

    def print_notes(self) -> None:
        """Print the messages that the tasks gave to `say`, in the order of the tasks."""
        for path in self.files(RESULT):
            with path.open("rb") as stream:
                for note in pickle.load(stream):
                    say(note)

    def file(self, number: int, name: str) -> Path:
        """Return the path of the file that one task wrote under this name."""
        return self.folder / str(number) / name

    def files(self, name: str) -> list[Path]:
        """Return the path of the file with this name for every task."""
        return [self.file(number, name) for number in range(self._size)]


def run_step(
    label: str,
    work: Callable[[Item, Path], Result],
    items: Iterable[Item],
    *,
    counts_itself: bool = False,
    runs_model: bool = False,
) -> Step[Result]:
    """Call `work(item, folder)` for each item, and return the results and files as a `Step`.

    Each call is a task, which may write files into its folder. A task may run on another machine,
    so any paths that `work` holds must be absolute. Tasks that an interrupted run has finished are
    skipped.

    The progress bar counts finished tasks. If `counts_itself` is set, it adds up the amounts that
    the tasks pass to `advance` instead. Set `runs_model` if a task runs a model, and so needs a GPU
    or all cores to itself.
    """
    items = list(items)
    step = Step[Result](len(items))
    job = Job(step.folder, work, items, runs_model)
    finished = set(os.listdir(step.folder))
    waiting = [number for number in range(len(items)) if str(number) not in finished]
    place = current_place.get()
    run_tasks = place.run if place else run_here
    total = None if counts_itself else len(items)
    with Progress(label, total, done=len(items) - len(waiting)) as progress:
        on_progress: Listener = progress.advance if counts_itself else _ignore_progress
        try:
            with closing(run_tasks(job, waiting, on_progress)) as ended_tasks:
                for _ in ended_tasks:
                    progress.advance(0 if counts_itself else 1)
        except UserError as error:
            # These are the messages of the task that failed.
            for note in vars(error).pop("__notes__", ()):
                say(note)
            raise
    step.print_notes()
    return step
