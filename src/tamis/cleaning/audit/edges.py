"""Settle where a shifted run starts and ends, by what the sentences around its edges say.

Outlines (lengths and punctuation) find an edge only to within a few lines. But once the runs are
known, the corpus can be realigned. A lexicon that is learned from the realigned pairs finds the
edges more exactly.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tamis.cleaning.audit.shifts import EDGE_ROWS, Run
from tamis.cleaning.lexicon import Lexicon, count_links
from tamis.corpus.shards import Rows, Shard, read_rows, sample_rows
from tamis.text.stems import bag_stems

# The lexicon learns from at most this many pairs, and this many links between their stems.
LEXICON_PAIRS = 10_000
LEXICON_LINKS = 3_000_000
# With fewer pairs to learn from, the edges stay where the outlines put them.
MIN_LEXICON_PAIRS = 300
# One pair's gain is capped at this, so that a long sentence cannot outvote its neighbours.
MAX_GAIN = 10.0


class _Edge(NamedTuple):
    """An edge is the first or the last row of a run."""

    run: int  # This is the run's index.
    row: int
    inwards: int  # The run lies in this direction: 1 from its first row, and -1 from its last.


def sharpen_edges(runs: list[Run], shards: list[Shard], start: int, size: int) -> list[Run]:
    """Return one origin's runs, with each edge moved to where a lexicon says that the shift ends.

    The origin is a corpus or one of its files. It has `size` rows, which begin at the table's row
    `start`. The runs' row numbers count from that row.
    """
    edges = _free_edges(runs)
    if not edges:
        return runs
    gains = _gains_from_shifting(edges, runs, shards, start, size)
    if gains is None:
        return runs

    sharpened = list(runs)
    for edge, edge_gains in zip(edges, gains, strict=True):
        # The edge goes to the row from which the gains inwards have the highest sum.
        sums_inwards = np.cumsum(edge_gains[::-1])[::-1]
        row = int(_rows_around(edge)[sums_inwards.argmax()].clip(0, size - 1))
        # An edge may not move into a neighbouring run, and a run's end may not move before its
        # start.
        run = sharpened[edge.run]
        if edge.inwards > 0:
            earliest = sharpened[edge.run - 1].last + 1 if edge.run else 0
            sharpened[edge.run] = replace(run, first=max(row, earliest))
        else:
            latest = sharpened[edge.run + 1].first - 1 if edge.run + 1 < len(runs) else row
            sharpened[edge.run] = replace(run, last=max(run.first, min(row, latest)))
    return sharpened


def _free_edges(runs: list[Run]) -> list[_Edge]:
    """Return the edges that touch no other run, with all starts before all ends.

    Where one run leads into the next, the rows on both sides of the edge are shifted, so its exact
    place does not matter.
    """
    firsts = {run.first for run in runs}
    lasts = {run.last for run in runs}
    starts = [_Edge(n, run.first, 1) for n, run in enumerate(runs) if run.first - 1 not in lasts]
    ends = [_Edge(n, run.last, -1) for n, run in enumerate(runs) if run.last + 1 not in firsts]
    return starts + ends


def _rows_around(edge: _Edge) -> Rows:
    """Return the rows near an edge, in order from outside the run to inside it."""
    return edge.row + edge.inwards * np.arange(-EDGE_ROWS, EDGE_ROWS)


def _gains_from_shifting(
    edges: list[_Edge], runs: list[Run], shards: list[Shard], start: int, size: int
) -> NDArray[np.float32] | None:
    """Return how much better each row near each edge fits when shifted, as [edges, rows].

    Return None if the origin has too few other pairs to learn a lexicon from.
    """
    # Each row near an edge is paired with its partner under the shift. The row is taken as a source
    # or as a target, whichever puts that partner further inside the run.
    near = np.array([_rows_around(edge) for edge in edges])
    offsets = np.array([[runs[edge.run].offset] for edge in edges])
    points_inwards = np.array([[edge.inwards] for edge in edges]) * offsets > 0
    shifted_src = np.where(points_inwards, near, near - offsets)
    shifted_tgt = shifted_src + offsets
    lower, higher = np.sort([shifted_src, shifted_tgt], axis=0)
    is_in_origin = (lower >= 0) & (higher < size)

    # The lexicon must not learn from the rows that it is to judge.
    sample_src, sample_tgt = _lined_up_sample(runs, size)
    judged_rows = np.concatenate([shifted_src, shifted_tgt]).ravel()
    may_teach = ~np.isin(sample_src, judged_rows) & ~np.isin(sample_tgt, judged_rows)
    if may_teach.sum() < MIN_LEXICON_PAIRS:
        return None
    rows = np.unique(np.concatenate([sample_src, sample_tgt, judged_rows]).clip(0, size - 1))
    text = read_rows(shards, start + rows)
    src_stems, tgt_stems = bag_stems(text["src"]), bag_stems(text["tgt"])

    def stems_at(src_rows: Rows, tgt_rows: Rows) -> tuple[csr_array, csr_array]:
        src_places = np.searchsorted(rows, src_rows.ravel().clip(0, size - 1))
        tgt_places = np.searchsorted(rows, tgt_rows.ravel().clip(0, size - 1))
        return src_stems[src_places], tgt_stems[tgt_places]

    lexicon = _learn_lexicon(*stems_at(sample_src[may_teach], sample_tgt[may_teach]))

    def fit(src_rows: Rows, tgt_rows: Rows) -> NDArray[np.float32]:
        evidence = lexicon.evidence(*stems_at(src_rows, tgt_rows), np.zeros(near.size, np.int32))
        support, doubt = evidence.sum(1).T[:2]
        return (support - 2 * doubt).reshape(near.shape)

    gains = fit(shifted_src, shifted_tgt) - fit(near, near)
    return np.where(is_in_origin, gains.clip(-MAX_GAIN, MAX_GAIN), -1)


def _learn_lexicon(src: csr_array, tgt: csr_array) -> Lexicon:
    """Return a lexicon whose table for fold 0 is learned from the first pairs.

    As many pairs are used as `LEXICON_LINKS` allows.
    """
    is_affordable = np.cumsum(count_links(src, tgt)) <= LEXICON_LINKS
    # A fold's table is learned from the other folds, so all these pairs are put in fold 1.
    fold_of_pair = np.ones(is_affordable.sum(), np.int32)
    return Lexicon.fit(src[is_affordable], tgt[is_affordable], fold_of_pair, folds=2)


def _lined_up_sample(runs: list[Run], size: int) -> tuple[Rows, Rows]:
    """Return a random sample of source rows, and the target row that translates each of them."""
    src = np.random.default_rng(0).permutation(sample_rows(size, LEXICON_PAIRS, seed=0))
    tgt = src.copy()
    for run in runs:
        tgt[(src >= run.first) & (src <= run.last)] += run.offset
    inside = (tgt >= 0) & (tgt < size)
    return src[inside], tgt[inside]
