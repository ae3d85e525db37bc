"""Targets that stutter, as a translation system's do."""

import re
from itertools import pairwise
from typing import Annotated

import numpy as np
import polars as pl

from tamis.cleaning.measure import Measure, Rule
from tamis.cleaning.stems import STEM_COLUMNS, word_sequences
from tamis.common.settings import Bounds
from tamis.common.text import UNSPACED_LETTERS

# Without spaces, a word is two or three of the units that are compared.
UNITS_PER_WORD = 3


def _repeats(sentences: pl.Series, with_marks: bool = False) -> np.ndarray:
    """[2, sentences]: the most words that repeat a phrase, and how often it is repeated."""
    from tamis.cleaning.kernels.repeats import find_repeats

    words, starts = word_sequences(sentences, with_marks)
    find_repeats(
        starts,
        words,
        np.zeros(STEM_COLUMNS, np.int32),
        found := np.zeros((len(sentences), 2), np.int32),
    )
    return found.T


def repeated_words(pairs: pl.DataFrame) -> pl.Series:
    """The target's words that repeat those just before, unless the source does so too."""
    words, times = _repeats(pairs["tgt_prose"])
    some = pairs.select("src_prose", "tgt")[rows := np.flatnonzero(words)]
    # "Mean: the mean, the sum of…" is no repetition.
    with_marks = _repeats(some["tgt"].str.replace_all(r"([^\w\s])(?:\s*[^\w\s])+", "$1"), True)[0]
    is_unspaced = some["tgt"].str.contains(f"[{UNSPACED_LETTERS}\\p{{Hangul}}]").to_numpy()
    found = np.minimum(words[rows], with_marks) // np.where(is_unspaced, UNITS_PER_WORD, 1)
    of_source = _repeats(some["src_prose"])[1]
    words[rows] = found * ((of_source == 0) | (times[rows] > of_source + 1))
    # In an index, the source has a phrase twice too, only not in a row.
    for row, source in zip(rows, some["src_prose"], strict=True):
        if words[row] and times[row] == 1:
            phrases = list(pairwise(re.findall(r"\w+", source.lower())))
            words[row] *= len(phrases) == len(set(phrases))
    return pl.Series(words, dtype=pl.UInt32)


REPETITION = Rule(
    "repetition",
    175,
    Measure("repeated_words", lambda pairs, _: repeated_words(pairs)),
    "max_repeated_words",
    Annotated[int, Bounds(ge=0)],
    held_out=1,
)
