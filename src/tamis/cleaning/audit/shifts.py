"""Find runs of lines that are shifted against each other.

A sentence's *outline* is its length, its numbers of words, commas and digits, whether it has a
bracket or a quote, and its final punctuation mark. A sentence and its translation have about the
same outline. In a shifted run, each source's outline fits the target a fixed number of rows away
far better than the target in its own row. This test needs no model, so it works even when most of a
corpus is shifted.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.cleaning.measures.lengths import length, words

Floats = NDArray[np.float32]

# The search looks for a source's target at most this many rows away.
MAX_OFFSET = 2000
# Rows are judged in windows of this size.
WINDOW = 48
# After this many windows in a row with no offset found, only near offsets are tried,
MISSES_BEFORE_NEAR_SEARCH = 3
NEAR_OFFSET = 8
# but all offsets are tried again once in this many windows.
WIDE_SEARCH_EVERY = 32
# The targets this many rows away show how well a source fits an unrelated sentence.
UNRELATED_OFFSETS = (-11, -5, 7, 13)
# Evidence is a mean gain in fit, in standard errors. A window counts as aligned if its evidence
# reaches a threshold. That threshold depends on the corpus, and lies between these two values.
ALIGNED_EVIDENCE = 3.5
MIN_ALIGNED_EVIDENCE = 1.0
# An offset needs this much evidence in one window to be followed, and this much over its whole run.
WINDOW_EVIDENCE = 3.0
RUN_EVIDENCE = 6.5
# A run's evidence is taken from at most this many rows.
EVIDENCE_ROWS = 100_000
# Only this many of a window's best offsets are tried.
CANDIDATE_OFFSETS = 3
# Windows are judged in chunks of about this many, which bounds the memory.
WINDOWS_AT_ONCE = 2000
# A run has ended once its summed gain has fallen this far from its peak.
GIVE_UP_LOSS = 60.0
# A run's edge is taken to be uncertain by this many rows.
EDGE_ROWS = 24
# A sentence's final punctuation mark is looked for in its last this many characters.
END_CHARACTERS = 8
# This numbers the kinds of final punctuation mark, in several scripts. A sentence with none gets 0.
FINAL_MARKS = {"[?？؟]": 1, "[!！]": 2, "[.。।]": 3, "[:：]": 4}
# The misfit of two lengths is capped at this, so that one odd pair cannot dominate a window.
MAX_MISFIT = 4.0


@dataclass(frozen=True)
class Run:
    """A run is a range of shifted rows. They count from 0, and both ends are included."""

    first: int
    last: int
    offset: int  # Source row n is translated by target row n + offset.


def outline(side: str) -> list[pl.Expr]:
    """Return the columns of a side's outline, such as `src_length`, as 16-bit integers."""
    text = pl.col(side)
    end = text.str.tail(END_CHARACTERS)
    endings = [
        pl.when(end.str.contains(rf"{mark}\W*$")).then(kind) for mark, kind in FINAL_MARKS.items()
    ]
    traits = {
        "length": length(side),
        "words": words(side),
        "commas": text.str.count_matches("[,，、،]"),
        "digits": text.str.count_matches(r"\d"),
        "asides": text.str.contains(r"""[("«“（「]"""),
        "ending": pl.coalesce(*endings, 0),
    }
    return [
        trait.cast(pl.UInt32).clip(0, 2**16 - 1).cast(pl.UInt16).alias(f"{side}_{name}")
        for name, trait in traits.items()
    ]


class _Traits(NamedTuple):
    """These are the columns of one side's `outline`, with a value for each row."""

    length: np.ndarray
    words: np.ndarray
    commas: np.ndarray
    digits: np.ndarray
    asides: np.ndarray  # This is 1 if the sentence has an opening bracket or quote.
    ending: np.ndarray

    def at(self, rows: NDArray[np.int64]) -> "_Traits":
        """Return the traits of these rows as floats. Row numbers are clipped to the table."""
        return _Traits(*(trait.take(rows, mode="clip").astype(np.float32) for trait in self))


