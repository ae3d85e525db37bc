"""Turn sentences into sparse bags of hashed stems or words, or into sequences of word hashes."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tamis.text.characters import word_hashes
from tamis.text.keys import lowered
from tamis.text.lines import MAX_LINE_LENGTH

# Stems and words are hashed to this many columns.
STEM_COLUMNS = 2**20
# A word's stem is its first letters.
STEM_LETTERS = 5
# Only this many words of a sentence go into its bag. A sentence can be judged by its start, and the
# work of fitting a lexicon grows with the square of this number.
MAX_STEMS = 80
# A sequence has at most this many words of a sentence.
MAX_WORDS = 500
# Each key matches the characters of one kind of word, and its value is the greatest length of such
# a word. In scripts without spaces, one or two characters stand in for a word.
LETTERS = {
    r"[\p{Han}\p{Hangul}]": 1,
    r"[\p{Hiragana}\p{Katakana}ー]": 2,
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]": 2,
    r"[\p{L}\p{M}]": MAX_LINE_LENGTH,
}
# The signs _ and ~ do not end a word, since in a menu "P_age" and "P~age" show the shortcut key.
WORDS = {kind.replace("{M}", "{M}_~"): size for kind, size in LETTERS.items()}
# Numbers and a few punctuation marks count as stems too.
WORDS |= {r"\d": MAX_LINE_LENGTH, r"[?!:(%]": 1}


def bag_stems(sentences: pl.Series) -> csr_array:
    """Return a matrix of [sentences, STEM_COLUMNS], with a 1 for each stem that a sentence has."""
    columns, starts = word_hashes(
        sentences, WORDS, _without_case_and_accents, STEM_LETTERS, MAX_STEMS, STEM_COLUMNS
    )
    return bags(columns, starts, STEM_COLUMNS)


def bag_words(
    sentences: pl.Series, kinds: Mapping[str, int] = LETTERS, most: int = MAX_STEMS
) -> csr_array:
    """Return a matrix of [sentences, STEM_COLUMNS], with a 1 for each word that a sentence has.

    Case is ignored, and only the first `most` words are read. `kinds` defines what a word is, in
    the form of `LETTERS`. By default, numbers and punctuation are left out.
    """
    columns, starts = word_hashes(sentences, kinds, lowered, MAX_LINE_LENGTH, most, STEM_COLUMNS)
    return bags(columns, starts, STEM_COLUMNS)


def word_sequences(sentences: pl.Series, with_marks: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of all sentences' words and numbers in order, and each sentence's offset.

    With `with_marks`, each punctuation mark or other sign counts as a word too.
    """
    kinds = {**LETTERS, r"\d": MAX_LINE_LENGTH}
    if with_marks:
        kinds[r"\S"] = 1
    return word_hashes(
        sentences, kinds, lowered, MAX_LINE_LENGTH, MAX_WORDS, STEM_COLUMNS, distinct=False
    )


def _without_case_and_accents(text: pl.Expr) -> pl.Expr:
    """Return a character in lower case with no accent, so "économie" and "economy" share a stem."""
    return lowered(text).str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f_~]", "")


def bags(columns: np.ndarray, starts: np.ndarray, size: int) -> csr_array:
    """Return a sparse matrix of zeros and ones that is `size` columns wide.

    Row `i` has its ones in the columns `columns[starts[i] : starts[i + 1]]`.
    """
    return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(starts) - 1, size))
