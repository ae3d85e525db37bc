"""Messages, results and progress. Progress is a live bar on a terminal, and lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Self

from rich import progress as rich_progress
from rich.console import Console

# Where there is no terminal, progress is printed this often.
LOG_EVERY_SECONDS = 20

# Inside `collected_notes`, messages go to this list instead of being printed.
_notes: ContextVar[list[str]] = ContextVar("notes")


def say(message: str) -> None:
    """Print a message on standard error, which leaves standard output to results."""
    if (notes := _notes.get(None)) is not None:
        notes.append(message)
    else:
        _print(message)


def _print(message: str) -> None:
    # Printing fails once the terminal is closed, and that must not stop a run from saving its
    # state.
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Yield a list in which `say` collects its messages during the block, instead of printing."""
    token = _notes.set([])
    try:
        yield _notes.get()
    finally:
        _notes.reset(token)


def show(text: str, end: str = "\n") -> None:
    """Print a result on standard output, in UTF-8 whatever the locale."""
    sys.stdout.buffer.write((text + end).encode(errors="replace"))
    sys.stdout.buffer.flush()


def duration(seconds: float) -> str:
    """Return a length of time as short text, such as "45 s", "12 min" or "2.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


@cache
def _console() -> Console:
    """Return the one console that all bars share, so that a bar can run inside another."""
    return Console(stderr=True)


class Progress:
    """A progress display shows how far a job is, and how long it will still take.

    Use it as a context manager. `total` is the amount of work, or None if that is unknown. `done`
    is the amount that an earlier run has finished, and is left out of the estimate of the speed.
    """

    def __init__(self, label: str, total: int | None, done: int = 0) -> None:
        self._label = label
        self._total = total
        self._note = ""
        self._done = done
        self._done_before = done
        self._started = time.monotonic()
        self._logged = self._started
        self._bar = rich_progress.Progress(
            rich_progress.TextColumn("{task.description}", markup=False),
            rich_progress.BarColumn(bar_width=20),
            rich_progress.TextColumn("{task.fields[status]}", markup=False),
            console=_console(),
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(label, total=total, status="")
        self._on_terminal = sys.stderr.isatty()

    def __enter__(self) -> Self:
        if self._on_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._on_terminal:
            with suppress(OSError):
                self._bar.stop()

    def advance(self, amount: int, note: str | None = None) -> None:
        """Count `amount` more as done. `note` is shown until another note replaces it."""
        self._done += amount
        self._note = note or self._note
        now = time.monotonic()
        if self._on_terminal:
            self._bar.update(self._task, completed=self._done, status=self._status(now))
        elif now - self._logged >= LOG_EVERY_SECONDS:
            self._logged = now
            _print(f"{self._label}: {self._status(now)}")

    def _status(self, now: float) -> str:
        """Return a text like "40%, 3 min left", or "1,200 so far", followed by the note."""
        parts = []
        done_in_this_run = self._done - self._done_before
        if self._total and done_in_this_run:
            left = (now - self._started) * max(0, self._total - self._done) / done_in_this_run
            parts.append(f"{self._done / self._total:.0%}, {duration(left)} left")
        elif self._done:
            parts.append(f"{self._done:,} so far")
        if self._note:
            parts.append(self._note)
        return ", ".join(parts)