class Outlines:
    """The outlines of a file's two sides say how well any source row fits any target row."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.size = table.height
        self._src = _Traits(*(table[f"src_{name}"].to_numpy() for name in _Traits._fields))
        self._tgt = _Traits(*(table[f"tgt_{name}"].to_numpy() for name in _Traits._fields))
        has_both = (self._src.length > 0) & (self._tgt.length > 0)

        # Totals hardly depend on the alignment, so they give the two languages' ratio of lengths
        # even in a shifted file.
        def ratio(src: np.ndarray, tgt: np.ndarray) -> np.float32:
            return np.float32((src[has_both].sum() + 1) / (tgt[has_both].sum() + 1))

        self._length_ratio = ratio(self._src.length, self._tgt.length)
        self._word_ratio = ratio(self._src.words, self._tgt.words)

    def misfit(self, src_rows: NDArray[np.int64], tgt_rows: NDArray[np.int64]) -> Floats:
        """Return how badly these sources and targets fit, or NaN for a row outside the table.

        It is roughly the negative log-likelihood that they are translations of each other.
        """
        src, tgt = self._src.at(src_rows), self._tgt.at(tgt_rows)
        misfit = 0.8 * (src.asides != tgt.asides) + 1.5 * (src.ending != tgt.ending)
        one_has_digits = (src.digits > 0) != (tgt.digits > 0)
        misfit += 1.5 * one_has_digits + 0.5 * np.minimum(abs(src.commas - tgt.commas), 2)
        misfit += _length_misfit(src.length, tgt.length * self._length_ratio, spread=0.45)
        misfit += 0.5 * _length_misfit(src.words, tgt.words * self._word_ratio, spread=0.25)
        outside = (src_rows < 0) | (src_rows >= self.size)
        outside = outside | (tgt_rows < 0) | (tgt_rows >= self.size)
        return np.where(outside, np.nan, misfit).astype(np.float32)

    def lead(self, rows: NDArray[np.int64], offset: int) -> Floats:
        """Return how much better each source fits the target at `offset` than other nearby targets.

        In a corpus that is sorted by length, a source fits all the targets of a region well. Only
        this comparison then shows which offset is right.
        """
        around = [self.misfit(rows, (rows + offset + far) % self.size) for far in UNRELATED_OFFSETS]
        return np.mean(around, axis=0) - self.misfit(rows, rows + offset)

    def gain(self, rows: NDArray[np.int64], offset: int, towards: int) -> Floats:
        """Return how much better each row fits with the offset applied than without it.

        If `towards` is 1, each row is matched with a later row of the other side, and if it is -1,
        with an earlier row. The offset's sign then decides whether `rows` are sources or targets.
        """
        other = rows + towards * abs(offset)
        shifted = self.misfit(rows, other) if offset * towards > 0 else self.misfit(other, rows)
        return self.misfit(rows, rows) - shifted


def _length_misfit(src: Floats, tgt: Floats, spread: float) -> Floats:
    """Return how badly two lengths fit. `tgt` must be scaled to the source language already.

    `spread` is the usual difference between the square roots of the two lengths.
    """
    # The difference of two lengths grows with their square root (Gale and Church, 1993). So the
    # difference of their square roots is about as large for long sentences as for short ones.
    gap = (np.sqrt(src) - np.sqrt(tgt)) / spread
    return np.minimum(2.5 * np.log1p(gap**2 / 4), MAX_MISFIT)


def find_runs(table: pl.DataFrame) -> list[Run]:
    """Return the shifted runs of one file. `table` has both sides' outlines, in line order."""
    if table.height < WINDOW:
        return []
    outlines = Outlines(table)
    runs: list[Run] = []
    misses = 0  # This many windows in a row were searched in vain.
    previous_start = -WINDOW
    for start in _doubtful_windows(outlines):
        if runs and start + WINDOW // 2 <= runs[-1].last:
            continue
        misses = misses + 1 if start - previous_start <= WINDOW else 0
        previous_start = start
        is_wide = misses < MISSES_BEFORE_NEAR_SEARCH or misses % WIDE_SEARCH_EVERY == 0
        reach = MAX_OFFSET if is_wide else NEAR_OFFSET
        if run := _run_through(outlines, start, reach):
            _append(runs, run)
            previous_start = -WINDOW
    return runs


