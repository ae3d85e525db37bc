"""This rule drops the targets that repeat words, as machine translations often do."""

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

# In scripts without spaces, the compared units are one or two characters long. This many of them
# count as one word.
UNITS_PER_WORD = 3
# A phrase of the form "X y X", such as "step by step", is an idiom if the sample's targets use it
# this often.
MIN_IDIOM_USES = 2


def _repeats(sentences: pl.Series, with_marks: bool = False) -> np.ndarray:
    """Return two counts of each sentence's immediate repetition, as [2, sentences].

    The first is the greatest number of consecutive words that repeat the words before them. The
    second is the greatest number of repeats of one phrase. "a b a b a b" gets 4 and 2. With
    `with_marks`, each punctuation mark counts as a word.
    """
    from tamis.cleaning.kernels.repeats import find_repeats

    words, starts = word_sequences(sentences, with_marks)
    last_place = np.zeros(STEM_COLUMNS, np.int32)
    repeats = np.zeros((len(sentences), 2), np.int32)
    find_repeats(starts, words, last_place, repeats)
    return repeats.T


def _echoes(sentences: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Find the phrases of the form "X y X", such as "step by step".

    Return a hash of each such phrase, and the index of its sentence.
    """
    words, starts = word_sequences(sentences, with_marks=False)
    owners = np.repeat(np.arange(len(sentences)), np.diff(starts))
    places = np.flatnonzero((words[:-2] == words[2:]) & (owners[:-2] == owners[2:]))
    return words[places].astype(np.int64) * STEM_COLUMNS + words[places + 1], owners[places]


def learn_idioms(context: Context) -> np.ndarray:
    """Return the hashes of the idioms of the form "X y X", such as "step by step".

    They are learned from the sample's targets that have no repetition.
    """
    targets = context.sample["tgt"].unique()
    phrases, owners = _echoes(targets)
    repeated, _ = _repeats(targets)
    distinct, counts = np.unique(phrases[repeated[owners] == 0], return_counts=True)
    return distinct[counts >= MIN_IDIOM_USES]


def repeated_words(pairs: pl.DataFrame, idioms: Collection[int] = ()) -> pl.Series:
    """Count the target's words that repeat those just before, unless the source does so too."""
    words, times = _repeats(pairs["tgt_prose"])
    rows = np.flatnonzero(words)
    suspects = pairs.select("src_prose", "tgt")[rows]

    # The punctuation must repeat too, since "Mean: the mean, the sum of…" is no repetition.
    with_single_marks = suspects["tgt"].str.replace_all(r"([^\w\s])(?:\s*[^\w\s])+", "$1")
    words_with_marks, _ = _repeats(with_single_marks, with_marks=True)
    is_unspaced = suspects["tgt"].str.contains(f"[{UNSPACED_LETTERS}\\p{{Hangul}}]").to_numpy()
    counts = np.minimum(words[rows], words_with_marks) // np.where(is_unspaced, UNITS_PER_WORD, 1)

    # A source that repeats a phrase excuses a target that does so up to once more.
    _, source_times = _repeats(suspects["src_prose"])
    words[rows] = counts * ((source_times == 0) | (times[rows] > source_times + 1))

    # An idiom such as "step by step" looks like a repetition if "by" happens to come before it.
    phrases, owners = _echoes(suspects["tgt"])
    with_idiom = rows[owners[np.isin(phrases, list(idioms))]]
    words[with_idiom[(words[with_idiom] == 2) & (times[with_idiom] == 1)]] = 0

    # A single repeat is excused if the source has some phrase twice too, though not in a row. That
    # is common in the entries of a book's index.
    for row, source in zip(rows, suspects["src_prose"], strict=True):
        if words[row] and times[row] == 1 and _has_a_bigram_twice(source):
            words[row] = 0
    return pl.Series(words, dtype=pl.UInt32)


def _has_a_bigram_twice(sentence: str) -> bool:
    bigrams = list(pairwise(re.findall(r"\w+", sentence.lower())))
    return len(set(bigrams)) < len(bigrams)


REPETITION = Rule(
    "repetition",
    rank=175,
    measure=Measure("repeated_words", repeated_words, learn_idioms),
    setting="max_repeated_words",
    kind=Annotated[int, Bounds(ge=0)],
    held_out=1,
)
