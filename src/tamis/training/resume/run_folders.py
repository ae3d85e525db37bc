"""The folders in `.resume/`, one for each unfinished run.

DVC deletes a stage's outputs before it starts, so a run works here and publishes at its end.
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
LOCK, SECONDS, FINISHED, REOPENED = "lock", "seconds", "finished", "reopened"
# Long enough for a run that was just told to stop to save and leave.
LOCK_WAIT_SECONDS = 10


def saves_in(folder: Path) -> list[Path]:
    """Newest first. A save is named `save-<update>-<hash of its bytes>.safetensors`."""
    return sorted(folder.glob("save-*.safetensors"), key=saved_update, reverse=True)


def saved_update(save: Path) -> int:
    return int(save.stem.split("-")[1])


@contextmanager
def claim(root: Path, identity: Identity) -> Iterator[Path]:
    """Lock this run's folder, take over a run that it continues, and tell of the others."""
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
            _consider(other, folder, identity)
        yield folder


def _idle_folders(root: Path) -> Iterator[Path]:
    """Each is locked while it is looked at."""
    for path in sorted((root / RESUME).glob(f"*/{IDENTITY}")):
        with suppress(Timeout), FileLock(path.with_name(LOCK), timeout=0):
            if path.exists():
                yield path.parent


def _consider(other: Path, folder: Path, identity: Identity) -> None:
    if not (saves := saves_in(other)):
        shutil.rmtree(other, ignore_errors=True)
        return
    old, update = Identity.read(other), saved_update(saves[0])
    is_ahead = all(update > saved_update(save) for save in saves_in(folder))
    if is_ahead and identity.passes_through(old, update):
        for save in saves_in(folder):
            save.unlink()
        _link_state(other, folder)
        shutil.rmtree(other, ignore_errors=True)
    elif old.stage == identity.stage and (other / REOPENED).exists():
        if identity.params.get(EXTEND) and (changes := identity.changes_since(old)):
            say(f"Not extending the last run, but starting afresh: {changes}.")
        shutil.rmtree(other, ignore_errors=True)  # DVC's cache has it
    elif old.stage == identity.stage:
        size = filesize.decimal(sum(path.stat().st_size for path in other.iterdir()))
        say(
            f"Not resuming the run that was saved at update {update:,}: "
            f"{identity.changes_since(old)}. It takes {size} in {other}. "
            "Undo the change to resume it, or delete that folder."
        )


def _link_state(source: Path, target: Path) -> None:
    """Saves come last, since they count on the checkpoints. No file is ever changed in place."""
    for path in (*source.glob("update-*"), *source.glob(SECONDS), *saves_in(source)):
        (target / path.name).unlink(missing_ok=True)
        try:
            os.link(path.resolve(), target / path.name)
        except OSError:  # another disk, or one without links
            write_durably(target / path.name, path.read_bytes())


def publish(folder: Path, checkpoints: list[Path], target: Path) -> None:
    """With its last save among them, a run's checkpoints are enough to extend it."""
    target.mkdir(parents=True, exist_ok=True)
    for path in (folder / IDENTITY, saves_in(folder)[0], *checkpoints):
        shutil.copyfile(path, target / path.name)


def reopen(root: Path, published: Path, metrics: Path, settings: TrainSettings) -> None:
    """If the next run will go on from a finished one, rescue that before DVC deletes it."""
    if not (saves := saves_in(published)):
        return
    old = Identity.read(published)
    wanted = old.ending(settings.halt_at, settings.extensions)
    if wanted == old:
        return
    if not wanted.passes_through(old, saved_update(saves[0])):
        if done := settings.extensions and old.params[EXTEND]:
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
            write_seconds(folder, read_json(metrics)["train"]["seconds"] if metrics.exists() else 0)
            _link_state(published, folder)


def mark_finished(folder: Path, receipt: str) -> None:
    """`receipt` is text that dvc.lock will have once DVC has taken in the run's outputs."""
    write_durably(folder / FINISHED, receipt.encode())


def clear_recorded(root: Path, lock_file: Path) -> None:
    """Remove the finished runs that DVC has recorded. Until it has, a crash would lose them."""
    recorded = lock_file.read_bytes() if lock_file.exists() else b""
    for folder in _idle_folders(root):
        if (folder / FINISHED).exists() and (folder / FINISHED).read_bytes() in recorded:
            shutil.rmtree(folder, ignore_errors=True)


def read_seconds(folder: Path) -> float:
    """The time trained so far. It is kept out of the saves, whose bytes never vary."""
    return float((folder / SECONDS).read_bytes()) if saves_in(folder) else 0.0


def write_seconds(folder: Path, seconds: float) -> None:
    write_durably(folder / SECONDS, str(seconds).encode())
