"""Show the user how a run goes, by a progress line, notes, and TensorBoard's logs."""

import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from tamis.common.progress import Progress, say
from tamis.training.history import CheckpointInfo, Drop, History

# The note on a dropped update names at most this many of the lines that caused it.
NAMED_LINES = 5


class TrainingLogger:
    """A training logger reports a run's events to the terminal and to TensorBoard."""

    def __init__(self, progress: Progress, board: SummaryWriter, history: History) -> None:
        self._progress = progress
        self._board = board
        self._started = time.monotonic()
        self._tokens_at_start = history.tokens

    def log_update(self, history: History) -> None:
        """Advance the progress line by one update, and show the latest loss and the speed."""
        status = f"{self._tokens_per_second(history.tokens):,.0f} tokens/s"
        if history.curve:
            status = f"loss {history.curve[-1]['loss']:.2f}, {status}"
        self._progress.advance(1, status)

    def log_curve_point(self, point: dict[str, float]) -> None:
        """Write a point of the training curve to TensorBoard."""
        figures = {
            "loss": point["loss"],
            "rate": point["rate"],
            "tokens_per_second": self._tokens_per_second(point["tokens"]),
        }
        for name, value in figures.items():
            self._board.add_scalar(f"train/{name}", value, point["update"])

    def log_drop(self, drop: Drop, drops_so_far: int) -> None:
        """Tell the user why an update was dropped, and which lines of the corpus caused it."""
        named = [f"{origin}, line {line}" for origin, line in drop.places[:NAMED_LINES]]
        if len(drop.places) > NAMED_LINES:
            named.append(f"and {len(drop.places) - NAMED_LINES:,} more")
        cause = f" Caused by {'; '.join(named)}." if named else ""
        say(f"Update {drop.update:,} was dropped: {drop.reason}.{cause}")
        self._board.add_scalar("train/dropped_updates", drops_so_far, drop.update)

    def log_validation(self, checkpoint: CheckpointInfo) -> None:
        """Print a validation's scores, and write them and its samples to TensorBoard."""
        validation = checkpoint.validation
        figures = {"loss": validation.loss, **validation.scores}
        shown = [f"{name.replace('_', ' ')} {value:.2f}" for name, value in figures.items()]
        say(f"Valid at update {checkpoint.update:,}: {', '.join(shown)}")
        for name, value in figures.items():
            self._board.add_scalar(f"valid/{name}", value, checkpoint.update)
        for number, sample in enumerate(validation.samples, 1):
            text = "\n".join(f"{role:12}{line}" for role, line in sample.items())
            # TensorBoard reads Markdown, in which only a code block stays as it is.
            code_block = textwrap.indent(text, " " * 4, predicate=lambda _: True)
            self._board.add_text(f"samples/{number}", code_block, checkpoint.update)
        self._board.flush()

    def _tokens_per_second(self, tokens: float) -> float:
        """Return the speed since the run was started or resumed, given its tokens so far."""
        return (tokens - self._tokens_at_start) / (time.monotonic() - self._started)


@contextmanager
def logging_to(logs: Path, history: History, updates: int) -> Iterator[TrainingLogger]:
    """Open a logger for a run of this many updates, with TensorBoard's files in `logs`."""
    # If the run was interrupted, what it logged after its last save is purged, since those updates
    # will be logged again.
    with (
        SummaryWriter(str(logs), purge_step=history.update + 1, flush_secs=20) as board,
        Progress("Training", updates, history.update) as progress,
    ):
        yield TrainingLogger(progress, board, history)
