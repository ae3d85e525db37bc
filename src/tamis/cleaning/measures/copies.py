"""Copies, near copies and repeated targets. A group of copies is known by its first row."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.cleaning.measure import Context, Measure, Rule
from tamis.common.settings import Count

RowNumbers = NDArray[np.uint32]

# In a shorter string a number is much of the meaning: "Button 1" is no copy of "Button 2".
MIN_WORDS_OF_A_TEMPLATE = 5


def first_rows(keys: np.ndarray) -> RowNumbers:
    """For each key, the first row that has it."""
    order, starts = _sorted_groups(keys)
    firsts = np.empty_like(starts)
    firsts[order] = order[starts]
    return firsts


def running_counts(keys: np.ndarray) -> RowNumbers:
    """1 where a key first occurs, 2 where it occurs again, and so on."""
    order, starts = _sorted_groups(keys)
    counts = np.empty_like(starts)
    counts[order] = np.arange(1, len(keys) + 1, dtype=np.uint32) - starts
    return counts


def _sorted_groups(keys: np.ndarray) -> tuple[np.ndarray, RowNumbers]:
    """The order that sorts the keys, and for each place in it where its group starts."""
    order = np.argsort(keys, kind="stable")
    in_order = keys[order]
    starts = np.arange(len(keys), dtype=np.uint32)
    starts[1:][in_order[1:] == in_order[:-1]] = 0
    return order, np.maximum.accumulate(starts)


def _hash(context: Context, ending: str = "") -> pl.Expr:
    """The pairs of a corpus with a weight or a domain are copies only of each other."""
    apart = context.origins.kept_apart()
    corpus = pl.col("origin").replace_strict(apart, default=None, return_dtype=pl.String)
    return pl.struct(f"src{ending}", f"tgt{ending}", corpus).hash()


def _near_hash(_: pl.DataFrame, context: Context) -> pl.Expr:
    has_template = (pl.col("src_words") >= MIN_WORDS_OF_A_TEMPLATE) & (pl.col("src_template") != "")
    return pl.when(has_template).then(_hash(context, "_template")).otherwise(_hash(context, "_key"))


def _count_sources(targets: np.ndarray, is_first: np.ndarray) -> RowNumbers:
    distinct, sources = np.unique(targets[is_first], return_counts=True)
    return sources.astype(np.uint32)[np.searchsorted(distinct, targets)]


def _first_row(hashes: np.ndarray, _: np.ndarray) -> RowNumbers:
    return first_rows(hashes)


COPY = Measure("first_copy", lambda _, context: _hash(context), over_corpus=_first_row)
NEAR_COPY = Measure("first_near_copy", _near_hash, over_corpus=_first_row)
SOURCES = Measure("sources_per_target", lambda *_: pl.col("tgt").hash(), over_corpus=_count_sources)

DUPLICATE = Rule("duplicate", 60, COPY, "max_copies", Count, counts_copies=True, usual_share=0.5)
REPEATED_TARGET = Rule("repeated_target", 70, SOURCES, "max_sources_per_target", Count)
# It comes last, so that a pair is never dropped as the copy of one that is dropped too.
NEAR_DUPLICATE = Rule(
    "near_duplicate", 900, NEAR_COPY, "max_near_copies", Count, counts_copies=True, usual_share=0.2
)
