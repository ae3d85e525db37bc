"""Which pairs overlap a held-out set, before or after either is repaired."""

import numpy as np
import polars as pl

from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import ORIGINALS, repaired
from tamis.corpus.overlap import HeldOutLines


class Leaks:
    def __init__(self, held_out: pl.DataFrame) -> None:
        forms = held_out, repaired(held_out, wants_evidence=False)
        self._lines = HeldOutLines(pl.concat(pairs[side] for pairs in forms for side in SIDES))

    def among(self, pairs: pl.DataFrame) -> pl.Series:
        """Return whether each pair leaks. It uses each side's `_key` if `pairs` has those."""
        found = np.zeros(pairs.height, bool)
        for side, original in zip(SIDES, ORIGINALS, strict=True):
            found |= self._lines.overlap(pairs[side], pairs.get_column(f"{side}_key", default=None))
            if original in pairs.columns:
                rows = pairs[original].is_not_null().arg_true().to_numpy()
                found[rows] |= self._lines.overlap(pairs[original][rows])
        return pl.Series(found)
