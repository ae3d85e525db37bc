"""Find the faults that make an output file's score meaningless: shifted, moved or empty lines.

The *fit* of an output line to a reference is the cosine similarity of their sets of word stems. A
*slip* is a run of output lines that are all shifted against the references by the same offset.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tamis.text.stems import bag_stems

# Slips of up to this many lines are looked for, in both directions.
MAX_OFFSET = 100
# A run of lines is a slip once its votes add up to this much. A line gives up to +1 if it fits best
# at the slip's offset, and -1 if it fits its own reference best.
MIN_SLIPPED_LINES = 4
# A line votes for an offset only if its fit there exceeds the fit to its own reference by this.
MIN_GAIN = 0.1
# A line that votes for neither the offset nor its own reference counts this much against a slip.
UNDECIDED_TOLL = 0.3
MAX_EMPTY_SHARE = 0.1
# At most this many lines are compared with every reference, to find a file in another order.
SAMPLED_LINES = 200
# An output line whose fit to a reference is above this is taken to be its translation.
MIN_FIT = 0.5


class _Slip(NamedTuple):
    """A slip is a run of output lines that fit the references at one offset."""

    first_line: int  # counted from 1
    offset: int  # from an output's line to the reference that it translates
    proved_at: int  # the line at which the run has gathered enough votes


def output_faults(outputs: Sequence[str], references: Sequence[str]) -> list[str]:
    """Return the faults of an output file, such as "is empty on 40 of 100 lines, first on line 3".

    The caller puts the file's name in front. The file may have more or fewer lines than the
    references.
    """
    output_stems = bag_stems(pl.Series(outputs, dtype=pl.String)).sorted_indices()
    reference_stems = bag_stems(pl.Series(references, dtype=pl.String)).sorted_indices()
    faults = []
    if slip := _first_slip(output_stems, reference_stems):
        line, distance = slip.first_line, abs(slip.offset)
        amount = "1 line" if distance == 1 else f"{distance:,} lines"
        proof = f"its line {line:,} translates line {line + slip.offset:,} of the references"
        faults.append(f"has slipped by {amount} from line {line:,} on ({proof})")
    elif moved := _first_moved(output_stems, reference_stems):
        line, reference_line = moved
        proof = f"its line {line:,} translates line {reference_line:,}"
        faults.append(f"is in another order than the references ({proof})")

    pairs = enumerate(zip(outputs, references, strict=False), 1)
    empty = [line for line, (output, reference) in pairs if reference and not output]
    if len(empty) > MAX_EMPTY_SHARE * len(references):
        faults.append(
            f"is empty on {len(empty):,} of {len(references):,} lines, first on line {empty[0]:,}"
        )
    return faults


def _first_moved(output_stems: csr_array, reference_stems: csr_array) -> tuple[int, int] | None:
    """Return the numbers of a misplaced output line and of its real reference, counted from 1.

    Return None unless the file is in another order. It is taken to be so if most of the sampled
    lines clearly fit some other reference than their own, and each a different reference.
    """
    size = min(output_stems.shape[0], reference_stems.shape[0])
    rows = np.arange(0, size, 1 + size // SAMPLED_LINES)
    sizes = np.outer(np.diff(output_stems.indptr)[rows], np.diff(reference_stems.indptr)).clip(1)
    fits = (output_stems[rows] @ reference_stems.T).toarray() / np.sqrt(sizes)  # [rows, references]
    best_fits = fits.max(1)
    partners = fits.argmax(1)
    fits_in_place = fits[np.arange(len(rows)), rows]
    is_moved = (best_fits > MIN_FIT) & (best_fits > 2 * fits_in_place)
    if len(set(partners[is_moved])) <= max(MIN_SLIPPED_LINES, len(rows) / 2):
        return None
    return int(rows[is_moved][0]) + 1, int(partners[is_moved][0]) + 1


def _first_slip(output_stems: csr_array, reference_stems: csr_array) -> _Slip | None:
    """Return the slip that is proved earliest in the file, or None if there is none."""
    offsets = sorted(range(-MAX_OFFSET, MAX_OFFSET + 1), key=abs)  # 0 comes first
    fits = _fits_by_offset(output_stems, reference_stems, offsets)
    best = fits.max(0)
    is_best_elsewhere = best > fits[0] + MIN_GAIN
    is_best_in_place = (fits[0] == best) & (best > 0)
    slips = []
    for fit, offset in zip(fits[1:], offsets[1:], strict=True):
        votes = np.where(is_best_in_place, -1.0, -UNDECIDED_TOLL)
        is_best_here = is_best_elsewhere & (fit == best)
        # Where references repeat, several offsets fit alike, and share the line's vote.
        tied_offsets = (fits[:, is_best_here] == best[is_best_here]).sum(0)
        votes[is_best_here] = 1 / np.sqrt(tied_offsets)
        # The best run of lines that ends at a given line starts where the running total was lowest.
        # Its votes are the rise of the total since then.
        totals = np.r_[0, np.cumsum(votes)]
        ends = np.flatnonzero(totals - np.minimum.accumulate(totals) >= MIN_SLIPPED_LINES)
        if len(ends):
            end = int(ends[0])
            start = end - int(totals[end::-1].argmin())
            slips.append(_Slip(first_line=start + 1, offset=offset, proved_at=end))
    return min(slips, key=lambda slip: (slip.proved_at, abs(slip.offset)), default=None)


def _fits_by_offset(
    output_stems: csr_array, reference_stems: csr_array, offsets: Sequence[int]
) -> NDArray[np.float32]:
    """Return how well each output line fits the reference at each offset: [offsets, lines]."""
    output_count, reference_count = output_stems.shape[0], reference_stems.shape[0]
    output_sizes = np.diff(output_stems.indptr).clip(1)
    reference_sizes = np.diff(reference_stems.indptr).clip(1)
    fits = np.zeros((len(offsets), output_count), np.float32)
    for fit, offset in zip(fits, offsets, strict=True):
        first = max(0, -offset)
        end = min(output_count, reference_count - offset)
        if first < end:
            rows = slice(first, end)
            partners = slice(first + offset, end + offset)
            shared = output_stems[rows].multiply(reference_stems[partners]).sum(axis=1)
            fit[rows] = shared / np.sqrt(output_sizes[rows] * reference_sizes[partners])
    return fits
