"""These rules judge lengths, which are counted alike in scripts with and without spaces."""

from typing import Annotated

import numpy as np
import polars as pl

from tamis.cleaning.measure import SIDES, Context, Measure, Rule
from tamis.common.settings import Bounds, Count
from tamis.text.characters import count_matching_characters
from tamis.text.keys import null_if_ascii

# Scripts without spaces have no words to count, so a typical word length stands in.
CHARACTERS_PER_WORD = {
    r"[\p{Han}\p{Hiragana}\p{Katakana}]": 2,
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]": 5,
}
# One of these says about as much as three Latin letters.
DENSE_CHARACTER = r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]"
DENSE_WEIGHT = 3
# In a sentence with fewer bytes per character than this, dense characters are too rare to matter.
MIN_BYTES_IF_DENSE = 1.1
# This is added to both lengths of a ratio, since "On" for "Activé" is no sign of misalignment.
RATIO_SMOOTHING = 20


def words(side: str) -> pl.Expr:
    """Return the number of words in a text column. It is estimated in scripts without spaces."""

    def of_batch(texts: pl.Series) -> pl.Series:
        counts = count_matching_characters(texts, (" ", *CHARACTERS_PER_WORD))
        unspaced = (counts[:, 1:] // list(CHARACTERS_PER_WORD.values())).sum(1)
        spaced = counts[:, 0] + (texts != "").to_numpy()
        return pl.Series(np.maximum(spaced, unspaced), dtype=pl.UInt32)

    return pl.col(side).map_batches(of_batch, pl.UInt32, is_elementwise=True)


def length(side: str) -> pl.Expr:
    """Return each text's length in characters, where a CJK character counts `DENSE_WEIGHT`."""
    text = pl.col(side)
    dense = null_if_ascii(text, MIN_BYTES_IF_DENSE).str.count_matches(DENSE_CHARACTER).fill_null(0)
    return text.str.len_chars() + (DENSE_WEIGHT - 1) * dense


def length_ratio() -> pl.Expr:
    """Return the smoothed ratio of the column `tgt_length` to `src_length`."""
    ratio = (pl.col("tgt_length") + RATIO_SMOOTHING) / (pl.col("src_length") + RATIO_SMOOTHING)
    return ratio.cast(pl.Float32)


def _usual_ratio(context: Context) -> float:
    """Return the sample's median length ratio, leaving out the untranslated pairs.

    A sentence that occurs many times, such as the target "TODO", counts once.
    """
    translated = context.sample.select(SIDES).filter(pl.col("src") != pl.col("tgt"))
    distinct = translated.filter(pl.all_horizontal(pl.col(SIDES).is_first_distinct()))
    lengths = distinct.select(length(side).alias(f"{side}_length") for side in SIDES)
    return lengths.select(length_ratio().median()).item() or 1.0


def _against_usual(_: pl.DataFrame, usual: float) -> pl.Expr:
    """Return the factor, at least 1, by which a pair's length ratio is off the usual one."""
    relative = length_ratio() / pl.lit(usual, pl.Float32)
    return pl.max_horizontal(relative, 1 / relative)


WORDS = Measure("words", lambda _, context: pl.col(f"{context.side}_words"), by_side=True)
RATIO = Measure("length_ratio", _against_usual, _usual_ratio)

TOO_FEW_WORDS = Rule("too_few_words", rank=110, measure=WORDS, setting="min_words", kind=Count)
TOO_MANY_WORDS = Rule("too_many_words", rank=120, measure=WORDS, setting="max_words", kind=Count)
LENGTH_RATIO = Rule(
    "length_ratio",
    rank=130,
    measure=RATIO,
    setting="max_length_ratio",
    kind=Annotated[float, Bounds(ge=1)],
    held_out=1.7,
)
