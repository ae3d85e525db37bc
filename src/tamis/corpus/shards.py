"""A shard is a row group of a table. Tasks read their own, and write one of a new table."""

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

Rows = NDArray[np.int64]

PART = "part"
NO_ROWS: Rows = np.empty(0, np.int64)
MAX_ROWS = 2**32 - 1
_reading_footer = Lock()


@dataclass
class Table:
    """Each process reads the footer once, since that of a billion pairs takes seconds."""

    path: Path
    _footer: Any = field(default=None, repr=False)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Table, (self.path,)

    @property
    def footer(self) -> Any:
        with _reading_footer:
            self._footer = self._footer or open_table(self.path).metadata
        return self._footer

    def read(self, number: int, columns: Sequence[str] | None = None) -> pl.DataFrame:
        with open_table(self.path, self.footer) as table:
            return pl.DataFrame(table.read_row_group(number, columns, use_threads=False))


@dataclass(frozen=True)
class Shard:
    table: Table
    number: int
    start: int
    size: int
    # Tables of new values by `row`. A column that only they have is null elsewhere.
    changes: tuple[Path, ...] = ()

    def read(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        pairs = self.table.read(self.number, columns)
        here = pl.col("row").is_between(self.start, self.start + self.size, closed="left")
        for path in self.changes:
            changed = pl.scan_parquet(path, glob=False).filter(here).collect()
            rows = changed.drop_in_place("row") - self.start
            blank = pl.Series(dtype=pl.String).clear(self.size)
            pairs = pairs.with_columns(
                pairs.get_column(new.name, default=blank.alias(new.name)).clone().scatter(rows, new)
                for new in changed
                if columns is None or new.name in columns
            )
        return pairs

    def among(self, rows: Rows) -> Rows:
        """Those of the table's sorted rows that it has, counted from its start."""
        low, high = np.searchsorted(rows, [self.start, self.start + self.size])
        return rows[low:high] - self.start

    def share(self, share: float) -> int:
        """Of its rows, rounded so that the shards' add up to the table's."""
        return round(share * (self.start + self.size)) - round(share * self.start)


def shards_of(path: Path, *changes: Path) -> list[Shard]:
    table, start, shards = Table(path.absolute()), 0, []
    if table.footer.num_rows > MAX_ROWS:
        raise UserError(f"{path} has over {MAX_ROWS:,} pairs, which is the limit. Split it.")
    changes = tuple(each.absolute() for each in changes if count_rows(each))
    for number in range(table.footer.num_row_groups):
        shards.append(Shard(table, number, start, table.footer.row_group(number).num_rows, changes))
        start += shards[-1].size
    return shards


def total_rows(shards: Iterable[Shard]) -> int:
    return sum(shard.size for shard in shards)


def join_parts(parts: Sequence[Path], path: Path) -> None:
    """Parts without rows may have other columns."""
    if parts:
        splice([part for part in parts if count_rows(part)] or parts[:1], path)
    else:
        write_table(path, [])


def write_shards(
    label: str, make: Callable[[Shard], pl.DataFrame], shards: Sequence[Shard], path: Path
) -> None:
    step = run_step(label, lambda shard, own: write_table(own / PART, [make(shard)]), shards)
    join_parts(step.files(PART), path)


def taken(pairs: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    # Through Arrow, since a slice of Polars strings keeps its whole batch in memory.
    return pl.DataFrame(pairs[rows].to_arrow())


def read_rows(shards: Sequence[Shard], rows: Rows) -> pl.DataFrame:
    """The rows with these sorted numbers."""
    wanted = [(shard, own) for shard in shards if len(own := shard.among(rows))]
    if not wanted:
        return shards[0].read().clear() if shards else PAIR_SCHEMA.to_frame()
    return pl.concat(
        run_step("Sampling pairs", lambda job, _: taken(job[0].read(), job[1]), wanted)
    )


def sample_rows(total: int, size: int, seed: int, run: int = 1) -> Rows:
    """Sorted row numbers, drawn evenly from the whole table, `run` in a row."""
    runs, wanted = (math.ceil(count / run) for count in (total, min(size, total)))
    starts = run * np.sort(np.random.default_rng(seed).choice(runs, wanted, replace=False))
    rows = (starts[:, None] + np.arange(run)).ravel()
    return rows[rows < total]


def draw_sample(shards: Sequence[Shard], size: int, seed: int, run: int = 1) -> pl.DataFrame:
    return read_rows(shards, sample_rows(total_rows(shards), size, seed, run))


def read_sample(path: Path, size: int, seed: int) -> pl.DataFrame:
    return draw_sample(shards_of(path), size, seed)
