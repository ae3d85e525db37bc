"""Read which pairs a user marked to keep or drop on the review page, and find them by text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import ORIGINALS
from tamis.common.files import read_record
from tamis.corpus.shards import Shard
from tamis.errors import UserError
from tamis.executor.steps import Step, run_step
from tamis.text.tidying import tidy

FORMAT_VERSION = 1
# A pair's mark is one of these.
DROP, UNMARKED, KEEP = -1, 0, 1
ACTIONS = {"keep": KEEP, "drop": DROP}
# A task writes its shard's marks to a file of this name.
MARKS = "marks"


@dataclass(frozen=True)
class Overrides:
    """Overrides are a user's decisions to keep or drop single pairs."""

    # This maps a source and a target to "keep" or "drop".
    actions: dict[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file that the review page saved.

        Raise a `UserError` if an entry is malformed, or if a pair is both kept and dropped.
        """
        remedy = "Save it again from the review page."
        entries = read_record(path, "pairs", FORMAT_VERSION, remedy)
        if not isinstance(entries, list):
            entries = [None]  # This is refused below, as a malformed first pair.
        actions: dict[tuple[str, str], str] = {}
        for number, entry in enumerate(entries, 1):
            parsed = _parse_entry(entry)
            if parsed is None:
                raise UserError(
                    f"{path}: pair {number} needs a src, a tgt, "
                    f"and keep or drop as its action. {remedy}"
                )
            pair, action = parsed
            if actions.setdefault(pair, action) != action:
                raise UserError(f"{path}: pair {number} is both kept and dropped. Choose one.")
        return cls(actions)

    def marks(self, shards: Sequence[Shard]) -> "Marks":
        """Return the mark of each pair of a corpus: `KEEP`, `DROP` or `UNMARKED`.

        An override matches a pair by the pair's text, either before or after repairs.
        """
        # The overrides are numbered from 1, and 0 stands for none.
        texts = pl.Series(["\n".join(pair) for pair in self.actions], dtype=pl.String)
        numbers = pl.int_range(1, len(texts) + 1, eager=True)
        mark_by_number = pl.Series(
            [UNMARKED, *(ACTIONS[action] for action in self.actions.values())], dtype=pl.Int8
        )

        def mark_shard(shard: Shard, task_folder: Path) -> list[int]:
            pairs = shard.read()
            matches = [
                pl.concat_str(columns, separator="\n").replace_strict(texts, numbers, default=None)
                for columns in (ORIGINALS, SIDES)
                if columns[0] in pairs
            ]
            matched = pairs.select(pl.coalesce(*matches, 0)).to_series()
            mark_by_number.gather(matched).to_numpy().tofile(task_folder / MARKS)
            return matched.unique().to_list()

        step = run_step("Finding marked pairs", mark_shard, shards)
        used_numbers = set(chain.from_iterable(step)) - {0}
        return Marks(step, unmatched=len(self.actions) - len(used_numbers))


def _parse_entry(entry: object) -> tuple[tuple[str, str], str] | None:
    """Return the tidied pair and the action of one entry of the file, or None if it is invalid."""
    match entry:
        case {"src": str(src), "tgt": str(tgt), "action": str(action)}:
            action = action.strip().lower()
            if action in ACTIONS:
                return (tidy(src), tidy(tgt)), action
    return None


@dataclass(frozen=True)
class Marks:
    """Marks say of each pair of a corpus whether an override keeps it or drops it."""

    _step: Step[list[int]]
    unmatched: int  # This many overrides match no pair of the corpus.

    def of(self, shard: int) -> pl.Series:
        """Return `KEEP`, `DROP` or `UNMARKED` for each pair of the shard with this number."""
        return pl.Series(np.fromfile(self._step.file(shard, MARKS), np.int8))
