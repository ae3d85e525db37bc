"""Which examples make up each update, and each batch of it."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from tamis.tokens.arrays import Indices

LOOKAHEAD = 65_536


def shuffled_updates(
    lengths: Callable[[Indices], Indices],
    stretches: Sequence[tuple[int, float]],
    goals: Iterable[int],
    seed: int,
) -> Iterator[Indices]:
    """The examples of each update, pass after pass. Each takes the token count to its goal.

    `stretches` are the examples from first to last, as (how many, their weight).
    """
    stream = _shuffled_passes(stretches, seed)
    waiting = np.empty(0, np.int64)
    totals = np.empty(0, np.int64)  # tokens so far, after each waiting example
    queued = 0
    for goal in goals:
        while queued < goal or not len(waiting):
            rows = next(stream)
            waiting = np.concatenate([waiting, rows])
            totals = np.concatenate([totals, queued + np.cumsum(lengths(rows))])
            queued = int(totals[-1])
        taken = int(np.searchsorted(totals, goal)) + 1
        yield waiting[:taken]
        waiting, totals = waiting[taken:], totals[taken:]


def _shuffled_passes(stretches: Sequence[tuple[int, float]], seed: int) -> Iterator[Indices]:
    for number in count():
        order = _one_pass(stretches, np.random.default_rng([seed, number]))
        for start in range(0, len(order), LOOKAHEAD):
            yield order[start : start + LOOKAHEAD].astype(np.int64)
        del order  # it is all that grows with the corpus, so there are never two


def _one_pass(stretches: Sequence[tuple[int, float]], random: np.random.Generator) -> Indices:
    """An example comes as often as its weight says. A fraction takes a new sample each time."""
    parts, first = [], 0
    for size, weight in stretches:
        whole, extra = divmod(max(1, round(size * weight)), size)
        parts += [np.arange(first, first + size, dtype=np.uint32)] * whole
        if extra:
            parts.append(first + random.choice(size, extra, replace=False).astype(np.uint32))
        first += size
    order = parts[0] if len(parts) == 1 else np.concatenate(parts)
    random.shuffle(order)
    return order  # type: ignore[return-value]


def deal(sizes: Indices, piles: int) -> Indices:
    """A pile for each item: largest first, each onto the lowest pile.

    The piles come out even, and with the same mix of sizes.
    """
    lowest = [(0, pile) for pile in range(piles)]
    dealt = np.empty_like(sizes)
    for item in np.argsort(-sizes, kind="stable").tolist():
        height, pile = lowest[0]
        heapq.heapreplace(lowest, (height + int(sizes[item]), pile))
        dealt[item] = pile
    return dealt


def into_batches(rows: Indices, sizes: Indices, batch_tokens: int, processes: int) -> list[Indices]:
    """Batches of about `batch_tokens` at most, as many for each process if the rows suffice."""
    rounds = -(-int(sizes.sum()) // (batch_tokens * processes))
    count = min(rounds * processes, len(rows))
    order = np.argsort(-sizes, kind="stable")
    if count == 1:
        return [rows[order]]
    rows, dealt = rows[order], deal(sizes[order], count)
    return [rows[dealt == batch] for batch in range(count)]
