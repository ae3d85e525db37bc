"""Manage the work folders in `.resume/`. Each unfinished training run has one.

DVC deletes a stage's outputs before it runs the stage. So a run keeps its saves and checkpoints
here, and *publishes* them at its end by copying them to the stage's output folder.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from rich import filesize

from tamis.common.files import PARTIAL, read_json, write_durably
from tamis.common.progress import say
from tamis.errors import UserError
from tamis.executor.workplace import ALREADY_RUNNING
from tamis.training.resume.identity import EXTEND, IDENTITY, Identity
from tamis.training.settings import TrainSettings

RESUME = ".resume"
# The process that works in a run's folder holds a lock on this file.
LOCK = "lock"
# This file has the time that the run has trained so far.
SECONDS = "seconds"
# This file says that the run has ended. Its folder is kept until DVC has recorded the run.
FINISHED = "finished"
# This file says that `reopen` filled the folder from a finished run, and that no run has worked in
# the folder since.
REOPENED = "reopened"
# This is long enough for a run that was just told to stop to save and leave.
LOCK_WAIT_SECONDS = 10


def saves_in(folder: Path) -> list[Path]:
    """Return the saves in a folder, newest first.

    A save is named `save-<update>-<hash of its bytes>.safetensors`.
    """
    return sorted(folder.glob("save-*.safetensors"), key=saved_update, reverse=True)


def saved_update(save: Path) -> int:
    """Return the update after which a save was written, from the file's name."""
    return int(save.stem.split("-")[1])


@contextmanager
def claim(root: Path, identity: Identity) -> Iterator[Path]:
    """Create and lock the work folder of the run with this identity, and yield it.

    If this run continues an earlier run, that run's saves are moved into the folder. For any other
    unfinished run of the same stage, the user is told why it is not resumed.
    """
    folder = root / RESUME / identity.key
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=LOCK_WAIT_SECONDS)
    except Timeout:
        raise UserError(
            f"{ALREADY_RUNNING}, and writes to {folder}. "
            "Wait for it, or stop it: the next run then resumes from there."
        ) from None
    with lock:
        for leftover in (*folder.glob(f"*{PARTIAL}"), folder / FINISHED, folder / REOPENED):
            leftover.unlink(missing_ok=True)
        identity.write(folder)
        for other in _idle_folders(root):
            _settle_other_run(other, folder, identity)
        yield folder


def _idle_folders(root: Path) -> Iterator[Path]:
    """Yield each run folder that no process is using, and lock it while the caller has it."""
    for path in sorted((root / RESUME).glob(f"*/{IDENTITY}")):
        with suppress(Timeout), FileLock(path.with_name(LOCK), timeout=0):
            if path.exists():
                yield path.parent


def _settle_other_run(other: Path, folder: Path, identity: Identity) -> None:
    """Take over, delete or keep `other`, the folder of another run that is not running.

    `folder` and `identity` belong to the run that is starting. If the starting run continues the
    other run, it takes over that run's saves. `other` is deleted if it has no save, or is only a
    reopened copy of this stage's finished run. Otherwise it stays, and if it belongs to the same
    stage, the user is told why it is not resumed.
    """
    saves = saves_in(other)
    if not saves:
        shutil.rmtree(other, ignore_errors=True)
        return
    old = Identity.read(other)
    update = saved_update(saves[0])
    is_ahead = all(update > saved_update(save) for save in saves_in(folder))
    if is_ahead and identity.passes_through(old, update):
        for save in saves_in(folder):
            save.unlink()
        _link_state(other, folder)
        shutil.rmtree(other, ignore_errors=True)
    elif old.stage == identity.stage and (other / REOPENED).exists():
        changes = identity.changes_since(old)
        if identity.params.get(EXTEND) and changes:
            say(f"Not extending the last run, but starting afresh: {changes}.")
        shutil.rmtree(other, ignore_errors=True)  # DVC's cache still has that finished run.
    elif old.stage == identity.stage:
        size = filesize.decimal(sum(path.stat().st_size for path in other.iterdir()))
        say(
            f"Not resuming the run that was saved at update {update:,}: "
            f"{identity.changes_since(old)}. It takes {size} in {other}. "
            "Undo the change to resume it, or delete that folder."
        )


