"""IBM Model 1 (Brown et al. 1993): which stems translate which, learned from the pairs alone."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tamis.common.parallel import map_in_order

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]

ITERATIONS = 4
# A stem's translations are trusted as if it had been seen this many more times with none.
PRIOR_COUNT = 0.5
# Weaker entries say little, and would be most of the work of scoring.
MIN_PROBABILITY = 0.015
# Three in ten of a translation's words come from no word of the other side.
ODDS_OF_NO_PARTNER = 0.3 / 0.7
# How much a word prefers a partner at its own place in the sentence (Dyer et al. 2013).
DIAGONAL_PULL = 3.0


class Alignment(NamedTuple):
    """An entry is a pair of stems that translate each other."""

    sources: Ints
    targets: Ints
    chances: Floats  # [entries, 2]: of the target given the source, and the reverse


def align(
    src: csr_array, tgt: csr_array, weights: Floats | None = None, pull: float = 0.0
) -> Alignment:
    """Both directions at once, by expectation maximisation."""
    from tamis.cleaning.kernels.lexicon import expect

    weights = np.ones(src.shape[0], np.float32) if weights is None else weights
    links, sources, targets = _entries(src, tgt)
    unpartnered = [
        ODDS_OF_NO_PARTNER
        * (np.bincount(side.indices) / max(1, side.nnz))[side.indices]
        * np.repeat(np.diff(other.indptr), np.diff(side.indptr))
        + 1e-12
        for side, other in ((src, tgt), (tgt, src))
    ]
    table = np.full((len(sources), 4), 1e-3, np.float32)
    chances, counts, starts = table[:, :2], table[:, 2:], (_arrays(src)[0], _arrays(tgt)[0])
    for _ in range(ITERATIONS):
        counts[:] = 0
        expect(starts, links, table, tuple(map(np.copy, unpartnered)), weights, pull)
        for direction, given in enumerate((sources, targets)):
            totals = np.bincount(given, counts[:, direction]).astype(np.float32) + PRIOR_COUNT
            chances[:, direction] = counts[:, direction] / totals[given]
    # Both directions must agree, or a rare word would translate all that it was seen with.
    is_strong = np.sqrt(chances[:, 0] * chances[:, 1]) >= MIN_PROBABILITY
    return Alignment(sources[is_strong], targets[is_strong], chances[is_strong])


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
        is_seen = np.zeros(src.shape[1], bool)
        is_seen[src.indices] = is_seen[tgt.indices] = True
        numbers = (np.cumsum(is_seen) * is_seen).astype(np.int32)
        size = numbers.max() + 1
        facts = np.zeros((folds, 2, size, 3), np.float32)

        def without(fold: int) -> Alignment:
            rows = np.flatnonzero(fold_of_pair != fold)
            used = np.ones(len(rows), np.float32) if weights is None else weights[rows]
            found = align(*(sides := (src[rows], tgt[rows])), used, DIAGONAL_PULL)
            for number, (side, known) in enumerate(zip(sides, facts[fold], strict=True)):
                seen = np.bincount(
                    numbers[side.indices], np.repeat(used, np.diff(side.indptr)), size
                )
                known[:, 0] = seen.sum() / (seen + PRIOR_COUNT) / ODDS_OF_NO_PARTNER
                np.maximum.at(known[:, 1], numbers[found[number]], found.chances[:, number])
                known[:, 2] = np.log((used.sum() + 1) / (seen + 1)).clip(0)
            return found

        alignments = list(map_in_order(without, range(folds)))
        keys = [numbers[each.sources].astype(np.int64) << 32 | each.targets for each in alignments]
        entries = pl.Series(np.concatenate(keys)).unique().sort().to_numpy()
        chances = np.zeros((len(entries), folds, 2), np.float32)
        for fold, (some, each) in enumerate(zip(keys, alignments, strict=True)):
            chances[np.searchsorted(entries, some), fold] = each.chances
        starts = np.searchsorted(entries >> 32, np.arange(size + 1)).astype(np.int32)
        return cls(numbers, starts, entries.astype(np.int32), chances, facts)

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
