"""IBM Model 1 (Brown et al. 1993): which stems translate which, learned from the pairs alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]

ITERATIONS = 4
# A stem's translations are trusted as if it had been seen this many more times with none.
PRIOR_COUNT = 0.5
# Weaker entries say little, and would be most of the work of scoring.
MIN_PROBABILITY = 0.01
# Three in ten of a translation's words come from no word of the other side.
ODDS_OF_NO_PARTNER = 0.3 / 0.7


@dataclass(frozen=True)
class Direction:
    """How well the stems of one side explain those of the other."""

    lift: csr_array  # [given, explained]: P(explained | given) / P(explained)
    reliability: Floats  # for each explained stem, how surely it has a translation to look for

    def evidence(self, given: csr_array, explained: csr_array) -> Floats:
        """[pairs, 2]: support from the stems that find a translation, and doubt from the rest."""
        from tamis.cleaning.kernels.lexicon import weigh

        found, room = np.empty((given.shape[0], 2), np.float32), np.zeros_like(self.reliability)
        matrices = _arrays(given), _arrays(explained), (*_arrays(self.lift), self.lift.data)
        weigh(*matrices, self.reliability, 1 / ODDS_OF_NO_PARTNER, room, found)
        return found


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


def shared_weight(src: csr_array, tgt: csr_array, weights: Floats) -> Floats:
    """For each pair, the sum over the stems that both sides have."""
    from tamis.cleaning.kernels.lexicon import sum_shared

    sums = np.zeros(src.shape[0], np.float32)
    sum_shared(_arrays(src), _arrays(tgt), weights, np.zeros(len(weights), np.int32), sums)
    return sums


def fit_lexicon(src: csr_array, tgt: csr_array) -> Lexicon:
    """Both directions at once, by expectation maximisation."""
    from tamis.cleaning.kernels.lexicon import expect

    entries, src_stems, tgt_stems = _entries(src, tgt)
    unpartnered = [
        ODDS_OF_NO_PARTNER
        * _frequencies(side)[side.indices]
        * np.repeat(np.diff(other.indptr), np.diff(side.indptr))
        + 1e-12
        for side, other in ((src, tgt), (tgt, src))
    ]
    table = np.full((len(src_stems), 2, 2), 1e-3, np.float32)  # by direction: a chance, a count
    for _ in range(ITERATIONS):
        table[..., 1] = 0
        starts = _arrays(src)[0], _arrays(tgt)[0]
        expect(*starts, entries, table.reshape(-1, 4), *map(np.copy, unpartnered))
        for direction, given in enumerate((src_stems, tgt_stems)):
            counts = table[:, direction, 1]
            totals = np.bincount(given, counts).astype(np.float32) + PRIOR_COUNT
            table[:, direction, 0] = counts / totals[given]
    forward, backward = table[..., 0].T
    to_target = _direction(forward, backward, src_stems, tgt_stems, tgt)
    return Lexicon(to_target, _direction(backward, forward, tgt_stems, src_stems, src))


def _entries(src: csr_array, tgt: csr_array) -> tuple[Ints, Ints, Ints]:
    """The pair of stems that each link joins, as a number, and the two stems of each number."""
    from tamis.cleaning.kernels.lexicon import number_entries

    first_links = np.concatenate([[0], np.cumsum(count_links(src, tgt))])
    entries, sources, targets = out = tuple(np.empty(first_links[-1], np.int32) for _ in range(3))
    pair_of = np.repeat(np.arange(src.shape[0]), np.diff(src.indptr))
    order, latest = np.argsort(src.indices, kind="stable"), np.full(src.shape[1], -1, np.int32)
    count = number_entries(_arrays(src), _arrays(tgt), order, pair_of, first_links, latest, out)
    return entries, sources[:count].copy(), targets[:count].copy()


def _arrays(rows: csr_array) -> tuple[Ints, Ints]:
    return rows.indptr.astype(np.int32, copy=False), rows.indices.astype(np.int32, copy=False)


def _frequencies(rows: csr_array) -> NDArray[np.float64]:
    return np.bincount(rows.indices, minlength=rows.shape[1]) / max(1, rows.nnz)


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
