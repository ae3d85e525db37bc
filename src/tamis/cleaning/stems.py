"""Sentences as bags of word stems: a sparse row each, with a column for each stem's hash."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tamis.corpus.matching import apply_where, checksums

STEM_COLUMNS = 2**20
STEM_LETTERS = 5
# The start of a sentence is enough to tell, and the work grows with the square of this.
MAX_STEMS = 80
# In scripts without spaces, a few characters stand in for a word.
WORD = "|".join(
    [
        r"[\p{Han}\p{Hangul}]",
        r"[\p{Hiragana}\p{Katakana}ー]{1,2}",
        r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{1,2}",
        r"[\p{L}\p{M}--\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]+",
        r"\d+",
        r"[?!:(%]",
    ]
)


def bag_stems(sentences: pl.Series) -> csr_array:
    """[sentences, STEM_COLUMNS], with a 1 for each stem that a sentence has."""
    found = sentences.str.to_lowercase().str.extract_all(WORD).list.head(MAX_STEMS)
    starts = np.concatenate([[0], found.list.len().cum_sum()]).astype(np.int32)
    word = pl.first()
    # Without accents, "économie" and "economy" share a stem. ASCII skips the slow step.
    plain = apply_where(
        word.str.len_bytes() > word.str.len_chars(),
        word,
        lambda some: some.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", ""),
    )
    stems = (
        found.explode(empty_as_null=False)
        .to_frame()
        .select(plain.str.head(STEM_LETTERS))
        .to_series()
    )
    # Few of the stems are different, so each is hashed once.
    coded = stems.rechunk().to_arrow().dictionary_encode()
    distinct = checksums(pl.Series(coded.dictionary))
    columns = (distinct % STEM_COLUMNS).astype(np.int32)[coded.indices.to_numpy()]
    bags = csr_array(
        (np.ones(len(columns), np.float32), columns, starts), (len(found), STEM_COLUMNS)
    )
    bags.sum_duplicates()
    bags.data[:] = 1
    return bags
