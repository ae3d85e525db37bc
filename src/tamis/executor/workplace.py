"""The folder in which a command's steps keep their shards, and the workers that run them."""

import shutil
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from tamis.common.files import fingerprint, short_hash
from tamis.common.installation import library_versions
from tamis.common.progress import say
from tamis.errors import ClusterError, UserError
from tamis.executor.steps import Job, Listener, current_place, run_here

if TYPE_CHECKING:
    from tamis.executor.cluster import Cluster

LOCK = "lock"
ALREADY_RUNNING = "The very same work is already running"
# A smaller file is known by its content, since stamps are written anew on every run.
SMALL_FILE_BYTES = 2**20
# After an error, less work than this is not worth a folder that is left behind.
WORTH_KEEPING_SECONDS = 60


def key_of(files: Iterable[Path], *settings: object) -> str:
    """Changes whenever one of these does, or a library."""

    def identity(path: Path) -> object:
        if (found := path.stat()).st_size < SMALL_FILE_BYTES:
            return fingerprint(path.read_bytes())
        return found.st_size, found.st_mtime_ns, found.st_ino

    known = [(str(path), identity(path)) for path in files]
    return short_hash(ascii([known, settings, library_versions()]).encode())


class Workplace:
    """Steps are numbered as they come, so with the same key the same step finds its old folder.

    Nothing is made, and no cluster is called, before a step needs it.
    """

    def __init__(
        self, folder: Path, key: Callable[[], str], address: str | None, stack: ExitStack
    ) -> None:
        self._folder, self._key, self.address, self._stack = folder, key, address, stack
        self._numbers, self._read, self.is_locked = count(), "", False
        self._started, self._is_resumed = time.monotonic(), False

    @cached_property
    def folder(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            self._stack.enter_context(FileLock(self._folder / LOCK).acquire(timeout=0))
        except Timeout:
            raise UserError(f"{ALREADY_RUNNING}, in {self._folder}. Wait for it.") from None
        self.is_locked, own = True, self._folder / self._key()
        for stale in set(self._folder.glob("*/")) - {own}:
            shutil.rmtree(stale, ignore_errors=True)
        if any(own.glob("*/[0-9]*")):
            self._is_resumed = True
            say("Resuming: the shards that are finished are kept.")
        own.mkdir(exist_ok=True)
        return own

    @cached_property
    def _cluster(self) -> "Cluster":
        from tamis.executor.cluster import connected

        return self._stack.enter_context(connected(self.address or "", self.folder))

    def is_worth_keeping(self, error: UserError) -> bool:
        is_long = self._is_resumed or time.monotonic() - self._started > WORTH_KEEPING_SECONDS
        return (is_long or isinstance(error, ClusterError)) and any(self._folder.glob("*/*/[0-9]*"))

    def will_read(self, files: Sequence[Path]) -> None:
        self._read = key_of(files, self._read)
        if self.address:
            self._cluster.check(files)

    def new_folder(self) -> Path:
        (folder := self.folder / f"{next(self._numbers)}{self._read and '-'}{self._read}").mkdir(
            exist_ok=True
        )
        return folder

    def run(self, job: Job, numbers: Sequence[int], hear: Listener) -> Generator[None]:
        return (self._cluster.run if self.address else run_here)(job, numbers, hear)


def will_read(files: Iterable[Path]) -> None:
    """Workers must see these as this process does, and later steps start anew if they change."""
    if isinstance(place := current_place.get(), Workplace):
        place.will_read(sorted(files))


@contextmanager
def working_in(
    folder: Path, key: Callable[[], str], address: str | None = None
) -> Iterator[Workplace]:
    """The folder outlives an interruption or a late error, and goes with a success."""
    if isinstance(outer := current_place.get(), Workplace):
        address = outer.address
    is_of_use = True
    with ExitStack() as stack:
        token = current_place.set(place := Workplace(folder.absolute(), key, address, stack))
        try:
            yield place
            is_of_use = False
        except UserError as error:
            is_of_use = place.is_worth_keeping(error)
            raise
        finally:
            current_place.reset(token)
            if place.is_locked and not is_of_use:
                _remove(folder)


def _remove(folder: Path) -> None:
    for own in folder.glob("*/"):
        with suppress(OSError):
            own.rename(own.with_suffix(".old"))  # a worker may still be writing
    shutil.rmtree(folder, ignore_errors=True)
