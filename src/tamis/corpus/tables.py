"""Corpus tables: Parquet files with one pair a row, read and written in batches."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tamis.errors import UserError
from tamis.text import BYTE_ORDER_MARK, GAPS

FORMAT_VERSION = 1
VERSION_KEY = b"tamis.format"
BATCH_PAIRS = 100_000
PAIR_SCHEMA = pl.Schema({"src": pl.String, "tgt": pl.String, "origin": pl.String, "line": pl.Int64})


def make_pairs(
    src: Iterable[str | None], tgt: Iterable[str | None], origin: str, first_line: int = 1
) -> pl.DataFrame:
    """Number and tidy pairs as they are read. A row that is blank on both sides is no pair."""
    sides = pl.col("src", "tgt")
    return (
        pl.DataFrame({"src": src, "tgt": tgt}, schema={"src": pl.String, "tgt": pl.String})
        .lazy()
        .with_columns(
            sides.fill_null("")
            .str.replace_all(BYTE_ORDER_MARK, "", literal=True)
            .str.replace_all(GAPS, " ")
            .str.strip_chars(),
            origin=pl.lit(origin),
            line=pl.int_range(pl.len(), dtype=pl.Int64) + first_line,
        )
        .filter(pl.any_horizontal(sides != ""))
        .collect()
    )


class TableWriter:
    def __init__(self, path: Path, schema: pl.Schema = PAIR_SCHEMA) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        arrow_schema: pa.Schema = pl.DataFrame(schema=schema).to_arrow().schema
        versioned = arrow_schema.with_metadata({VERSION_KEY: str(FORMAT_VERSION)})
        self._writer = pq.ParquetWriter(path, versioned, compression="zstd")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def write(self, batch: pl.DataFrame) -> None:
        if batch.height:
            # One chunk, so that the bytes do not depend on how threads divided the work.
            self._writer.write_table(batch.rechunk().to_arrow(), row_group_size=BATCH_PAIRS)


def write_table(
    path: Path, batches: Iterable[pl.DataFrame], schema: pl.Schema = PAIR_SCHEMA
) -> None:
    with TableWriter(path, schema) as writer:
        for batch in batches:
            writer.write(batch)


def _open(path: Path) -> pq.ParquetFile:
    table = pq.ParquetFile(path)
    version = int((table.schema_arrow.metadata or {}).get(VERSION_KEY, FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has table format {version}, and this Tamis reads up to {FORMAT_VERSION}. "
            "Upgrade Tamis."
        )
    return table


def count_rows(path: Path) -> int:
    return int(_open(path).metadata.num_rows)


def read_table(path: Path) -> pl.DataFrame:
    return pl.DataFrame(_open(path).read())


def read_batches(path: Path) -> Iterator[pl.DataFrame]:
    table = _open(path)
    for group in range(table.num_row_groups):
        yield pl.DataFrame(table.read_row_group(group))


def read_rows(path: Path, rows: NDArray[np.int64]) -> Iterator[pl.DataFrame]:
    """The rows with these sorted numbers, in batches."""
    start = 0
    for batch in read_batches(path):
        low, high = np.searchsorted(rows, [start, start + batch.height])
        yield batch[rows[low:high] - start]
        start += batch.height


def sample_rows(total: int, size: int, seed: int) -> NDArray[np.int64]:
    """Sorted row numbers, drawn evenly from the whole table."""
    return np.sort(np.random.default_rng(seed).choice(total, min(size, total), replace=False))


def read_sample(path: Path, size: int, seed: int) -> pl.DataFrame:
    return pl.concat(read_rows(path, sample_rows(count_rows(path), size, seed)))
