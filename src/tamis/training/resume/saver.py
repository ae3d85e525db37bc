"""Decide what a run keeps on disk, and when it saves. Only the main process writes."""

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
    """A run's context says which processes train, and which folders they write to."""

    group: ProcessGroup
    work: Path  # holds saves and checkpoints, until the run has finished
    logs: Path  # for TensorBoard
    output: Path  # gets the finished run's checkpoints
    # This message tells the user how to end an interrupted run for good. `{update}` in it is filled
    # in.
    halt_hint: str = ""
    wants_forecast: bool = True  # whether to time a rehearsal and print the expected time


class Saver:
    """A saver writes a run's saves, deletes unneeded checkpoints, and tracks the time trained."""

    def __init__(self, run: RunContext, stepper: Stepper, history: History, keep_last: int) -> None:
        self._run = run
        self._stepper = stepper
        self._history = history
        self._keep_last = keep_last
        self._saved_update = history.update
        self._saved_at = time.monotonic()
        self._started = self._saved_at - run_folders.read_seconds(run.work)

    @property
    def seconds(self) -> float:
        """Return the seconds that the run has trained, including those before it was resumed."""
        return time.monotonic() - self._started

    @property
    def is_due(self) -> bool:
        """Say whether `train.save_seconds` have passed since the last save."""
        return time.monotonic() - self._saved_at >= self._stepper.settings.save_seconds

    def save(self) -> None:
        """Write a save of the latest update, unless that update is already saved."""
        history = self._history
        work = self._run.work
        if self._run.group.is_main and history.update != self._saved_update:
            run_folders.write_seconds(work, self.seconds)
            saves.write_save(work, self._stepper, history, self._keep_last)
            self.prune()
        self._saved_update = history.update
        self._saved_at = time.monotonic()

    def prune(self) -> None:
        """Delete the checkpoints that neither the run nor any of its saves needs."""
        work = self._run.work
        needed = self._needed_checkpoints(run_folders.saves_in(work))
        for path in set(work.glob("update-*")) - needed:
            path.unlink()

    def publish(self) -> None:
        """Copy the finished run's checkpoints and last save to its output, and index them."""
        work = self._run.work
        output = self._run.output
        needed = self._needed_checkpoints(run_folders.saves_in(work)[:1])
        run_folders.publish(work, [path for path in needed if path.exists()], output)
        Checkpoints(output, self._history, self._keep_last).write_index()

    def _needed_checkpoints(self, save_files: list[Path]) -> set[Path]:
        """Return the checkpoints that the run needs now, or if it resumes from these saves."""
        kept = self._history.kept(self._keep_last)
        needed = {checkpoint_path(self._run.work, checkpoint.update) for checkpoint in kept}
        for save in save_files:
            needed |= saves.checkpoints_of(save)
        return needed


@contextmanager
def room_on_disk(work: Path) -> Iterator[None]:
    """Turn the error of a full disk into a message that says which save the run still has."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        if save_files := run_folders.saves_in(work):
            state = f"The save of update {run_folders.saved_update(save_files[0])} is whole"
        else:
            state = "Nothing was saved yet"
        raise UserError(
            f"The disk has no room to write in {work} ({error.strerror}). {state}. "
            "Free some space, and run the same command again."
        ) from None
