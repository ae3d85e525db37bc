"""Decide which examples make up each update, and how an update is split into batches."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tamis.tokens.arrays import Indices

# An epoch is yielded in chunks of this many examples, so that the lengths of only one chunk are in
# memory at a time.
LOOKAHEAD = 65_536


def shuffled_updates(
    lengths: Callable[[Indices], Indices],
    stretches: Sequence[tuple[int, float]],
    goals: Iterable[int],
    seed: int,
) -> Iterator[Indices]:
    """Yield the indices of each update's examples, from one shuffled epoch after another.

    `goals` has, for each update, the total of tokens that the run should have seen by its end. The
    update ends with the example that reaches that total. `lengths` returns the token counts of
    examples. `stretches` divides all examples into consecutive ranges, each given as (number of
    examples, sampling weight).
    """
    chunks = _shuffled_passes(stretches, seed)
    waiting = np.empty(0, np.int64)  # the examples that are in no update yet
    totals = np.empty(0, np.int64)  # the run's token count after each waiting example
    queued_tokens = 0
    for goal in goals:
        while queued_tokens < goal or len(waiting) == 0:
            rows = next(chunks)
            waiting = np.concatenate([waiting, rows])
            totals = np.concatenate([totals, queued_tokens + np.cumsum(lengths(rows))])
            queued_tokens = int(totals[-1])
        taken = int(np.searchsorted(totals, goal)) + 1
        yield waiting[:taken]
        waiting, totals = waiting[taken:], totals[taken:]


def _shuffled_passes(stretches: Sequence[tuple[int, float]], seed: int) -> Iterator[Indices]:
    """Yield the examples of one epoch after another, in chunks. Each epoch is shuffled anew."""
    for pass_number in itertools.count():
        order = _one_pass(stretches, np.random.default_rng([seed, pass_number]))
        for start in range(0, len(order), LOOKAHEAD):
            yield order[start : start + LOOKAHEAD].astype(np.int64)
        del order  # Only this array grows with the corpus, so it is freed before the next is made.


def _one_pass(stretches: Sequence[tuple[int, float]], random: np.random.Generator) -> Indices:
    """Return the shuffled examples of one epoch, each repeated as its sampling weight says.

    `stretches` has (number of examples, weight) for consecutive ranges of examples. With a weight
    of 2.5, every example of a range comes twice, and a random half of them a third time.
    """
    parts = []
    first = 0
    for size, weight in stretches:
        repeats, extra = divmod(max(1, round(size * weight)), size)
        parts += [np.arange(first, first + size, dtype=np.uint32)] * repeats
        if extra:
            parts.append(first + random.choice(size, extra, replace=False).astype(np.uint32))
        first += size
    order = parts[0] if len(parts) == 1 else np.concatenate(parts)
    random.shuffle(order)
    return order  # type: ignore[return-value]


def deal(sizes: Indices, piles: int) -> Indices:
    """Divide items among piles of nearly equal total size, and return each item's pile.

    The items are taken from the largest down, and each goes onto the pile with the lowest total so
    far. So the piles also get a similar mix of sizes.
    """
    heap = [(0, pile) for pile in range(piles)]  # (height, pile), with the lowest pile first
    pile_of_item = np.empty_like(sizes)
    for item in np.argsort(-sizes, kind="stable").tolist():
        height, pile = heap[0]
        heapq.heapreplace(heap, (height + int(sizes[item]), pile))
        pile_of_item[item] = pile
    return pile_of_item


def into_batches(rows: Indices, sizes: Indices, batch_tokens: int, processes: int) -> list[Indices]:
    """Split an update's examples into even batches of about `batch_tokens` at most.

    Every process gets the same number of batches, unless there are too few examples for that.
    """
    batches_per_process = math.ceil(int(sizes.sum()) / (batch_tokens * processes))
    batch_count = min(batches_per_process * processes, len(rows))
    longest_first = np.argsort(-sizes, kind="stable")
    rows = rows[longest_first]
    if batch_count == 1:
        return [rows]
    batch_of_row = deal(sizes[longest_first], batch_count)
    return [rows[batch_of_row == batch] for batch in range(batch_count)]