def _evidence(gains: Floats) -> Floats:
    """Return the mean gain along the last axis, in standard errors. A NaN counts as no gain."""
    gains = np.nan_to_num(gains)
    return gains.sum(-1) / np.sqrt(gains.shape[-1] * (gains.var(-1) + 0.1))


def _doubtful_windows(outlines: Outlines) -> list[int]:
    """Return the starts of the windows whose pairs fit no better than unrelated ones."""
    starts = np.minimum(np.arange(0, outlines.size, WINDOW), outlines.size - WINDOW)
    chunks = np.array_split(starts, 1 + len(starts) // WINDOWS_AT_ONCE)
    windows = (chunk[:, None] + np.arange(WINDOW) for chunk in chunks)
    evidence = np.concatenate([_evidence(outlines.lead(rows, 0)) for rows in windows])
    # The threshold is lower in a corpus whose outlines say little even where it is aligned.
    # Otherwise most windows would be searched in vain.
    bar = np.clip(np.quantile(evidence, 0.75) / 2, MIN_ALIGNED_EVIDENCE, ALIGNED_EVIDENCE)
    return starts[evidence < bar].tolist()


def _run_through(outlines: Outlines, start: int, reach: int) -> Run | None:
    """Return the shifted run that covers the window at `start`, or None if there is none.

    Offsets of up to `reach` rows are tried, in both directions.
    """
    rows = np.arange(start, start + WINDOW)
    reach = min(reach, outlines.size)
    offsets = np.arange(-reach, reach + 1)
    # The gains are [offsets, rows].
    gains = outlines.misfit(rows, rows) - outlines.misfit(rows[None], rows + offsets[:, None])
    for best in np.argsort(-np.nansum(gains, axis=1), kind="stable")[:CANDIDATE_OFFSETS]:
        offset = int(offsets[best])
        if min(_evidence(gains[best]), _evidence(outlines.lead(rows, offset))) < WINDOW_EVIDENCE:
            continue
        # Where the rows fit neither as they stand nor at this offset, the gain is about 0. The toll
        # is a penalty on each row, which makes a run end there too.
        toll = 0.25 * float(np.nanmean(gains[best]))
        middle = start + WINDOW // 2
        first = _edge(outlines, middle + min(offset, 0), offset, toll, direction=-1)
        last = _edge(outlines, middle + max(offset, 0), offset, toll, direction=1)
        matched = np.arange(first, last - abs(offset) + 1)[:EVIDENCE_ROWS]
        sources = matched - min(offset, 0)
        run_gains = outlines.gain(matched, offset, towards=1)
        run_leads = outlines.lead(sources, offset)
        if len(matched) > 1 and min(_evidence(run_gains), _evidence(run_leads)) >= RUN_EVIDENCE:
            return Run(first, last, offset)
    return None


def _edge(outlines: Outlines, inside: int, offset: int, toll: float, direction: int) -> int:
    """Return a run's outermost row, going in `direction` from the row `inside`.

    The edge is where the cumulative sum of the gains peaks, after the penalty `toll` is taken off
    each row's gain.
    """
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
    if len(given_up):
        totals = totals[: given_up[0]]
    peak = int(totals.argmax())
    # The toll pulls the peak inwards, so the last rows are settled without it.
    low = max(0, peak - EDGE_ROWS)
    return int(rows[low + np.cumsum(gains[low : peak + EDGE_ROWS]).argmax()])


def _append(runs: list[Run], run: Run) -> None:
    """Add a run to the list, and drop, join or cut the earlier runs that it overlaps or nears.

    So the runs stay in order and apart, with no gap where one shift follows another.
    """
    while runs and run.first <= runs[-1].first:
        runs.pop()
    if runs and run.first <= runs[-1].last + EDGE_ROWS:
        previous = runs.pop()
        if previous.offset == run.offset:
            run = replace(run, first=previous.first)
        else:
            runs.append(replace(previous, last=run.first - 1))
    runs.append(run)
