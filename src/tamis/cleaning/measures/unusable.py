"""Pairs that no preset keeps, and those that were corrupted on purpose."""

import polars as pl

from tamis.cleaning.leaks import Leaks
from tamis.cleaning.measure import SIDES, Measure, Rule

SHIFTED = Rule(
    "shifted",
    10,
    Measure("shifted", lambda _, context: context.shifted),
    advice="line the two sides up",
    limit_from=lambda filtering: None if filtering.keep_shifted else 0,
)
IS_EMPTY = Measure("empty", lambda *_: pl.any_horizontal(pl.col(SIDES) == ""))
EMPTY = Rule(
    "empty", 20, IS_EMPTY, advice="give both sides text", limit_from=lambda _: 0, is_firm=True
)
LEAK = Rule(
    "leak",
    30,
    Measure(
        "leak", lambda pairs, leaks: leaks.among(pairs), lambda context: Leaks(context.held_out)
    ),
    advice="use valid and test sets that are not the training set",
    limit_from=lambda _: 0,
    is_firm=True,
)
TOO_LONG = Rule(
    "too_long",
    40,
    Measure("bytes", lambda _, context: pl.col(context.side).str.len_bytes(), by_side=True),
    advice="split it into sentences, or raise model.max_bytes",
    limit_from=lambda filtering: filtering.max_bytes,
    is_firm=True,
)
INJECTED = Rule(
    "injected",
    50,
    Measure("injected", lambda *_: pl.any_horizontal(False, pl.col("^noise$").is_not_null())),
    "drop_injected",
    bool,
    advice="lower noise.rate",
    limit_from=lambda filtering: 0 if filtering.thresholds.get("drop_injected") else None,
    usual_share=1.0,
)
