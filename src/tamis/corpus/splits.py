"""Hold valid and test sets out of a corpus that comes without them."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.corpus.matching import lottery_number, sentence_key, shares_a_sentence_with
from tamis.corpus.settings import CorpusSettings
from tamis.corpus.tables import read_batches, read_rows
from tamis.errors import UserError

HELD_OUT_SPLITS = ("valid", "test")
# Perplexity needs a whole pair in memory at once, at a cost that grows with its square.
MAX_HELD_OUT_BYTES = 10_000
FITS_HELD_OUT = pl.all_horizontal(pl.col("src", "tgt").str.len_bytes() <= MAX_HELD_OUT_BYTES)
SCORABLE = FITS_HELD_OUT & pl.all_horizontal(pl.col("src", "tgt") != "")
# No one source or component may make up more of a set than this.
MAX_GROUP_SHARE = 0.25


def draw_by_source(table: Path, split: str, corpus: CorpusSettings) -> NDArray[np.int64]:
    """Sorted numbers of the rows to hold out. A source's translations stay together.

    A source's own text decides whether it is drawn, so the order of the corpus plays no part.
    """
    tickets = np.concatenate([_tickets(batch, corpus.seed) for batch in read_batches(table)])
    size = corpus.held_out.size(len(tickets))
    in_draw = tickets % len(HELD_OUT_SPLITS) == HELD_OUT_SPLITS.index(split)
    # Ten times what is needed leaves room for the groups that turn out unfit.
    shortlist = np.unique(tickets[in_draw])[: 10 * size]
    rows = np.flatnonzero(np.isin(tickets, shortlist))
    candidates = (
        pl.concat(read_rows(table, rows))
        .with_columns(row=rows, ticket=tickets[rows])
        .filter(SCORABLE)
        .unique(["src", "tgt"], keep="first", maintain_order=True)
    )
    drawn = _first_groups(candidates, size)
    if drawn.is_empty():
        raise UserError(
            f"The corpus has too few different pairs to hold out a {split} set "
            f"({len(tickets):,} in all). Add pairs, or name files in corpus.files.{split}."
        )
    return np.sort(drawn["row"].to_numpy())


def draw_by_origin(pairs: pl.DataFrame, corpus: CorpusSettings) -> dict[str, pl.DataFrame]:
    """Split by whole origins. Held-out pairs are new, distinct and really translated."""
    size = corpus.held_out.size(pairs.height)
    tickets = {origin: lottery_number(origin, corpus.seed) for origin in pairs["origin"].unique()}
    pairs = pairs.with_columns(
        ticket=pl.col("origin").replace_strict(tickets, return_dtype=pl.UInt64)
    )
    fresh = pairs.filter(
        SCORABLE, ~_sentence_in_other_origin(), pl.col("src") != pl.col("tgt")
    ).filter(sentence_key("src").is_first_distinct())
    splits = {}
    for split in HELD_OUT_SPLITS:
        drawn = _first_groups(fresh, size)
        is_left = ~pl.col("origin").is_in(drawn["origin"].implode())
        pairs, fresh = pairs.filter(is_left), fresh.filter(is_left)
        splits[split] = drawn.drop("ticket")
    splits["train"] = pairs.drop("ticket")
    # What is left to catch here is a source that another origin has as a target.
    in_train = shares_a_sentence_with(splits["train"])
    for split in HELD_OUT_SPLITS:
        splits[split] = splits[split].filter(~in_train)
    if any(table.is_empty() for table in splits.values()):
        raise UserError(
            f"The demo has too few {corpus.src}-{corpus.tgt} pairs to hold out valid and test "
            "sets. Choose another language, or another corpus.preset."
        )
    return splits


def _sentence_in_other_origin() -> pl.Expr:
    return pl.any_horizontal(
        pl.col("origin").n_unique().over(sentence_key(side)) > 1 for side in ("src", "tgt")
    )


def _tickets(batch: pl.DataFrame, seed: int) -> NDArray[np.uint64]:
    keys = batch.select(sentence_key("src")).to_series()
    return np.fromiter((lottery_number(key, seed) for key in keys), np.uint64, batch.height)


def _first_groups(candidates: pl.DataFrame, size: int) -> pl.DataFrame:
    """The groups with the lowest tickets, until they hold `size` pairs."""
    group_size = pl.col("len")
    chosen = (
        candidates.group_by("ticket")
        .len()
        .filter(group_size <= pl.max_horizontal(MAX_GROUP_SHARE * size, group_size.min()))
        .sort("ticket")
        .filter(group_size.cum_sum() - group_size < size)
    )
    return candidates.filter(pl.col("ticket").is_in(chosen["ticket"].implode()))
