"""The pairs that a user has marked on the review page. They are known by their text alone."""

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
DROP, UNMARKED, KEEP = -1, 0, 1
ACTIONS = {"keep": KEEP, "drop": DROP}
MARKS = "marks"


@dataclass(frozen=True)
class Overrides:
    actions: dict[tuple[str, str], str] = field(default_factory=dict)  # by source and target

    @classmethod
    def read(cls, path: Path) -> Self:
        remedy = "Save it again from the review page."
        actions: dict[tuple[str, str], str] = {}
        listed = read_record(path, "pairs", FORMAT_VERSION, remedy)
        for number, pair in enumerate(listed if isinstance(listed, list) else [None], 1):
            match pair:
                case {"src": str(src), "tgt": str(tgt), "action": str(action)} if (
                    action := action.strip().lower()
                ) in ACTIONS:
                    if actions.setdefault((tidy(src), tidy(tgt)), action) != action:
                        raise UserError(
                            f"{path}: pair {number} is both kept and dropped. Choose one."
                        )
                case _:
                    raise UserError(
                        f"{path}: pair {number} needs a src, a tgt, "
                        f"and keep or drop as its action. {remedy}"
                    )
        return cls(actions)

    def marks(self, shards: Sequence[Shard]) -> "Marks":
        texts = pl.Series(map("\n".join, self.actions), dtype=pl.String)
        marks = pl.Series([UNMARKED, *map(ACTIONS.get, self.actions.values())], dtype=pl.Int8)
        numbers = pl.int_range(1, len(marks), eager=True)

        def find(shard: Shard, own: Path) -> list[int]:
            pairs = shard.read()
            forms = (pl.concat_str(f, separator="\n") for f in (ORIGINALS, SIDES) if f[0] in pairs)
            found = (form.replace_strict(texts, numbers, default=None) for form in forms)
            rows = pairs.select(pl.coalesce(*found, 0)).to_series()
            marks.gather(rows).to_numpy().tofile(own / MARKS)
            return rows.unique().to_list()

        step = run_step("Finding marked pairs", find, shards)
        return Marks(step, len(marks) - len({0, *chain.from_iterable(step)}))


@dataclass(frozen=True)
class Marks:
    """Of the corpus's pairs, whether by their text before or after a repair."""

    _step: Step[list[int]]
    unmatched: int  # overrides

    def of(self, shard: int) -> pl.Series:
        return pl.Series(np.fromfile(self._step.file(shard, MARKS), np.int8))
