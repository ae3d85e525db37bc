"""Corpus tables: Parquet files with one pair a row, read and written in batches."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self, cast

import polars as pl
import pyarrow.parquet as pq

from tamis.common.parallel import map_in_order
from tamis.errors import UserError, refuse_newer
from tamis.text.lines import MAX_LINE_LENGTH, too_long
from tamis.text.plurals import MANY, ONE
from tamis.text.tidying import C1_CONTROL, GAPS, INVISIBLE, tidy

FORMAT_VERSION = 1
VERSION_KEY = b"tamis.format"
BATCH_PAIRS = 50_000
PAIR_SCHEMA = pl.Schema({"src": pl.String, "tgt": pl.String, "origin": pl.String, "line": pl.Int64})
HAS_BOTH_SIDES = pl.all_horizontal(pl.col("src", "tgt") != "")
# A table with pairs from a gettext catalogue also has this column. For a form of a plural, it has
# a number that takes that form.
COUNT = "count"


def make_pairs(
    src: Iterable[str | None],
    tgt: Iterable[str | None],
    origin: str,
    lines: Iterable[int] | None = None,
    scores: pl.Series | None = None,
    counts: Sequence[float | None] | None = None,
) -> pl.DataFrame:
    """Tidy pairs as they are read. A row that is blank on both sides is no pair."""
    sides = pl.col("src", "tgt")
    pairs = pl.DataFrame({"src": src, "tgt": tgt}, schema={"src": pl.String, "tgt": pl.String})
    numbers = pl.Series(lines or range(1, pairs.height + 1), dtype=pl.Int64)
    pairs = pairs.with_columns(origin=pl.lit(origin), line=numbers)
    for line in pairs.filter(pl.any_horizontal(sides.str.len_chars() > MAX_LINE_LENGTH))["line"]:
        raise too_long(origin, line)
    if scores is not None:
        pairs = pairs.with_columns(score=scores)
    if counts is not None:
        pairs = pairs.with_columns(pl.Series(COUNT, counts, pl.Float32))
    pairs = pairs.with_columns(_tidied(pairs[side].fill_null("")) for side in ("src", "tgt"))
    return pairs.filter(pl.any_horizontal(sides != ""))


def counts_in(pairs: pl.DataFrame) -> pl.Series:
    """Return the column `COUNT`, or nulls if the table has none."""
    return pairs.get_column(COUNT, default=pl.Series(COUNT, [], pl.Float32).clear(pairs.height))


def further_counts(pairs: pl.DataFrame) -> pl.Series:
    """Return the count of each plural form that English lacks, and null for all other pairs."""
    return counts_in(pairs).replace([ONE, MANY], None)


def _tidied(texts: pl.Series) -> pl.Series:
    """As `tidy` does it."""
    rows = texts.str.contains(f"{INVISIBLE}|{GAPS}").arg_true()
    some = texts.gather(rows).str.replace_all(INVISIBLE, "")
    misread = some.str.contains(C1_CONTROL).arg_true()
    kept = pl.Series(map(tidy, some.gather(misread)), dtype=pl.String)
    some = some.str.replace_all(GAPS, " ").scatter(misread, kept)
    return texts.scatter(rows, some).str.strip_chars()


def in_full_batches(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A thousand small files would otherwise make a thousand batches for every later stage."""
    waiting: list[pl.DataFrame] = []
    size = 0
    for batch in batches:
        if size + batch.height > BATCH_PAIRS and waiting:
            yield pl.concat(waiting)
            waiting, size = [], 0
        waiting.append(batch)
        size += batch.height
    if waiting:
        yield pl.concat(waiting)


def parse_scores(written: pl.Series, lines: Sequence[int], origin: str) -> pl.Series:
    """The user's own scores. A blank cell is no score, and a decimal comma is a point."""
    written = written.str.strip_chars()
    scores = written.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    for row in (scores.is_null() & (written != "")).arg_true():
        raise UserError(
            f"{origin}, line {lines[row]}: the score {written[row][:40]!r} is not a number. "
            "Mend it, or check corpus.files.score_column."
        )
    return scores.fill_nan(None)


class TableWriter:
    """Takes its columns from the first batch, which may be empty.

    A thread compresses each batch while the next is made.
    """

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._writer: pq.ParquetWriter | None = None
        self._background = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._background:
            self.write(pl.DataFrame(schema=PAIR_SCHEMA))  # waits, and gives an empty table columns
        cast(Future[None], self._writing).result()
        cast(pq.ParquetWriter, self._writer).close()

    def write(self, batch: pl.DataFrame) -> None:
        if self._writing:
            self._writing.result()
        self._writing = self._background.submit(self._write, batch)

    def _write(self, batch: pl.DataFrame) -> None:
        # One chunk, so that the bytes do not depend on how threads divided the work.
        table = batch.rechunk().to_arrow()
        if self._writer is None:
            schema = table.schema.with_metadata({VERSION_KEY: str(FORMAT_VERSION)})
            # For sentences, a dictionary and statistics only take time.
            others = [name for name in batch.columns if name not in ("src", "tgt")]
            options = {"use_dictionary": others, "write_statistics": others}
            self._writer = pq.ParquetWriter(self._path, schema, compression="zstd", **options)
        if batch.height:
            self._writer.write_table(table, row_group_size=BATCH_PAIRS)


def write_table(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    with TableWriter(path) as writer:
        for batch in batches:
            writer.write(batch)


def open_table(path: Path, footer: pq.FileMetaData | None = None) -> pq.ParquetFile:
    table = pq.ParquetFile(path, metadata=footer)
    version = int((table.schema_arrow.metadata or {}).get(VERSION_KEY, FORMAT_VERSION))
    refuse_newer(path, version, FORMAT_VERSION)
    return table


def count_rows(path: Path) -> int:
    return int(open_table(path).metadata.num_rows)


def read_table(path: Path) -> pl.DataFrame:
    return pl.DataFrame(open_table(path).read())


def read_batches(path: Path, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """In this process. Each is read while the one before is worked on."""
    table = open_table(path)

    def read(group: int) -> pl.DataFrame:
        return pl.DataFrame(table.read_row_group(group, columns))

    yield from map_in_order(read, range(table.num_row_groups), threads=1)
