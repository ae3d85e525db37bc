"""Bring the rows that share a key together, wherever they are, and send each one an answer.

A shard's task `ask`s: it writes its rows in the order of their partitions. A partition's task
reads its stretch of each such file, and answers in the same order. Rows that are alike within a
shard travel as one, so a pair with millions of copies fills no partition.
"""

import math
import pickle
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.corpus.shards import Shard, total_rows
from tamis.executor.steps import Step, run_step

# Each shard reads from each partition, so past the limit partitions grow instead.
PARTITION_ROWS, MAX_PARTITIONS = 500_000, 256
ANSWERS, PLACES = "answers", "-places.npy"


def partitions_for(shards: Sequence[Shard]) -> int:
    return min(max(1, math.ceil(total_rows(shards) / PARTITION_ROWS)), MAX_PARTITIONS)


def ask(rows: pl.DataFrame, start: int, partitions: int, path: Path) -> None:
    """`rows` has only numbers, without nulls, among them a `key`."""
    first = np.arange(rows.height)
    several = rows.with_row_index("row").filter(pl.col("key").is_duplicated())
    alike = several.select(
        "row",
        first=pl.col("row").first().over(rows.columns),
        repeat=pl.int_range(pl.len()).over(rows.columns),
    )
    first[alike["row"]] = alike["first"]
    distinct = np.flatnonzero(first == np.arange(rows.height))
    partition = (rows["key"].to_numpy()[distinct] % partitions).astype(np.uint16)
    distinct = distinct[np.argsort(partition, kind="stable")]
    sent = rows[distinct].with_columns(
        row=pl.Series(distinct + start, dtype=pl.UInt32),
        count=pl.Series(np.bincount(first)[distinct], dtype=pl.UInt32),
    )
    places, repeats = np.zeros((2, rows.height), np.uint32)
    repeats[alike["row"]] = alike["repeat"]
    places[distinct] = np.arange(len(distinct))
    _write(path, sent, np.bincount(partition, minlength=partitions))
    np.save(f"{path}{PLACES}", [places[first], repeats])


@dataclass(frozen=True)
class Answers:
    _asked: Step[Any]
    _name: str
    _answered: Step[None]

    def of(self, number: int) -> pl.DataFrame:
        """For each row that a task asked with. `repeat` numbers those that went as one."""
        answers, _ = _read(self._answered.files(ANSWERS), number)
        places, repeats = np.load(self._asked.file(number, self._name + PLACES))
        return answers[places].with_columns(repeat=repeats)


def answered(
    label: str,
    asked: Step[Any],
    name: str,
    partitions: int,
    answer: Callable[[pl.DataFrame], pl.DataFrame],
) -> Answers:
    """`answer` gets whole groups of a `key`, and returns a row of numbers for each row.

    Its rows have the columns that were asked with, the `row` of the first that each stands for,
    and their `count`. Within a group they are in the order of the table.
    """

    def work(partition: int, own: Path) -> None:
        rows, sizes = _read(asked.files(name), partition)
        _write(own / ANSWERS, answer(rows), sizes)

    return Answers(asked, name, run_step(label, work, range(partitions)))


def _write(path: Path, rows: pl.DataFrame, sizes: Iterable[int]) -> None:
    records, ends = rows.to_numpy(structured=True), np.cumsum([0, *sizes], dtype=np.int64)
    with path.open("wb") as stream:
        stream.write(pickle.dumps((records.dtype, len(ends))) + ends.tobytes())
        stream.write(records.tobytes())


def _read(paths: Iterable[Path], stretch: int) -> tuple[pl.DataFrame, list[int]]:
    found = []
    for path in paths:
        with path.open("rb") as stream:
            kind, ends = pickle.load(stream)
            start = stream.tell()
            stream.seek(start + 8 * stretch)
            first, end = struct.unpack("=2q", stream.read(16))
            stream.seek(start + 8 * ends + first * kind.itemsize)
            found.append(stream.read((end - first) * kind.itemsize))
    records = np.frombuffer(b"".join(found), kind)
    columns = {name: np.ascontiguousarray(records[name]) for name in kind.names}
    return pl.DataFrame(columns), [len(each) // kind.itemsize for each in found]
