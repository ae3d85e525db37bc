"""The work folder in which a command's steps keep their files, so that it can resume."""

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

# The file whose lock keeps two commands out of the same work folder.
LOCK = "lock"
ALREADY_RUNNING = "The very same work is already running"
# A file below this size is identified by its content, not by its modification time. That is needed
# for the stamps (the files with hashes of the stages' code), which every run rewrites.
SMALL_FILE_BYTES = 2**20
# After a user error, the work folder is worth keeping if the command has run for this long.
WORTH_KEEPING_SECONDS = 60
# In a run's folder, this glob matches the folders of finished tasks: `<step>/<task number>`.
FINISHED_TASKS = "*/[0-9]*"


def resume_key(files: Iterable[Path], *settings: object) -> str:
    """Return a hash that changes with these files, these settings or a library's version."""
    identities = [(str(path), _file_identity(path)) for path in files]
    return short_hash(ascii([identities, settings, library_versions()]).encode())


def _file_identity(path: Path) -> object:
    """Return the hash of a small file, or the size, time and inode of a large one."""
    status = path.stat()
    if status.st_size < SMALL_FILE_BYTES:
        return fingerprint(path.read_bytes())
    return status.st_size, status.st_mtime_ns, status.st_ino


class Workplace:
    """A workplace gives each step of a command a folder, and runs its tasks here or on a cluster.

    A task's files lie in `<work folder>/<key>/<step>/<task>/`, where the key is a hash of the
    command's inputs. Steps are numbered in the order in which they start, so a command that is
    restarted with the same key finds each step's old folder. No folder is made, and no cluster is
    contacted, until a step needs it.
    """

    def __init__(
        self, work_folder: Path, key: Callable[[], str], address: str | None, stack: ExitStack
    ) -> None:
        self.address = address
        self.is_locked = False
        self._work_folder = work_folder
        self._key = key
        self._stack = stack  # It releases the lock and closes the cluster's connection.
        self._step_numbers = count()
        self._inputs_key = ""  # This is a hash of all the files given to `will_read` so far.
        self._started = time.monotonic()
        self._is_resumed = False

    @cached_property
    def folder(self) -> Path:
        """Lock the work folder, and return the subfolder that is named after this run's key.

        The subfolders that runs with other keys have left behind are deleted.
        """
        self._work_folder.mkdir(parents=True, exist_ok=True)
        try:
            self._stack.enter_context(FileLock(self._work_folder / LOCK).acquire(timeout=0))
        except Timeout:
            raise UserError(f"{ALREADY_RUNNING}, in {self._work_folder}. Wait for it.") from None
        self.is_locked = True
        run_folder = self._work_folder / self._key()
        for stale in set(self._work_folder.glob("*/")) - {run_folder}:
            shutil.rmtree(stale, ignore_errors=True)
        if any(run_folder.glob(FINISHED_TASKS)):
            self._is_resumed = True
            say("Resuming: the shards that are finished are kept.")
        run_folder.mkdir(exist_ok=True)
        return run_folder

    @cached_property
    def _cluster(self) -> "Cluster":
        from tamis.executor.cluster import connected

        return self._stack.enter_context(connected(self.address or "", self.folder))

    def is_worth_keeping(self, error: UserError) -> bool:
        """Say whether the finished tasks should be kept for another run after this error."""
        is_long = self._is_resumed or time.monotonic() - self._started > WORTH_KEEPING_SECONDS
        if not (is_long or isinstance(error, ClusterError)):
            return False
        return any(self._work_folder.glob(f"*/{FINISHED_TASKS}"))

    def will_read(self, files: Sequence[Path]) -> None:
        """Add a hash of these files to the names of later steps' folders.

        With a cluster, also check that every worker sees the files.
        """
        self._inputs_key = resume_key(files, self._inputs_key)
        if self.address:
            self._cluster.check(files)

    def new_folder(self) -> Path:
        """Return the folder for the next step. It may hold the tasks of an interrupted run."""
        suffix = f"-{self._inputs_key}" if self._inputs_key else ""
        step_folder = self.folder / f"{next(self._step_numbers)}{suffix}"
        step_folder.mkdir(exist_ok=True)
        return step_folder

    def run(self, job: Job, numbers: Sequence[int], on_progress: Listener) -> Generator[None]:
        """Run a job's tasks on the cluster if there is an address, and else in this process."""
        if self.address:
            return self._cluster.run(job, numbers, on_progress)
        return run_here(job, numbers, on_progress)


def will_read(files: Iterable[Path]) -> None:
    """Declare the input files that the following steps read.

    Those steps start anew if a file has changed since an interrupted run. A cluster's workers must
    see the files as this process does.
    """
    place = current_place.get()
    if isinstance(place, Workplace):
        place.will_read(sorted(files))


@contextmanager
def working_in(
    folder: Path, key: Callable[[], str], address: str | None = None
) -> Iterator[Workplace]:
    """Keep the files of this block's steps in `folder`, and run them on the cluster at `address`.

    Without an address, the steps run in this process. `key` returns a hash of the inputs, by which
    an interrupted run is found again. The folder is deleted after a success, and after a
    `UserError` unless `is_worth_keeping` says otherwise. Any other exception keeps the folder. A
    nested block uses the outer block's cluster.
    """
    outer_place = current_place.get()
    if isinstance(outer_place, Workplace):
        address = outer_place.address
    keep_folder = True
    with ExitStack() as stack:
        place = Workplace(folder.absolute(), key, address, stack)
        token = current_place.set(place)
        try:
            yield place
            keep_folder = False
        except UserError as error:
            keep_folder = place.is_worth_keeping(error)
            raise
        finally:
            current_place.reset(token)
            if place.is_locked and not keep_folder:
                _remove_work_folder(folder)


def _remove_work_folder(folder: Path) -> None:
    # A worker may still be writing. Renaming its folder first stops it from adding more files.
    for run_folder in folder.glob("*/"):
        with suppress(OSError):
            run_folder.rename(run_folder.with_suffix(".old"))
    shutil.rmtree(folder, ignore_errors=True)
