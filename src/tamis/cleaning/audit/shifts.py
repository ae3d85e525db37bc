"""Find runs of lines that are shifted against each other.

A sentence and its translation have about the same outline: length, words, commas, digits, last
mark. In a shifted run each source's outline fits one target, always the same number of rows away,
far better than its own. That needs no model, so it works when most of a corpus is shifted too.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.cleaning.measures.lengths import length, words

Floats = NDArray[np.float32]

MAX_OFFSET = 2000
WINDOW = 48
# Where no offset is found window after window, only near ones are tried, and all now and then.
NEAR_OFFSET = 8
WIDE_SEARCH_EVERY = 32
UNRELATED_OFFSETS = (-11, -5, 7, 13)
# Evidence is in standard errors of a mean gain in fit.
ALIGNED_EVIDENCE = 3.5
MIN_ALIGNED_EVIDENCE = 1.0
WINDOW_EVIDENCE = 3.0
RUN_EVIDENCE = 6.5
EVIDENCE_ROWS = 100_000
CANDIDATE_OFFSETS = 3
# A run has ended once its summed gain has fallen this far from its peak.
GIVE_UP_LOSS = 60.0
EDGE_ROWS = 24
END_CHARACTERS = 8
# No one odd pair may count for more than this in a comparison of lengths.
MAX_MISFIT = 4.0


@dataclass(frozen=True)
class Run:
    first: int  # rows, from 0, both included
    last: int
    offset: int  # source row n is translated by target row n + offset


def outline(side: str) -> list[pl.Expr]:
    text = pl.col(side)
    marks = {"[?？؟]": 1, "[!！]": 2, "[.。।]": 3, "[:：]": 4}
    end = text.str.tail(END_CHARACTERS)
    kinds = (pl.when(end.str.contains(rf"{mark}\W*$")).then(n) for mark, n in marks.items())
    ending = pl.coalesce(*kinds, 0)
    traits = {
        "length": length(side),
        "words": words(side),
        "commas": text.str.count_matches("[,，、،]"),
        "digits": text.str.count_matches(r"\d"),
        "asides": text.str.contains(r"""[("«“（「]"""),
        "ending": ending,
    }
    small = (trait.cast(pl.UInt32).clip(0, 2**16 - 1).cast(pl.UInt16) for trait in traits.values())
    return [trait.alias(f"{side}_{name}") for name, trait in zip(traits, small, strict=True)]


class Outlines:
    def __init__(self, table: pl.DataFrame) -> None:
        self.size = table.height
        self._src = [column.to_numpy() for column in table.select("^src_.*$")]
        self._tgt = [column.to_numpy() for column in table.select("^tgt_.*$")]
        # Totals hardly depend on the alignment, so they give the languages' ratio in any case.
        has_both = (self._src[0] > 0) & (self._tgt[0] > 0)
        self._scales = [
            np.float32((src[has_both].sum() + 1) / (tgt[has_both].sum() + 1))
            for src, tgt in zip(self._src[:2], self._tgt[:2], strict=True)
        ]

    def misfit(self, src_rows: NDArray[np.int64], tgt_rows: NDArray[np.int64]) -> Floats:
        """Roughly minus the log-likelihood that these are translations. NaN outside the table."""
        src = [trait.take(src_rows, mode="clip").astype(np.float32) for trait in self._src]
        tgt = [trait.take(tgt_rows, mode="clip").astype(np.float32) for trait in self._tgt]
        misfit = 0.8 * (src[4] != tgt[4]) + 1.5 * (src[5] != tgt[5])
        misfit += 1.5 * ((src[3] > 0) != (tgt[3] > 0)) + 0.5 * np.minimum(abs(src[2] - tgt[2]), 2)
        # Lengths differ by about their root (Gale and Church, 1993), so roots differ evenly.
        for trait, spread, weight in ((0, 0.45, 1.0), (1, 0.25, 0.5)):
            gap = (np.sqrt(src[trait]) - np.sqrt(tgt[trait] * self._scales[trait])) / spread
            misfit += weight * np.minimum(2.5 * np.log1p(gap**2 / 4), MAX_MISFIT)
        outside = (src_rows < 0) | (src_rows >= self.size)
        outside = outside | (tgt_rows < 0) | (tgt_rows >= self.size)
        return np.where(outside, np.nan, misfit).astype(np.float32)

    def lead(self, rows: NDArray[np.int64], offset: int) -> Floats:
        """How much better each source fits the target at this offset than the targets around it.

        In a corpus that is sorted by length, whole regions fit well, and only this tells.
        """
        around = [self.misfit(rows, (rows + offset + far) % self.size) for far in UNRELATED_OFFSETS]
        return np.mean(around, axis=0) - self.misfit(rows, rows + offset)

    def gain(self, rows: NDArray[np.int64], offset: int, towards: int) -> Floats:
        """How much better each row fits at the offset than as it stands.

        With `towards` 1 a row is matched with a later one on the other side, with -1 an earlier.
        """
        other = rows + towards * abs(offset)
        shifted = self.misfit(rows, other) if offset * towards > 0 else self.misfit(other, rows)
        return self.misfit(rows, rows) - shifted


