"""Settle where a shifted run starts and ends, by what the sentences around its edges say.

Outlines find an edge to within a few lines. Once the runs are known the corpus can be lined up,
and a lexicon learned from it does better.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tamis.cleaning.audit.shifts import EDGE_ROWS, Run
from tamis.cleaning.lexicon import Lexicon, count_links
from tamis.corpus.shards import Rows, Shard, read_rows, sample_rows
from tamis.text.stems import bag_stems

LEXICON_PAIRS = 10_000
LEXICON_LINKS = 3_000_000
MIN_LEXICON_PAIRS = 300
# One pair's say, which keeps a long sentence from outvoting its neighbours.
MAX_GAIN = 10.0


def sharpen_edges(runs: list[Run], shards: list[Shard], start: int, size: int) -> list[Run]:
    """Rows count from `start` in the table, and the origin has `size` of them."""
    # Where one run leads into the next, both sides of the edge are dropped anyway.
    firsts, lasts = {run.first for run in runs}, {run.last for run in runs}
    edges = [(n, 1) for n, run in enumerate(runs) if run.first - 1 not in lasts]
    edges += [(n, -1) for n, run in enumerate(runs) if run.last + 1 not in firsts]
    if not edges:
        return runs
    # From outside the run inwards: each row near the edge, and the pair that the shift gives it.
    steps = np.arange(-EDGE_ROWS, EDGE_ROWS)
    ends = [(runs[n].first if inwards > 0 else runs[n].last, inwards) for n, inwards in edges]
    near = np.array([end + inwards * steps for end, inwards in ends])
    offsets = np.array([[runs[n].offset] for n, _ in edges])
    points_inwards = np.array([[inwards] for _, inwards in edges]) * offsets > 0
    shifted_src = np.where(points_inwards, near, near - offsets)
    shifted_tgt = shifted_src + offsets
    lower, higher = np.sort([shifted_src, shifted_tgt], axis=0)
    known = (lower >= 0) & (higher < size)

    sample_src, sample_tgt = _lined_up_sample(runs, size)
    unsure = np.concatenate([shifted_src, shifted_tgt]).ravel()
    sure = ~np.isin(sample_src, unsure) & ~np.isin(sample_tgt, unsure)
    if sure.sum() < MIN_LEXICON_PAIRS:
        return runs
    rows = np.unique(np.concatenate([sample_src, sample_tgt, unsure]).clip(0, size - 1))
    text = read_rows(shards, start + rows)
    src, tgt = bag_stems(text["src"]), bag_stems(text["tgt"])

    def places(wanted: Rows) -> Rows:
        return np.searchsorted(rows, wanted.ravel().clip(0, size - 1))

    learn_src, learn_tgt = src[places(sample_src[sure])], tgt[places(sample_tgt[sure])]
    affordable = np.cumsum(count_links(learn_src, learn_tgt)) <= LEXICON_LINKS
    # All that it learns from is in fold 1, and all that it judges in fold 0.
    learned = learn_src[affordable], learn_tgt[affordable]
    lexicon = Lexicon.fit(*learned, np.ones(affordable.sum(), np.int32), folds=2)

    def fit(src_rows: Rows, tgt_rows: Rows) -> NDArray[np.float32]:
        judged = src[places(src_rows)], tgt[places(tgt_rows)], np.zeros(near.size, np.int32)
        support, doubt = lexicon.evidence(*judged).sum(1).T[:2]
        return (support - 2 * doubt).reshape(near.shape)

    gains = fit(shifted_src, shifted_tgt) - fit(near, near)
    gains = np.where(known, gains.clip(-MAX_GAIN, MAX_GAIN), -1)
    sharpened = list(runs)
    for (n, inwards), edge_rows, edge_gains in zip(edges, near, gains, strict=True):
        row = int(edge_rows[np.cumsum(edge_gains[::-1])[::-1].argmax()].clip(0, size - 1))
        if inwards > 0:
            earliest = sharpened[n - 1].last + 1 if n else 0
            sharpened[n] = replace(sharpened[n], first=max(row, earliest))
        else:
            room = sharpened[n + 1].first - 1 if n + 1 < len(runs) else row
            sharpened[n] = replace(sharpened[n], last=max(sharpened[n].first, min(row, room)))
    return sharpened


def _lined_up_sample(runs: list[Run], size: int) -> tuple[Rows, Rows]:
    src = np.random.default_rng(0).permutation(sample_rows(size, LEXICON_PAIRS, seed=0))
    tgt = src.copy()
    for run in runs:
        tgt[(src >= run.first) & (src <= run.last)] += run.offset
    inside = (tgt >= 0) & (tgt < size)
    return src[inside], tgt[inside]
