"""Count the copies of a pair. A group of copies is known by the row of its first one."""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.uint32]


def first_rows(keys: np.ndarray) -> Rows:
    """For each key, the first row that has it."""
    order, starts = _sorted_groups(keys)
    firsts = np.empty_like(starts)
    firsts[order] = order[starts]
    return firsts


def running_counts(keys: np.ndarray) -> Rows:
    """1 where a key first occurs, 2 where it occurs again, and so on."""
    order, starts = _sorted_groups(keys)
    counts = np.empty_like(starts)
    counts[order] = np.arange(1, len(keys) + 1, dtype=np.uint32) - starts
    return counts


def _sorted_groups(keys: np.ndarray) -> tuple[np.ndarray, Rows]:
    """The order that sorts the keys, and for each place in it where its group starts."""
    order = np.argsort(keys, kind="stable")
    in_order = keys[order]
    starts = np.arange(len(keys), dtype=np.uint32)
    starts[1:][in_order[1:] == in_order[:-1]] = 0
    return order, np.maximum.accumulate(starts)