def find_runs(table: pl.DataFrame) -> list[Run]:
    """`table` has the outlines of both sides of one file, in the file's order."""
    if table.height < WINDOW:
        return []
    outlines = Outlines(table)
    runs: list[Run] = []
    misses, previous = 0, -WINDOW
    for start in _doubtful_windows(outlines):
        if runs and start + WINDOW // 2 <= runs[-1].last:
            continue
        misses = misses + 1 if start - previous <= WINDOW else 0
        previous = start
        reach = MAX_OFFSET if misses < 3 or misses % WIDE_SEARCH_EVERY == 0 else NEAR_OFFSET
        if run := _run_through(outlines, start, reach):
            _append(runs, run)
            previous = -WINDOW
    return runs


def _evidence(gains: Floats) -> Floats:
    """Along the last axis. Rows outside the table say nothing either way."""
    gains = np.nan_to_num(gains)
    return gains.sum(-1) / np.sqrt(gains.shape[-1] * (gains.var(-1) + 0.1))


def _doubtful_windows(outlines: Outlines) -> list[int]:
    """The starts of the windows whose pairs fit no better than unrelated ones."""
    starts = np.minimum(np.arange(0, outlines.size, WINDOW), outlines.size - WINDOW)
    chunks = np.array_split(starts, 1 + len(starts) // 2000)
    windows = (some[:, None] + np.arange(WINDOW) for some in chunks)
    evidence = np.concatenate([_evidence(outlines.lead(rows, 0)) for rows in windows])
    # Where outlines say little even at their best, most windows would be searched in vain.
    bar = np.clip(np.quantile(evidence, 0.75) / 2, MIN_ALIGNED_EVIDENCE, ALIGNED_EVIDENCE)
    return starts[evidence < bar].tolist()


def _run_through(outlines: Outlines, start: int, reach: int) -> Run | None:
    rows = np.arange(start, start + WINDOW)
    reach = min(reach, outlines.size)
    offsets = np.arange(-reach, reach + 1)
    gains = outlines.misfit(rows, rows) - outlines.misfit(rows[None], rows + offsets[:, None])
    for best in np.argsort(-np.nansum(gains, axis=1), kind="stable")[:CANDIDATE_OFFSETS]:
        offset = int(offsets[best])
        if min(_evidence(gains[best]), _evidence(outlines.lead(rows, offset))) < WINDOW_EVIDENCE:
            continue
        # Where neither alignment holds, the gain is nil. A toll on each row ends a run there too.
        toll = 0.25 * float(np.nanmean(gains[best]))
        middle = start + WINDOW // 2
        first = _edge(outlines, middle + min(offset, 0), offset, toll, direction=-1)
        last = _edge(outlines, middle + max(offset, 0), offset, toll, direction=1)
        matched = np.arange(first, last - abs(offset) + 1)[:EVIDENCE_ROWS]
        sources = matched - min(offset, 0)
        proofs = (outlines.gain(matched, offset, towards=1), outlines.lead(sources, offset))
        if len(matched) > 1 and min(map(_evidence, proofs)) >= RUN_EVIDENCE:
            return Run(first, last, offset)
    return None


def _edge(outlines: Outlines, inside: int, offset: int, toll: float, direction: int) -> int:
    """The run's outermost row in one direction: where the summed gain peaks."""
    inside = int(np.clip(inside, 0, outlines.size - 1))
    room = inside + 1 if direction < 0 else outlines.size - inside
    span = 4 * WINDOW
    while True:
        rows = inside + direction * np.arange(min(span, room))
        gains = np.nan_to_num(outlines.gain(rows, offset, towards=-direction))
        totals = np.cumsum(gains - toll, dtype=np.float64)
        given_up = np.flatnonzero(np.maximum.accumulate(totals) - totals > GIVE_UP_LOSS)
        if len(given_up) or span >= room:
            break
        span *= 4
    peak = int(totals[: given_up[0] if len(given_up) else None].argmax())
    # The toll pulls the peak inwards, so the last rows are settled without it.
    low = max(0, peak - EDGE_ROWS)
    return int(rows[low + np.cumsum(gains[low : peak + EDGE_ROWS]).argmax()])


def _append(runs: list[Run], run: Run) -> None:
    """Keep runs in order and apart, with no gap where one slip follows another."""
    while runs and run.first <= runs[-1].first:
        runs.pop()
    if runs and run.first <= runs[-1].last + EDGE_ROWS:
        previous = runs.pop()
        if previous.offset == run.offset:
            run = replace(run, first=previous.first)
        else:
            runs.append(replace(previous, last=run.first - 1))
    runs.append(run)
