"""The pairs that a user has marked on the review page. They are known by their text alone."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import ORIGINALS
from tamis.common.files import read_record
from tamis.common.text import tidy
from tamis.errors import UserError

FORMAT_VERSION = 1
DROP, UNMARKED, KEEP = -1, 0, 1
ACTIONS = {"keep": KEEP, "drop": DROP}

Marks = NDArray[np.int8]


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

    def marks(self, batches: Iterable[pl.DataFrame]) -> tuple[Marks, int]:
        """For each pair, whether before or after its repair. And how many overrides match none."""
        texts = pl.Series(map("\n".join, self.actions), dtype=pl.String)
        marks = np.array([UNMARKED, *map(ACTIONS.get, self.actions.values())], np.int8)
        numbers, found, used = pl.int_range(1, len(marks), eager=True), [], {0}
        for pairs in batches:
            forms = (
                pl.concat_str(form, separator="\n")
                for form in (ORIGINALS, SIDES)
                if form[0] in pairs
            )
            matched = pl.coalesce(
                *(form.replace_strict(texts, numbers, default=None) for form in forms), 0
            )
            rows = pairs.select(matched).to_series()
            found.append(marks[rows])
            used.update(rows.unique())
        return np.concatenate(found), len(marks) - len(used)
