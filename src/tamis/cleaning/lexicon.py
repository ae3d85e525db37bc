"""IBM Model 1 (Brown et al. 1993): which stems translate which, learned from the pairs alone."""

from dataclasses import dataclass
from typing import Self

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
# How much a word prefers a partner at its own place in the sentence (Dyer et al. 2013).
DIAGONAL_PULL = 3.0


class Alignment:
    """Both directions at once, by expectation maximisation. An entry is a pair of stems."""

    def __init__(
        self, src: csr_array, tgt: csr_array, weights: Floats | None = None, pull: float = 0.0
    ) -> None:
        self.sides, self.pull = (src, tgt), pull
        self.weights = np.ones(src.shape[0], np.float32) if weights is None else weights
        self._links, self.sources, self.targets = _entries(src, tgt)
        self._unpartnered = [
            ODDS_OF_NO_PARTNER
            * (np.bincount(side.indices) / max(1, side.nnz))[side.indices]
            * np.repeat(np.diff(other.indptr), np.diff(side.indptr))
            + 1e-12
            for side, other in ((src, tgt), (tgt, src))
        ]
        self.chances = np.full((len(self.sources), 2), 1e-3, np.float32)  # forward and backward
        for _ in range(ITERATIONS):
            self.chances = self.normalised(self.counts(np.zeros(src.shape[0], np.int32), 1)[:, 0])
        # Both directions must agree, or a rare word would translate all that it was seen with.
        is_strong = _strength(self.chances) >= MIN_PROBABILITY
        places = np.where(is_strong, np.cumsum(is_strong, dtype=np.int32) - 1, is_strong.sum())
        self._links = places.astype(np.int32)[self._links]
        self.sources, self.targets = self.sources[is_strong], self.targets[is_strong]
        self.chances = self.chances[is_strong]

    def counts(self, fold_of_pair: Ints, folds: int) -> Floats:
        """[entries, folds, directions]: how often each entry is expected to be used."""
        from tamis.cleaning.kernels.lexicon import expect

        # The last row stands for all the entries that were too weak.
        table = np.zeros((len(self.chances) + 1, 2 + 2 * folds), np.float32)
        table[:-1, :2] = self.chances
        starts = tuple(_arrays(side)[0] for side in self.sides)
        tokens, pairs = tuple(map(np.copy, self._unpartnered)), (self.weights, fold_of_pair)
        expect(starts, self._links, table, tokens, pairs, self.pull)
        return table[:-1, 2:].reshape(-1, folds, 2)

    def normalised(self, counts: Floats) -> Floats:
        chances = np.empty(counts.shape, np.float32)
        for direction, given in enumerate((self.sources, self.targets)):
            totals = np.bincount(given, counts[:, direction]).astype(np.float32) + PRIOR_COUNT
            chances[:, direction] = counts[:, direction] / totals[given]
        return chances


@dataclass(frozen=True)
class Lexicon:
    """For each fold, what the pairs of the other folds teach."""

    numbers: Ints  # of each stem, or 0 for one that was not seen
    starts: Ints  # of each source stem's entries, by its number
    targets: Ints
    chances: Floats  # [entries, folds, directions]
    facts: Floats  # [folds, sides, numbers, 3]: a stem's odds for each unit of chance, how
    # surely it has a translation to look for, and its rarity

    @classmethod
    def fit(
        cls,
        src: csr_array,
        tgt: csr_array,
        fold_of_pair: Ints,
        folds: int,
        weights: Floats | None = None,
    ) -> Self:
        """The folds share all but the last step, so eight of them cost little more than one."""
        alignment = Alignment(src, tgt, weights, DIAGONAL_PULL)
        is_seen = np.zeros(src.shape[1], bool)
        is_seen[src.indices] = is_seen[tgt.indices] = True
        numbers = (np.cumsum(is_seen) * is_seen).astype(np.int32)
        size, counts = numbers.max() + 1, alignment.counts(fold_of_pair, folds)
        of_entries = numbers[alignment.sources], numbers[alignment.targets]
        others = (counts.sum(1, keepdims=True) - counts).clip(0)
        chances = np.stack([alignment.normalised(others[:, fold]) for fold in range(folds)], 1)
        facts = np.zeros((folds, 2, size, 3), np.float32)
        for number, side in enumerate((src, tgt)):
            stems = csr_array((side.data, numbers[side.indices], side.indptr), (src.shape[0], size))
            for fold in range(folds):
                used = alignment.weights * (fold_of_pair != fold)
                seen, known = used @ stems, facts[fold, number]
                known[:, 0] = seen.sum() / (seen + PRIOR_COUNT) / ODDS_OF_NO_PARTNER
                np.maximum.at(known[:, 1], of_entries[number], chances[:, fold, number])
                known[:, 2] = np.log((used.sum() + 1) / (seen + 1)).clip(0)
        is_used = _strength(chances).max(1) >= 2 * MIN_PROBABILITY
        starts = np.searchsorted(of_entries[0][is_used], np.arange(size + 1)).astype(np.int32)
        return cls(numbers, starts, alignment.targets[is_used], chances[is_used], facts)

    def evidence(self, src: csr_array, tgt: csr_array, fold_of_pair: Ints) -> Floats:
        """[pairs, sides, 4]: support from the stems that find a translation, doubt from the rest,
        and the rarity of those that the other side has too and of those that it lacks.
        """
        from tamis.cleaning.kernels.lexicon import weigh

        out = np.empty((src.shape[0], 2, 4), np.float32)
        tokens = (np.empty((np.diff(s.indptr).max(initial=0), 2), np.float32) for s in (src, tgt))
        tables = self.numbers, self.starts, self.targets, self.chances, self.facts
        room = np.zeros_like(self.numbers), *tokens
        weigh(_arrays(src), _arrays(tgt), fold_of_pair, tables, DIAGONAL_PULL, room, out)
        return out


def _strength(chances: Floats) -> Floats:
    return np.sqrt(chances[..., 0] * chances[..., 1])


def count_links(src: csr_array, tgt: csr_array) -> NDArray[np.int64]:
    """The stem pairs in each sentence pair. Fitting takes time and memory in proportion."""
    return np.diff(src.indptr).astype(np.int64) * np.diff(tgt.indptr)


def shared_weight(src: csr_array, tgt: csr_array, weights: Floats) -> Floats:
    """For each pair, the sum over the stems that both sides have."""
    from tamis.cleaning.kernels.lexicon import sum_shared

    sums = np.zeros(src.shape[0], np.float32)
    sum_shared(_arrays(src), _arrays(tgt), weights, np.zeros(len(weights), np.int32), sums)
    return sums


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
