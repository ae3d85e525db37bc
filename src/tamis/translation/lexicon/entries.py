"""Find the usual translations of each source stem, and how reliably a translation has one."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from tamis.cleaning.lexicon import DIAGONAL_PULL, align
from tamis.text.stems import bags
from tamis.translation.lexicon.stored import Entry, stem_of

# It takes this many pairs to give a stem an entry, or a translation that was not aligned.
MIN_PAIRS = 4
# An aligned stem is a usual translation if the geometric mean of its two probabilities is this.
MIN_STRENGTH = 0.03
# A stem is typical of some targets if at least this share of them have it, and if that is at least
# `MIN_LIFT` times its share of all targets.
MIN_TYPICAL_SHARE = 0.1
MIN_LIFT = 15
# A source stem accounts for a target stem if more than this share of its pairs have that one.
MAX_INCIDENTAL_SHARE = 0.5

Words = list[str]


class _Side:
    """A side says which stems each sentence of one language has. Stems and pairs are numbers."""

    def __init__(self, stems_by_pair: csr_array) -> None:
        self._stems_by_pair = stems_by_pair
        self._pairs_by_stem = stems_by_pair.T.tocsr()
        self.shares = np.diff(self._pairs_by_stem.indptr) / stems_by_pair.shape[0]  # by stem

    def has_any(self, stems: Iterable[int]) -> np.ndarray:
        """Return a mask of the pairs that have one of these stems."""
        mask = np.zeros(self._stems_by_pair.shape[0], bool)
        for stem in stems:
            mask[self.pairs_with(stem)] = True
        return mask

    def pairs_with(self, stem: int) -> np.ndarray:
        """Return the pairs that have a stem."""
        return _row(self._pairs_by_stem, stem)

    def stems_in(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the stems of some pairs, and how many of those pairs have each."""
        return np.unique(self._stems_by_pair[pairs].indices, return_counts=True)


def learn_entries(sources: Sequence[Words], targets: Sequence[Words]) -> dict[str, Entry]:
    """Align the pairs, and return an entry for each common source stem that has a translation."""
    if not sources:
        return {}
    stems, src_bags, tgt_bags = _bags_of_stems(sources, targets)
    aligned = _aligned(src_bags, tgt_bags)
    src, tgt = _Side(src_bags), _Side(tgt_bags)
    entries = {}
    for stem, written in enumerate(stems):
        pairs = src.pairs_with(stem)
        if len(pairs) < MIN_PAIRS or not len(_row(aligned, stem)):
            continue
        partners = {stem, *_row(aligned, stem)}  # a stem that is kept is not missing either
        while (further := _further_translation(stem, partners, src, tgt)) is not None:
            partners.add(further)
        has_partner = tgt.has_any(partners)
        entries[written] = Entry(
            translations=tuple(sorted(stems[partner] for partner in partners - {stem})),
            pairs=len(pairs),
            misses=int((~has_partner[pairs]).sum()),
            chance=round(float(has_partner.mean()), 3),
        )
    return entries


def _bags_of_stems(
    sources: Sequence[Words], targets: Sequence[Words]
) -> tuple[list[str], csr_array, csr_array]:
    """Return all stems, and for each side a matrix of [pairs, stems] in the order of the words."""
    sentences = [dict.fromkeys(map(stem_of, words)) for words in chain(sources, targets)]
    stems = sorted(set(chain.from_iterable(sentences)))
    numbers = {stem: number for number, stem in enumerate(stems)}
    columns = np.array([numbers[stem] for sentence in sentences for stem in sentence], np.int32)
    both = bags(columns, np.cumsum([0, *map(len, sentences)]), len(stems))
    return stems, both[: len(sources)], both[len(sources) :]


def _aligned(src: csr_array, tgt: csr_array) -> csr_array:
    """Return a matrix of [source stems, target stems], with a 1 for each strong alignment."""
    alignment = align(src, tgt, pull=DIAGONAL_PULL)
    is_strong = np.sqrt(alignment.chances.prod(axis=1)) >= MIN_STRENGTH
    places = alignment.sources[is_strong], alignment.targets[is_strong]
    return csr_array((np.ones(is_strong.sum()), places), (src.shape[1], tgt.shape[1]))


def _further_translation(stem: int, partners: set[int], src: _Side, tgt: _Side) -> int | None:
    """Return a target stem that is typical of a stem's pairs that have none of its `partners`.

    The aligner overlooks the translations of phrases. For example, it gives the French
    "impossible" to the "could" of "could not" alone.
    """
    pairs = src.pairs_with(stem)
    missed = pairs[~tgt.has_any(partners)[pairs]]
    if len(missed) < MIN_PAIRS:
        return None
    found, counts = tgt.stems_in(missed)
    least_shares = np.maximum(MIN_TYPICAL_SHARE, MIN_LIFT * tgt.shares[found])
    is_typical = (counts >= MIN_PAIRS) & (counts >= least_shares * len(missed))
    for candidate in found[is_typical][np.argsort(-counts[is_typical], kind="stable")]:
        has_candidate = tgt.has_any([candidate])
        if not _is_from_neighbour(stem, missed[has_candidate[missed]], has_candidate, src):
            return int(candidate)
    return None


def _is_from_neighbour(stem: int, pairs: np.ndarray, has_candidate: np.ndarray, src: _Side) -> bool:
    """Say whether another stem of most of these pairs gets the candidate without `stem` too.

    So "trouvé" is no translation of the "not" in "not found", since "found" alone gets it.
    """
    has_stem = src.has_any([stem])
    neighbours, counts = src.stems_in(pairs)
    for neighbour in neighbours[2 * counts >= len(pairs)]:
        with_neighbour = src.pairs_with(neighbour)
        alone = with_neighbour[~has_stem[with_neighbour]]
        if has_candidate[alone].sum() > MAX_INCIDENTAL_SHARE * len(alone):
            return True
    return False


def _row(matrix: csr_array, number: int) -> np.ndarray:
    """Return the columns in which a row of a sparse matrix has a value."""
    return matrix.indices[matrix.indptr[number] : matrix.indptr[number + 1]]
