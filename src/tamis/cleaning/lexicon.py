"""Learn from the pairs alone which stems translate which, by IBM Model 1 (Brown et al. 1993).

Each side comes as a sparse matrix of [pairs, stems]. A *link* joins one source stem of a pair to
one of its target stems. An *entry* is a distinct source stem and target stem that some link joins.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tamis.common.parallel import map_in_order

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]

# Expectation maximisation runs for this many rounds.
ITERATIONS = 4
# This is added to each stem's count for smoothing, so that a rare stem's translations get lower
# probabilities.
PRIOR_COUNT = 0.5
# An entry with a lower probability than this is dropped. Such entries say little, and would be most
# of the work of scoring.
MIN_PROBABILITY = 0.015
# These are the odds of the null alignment: three in ten words of a translation are taken to come
# from no word of the other side.
ODDS_OF_NO_PARTNER = 0.3 / 0.7
# This is the strength of the preference for aligning words at the same relative position, as in
# fast_align (Dyer et al. 2013).
DIAGONAL_PULL = 3.0


class Alignment(NamedTuple):
    """An alignment lists the entries whose two stems translate each other, with probabilities."""

    sources: Ints
    targets: Ints
    chances: Floats  # [entries, 2]: P(target | source), and P(source | target)


def align(
    src: csr_array, tgt: csr_array, weights: Floats | None = None, pull: float = 0.0
) -> Alignment:
    """Fit IBM Model 1 in both directions at once, and return the entries that are strong in both.

    `weights` says how much each pair counts. `pull` is the preference for the diagonal.
    """
    from tamis.cleaning.kernels.lexicon import expect

    if weights is None:
        weights = np.ones(src.shape[0], np.float32)
    entry_of_link, sources, targets = _number_entries(src, tgt)
    src_unpartnered = _chances_of_no_partner(src, tgt)
    tgt_unpartnered = _chances_of_no_partner(tgt, src)
    starts = _arrays(src)[0], _arrays(tgt)[0]
    # An entry's chances and counts lie side by side, since the kernel uses them together.
    table = np.full((len(sources), 4), 1e-3, np.float32)
    chances, counts = table[:, :2], table[:, 2:]
    for _ in range(ITERATIONS):
        counts[:] = 0
        unpartnered = src_unpartnered.copy(), tgt_unpartnered.copy()
        expect(starts, entry_of_link, table, unpartnered, weights, pull)
        for direction, given_stems in enumerate((sources, targets)):
            totals = np.bincount(given_stems, counts[:, direction]).astype(np.float32) + PRIOR_COUNT
            chances[:, direction] = counts[:, direction] / totals[given_stems]
    # Both directions must agree, or a rare word would translate all that it was seen with.
    is_strong = np.sqrt(chances[:, 0] * chances[:, 1]) >= MIN_PROBABILITY
    return Alignment(sources[is_strong], targets[is_strong], chances[is_strong])


def _chances_of_no_partner(side: csr_array, other_side: csr_array) -> NDArray[np.float64]:
    """Return, for each token of a side, the weight of aligning it to the null word.

    The weight grows with the stem's frequency. It also grows with the other side's length, because
    it competes with a sum over that side's tokens.
    """
    frequencies = (np.bincount(side.indices) / max(1, side.nnz))[side.indices]
    other_lengths = np.repeat(np.diff(other_side.indptr), np.diff(side.indptr))
    return ODDS_OF_NO_PARTNER * frequencies * other_lengths + 1e-12


@dataclass(frozen=True)
class Lexicon:
    """A lexicon has a table of translations for each fold, learned from the other folds' pairs.

    So no pair is judged by a table that has seen it.
    """

    # This has each stem's number, from 1, or 0 for a stem that was not seen.
    numbers: Ints
    # The entries of the source stem with the number n are `starts[n]:starts[n + 1]`.
    starts: Ints
    # This has each entry's target stem.
    targets: Ints
    chances: Floats  # [entries, folds, directions]
    # This is [folds, sides, stem numbers, 3]. The three values are the factor that turns a stem's
    # probability given the other side into odds against the null word, the probability of the
    # stem's likeliest translation, and the stem's rarity (its inverse document frequency).
    facts: Floats

    @classmethod
    def fit(
        cls,
        src: csr_array,
        tgt: csr_array,
        fold_of_pair: Ints,
        folds: int,
        weights: Floats | None = None,
    ) -> Self:
        """Align the pairs once for each fold, leaving that fold out, and merge the tables."""
        is_seen = np.zeros(src.shape[1], bool)
        is_seen[src.indices] = True
        is_seen[tgt.indices] = True
        numbers = (np.cumsum(is_seen) * is_seen).astype(np.int32)
        size = numbers.max() + 1
        facts = np.zeros((folds, 2, size, 3), np.float32)

        def fit_without(fold: int) -> Alignment:
            """Align the pairs of all other folds, and fill in this fold's `facts`."""
            rows = np.flatnonzero(fold_of_pair != fold)
            row_weights = np.ones(len(rows), np.float32) if weights is None else weights[rows]
            sides = src[rows], tgt[rows]
            alignment = align(*sides, row_weights, DIAGONAL_PULL)
            for direction, entry_stems in enumerate((alignment.sources, alignment.targets)):
                side, side_facts = sides[direction], facts[fold, direction]
                token_weights = np.repeat(row_weights, np.diff(side.indptr))
                seen = np.bincount(numbers[side.indices], token_weights, size)
                side_facts[:, 0] = seen.sum() / (seen + PRIOR_COUNT) / ODDS_OF_NO_PARTNER
                entry_chances = alignment.chances[:, direction]
                np.maximum.at(side_facts[:, 1], numbers[entry_stems], entry_chances)
                side_facts[:, 2] = np.log((row_weights.sum() + 1) / (seen + 1)).clip(0)
            return alignment

        alignments = list(map_in_order(fit_without, range(folds)))
        # An entry's key has its source's number in the high 32 bits, and its target in the low.
        keys_by_fold = [
            numbers[alignment.sources].astype(np.int64) << 32 | alignment.targets
            for alignment in alignments
        ]
        keys = pl.Series(np.concatenate(keys_by_fold)).unique().sort().to_numpy()
        chances = np.zeros((len(keys), folds, 2), np.float32)
        for fold, alignment in enumerate(alignments):
            chances[np.searchsorted(keys, keys_by_fold[fold]), fold] = alignment.chances
        starts = np.searchsorted(keys >> 32, np.arange(size + 1)).astype(np.int32)
        return cls(numbers, starts, keys.astype(np.int32), chances, facts)

    def evidence(self, src: csr_array, tgt: csr_array, fold_of_pair: Ints) -> Floats:
        """Return four sums over the stems of each side of each pair, as [pairs, sides, 4].

        The first is the *support* from the stems that have a translation on the other side. The
        second is the *doubt* from the stems whose translation is missing. The third is the rarity
        (inverse document frequency) of the stems that the other side has too, and the fourth is the
        rarity of the stems that it lacks.
        """
        from tamis.cleaning.kernels.lexicon import weigh

        def room_for_tokens(side: csr_array) -> Floats:
            return np.empty((np.diff(side.indptr).max(initial=0), 2), np.float32)

        out = np.empty((src.shape[0], 2, 4), np.float32)
        # Kernels take plain tuples, and allocate nothing themselves.
        tables = self.numbers, self.starts, self.targets, self.chances, self.facts
        scratch = np.zeros_like(self.numbers), room_for_tokens(src), room_for_tokens(tgt)
        weigh(_arrays(src), _arrays(tgt), fold_of_pair, tables, DIAGONAL_PULL, scratch, out)
        return out


