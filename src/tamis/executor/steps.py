"""A step runs one function on each shard of a corpus, in threads or on a cluster's workers.

Each task writes into a folder of its own, which takes the task's number once it is whole. So a task
may run twice or die midway, and a command that starts again skips the numbers that are there.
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
from itertools import repeat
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

RESULT = "result"
# Hears how much a task has done, and raises if the task is no longer wanted.
Listener = Callable[[int], None]
_listener: ContextVar[Listener] = ContextVar("listener")
task_gpu: ContextVar[int] = ContextVar("gpu", default=0)  # among those of its worker


class Cancelled(Exception):
    pass


@dataclass(frozen=True)
class Job:
    folder: Path
    work: Callable[[Any, Path], Any]
    items: Sequence[Any]
    is_model: bool  # it takes a GPU where there is one, or else all cores of this machine

    def run(self, number: int, listener: Listener, gpu: int = 0) -> None:
        # In an empty context, so that a step inside this one stays in this process.
        context = Context()
        context.run(_listener.set, listener)
        context.run(task_gpu.set, gpu)
        context.run(self._run, number)

    def _run(self, number: int) -> None:
        (own := self.folder / f".{uuid4().hex}").mkdir()
        with collected_notes() as notes:
            try:
                result = self.work(self.items[number], own)
            except UserError as error:
                # A subclass might not survive the way back from a worker.
                plain = UserError(str(error))
                plain.__notes__ = notes
                raise plain from None
        (own / RESULT).write_bytes(pickle.dumps(notes) + pickle.dumps(result))
        for path in filter(Path.is_file, own.rglob("*")):
            with path.open("rb") as written:
                os.fsync(written.fileno())
        try:
            own.rename(whole := self.folder / str(number))
        except OSError:
            if not whole.exists():  # else another try was quicker
                raise


def advance(amount: int) -> None:
    """For a long task, which counts its own progress and can be stopped here."""
    _listener.get(lambda _: None)(amount)


def run_here(job: Job, numbers: Sequence[int], hear: Listener) -> Generator[None]:
    def listener(amount: int) -> None:
        if is_over.is_set():
            raise Cancelled
        hear(amount)

    is_over = Event()
    if job.is_model or len(numbers) == 1:
        yield from map(job.run, numbers, repeat(listener))
        return
    # One more than the cores, since some always wait for the disk or for Python's lock.
    with ThreadPoolExecutor(min(usable_cores() + 1, MAX_THREADS)) as pool:
        try:
            yield from pool.map(job.run, numbers, repeat(listener))
        finally:
            is_over.set()
    release_freed_memory()


class Place(Protocol):
    """Where a command's steps run, and keep their files."""

    def new_folder(self) -> Path: ...

    def run(self, job: Job, numbers: Sequence[int], hear: Listener) -> Generator[None]: ...


current_place: ContextVar[Place | None] = ContextVar("place", default=None)


class Scratch:
    """A folder that workers see. It lasts as long as the command, or outside one as this object."""

    def __init__(self) -> None:
        if place := current_place.get():
            self.folder = place.new_folder()
        else:
            self.folder = Path(mkdtemp(prefix="tamis-"))
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


class Step(Generic[Result]):
    """The tasks' results and files, in the order of their items. They are read when asked for."""

    def __init__(self, size: int) -> None:
        self._scratch, self._size = Scratch(), size
        self.folder = self._scratch.folder

    def __iter__(self) -> Iterator[Result]:
        for path in self.files(RESULT):
            with path.open("rb") as stream:
                pickle.load(stream)
                yield pickle.load(stream)

    def tell_notes(self) -> None:
        for path in self.files(RESULT):
            with path.open("rb") as stream:
                for note in pickle.load(stream):
                    say(note)

    def file(self, number: int, name: str) -> Path:
        return self.folder / str(number) / name

    def files(self, name: str) -> list[Path]:
        return [self.file(number, name) for number in range(self._size)]


def run_step(
    label: str,
    work: Callable[[Item, Path], Result],
    items: Iterable[Item],
    *,
    counts_itself: bool = False,
    is_model: bool = False,
) -> Step[Result]:
    """`work` gets an item and a folder for its files. The paths that it knows must be absolute."""
    items = list(items)
    step, place = Step[Result](len(items)), current_place.get()
    done = set(os.listdir(step.folder))
    waiting = [number for number in range(len(items)) if str(number) not in done]
    job, total = Job(step.folder, work, items, is_model), None if counts_itself else len(items)
    with Progress(label, total, len(items) - len(waiting)) as progress:
        hear: Listener = progress.advance if counts_itself else lambda _: None
        try:
            with closing((place.run if place else run_here)(job, waiting, hear)) as ended:
                for _ in ended:
                    progress.advance(not counts_itself)
        except UserError as error:
            for note in vars(error).pop("__notes__", ()):
                say(note)
            raise
    step.tell_notes()
    return step