def _link_state(source: Path, target: Path) -> None:
    """Hard-link a run's checkpoints, time and saves into another folder, or else copy them.

    Links are safe, since no file is ever changed in place. The saves are linked last, so that an
    interruption never leaves a save without the checkpoints that it refers to.
    """
    for path in (*source.glob("update-*"), *source.glob(SECONDS), *saves_in(source)):
        (target / path.name).unlink(missing_ok=True)
        try:
            os.link(path.resolve(), target / path.name)
        except OSError:  # The target is on another disk, or on one without links.
            write_durably(target / path.name, path.read_bytes())


def publish(folder: Path, checkpoints: list[Path], target: Path) -> None:
    """Copy a finished run's checkpoints to the stage's output folder.

    Its identity and its last save go with them, so that the run can later be extended.
    """
    target.mkdir(parents=True, exist_ok=True)
    for path in (folder / IDENTITY, saves_in(folder)[0], *checkpoints):
        shutil.copyfile(path, target / path.name)


def reopen(root: Path, published: Path, metrics: Path, settings: TrainSettings) -> None:
    """Link a finished run back into `.resume/`, if the next run will go on from it.

    The next run goes on from it if the settings add to `train.extend`, or raise or remove
    `train.halt_at`. This must be called before DVC deletes `published`, the finished run's output
    folder. `metrics` is the file that has the finished run's training time.
    """
    saves = saves_in(published)
    if not saves:
        return
    old = Identity.read(published)
    wanted = old.ending(settings.halt_at, settings.extensions)
    if wanted == old:
        return
    if not wanted.passes_through(old, saved_update(saves[0])):
        if settings.extensions and old.params[EXTEND]:
            done = old.params[EXTEND]
            say(
                f"Note: the last run was extended by {done}, so this one starts afresh. To go on "
                f"from it instead, add to that list, as in train.extend={[*done, done[-1]]}."
            )
        return
    folder = root / RESUME / wanted.key
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(Timeout), FileLock(folder / LOCK, timeout=0):
        if not saves_in(folder):
            wanted.write(folder)
            (folder / REOPENED).touch()
            if settings.extensions and not metrics.exists():
                say(f"Note: without {metrics}, the run's time is counted only from here on.")
            seconds = read_json(metrics)["train"]["seconds"] if metrics.exists() else 0
            write_seconds(folder, seconds)
            _link_state(published, folder)


def mark_finished(folder: Path, receipt: str) -> None:
    """Mark a run as finished, so that its folder is removed once DVC has recorded the run.

    `receipt` is a string, such as an output's MD5, that will appear in dvc.lock once DVC has
    recorded the run.
    """
    write_durably(folder / FINISHED, receipt.encode())


def clear_recorded(root: Path, lock_file: Path) -> None:
    """Remove the work folders of the finished runs that dvc.lock has recorded.

    Until a run is recorded, its folder is the only copy that would survive a crash.
    """
    recorded = lock_file.read_bytes() if lock_file.exists() else b""
    for folder in _idle_folders(root):
        if (folder / FINISHED).exists() and (folder / FINISHED).read_bytes() in recorded:
            shutil.rmtree(folder, ignore_errors=True)


def read_seconds(folder: Path) -> float:
    """Return the seconds that the run in this folder has trained so far.

    The time has a file of its own, so that repeated runs write byte-identical saves.
    """
    return float((folder / SECONDS).read_bytes()) if saves_in(folder) else 0.0


def write_seconds(folder: Path, seconds: float) -> None:
    """Record the seconds that the run in this folder has trained so far."""
    write_durably(folder / SECONDS, str(seconds).encode())
