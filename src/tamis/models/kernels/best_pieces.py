"""Find each beam's most probable pieces, in one pass over its logits.

A *tally* has what that pass knows of a row so far: in its first `LANES` columns the partial sums of
the softmax's divisor, and in the column `OFFSET` the highest logit, to which they are relative.
"""

import math

import numpy as np
import torch
from torch import Tensor

from tamis.common.compiling import Array, helper, kernel
from tamis.models.dispatch import LANES
from tamis.models.kernels.arrays import rows_of, scratch, uncleared
from tamis.models.kernels.bytes import SHIFT, TILE_COLUMNS
from tamis.models.kernels.eight_bits import (
    PANEL_ROWS,
    RightFactor,
    multiply_panel,
    round_rows,
    working_memory,
)
from tamis.models.kernels.vectors import exp, full, highest, lanes_from, load, splice, store, total

OFFSET = LANES
# A tally's columns from this one on are working memory for one vector.
SPARE = 2 * LANES
# In eight bits, logits are made for this many pieces at a time, so that they stay in the cache.
STRIP_COLUMNS = 512


@helper
def _insert(scores: Array, pieces: Array, score: float, piece: int) -> None:
    """Insert a piece into a list that is sorted by score, best first, and drop the worst piece."""
    rank = len(scores) - 1
    while rank and score > scores[rank - 1]:
        scores[rank], pieces[rank] = scores[rank - 1], pieces[rank - 1]
        rank -= 1
    scores[rank], pieces[rank] = score, piece


@helper
def _scan(
    logits: Array,
    line: int,
    first_piece: int,
    bans: Array,
    scores: Array,
    pieces: Array,
    tally: Array,
) -> None:
    """Add a line of `logits`, whose pieces start at `first_piece`, to one beam's results.

    `bans`, `scores` and `pieces` are that beam's rows, and `tally` has one row.
    """
    size = logits.shape[1]
    if not first_piece:
        scores[:] = -math.inf
        store(tally, 0, 0, full(0))
        tally[0, OFFSET] = -math.inf
    sums, offset, bound = load(tally, 0, 0), tally[0, OFFSET], scores[-1]
    for start in range(0, size, LANES):
        at = min(start, size - LANES)
        vector = load(logits, line, at)
        if at < start:  # The last vector overlaps the one before.
            vector = splice(full(-math.inf), start - at, vector)
        # Few logits reach the worst of the best so far, and only those can be a new highest one.
        better = lanes_from(vector, bound)
        if better:
            if highest(vector) > offset:
                sums = sums * exp(full(offset - highest(vector)))
                offset = highest(vector)
            store(tally, 0, SPARE, vector)
            for lane in range(LANES):
                if better >> lane & 1:
                    piece = first_piece + at + lane
                    score = tally[0, SPARE + lane] + bans[piece]
                    if score > scores[-1]:
                        _insert(scores, pieces, score, piece)
            bound = scores[-1]
        sums = sums + exp(vector - full(offset))
    store(tally, 0, 0, sums)
    tally[0, OFFSET] = offset


@helper
def _normalise(scores: Array, tally: Array) -> None:
    """Turn a beam's best logits into log-probabilities, once all its logits have been scanned."""
    log_divisor = tally[0, OFFSET] + math.log(total(load(tally, 0, 0)))
    for rank in range(len(scores)):
        scores[rank] -= log_divisor


@kernel
def _best(
    logits: Array, bans: Array, kinds: Array, scores: Array, pieces: Array, tally: Array
) -> None:
    """Fill `scores` and `pieces` with each row's best allowed log-probabilities and their ids.

    Row i may not have the pieces that `bans[kinds[i]]` rules out.
    """
    for row in range(len(logits)):
        _scan(logits, row, 0, bans[kinds[row]], scores[row], pieces[row], tally)
        _normalise(scores[row], tally)


@kernel
def _project_and_best(
    states: Array,
    words: Array,
    steps: Array,
    bans: Array,
    kinds: Array,
    scores: Array,
    pieces: Array,
    panel: Array,
    tile: Array,
    row_steps: Array,
    strip: Array,
    tallies: Array,
) -> None:
    """Do as `_best` does, with the logits that `states` and an eight-bit projection give."""
    size = steps.shape[1]
    strips = max(1, size // STRIP_COLUMNS)
    for first in range(0, len(states), PANEL_ROWS):
        count = min(PANEL_ROWS, len(states) - first)
        round_rows(panel, row_steps, states, first, count, SHIFT)
        for number in range(strips):
            start = number * STRIP_COLUMNS
            end = size if number == strips - 1 else start + STRIP_COLUMNS
            logits = strip[:count, : end - start]
            of_strip = words[start // TILE_COLUMNS : (end - 1) // TILE_COLUMNS + 1]
            multiply_panel(logits, panel, row_steps, of_strip, steps[:, start:], tile)
            for line in range(count):
                row, tally = first + line, tallies[line:]
                _scan(logits, line, start, bans[kinds[row]], scores[row], pieces[row], tally)
        for line in range(count):
            _normalise(scores[first + line], tallies[line:])


def top_allowed(
    rows: Tensor, bans: Tensor, kinds: Tensor, count: int, projection: RightFactor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the log-probabilities and ids of each row's best allowed pieces: [rows, count].

    This is the kernel's form of `best_pieces`, which describes the arguments. `rows` are logits, or
    the states that `projection` turns into logits.
    """
    shape = len(rows), count
    results = np.empty(shape, np.float32), np.zeros(shape, np.int64)
    rules = rows_of(bans), rows_of(kinds)[0]
    if projection:
        memory = working_memory(rows.shape[1])
        # The last strip takes the remaining pieces too. The odd length spreads the cache's load.
        strip = uncleared(np.float32, PANEL_ROWS, 2 * STRIP_COLUMNS + LANES)
        tallies = scratch(PANEL_ROWS, SPARE + LANES)
        _project_and_best(rows_of(rows), *projection, *rules, *results, *memory, strip, tallies)
    else:
        _best(rows_of(rows), *rules, *results, scratch(1, SPARE + LANES))
    scores, pieces = map(torch.from_numpy, results)
    return scores, pieces
