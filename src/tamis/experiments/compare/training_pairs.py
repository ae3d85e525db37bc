"""Find the pairs that one run trained on and another did not, and say why."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tamis.experiments.records import Record
from tamis.pipeline.layout import KEPT, REJECTED

# This reason is given for a pair that the other run neither kept nor rejected.
ABSENT = "not in its corpus"
EXAMPLES_PER_REASON = 2


@dataclass(frozen=True)
class OnlyIn:
    """This sums up the pairs that one run trained on and the other did not."""

    pairs: int
    reasons: dict[str, int]  # the number of pairs, by why the other run did not train on them
    origins: dict[str, int]  # the number of pairs, by where they were read
    examples: list[dict[str, Any]]


def only_in(run: Record, other: Record) -> OnlyIn:
    """Return a summary of the pairs that `run` kept for training and `other` did not.

    Pairs are matched by their text. If `run` kept two copies of a pair and `other` only one, the
    second copy is counted.
    """
    if run.md5(KEPT) == other.md5(KEPT):
        return OnlyIn(0, {}, {}, [])
    copy_number = pl.int_range(pl.len()).over("text").alias("copy")
    kept_by_other = _hashed_pairs(other, KEPT).select("text", copy_number)
    reasons = _hashed_pairs(other, REJECTED).select("text", "reason").unique("text", keep="first")
    extra = (
        _hashed_pairs(run, KEPT)
        .with_row_index("row")
        .select("row", "text", copy_number, pl.col("origin").cast(pl.Categorical))
        .join(kept_by_other, ["text", "copy"], how="anti")
        .join(reasons, "text", how="left")
        .with_columns(pl.col("reason").fill_null(ABSENT))
        .sort("row")
        .collect()
    )
    return OnlyIn(
        extra.height, _count_by(extra, "reason"), _count_by(extra, "origin"), _examples(run, extra)
    )


def _hashed_pairs(record: Record, table: Path) -> pl.LazyFrame:
    """Return one of a run's tables, with a hash of each pair in the column `text`."""
    pairs = pl.scan_parquet(record.path(table), glob=False)
    return pairs.with_columns(text=pl.struct("src", "tgt").hash())


def _count_by(pairs: pl.DataFrame, column: str) -> dict[str, int]:
    """Return how many pairs have each value of a column, the most frequent first."""
    counts = pairs.group_by(pl.col(column).cast(pl.String)).len()
    return dict(counts.sort("len", column, descending=[True, False]).rows())


def _examples(run: Record, extra: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the first few `extra` pairs for each reason, with their text from the kept table."""
    is_among_first = pl.int_range(pl.len()).over("reason") < EXAMPLES_PER_REASON
    shown = extra.filter(is_among_first).select("row", "reason")
    examples = (
        _hashed_pairs(run, KEPT)
        .with_row_index("row")
        .filter(pl.col("row").is_in(shown["row"].implode()))
        .join(shown.lazy(), "row")
        .sort("reason", "row")
        .select("reason", "origin", "line", "src", "tgt")
    )
    return examples.collect().to_dicts()
