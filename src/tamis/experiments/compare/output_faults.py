"""Faults of an output file that make its score meaningless: slipped, moved or empty lines."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tamis.text.stems import bag_stems

MAX_OFFSET = 100
# A slip takes this many more lines that fit its offset than lines that fit their own reference.
MIN_SLIPPED_LINES = 4
MIN_GAIN = 0.1  # in the cosine of two lines' stems
UNDECIDED_TOLL = 0.3
MAX_EMPTY_SHARE = 0.1
SAMPLED_LINES = 200
MIN_FIT = 0.5  # of a line that surely translates a reference


def output_faults(outputs: Sequence[str], references: Sequence[str]) -> Iterator[str]:
    """Each goes on from the output's name. It may have more or fewer lines than the references."""
    pairs = enumerate(zip(outputs, references, strict=False), 1)
    empty = [line for line, (output, reference) in pairs if reference and not output]
    written = bag_stems(pl.Series(outputs, dtype=pl.String)).sorted_indices()
    wanted = bag_stems(pl.Series(references, dtype=pl.String)).sorted_indices()
    if slip := _first_slip(written, wanted):
        line, offset = slip
        lines = f"{abs(offset):,} line{'s' * (abs(offset) > 1)}"
        proof = f"its line {line:,} translates line {line + offset:,} of the references"
        yield f"has slipped by {lines} from line {line:,} on ({proof})"
    elif moved := _first_moved(written, wanted):
        proof = "its line {:,} translates line {:,}".format(*moved)
        yield f"is in another order than the references ({proof})"
    if len(empty) > MAX_EMPTY_SHARE * len(references):
        yield f"is empty on {len(empty):,} of {len(references):,} lines, first on line {empty[0]:,}"


def _first_moved(written: csr_array, wanted: csr_array) -> tuple[int, int] | None:
    """If most lines translate another reference, each a different one: an example of that."""
    size = min(written.shape[0], wanted.shape[0])
    rows = np.arange(0, size, 1 + size // SAMPLED_LINES)
    sizes = np.outer(np.diff(written.indptr)[rows], np.diff(wanted.indptr)).clip(1)
    fits = (written[rows] @ wanted.T).toarray() / np.sqrt(sizes)
    best, partners = fits.max(1), fits.argmax(1)
    is_moved = (best > MIN_FIT) & (best > 2 * fits[np.arange(len(rows)), rows])
    if len(set(partners[is_moved])) <= max(MIN_SLIPPED_LINES, len(rows) / 2):
        return None
    return int(rows[is_moved][0]) + 1, int(partners[is_moved][0]) + 1


def _first_slip(written: csr_array, wanted: csr_array) -> tuple[int, int] | None:
    """The first line, from 1, of a run that fits the references at one offset, and that offset."""
    outputs, references = written.shape[0], wanted.shape[0]
    sizes = [np.diff(bags.indptr).clip(1) for bags in (written, wanted)]
    offsets = sorted(range(-MAX_OFFSET, MAX_OFFSET + 1), key=abs)
    fits = np.zeros((len(offsets), outputs), np.float32)
    for fit, offset in zip(fits, offsets, strict=True):
        first, end = max(0, -offset), min(outputs, references - offset)
        if first < end:
            rows, partners = slice(first, end), slice(first + offset, end + offset)
            shared = written[rows].multiply(wanted[partners]).sum(axis=1)
            fit[rows] = shared / np.sqrt(sizes[0][rows] * sizes[1][partners])
    best = fits.max(0)
    is_elsewhere = best > fits[0] + MIN_GAIN
    fits_in_place = (fits[0] == best) & (best > 0)
    slips = []
    for fit, offset in zip(fits[1:], offsets[1:], strict=True):
        # Where references repeat, several offsets fit alike, and share the line's vote.
        votes = np.where(fits_in_place, -1.0, -UNDECIDED_TOLL)
        fitting = is_elsewhere & (fit == best)
        votes[fitting] = 1 / np.sqrt((fits[:, fitting] == best[fitting]).sum(0))
        totals = np.r_[0, np.cumsum(votes)]
        if len(ends := np.flatnonzero(totals - np.minimum.accumulate(totals) >= MIN_SLIPPED_LINES)):
            start = ends[0] - int(totals[ends[0] :: -1].argmin())
            slips.append((int(ends[0]), int(start) + 1, offset))
    return min(slips, key=lambda slip: (slip[0], abs(slip[2])))[1:] if slips else None
