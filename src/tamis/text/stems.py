"""Sentences as sets of stems or words."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tamis.text.characters import word_hashes
from tamis.text.keys import lowered
from tamis.text.lines import MAX_LINE_LENGTH

STEM_COLUMNS = 2**20
STEM_LETTERS = 5
# The start of a sentence is enough to tell, and a lexicon's work grows with the square of this.
MAX_STEMS = 80
MAX_WORDS = 500
# The characters of each kind of word, and the most that one has. In scripts without spaces, a few
# characters stand in for a word.
LETTERS = {
    r"[\p{Han}\p{Hangul}]": 1,
    r"[\p{Hiragana}\p{Katakana}ー]": 2,
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]": 2,
    r"[\p{L}\p{M}]": MAX_LINE_LENGTH,
}
# In a menu's text, "P_age" and "P~age" mark the key that chooses it.
WORDS = {kind.replace("{M}", "{M}_~"): size for kind, size in LETTERS.items()}
WORDS |= {r"\d": MAX_LINE_LENGTH, r"[?!:(%]": 1}


def bag_stems(sentences: pl.Series) -> csr_array:
    """[sentences, STEM_COLUMNS], with a 1 for each stem that a sentence has."""
    found = word_hashes(sentences, WORDS, _plain, STEM_LETTERS, MAX_STEMS, STEM_COLUMNS)
    return bags(*found, STEM_COLUMNS)


def bag_words(
    sentences: pl.Series, kinds: Mapping[str, int] = LETTERS, most: int = MAX_STEMS
) -> csr_array:
    """The same for whole words in lower case, without numbers and marks."""
    found = word_hashes(sentences, kinds, lowered, MAX_LINE_LENGTH, most, STEM_COLUMNS)
    return bags(*found, STEM_COLUMNS)


def word_sequences(sentences: pl.Series, with_marks: bool) -> tuple[np.ndarray, np.ndarray]:
    """Hashes of each sentence's words and numbers in order, and where each sentence starts."""
    kinds = {**LETTERS, r"\d": MAX_LINE_LENGTH} | ({r"\S": 1} if with_marks else {})
    return word_hashes(
        sentences, kinds, lowered, MAX_LINE_LENGTH, MAX_WORDS, STEM_COLUMNS, distinct=False
    )


def _plain(text: pl.Expr) -> pl.Expr:
    """Without accents, "économie" and "economy" share a stem."""
    return lowered(text).str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f_~]", "")


def bags(columns: np.ndarray, starts: np.ndarray, size: int) -> csr_array:
    """A row for each stretch of `columns`, with a 1 for each column that it names."""
    return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(starts) - 1, size))
