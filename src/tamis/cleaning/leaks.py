"""Which pairs share a sentence with a held-out set, before or after either is repaired."""

import polars as pl

from tamis.cleaning.measure import SIDES
from tamis.cleaning.repairs import ORIGINALS, repaired
from tamis.corpus.matching import leaks_from, sentence_key


class Leaks:
    def __init__(self, held_out: pl.DataFrame) -> None:
        both_forms = pl.concat(pairs.select(SIDES) for pairs in (held_out, repaired(held_out)))
        self._is_leak = leaks_from(both_forms, pl.col("src_key", "tgt_key"))

    def among(self, pairs: pl.DataFrame) -> pl.Series:
        """`pairs` has each side's `_key`."""
        found = pairs.select(self._is_leak).to_series()
        if ORIGINALS[0] in pairs.columns:
            rows = pairs[ORIGINALS[0]].is_not_null().arg_true()
            keys = (
                sentence_key(o).alias(f"{s}_key") for s, o in zip(SIDES, ORIGINALS, strict=True)
            )
            before = pairs.select(ORIGINALS)[rows].select(keys).select(self._is_leak).to_series()
            found.scatter(rows.filter(before), True)
        return found
