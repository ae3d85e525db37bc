"""Work on a table shard by shard. A task reads one shard, and may write a shard of a new table."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.corpus.splicing import splice
from tamis.corpus.tables import PAIR_SCHEMA, count_rows, open_table, write_table
from tamis.errors import UserError
from tamis.executor.steps import run_step

Rows = NDArray[np.int64]  # row numbers, from 0

# This is the file in which a task leaves its part of a new table.
PART = "part"
NO_ROWS: Rows = np.empty(0, np.int64)
# Row numbers are stored in 32 bits.
MAX_ROWS = 2**32 - 1
_reading_footer = Lock()


@dataclass
class Table:
    """This is a Parquet file whose row groups are read one at a time.

    Each process reads the Parquet footer only once, since reading it takes seconds for a table of a
    billion pairs.
    """

    path: Path
    _footer: Any = field(default=None, repr=False)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Pickle only the path, so that no footer is sent to a worker."""
        return Table, (self.path,)

    @property
    def footer(self) -> Any:
        """Return the file's Parquet metadata."""
        with _reading_footer:
            self._footer = self._footer or open_table(self.path).metadata
        return self._footer

    def read(self, number: int, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Return the row group with this number."""
        with open_table(self.path, self.footer) as table:
            return pl.DataFrame(table.read_row_group(number, columns, use_threads=False))


@dataclass(frozen=True)
class Shard:
    """A shard is one row group of a table."""

    table: Table
    number: int
    start: int  # the number of its first row in the table
    size: int
    # These are Parquet files of changed rows, such as repairs, each with a column `row` for the
    # index in the table. `read` applies them in order. A column that only these files have is null
    # in all unchanged rows.
    changes: tuple[Path, ...] = ()

    def read(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Return the shard's rows with `changes` applied, in all columns or only in `columns`."""
        pairs = self.table.read(self.number, columns)
        is_in_shard = pl.col("row").is_between(self.start, self.start + self.size, closed="left")
        for path in self.changes:
            changed = pl.scan_parquet(path, glob=False).filter(is_in_shard).collect()
            rows = changed.drop_in_place("row") - self.start
            nulls = pl.Series(dtype=pl.String).clear(self.size)
            updated_columns = []
            for new_values in changed:
                if columns is None or new_values.name in columns:
                    column = pairs.get_column(new_values.name, default=nulls.alias(new_values.name))
                    updated_columns.append(column.clone().scatter(rows, new_values))
            pairs = pairs.with_columns(updated_columns)
        return pairs

    def among(self, rows: Rows) -> Rows:
        """Return those of the table's row numbers that are in this shard, relative to its start.

        `rows` must be sorted.
        """
        low, high = np.searchsorted(rows, [self.start, self.start + self.size])
        return rows[low:high] - self.start

    def share(self, share: float) -> int:
        """Return how many rows to take from this shard, to take the fraction `share` of the table.

        The number is rounded so that the numbers of all shards add up to that fraction of the
        table.
        """
        return round(share * (self.start + self.size)) - round(share * self.start)


def shards_of(path: Path, *changes: Path) -> list[Shard]:
    """Return the shards of a table. `changes` are files of changed rows, as in `Shard.changes`."""
    table = Table(path.absolute())
    if table.footer.num_rows > MAX_ROWS:
        raise UserError(f"{path} has over {MAX_ROWS:,} pairs, which is the limit. Split it.")
    changes = tuple(change.absolute() for change in changes if count_rows(change))
    shards = []
    start = 0
    for number in range(table.footer.num_row_groups):
        size = table.footer.row_group(number).num_rows
        shards.append(Shard(table, number, start, size, changes))
        start += size
    return shards


def total_rows(shards: Iterable[Shard]) -> int:
    """Return the number of rows in all these shards."""
    return sum(shard.size for shard in shards)


def join_parts(parts: Sequence[Path], path: Path) -> None:
    """Join Parquet files into one table. Empty files are skipped, and may have other columns."""
    if parts:
        filled_parts = [part for part in parts if count_rows(part)]
        splice(filled_parts or parts[:1], path)
    else:
        write_table(path, [])


def write_shards(
    label: str, make: Callable[[Shard], pl.DataFrame], shards: Sequence[Shard], path: Path
) -> None:
    """Write a new table of the rows that `make` returns for each shard. Each call is a task."""

    def write_part(shard: Shard, task_folder: Path) -> None:
        write_table(task_folder / PART, [make(shard)])

    # The step is kept in a variable, since its files may be deleted as soon as it is freed.
    step = run_step(label, write_part, shards)
    join_parts(step.files(PART), path)


def copy_rows(pairs: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Return a copy of these rows that shares no memory with their batch."""
    # The copy goes through Arrow, since a slice of Polars strings keeps its whole batch in memory.
    return pl.DataFrame(pairs[rows].to_arrow())


def read_rows(shards: Sequence[Shard], rows: Rows) -> pl.DataFrame:
    """Return the table's rows with these sorted numbers. Only the shards needed are read."""

    def read_from_shard(job: tuple[Shard, Rows], _: Path) -> pl.DataFrame:
        shard, shard_rows = job
        return copy_rows(shard.read(), shard_rows)

    jobs = []
    for shard in shards:
        shard_rows = shard.among(rows)
        if len(shard_rows):
            jobs.append((shard, shard_rows))
    if not jobs:
        return shards[0].read().clear() if shards else PAIR_SCHEMA.to_frame()
    return pl.concat(run_step("Sampling pairs", read_from_shard, jobs))


def sample_rows(total: int, size: int, seed: int, run: int = 1) -> Rows:
    """Return about `size` sorted row numbers below `total`, drawn at random.

    The numbers come in blocks of consecutive rows, and `run` is the length of a block.
    """
    all_runs = math.ceil(total / run)
    wanted_runs = math.ceil(min(size, total) / run)
    chosen_runs = np.random.default_rng(seed).choice(all_runs, wanted_runs, replace=False)
    starts = run * np.sort(chosen_runs)
    rows = (starts[:, None] + np.arange(run)).ravel()
    return rows[rows < total]


def draw_sample(shards: Sequence[Shard], size: int, seed: int, run: int = 1) -> pl.DataFrame:
    """Return a random sample of about `size` pairs, in the table's order.

    The pairs come in blocks of consecutive rows, and `run` is the length of a block.
    """
    return read_rows(shards, sample_rows(total_rows(shards), size, seed, run))


def read_sample(path: Path, size: int, seed: int) -> pl.DataFrame:
    """Return a random sample of up to `size` pairs from the table at this path."""
    return draw_sample(shards_of(path), size, seed)
