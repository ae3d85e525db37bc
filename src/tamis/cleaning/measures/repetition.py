"""Targets that stutter, as a translation system's do."""

from typing import Annotated

import numpy as np
import polars as pl

from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.stems import word_sequences
from tamis.common.settings import Bounds
from tamis.common.text import UNSPACED_LETTERS

LONGEST_PHRASE = 40
# Without spaces, a word is two or three of the units that are compared.
UNITS_PER_WORD = 3


def _repeats(sentences: pl.Series) -> np.ndarray:
    from tamis.cleaning.kernels.repeats import find_repeats

    found, (words, starts) = np.zeros((len(sentences), 2), np.int32), word_sequences(sentences)
    find_repeats(starts, words, LONGEST_PHRASE, found)
    return found


def repeated_words(pairs: pl.DataFrame, _: Context) -> pl.Series:
    """The target's words that repeat those just before, unless the source repeats as often."""
    words, times = _repeats(pairs["tgt_prose"]).T
    rows = np.flatnonzero(words)
    is_unspaced = pairs["tgt"][rows].str.contains(f"[{UNSPACED_LETTERS}\\p{{Hangul}}]").to_numpy()
    words[rows[is_unspaced]] //= UNITS_PER_WORD
    words[rows[times[rows] <= _repeats(pairs["src_prose"][rows])[:, 1]]] = 0
    return pl.Series(words, dtype=pl.UInt32)


REPETITION = Rule(
    "repetition",
    175,
    Measure("repeated_words", repeated_words),
    "max_repeated_words",
    Annotated[int, Bounds(ge=0)],
    held_out=1,
)
