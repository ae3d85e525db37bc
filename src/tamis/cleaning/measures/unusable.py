"""These rules drop shifted, empty, leaked and overlong pairs, and those corrupted on purpose."""

import numpy as np
import polars as pl

from tamis.cleaning.measure import SIDES, Measure, Rule
from tamis.cleaning.repairs import ORIGINALS, repaired
from tamis.corpus.overlap import HeldOutLines


class Leaks:
    """An instance finds the pairs that overlap a held-out set, with or without repairs."""

    def __init__(self, held_out: pl.DataFrame) -> None:
        forms = held_out, repaired(held_out, wants_evidence=False)
        self._lines = HeldOutLines(pl.concat(pairs[side] for pairs in forms for side in SIDES))

    def among(self, pairs: pl.DataFrame) -> pl.Series:
        """Say of each pair whether it overlaps a held-out set.

        If `pairs` has the columns `src_key` and `tgt_key`, those sentence keys are reused.
        """
        is_leak = np.zeros(pairs.height, bool)
        for side, original in zip(SIDES, ORIGINALS, strict=True):
            keys = pairs.get_column(f"{side}_key", default=None)
            is_leak |= self._lines.overlap(pairs[side], keys)
            if original in pairs.columns:
                rows = pairs[original].is_not_null().arg_true().to_numpy()
                is_leak[rows] |= self._lines.overlap(pairs[original][rows])
        return pl.Series(is_leak)


# A score that is true or false counts as 1 or 0, so a limit of 0 drops the true ones.
SHIFTED = Rule(
    "shifted",
    rank=10,
    measure=Measure("shifted", lambda _, context: context.shifted),
    advice="line the two sides up",
    limit_from=lambda filtering: None if filtering.keep_shifted else 0,
)
EMPTY = Rule(
    "empty",
    rank=20,
    measure=Measure("empty", lambda *_: pl.any_horizontal(pl.col(SIDES) == "")),
    advice="give both sides text",
    limit_from=lambda _: 0,
    is_firm=True,
)
LEAK = Rule(
    "leak",
    rank=30,
    measure=Measure(
        "leak",
        compute=lambda pairs, leaks: leaks.among(pairs),
        learn=lambda context: Leaks(context.held_out),
    ),
    advice="use valid and test sets that are not the training set",
    limit_from=lambda _: 0,
    is_firm=True,
)
TOO_LONG = Rule(
    "too_long",
    rank=40,
    measure=Measure("bytes", lambda _, context: pl.col(context.side).str.len_bytes(), by_side=True),
    advice="split it into sentences, or raise model.max_bytes",
    limit_from=lambda filtering: filtering.max_bytes,
    is_firm=True,
)
# A table has the column `noise` only if some was injected. The pattern matches nothing otherwise.
_HAS_NOISE = pl.any_horizontal(False, pl.col("^noise$").is_not_null())
INJECTED = Rule(
    "injected",
    rank=50,
    measure=Measure("injected", lambda *_: _HAS_NOISE),
    setting="drop_injected",
    kind=bool,
    advice="lower noise.rate",
    limit_from=lambda filtering: 0 if filtering.thresholds.get("drop_injected") else None,
    usual_share=1.0,
)
