"""Bring together the rows of all shards that share a key, and send a result back to each row.

This is a shuffle through files, as in MapReduce. A shard's task calls `ask`, which writes the
shard's rows to a file, sorted by partition. A partition's task reads its *section* of each such
file, and writes an *answer* (a result) for each row in the same order. Identical rows within a
shard are sent only once, so a pair with millions of copies does not overload its partition.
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

# A partition is meant to have about this many rows.
PARTITION_ROWS = 500_000
# Each shard reads a file of every partition, so their number is capped. For a larger table, each
# partition gets more rows instead.
MAX_PARTITIONS = 256
# This is the file of a partition's answers.
ANSWERS = "answers"
# This is the suffix of the file that says which answer belongs to each of a shard's rows.
PLACES = "-places.npy"
# The bounds of a file's sections are 64-bit integers.
BOUND_BYTES = 8


def partitions_for(shards: Sequence[Shard]) -> int:
    """Return the number of partitions that suits a table of this size."""
    return min(max(1, math.ceil(total_rows(shards) / PARTITION_ROWS)), MAX_PARTITIONS)


def ask(rows: pl.DataFrame, start: int, partitions: int, path: Path) -> None:
    """Write one shard's rows to `path`, grouped by partition, for `answer_partitions` to read.

    `rows` must have only numbers, without nulls. Its column `key` decides each row's partition.
    `start` is the index of the shard's first row in the whole table.
    """
    # For each row, find the first identical row, and the number of identical rows before it.
    first_alike = np.arange(rows.height)
    repeats = np.zeros(rows.height, np.uint32)
    sharing_a_key = rows.with_row_index("row").filter(pl.col("key").is_duplicated())
    alike = sharing_a_key.select(
        "row",
        first=pl.col("row").first().over(rows.columns),
        repeat=pl.int_range(pl.len()).over(rows.columns),
    )
    first_alike[alike["row"]] = alike["first"]
    repeats[alike["row"]] = alike["repeat"]

    distinct = np.flatnonzero(first_alike == np.arange(rows.height))
    partition = (rows["key"].to_numpy()[distinct] % partitions).astype(np.uint16)
    distinct = distinct[np.argsort(partition, kind="stable")]
    sent = rows[distinct].with_columns(
        row=pl.Series(distinct + start, dtype=pl.UInt32),
        count=pl.Series(np.bincount(first_alike)[distinct], dtype=pl.UInt32),
    )
    _write_sections(path, sent, np.bincount(partition, minlength=partitions))

    # The answers come back in the order in which the rows were sent.
    places = np.zeros(rows.height, np.uint32)
    places[distinct] = np.arange(len(distinct))
    np.save(f"{path}{PLACES}", [places[first_alike], repeats])


@dataclass(frozen=True)
class Answers:
    """These are the partitions' answers on disk, from which each shard fetches its own."""

    _asked: Step[Any]
    _name: str
    _answered: Step[None]

    def of(self, number: int) -> pl.DataFrame:
        """Return an answer for each row that the task `number` passed to `ask`, in the same order.

        Identical rows get the same answer. The column `repeat` numbers such rows from 0.
        """
        answers, _ = _read_section(self._answered.files(ANSWERS), number)
        places, repeats = np.load(self._asked.file(number, self._name + PLACES))
        return answers[places].with_columns(repeat=repeats)


def answer_partitions(
    label: str,
    asked: Step[Any],
    name: str,
    partitions: int,
    answer: Callable[[pl.DataFrame], pl.DataFrame],
) -> Answers:
    """Run `answer` on each partition of the rows that `ask` wrote, and return the answers.

    `asked` is the step whose tasks called `ask`, and `name` is the name of the file that each
    wrote.

    `answer` gets a table that has all rows of each of its keys, and must return one row of numbers
    for each row. The table has the columns that were passed to `ask`, and two more. Identical rows
    of a shard arrive as one: `row` is the index of the first of them in the whole table, and
    `count` is their number. Rows with the same key are in the order of the whole table.
    """

    def answer_partition(partition: int, task_folder: Path) -> None:
        rows, sizes = _read_section(asked.files(name), partition)
        _write_sections(task_folder / ANSWERS, answer(rows), sizes)

    return Answers(asked, name, run_step(label, answer_partition, range(partitions)))


def _write_sections(path: Path, rows: pl.DataFrame, sizes: Iterable[int]) -> None:
    """Write rows as consecutive sections of these sizes, each of which can be read by itself.

    The file has a pickled header, then the sections' bounds in rows, and then the raw records.
    """
    records = rows.to_numpy(structured=True)
    bounds = np.cumsum([0, *sizes], dtype=np.int64)
    with path.open("wb") as stream:
        stream.write(pickle.dumps((records.dtype, len(bounds))) + bounds.tobytes())
        stream.write(records.tobytes())


def _read_section(paths: Iterable[Path], section: int) -> tuple[pl.DataFrame, list[int]]:
    """Return the rows of one section from all these files, and how many each file gave."""
    chunks = []
    for path in paths:
        with path.open("rb") as stream:
            dtype, bound_count = pickle.load(stream)
            bounds_start = stream.tell()
            records_start = bounds_start + BOUND_BYTES * bound_count
            stream.seek(bounds_start + BOUND_BYTES * section)
            first, end = struct.unpack("=2q", stream.read(2 * BOUND_BYTES))
            stream.seek(records_start + first * dtype.itemsize)
            chunks.append(stream.read((end - first) * dtype.itemsize))
    records = np.frombuffer(b"".join(chunks), dtype)
    columns = {name: np.ascontiguousarray(records[name]) for name in dtype.names}
    return pl.DataFrame(columns), [len(chunk) // dtype.itemsize for chunk in chunks]
