"""What the user sees of a run: a progress line, notes, and TensorBoard's logs."""

import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from tamis.common.progress import Progress, say
from tamis.training.history import CheckpointInfo, Drop, History

NAMED_LINES = 5


class TrainingLogger:
    def __init__(self, progress: Progress, board: SummaryWriter, history: History) -> None:
        self._progress, self._board = progress, board
        self._started, self._tokens_before = time.monotonic(), history.tokens

    def updated(self, history: History) -> None:
        loss = f"loss {history.curve[-1]['loss']:.2f}, " if history.curve else ""
        self._progress.advance(1, f"{loss}{self._speed(history.tokens):,.0f} tokens/s")

    def plotted(self, point: dict[str, float]) -> None:
        speed = self._speed(point["tokens"])
        figures = {"loss": point["loss"], "rate": point["rate"], "tokens_per_second": speed}
        for name, value in figures.items():
            self._board.add_scalar(f"train/{name}", value, point["update"])

    def dropped(self, drop: Drop, drops: int) -> None:
        named = [f"{origin}, line {line}" for origin, line in drop.places[:NAMED_LINES]]
        if more := drop.places[NAMED_LINES:]:
            named.append(f"and {len(more):,} more")
        cause = f" Caused by {'; '.join(named)}." if named else ""
        say(f"Update {drop.update:,} was dropped: {drop.reason}.{cause}")
        self._board.add_scalar("train/dropped_updates", drops, drop.update)

    def validated(self, checked: CheckpointInfo) -> None:
        figures = {"loss": checked.validation.loss, **checked.validation.scores}
        said = ", ".join(f"{name.replace('_', ' ')} {figures[name]:.2f}" for name in figures)
        say(f"Valid at update {checked.update:,}: {said}")
        for name, value in figures.items():
            self._board.add_scalar(f"valid/{name}", value, checked.update)
        for number, sample in enumerate(checked.validation.samples, 1):
            text = "\n".join(f"{role:12}{line}" for role, line in sample.items())
            # TensorBoard reads Markdown, in which only a code block stays as it is.
            block = textwrap.indent(text, " " * 4, lambda _: True)
            self._board.add_text(f"samples/{number}", block, checked.update)
        self._board.flush()

    def _speed(self, tokens: float) -> float:
        return (tokens - self._tokens_before) / (time.monotonic() - self._started)


@contextmanager
def logging_to(logs: Path, history: History, updates: int) -> Iterator[TrainingLogger]:
    # What an earlier start logged after its last save is about to be logged again.
    with (
        SummaryWriter(str(logs), purge_step=history.update + 1, flush_secs=20) as board,
        Progress("Training", updates, history.update) as progress,
    ):
        yield TrainingLogger(progress, board, history)
