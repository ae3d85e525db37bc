"""IBM Model 1 (Brown et al. 1993): which stems translate which, learned from the pairs alone."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tamis.corpus.matching import apply_where, checksums

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]

ITERATIONS = 4
# A stem's translations are trusted as if it had been seen this many more times with none.
PRIOR_COUNT = 0.5
# Weaker entries say little, and would be most of the work of scoring.
MIN_PROBABILITY = 0.01
# The share of a translation's words that come from no word of the other side.
UNEXPLAINED_SHARE = 0.3


@dataclass(frozen=True)
class Direction:
    """How well the stems of one side explain those of the other."""

    lift: csr_array  # [given, explained]: P(explained | given) / P(explained)
    reliability: Floats  # for each explained stem, how surely it has a translation to look for

    def evidence(self, given: csr_array, explained: csr_array) -> Floats:
        """[pairs, 2]: support from the stems that find a translation, and doubt from the rest."""
        matches = (given @ self.lift).multiply(explained).tocsr()
        lifts = matches.data / np.repeat(np.diff(given.indptr), np.diff(matches.indptr))
        odds = lifts * (1 - UNEXPLAINED_SHARE) / UNEXPLAINED_SHARE
        matches.data = np.log1p(odds)
        support = matches.sum(axis=1)
        matches.data = odds / (1 + odds)
        doubt = explained @ self.reliability - matches @ self.reliability
        return np.stack([support, doubt], axis=1)


@dataclass(frozen=True)
class Lexicon:
    forward: Direction
    backward: Direction

    def evidence(self, src: csr_array, tgt: csr_array) -> Floats:
        """[pairs, 4]: support and doubt from the target's stems, then from the source's."""
        return np.hstack([self.forward.evidence(src, tgt), self.backward.evidence(tgt, src)])


def count_links(src: csr_array, tgt: csr_array) -> NDArray[np.int64]:
    """The stem pairs in each sentence pair. Fitting takes time and memory in proportion."""
    return np.diff(src.indptr).astype(np.int64) * np.diff(tgt.indptr)


def fit_lexicon(src: csr_array, tgt: csr_array) -> Lexicon:
    together = (src.T @ tgt).tocsr()
    together.sort_indices()
    src_stems, tgt_stems = together.tocoo().coords

    # A link joins one token of a source with one of its target. An entry is a pair of stems.
    src_lengths, tgt_lengths = np.diff(src.indptr), np.diff(tgt.indptr)
    partners = np.repeat(tgt_lengths, src_lengths)
    src_tokens = np.repeat(np.arange(src.nnz, dtype=np.int32), partners)
    first_partner = np.repeat(tgt.indptr[:-1], src_lengths) - (np.cumsum(partners) - partners)
    tgt_tokens = first_partner.astype(np.int32)[src_tokens]
    tgt_tokens += np.arange(len(src_tokens), dtype=np.int32)
    together.data = np.arange(together.nnz, dtype=np.int32)
    links = src.indices[src_tokens], tgt.indices[tgt_tokens]
    entries = together[links] if len(src_tokens) else src_tokens

    forward = _estimate(entries, tgt_tokens, src_stems, tgt, np.repeat(src_lengths, tgt_lengths))
    backward = _estimate(entries, src_tokens, tgt_stems, src, partners)
    to_target = _direction(forward, backward, src_stems, tgt_stems, tgt)
    return Lexicon(to_target, _direction(backward, forward, tgt_stems, src_stems, src))


def _frequencies(rows: csr_array) -> NDArray[np.float64]:
    return np.bincount(rows.indices, minlength=rows.shape[1]) / max(1, rows.nnz)


def _estimate(
    entries: Ints, tokens: Ints, given_stems: Ints, explained: csr_array, partners: Ints
) -> Floats:
    """P(explained stem | given stem) for each entry, by expectation maximisation."""
    odds_of_none = UNEXPLAINED_SHARE / (1 - UNEXPLAINED_SHARE)
    background = odds_of_none * _frequencies(explained)[explained.indices] * partners
    # Row t marks the entries that could explain token t.
    links = csr_array((np.ones(len(entries)), (tokens, entries)), (explained.nnz, len(given_stems)))
    probabilities = np.full(len(given_stems), 1e-3)
    for _ in range(ITERATIONS):
        counts = probabilities * (links.T @ (1 / (links @ probabilities + background + 1e-12)))
        probabilities = counts / (np.bincount(given_stems, counts) + PRIOR_COUNT)[given_stems]
    return probabilities.astype(np.float32)


def _direction(
    probabilities: Floats,
    reverse: Floats,
    given_stems: Ints,
    explained_stems: Ints,
    explained: csr_array,
) -> Direction:
    size = explained.shape[1]
    reliability = np.zeros(size, np.float32)
    np.maximum.at(reliability, explained_stems, reverse)
    # Both directions must agree, or a rare word would translate all that it was seen with.
    strong = np.sqrt(probabilities * reverse) >= MIN_PROBABILITY
    given_stems, explained_stems = given_stems[strong], explained_stems[strong]
    lifts = (probabilities[strong] / _frequencies(explained)[explained_stems]).astype(np.float32)
    return Direction(csr_array((lifts, (given_stems, explained_stems)), (size, size)), reliability)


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
    is_accented, accents = word.str.len_bytes() > word.str.len_chars(), r"[\u0300-\u036f]"
    plain = apply_where(
        is_accented, word, lambda some: some.str.normalize("NFKD").str.replace_all(accents, "")
    )
    every_word = found.explode(empty_as_null=False).to_frame()
    stems = every_word.select(plain.str.head(STEM_LETTERS)).to_series()
    # Few of the stems are different, so each is hashed once.
    coded = stems.rechunk().to_arrow().dictionary_encode()
    distinct = checksums(pl.Series(coded.dictionary))
    columns = (distinct % STEM_COLUMNS).astype(np.int32)[coded.indices.to_numpy()]
    return bags(columns, starts, STEM_COLUMNS)


def bags(columns: np.ndarray, starts: np.ndarray, size: int) -> csr_array:
    """A row for each stretch of `columns`, with a 1 in each column that it names."""
    places = columns.astype(np.int32), starts.astype(np.int32)
    rows = csr_array((np.ones(len(columns), np.float32), *places), (len(starts) - 1, size))
    rows.sum_duplicates()
    rows.data[:] = 1
    return rows
