"""The cheap, classic scores."""

import polars as pl

from tamis.cleaning.lengths import length_ratio, words
from tamis.cleaning.scripts import script_share


def basic_scores(
    pairs: pl.DataFrame, letters: dict[str, str | None]
) -> dict[str, pl.Expr | pl.Series]:
    """Words, length ratio and script."""
    scores: dict[str, pl.Expr | pl.Series] = {"length_ratio": length_ratio()}
    for side, other_side in (("src", "tgt"), ("tgt", "src")):
        own = letters[side]
        scores[f"{side}_words"] = words(side)
        scores[f"{side}_script_share"] = (
            script_share(pairs, side, other_side, own) if own else pl.lit(None, pl.Float32)
        )
    return scores
