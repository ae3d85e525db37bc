"""Targets that stutter, as a translation system's do."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import Annotated

import numpy as np
import polars as pl

from tamis.cleaning.measure import Context, Measure, Rule
from tamis.common.settings import Bounds
from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.stems import STEM_COLUMNS, word_sequences

# Without spaces, a word is two or three of the units that are compared.
UNITS_PER_WORD = 3
MIN_IDIOM_USES = 2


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


def _echoes(sentences: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Find each word that comes again after one other, as in "step by step".

    Returns a hash of each such phrase, and the number of its sentence.
    """
    words, starts = word_sequences(sentences, with_marks=False)
    owners = np.repeat(np.arange(len(sentences)), np.diff(starts))
    places = np.flatnonzero((words[:-2] == words[2:]) & (owners[:-2] == owners[2:]))
    return words[places].astype(np.int64) * STEM_COLUMNS + words[places + 1], owners[places]


def learn_idioms(context: Context) -> np.ndarray:
    """Return the hashes of the echoing phrases that many targets have without any repetition."""
    targets = context.sample["tgt"].unique()
    phrases, owners = _echoes(targets)
    is_plain = _repeats(targets)[0][owners] == 0
    found, counts = np.unique(phrases[is_plain], return_counts=True)
    return found[counts >= MIN_IDIOM_USES]


def repeated_words(pairs: pl.DataFrame, idioms: Collection[int] = ()) -> pl.Series:
    """Count the target's words that repeat those just before, unless the source does so too."""
    words, times = _repeats(pairs["tgt_prose"])
    some = pairs.select("src_prose", "tgt")[rows := np.flatnonzero(words)]
    # "Mean: the mean, the sum of…" is no repetition.
    with_marks = _repeats(some["tgt"].str.replace_all(r"([^\w\s])(?:\s*[^\w\s])+", "$1"), True)[0]
    is_unspaced = some["tgt"].str.contains(f"[{UNSPACED_LETTERS}\\p{{Hangul}}]").to_numpy()
    found = np.minimum(words[rows], with_marks) // np.where(is_unspaced, UNITS_PER_WORD, 1)
    of_source = _repeats(some["src_prose"])[1]
    words[rows] = found * ((of_source == 0) | (times[rows] > of_source + 1))
    # An idiom such as "step by step" looks like a repetition if "by" happens to come before it.
    phrases, owners = _echoes(some["tgt"])
    with_idiom = rows[owners[np.isin(phrases, list(idioms))]]
    words[with_idiom[(words[with_idiom] == 2) & (times[with_idiom] == 1)]] = 0
    # In an index, the source has a phrase twice too, only not in a row.
    for row, source in zip(rows, some["src_prose"], strict=True):
        if words[row] and times[row] == 1:
            word_pairs = list(pairwise(re.findall(r"\w+", source.lower())))
            words[row] *= len(word_pairs) == len(set(word_pairs))
    return pl.Series(words, dtype=pl.UInt32)


REPETITION = Rule(
    "repetition",
    175,
    Measure("repeated_words", repeated_words, learn_idioms),
    "max_repeated_words",
    Annotated[int, Bounds(ge=0)],
    held_out=1,
)
