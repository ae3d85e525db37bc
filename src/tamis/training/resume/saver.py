"""What a run keeps on disk, and when. Only the main process writes."""

import errno
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tamis.errors import UserError
from tamis.training.checkpoints import Checkpoints, checkpoint_path
from tamis.training.distributed.group import ProcessGroup
from tamis.training.history import History
from tamis.training.resume import run_folders, saves
from tamis.training.step import Stepper


@dataclass(frozen=True)
class RunContext:
    """Who trains, and where."""

    group: ProcessGroup
    work: Path  # saves and checkpoints, until the run has finished
    logs: Path
    output: Path  # the finished run's checkpoints
    halt_hint: str = ""  # how to end a run for good at {update}
    wants_forecast: bool = True


class Saver:
    def __init__(self, run: RunContext, stepper: Stepper, history: History, keep_last: int) -> None:
        self._run, self._stepper = run, stepper
        self._history, self._keep_last = history, keep_last
        self._saved_update, self._saved_at = history.update, time.monotonic()
        self._started = self._saved_at - run_folders.read_seconds(run.work)

    @property
    def seconds(self) -> float:
        """Over all starts of the run."""
        return time.monotonic() - self._started

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._stepper.settings.save_seconds

    def save(self) -> None:
        history, work = self._history, self._run.work
        if self._run.group.is_main and history.update != self._saved_update:
            run_folders.write_seconds(work, self.seconds)
            saves.write_save(work, self._stepper, history, self._keep_last)
            self.prune()
        self._saved_update, self._saved_at = history.update, time.monotonic()

    def prune(self) -> None:
        work = self._run.work
        for path in set(work.glob("update-*")) - self._checkpoints(run_folders.saves_in(work)):
            path.unlink()

    def publish(self) -> None:
        work, output = self._run.work, self._run.output
        kept = self._checkpoints(run_folders.saves_in(work)[:1])
        run_folders.publish(work, list(filter(Path.exists, kept)), output)
        Checkpoints(output, self._history, self._keep_last).write_index()

    def _checkpoints(self, of_saves: list[Path]) -> set[Path]:
        """Those that are needed now, or would be on resuming from one of these saves."""
        kept = self._history.kept(self._keep_last)
        in_use = {checkpoint_path(self._run.work, checked.update) for checked in kept}
        return in_use.union(*map(saves.checkpoints_of, of_saves))


@contextmanager
def room_on_disk(work: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        kept = run_folders.saves_in(work)
        update = run_folders.saved_update(kept[0]) if kept else 0
        state = f"The save of update {update} is whole" if kept else "Nothing was saved yet"
        raise UserError(
            f"The disk has no room to write in {work} ({error.strerror}). {state}. "
            "Free some space, and run the same command again."
        ) from None