def count_links(src: csr_array, tgt: csr_array) -> NDArray[np.int64]:
    """Return each pair's number of links, which is what the pair costs in fitting."""
    return np.diff(src.indptr).astype(np.int64) * np.diff(tgt.indptr)


def shared_weight(src: csr_array, tgt: csr_array, weights: Floats) -> Floats:
    """Return, for each pair, the sum of the weights of the stems that both sides have."""
    from tamis.cleaning.kernels.lexicon import sum_shared

    sums = np.zeros(src.shape[0], np.float32)
    last_seen = np.zeros(len(weights), np.int32)
    sum_shared(_arrays(src), _arrays(tgt), weights, last_seen, sums)
    return sums


def _number_entries(src: csr_array, tgt: csr_array) -> tuple[Ints, Ints, Ints]:
    """Return the entry of each link, and then the source stem and target stem of each entry."""
    from tamis.cleaning.kernels.lexicon import number_entries

    first_links = np.concatenate([[0], np.cumsum(count_links(src, tgt))])
    entry_of_link, sources, targets = (np.empty(first_links[-1], np.int32) for _ in range(3))
    pair_of_token = np.repeat(np.arange(src.shape[0]), np.diff(src.indptr))
    by_stem = np.argsort(src.indices, kind="stable")
    latest = np.full(src.shape[1], -1, np.int32)
    out = entry_of_link, sources, targets
    count = number_entries(
        _arrays(src), _arrays(tgt), by_stem, pair_of_token, first_links, latest, out
    )
    return entry_of_link, sources[:count].copy(), targets[:count].copy()


def _arrays(rows: csr_array) -> tuple[Ints, Ints]:
    """Return a sparse matrix as the kernels take it: each row's start, and each token's stem."""
    return rows.indptr.astype(np.int32, copy=False), rows.indices.astype(np.int32, copy=False)
