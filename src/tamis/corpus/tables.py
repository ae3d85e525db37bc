"""Read and write corpus tables in batches. A table is a Parquet file with one pair a row."""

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
# A table's metadata has its format version under this key.
VERSION_KEY = b"tamis.format"
# A batch, and so a row group or a shard, has at most this many pairs.
BATCH_PAIRS = 50_000
PAIR_SCHEMA = pl.Schema({"src": pl.String, "tgt": pl.String, "origin": pl.String, "line": pl.Int64})
HAS_BOTH_SIDES = pl.all_horizontal(pl.col("src", "tgt") != "")
# A table with pairs from a gettext catalogue also has this column. For a pair that is one form of a
# plural, it holds a number that selects the form, such as 1 or 5. For other pairs it is null.
COUNT = "count"


def make_pairs(
    src: Iterable[str | None],
    tgt: Iterable[str | None],
    origin: str,
    lines: Iterable[int] | None = None,
    scores: pl.Series | None = None,
    counts: Sequence[float | None] | None = None,
) -> pl.DataFrame:
    """Return a batch of pairs, with whitespace normalised and invisible characters removed.

    A row that is blank on both sides is dropped. `origin` is the name of the corpus or the file.
    Without `lines`, the rows are numbered from 1. `scores` and `counts` each add a column.
    """
    sides = pl.col("src", "tgt")
    pairs = pl.DataFrame({"src": src, "tgt": tgt}, schema={"src": pl.String, "tgt": pl.String})
    numbers = pl.Series(lines or range(1, pairs.height + 1), dtype=pl.Int64)
    pairs = pairs.with_columns(origin=pl.lit(origin), line=numbers)
    overlong = pairs.filter(pl.any_horizontal(sides.str.len_chars() > MAX_LINE_LENGTH))
    if overlong.height:
        raise too_long(origin, overlong["line"][0])
    if scores is not None:
        pairs = pairs.with_columns(score=scores)
    if counts is not None:
        pairs = pairs.with_columns(pl.Series(COUNT, counts, pl.Float32))
    pairs = pairs.with_columns(_tidied(pairs[side].fill_null("")) for side in ("src", "tgt"))
    return pairs.filter(pl.any_horizontal(sides != ""))


def counts_in(pairs: pl.DataFrame) -> pl.Series:
    """Return the column `COUNT`, or nulls if the table has none."""
    nulls = pl.Series(COUNT, [], pl.Float32).clear(pairs.height)
    return pairs.get_column(COUNT, default=nulls)


def further_counts(pairs: pl.DataFrame) -> pl.Series:
    """Return the column `COUNT`, with null for the ordinary singular and plural (1 and 5).

    What remains are the plural forms that the English text alone does not identify.
    """
    return counts_in(pairs).replace([ONE, MANY], None)


def _tidied(texts: pl.Series) -> pl.Series:
    """Return what `tidy` gives for each text, with most of the work done by Polars."""
    untidy_rows = texts.str.contains(f"{INVISIBLE}|{GAPS}").arg_true()
    untidy = texts.gather(untidy_rows).str.replace_all(INVISIBLE, "")
    # A C1 control may be part of mojibake, and only `tidy` itself knows when to keep it.
    control_rows = untidy.str.contains(C1_CONTROL).arg_true()
    with_controls = pl.Series(map(tidy, untidy.gather(control_rows)), dtype=pl.String)
    tidied = untidy.str.replace_all(GAPS, " ").scatter(control_rows, with_controls)
    return texts.scatter(untidy_rows, tidied).str.strip_chars()


def in_full_batches(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join consecutive batches as long as they stay within `BATCH_PAIRS`.

    A thousand small files would otherwise make a thousand batches for every later stage.
    """
    waiting: list[pl.DataFrame] = []
    size = 0
    for batch in batches:
        if size + batch.height > BATCH_PAIRS and waiting:
            yield pl.concat(waiting)
            waiting = []
            size = 0
        waiting.append(batch)
        size += batch.height
    if waiting:
        yield pl.concat(waiting)


def parse_scores(written: pl.Series, lines: Sequence[int], origin: str) -> pl.Series:
    """Parse the user's own scores as numbers. A blank becomes null, and "0,5" is read as 0.5."""
    written = written.str.strip_chars()
    scores = written.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    bad_rows = (scores.is_null() & (written != "")).arg_true()
    if len(bad_rows):
        row = bad_rows[0]
        raise UserError(
            f"{origin}, line {lines[row]}: the score {written[row][:40]!r} is not a number. "
            "Mend it, or check corpus.files.score_column."
        )
    return scores.fill_nan(None)


class TableWriter:
    """This writes a table batch by batch. A thread compresses each batch while the next is made.

    The table takes its columns from the first batch, which may be empty.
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
            # Writing an empty batch waits for the last real batch. If there was none, it sets the
            # columns.
            self.write(pl.DataFrame(schema=PAIR_SCHEMA))
        cast(Future[None], self._writing).result()
        cast(pq.ParquetWriter, self._writer).close()

    def write(self, batch: pl.DataFrame) -> None:
        """Wait until the previous batch is written, and start writing this one."""
        if self._writing:
            self._writing.result()
        self._writing = self._background.submit(self._write, batch)

    def _write(self, batch: pl.DataFrame) -> None:
        # Rechunking keeps the file's bytes from depending on how threads divided the work.
        table = batch.rechunk().to_arrow()
        if self._writer is None:
            schema = table.schema.with_metadata({VERSION_KEY: str(FORMAT_VERSION)})
            # For the text columns, dictionary encoding and statistics would only cost time.
            others = [name for name in batch.columns if name not in ("src", "tgt")]
            self._writer = pq.ParquetWriter(
                self._path,
                schema,
                compression="zstd",
                use_dictionary=others,
                write_statistics=others,
            )
        if batch.height:
            self._writer.write_table(table, row_group_size=BATCH_PAIRS)


def write_table(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    """Write the batches as one table. Each becomes a row group, or several if it is large."""
    with TableWriter(path) as writer:
        for batch in batches:
            writer.write(batch)


def open_table(path: Path, footer: pq.FileMetaData | None = None) -> pq.ParquetFile:
    """Open a table, and refuse it if it is from a later release of Tamis.

    Pass `footer`, the table's Parquet metadata, to avoid reading it again.
    """
    table = pq.ParquetFile(path, metadata=footer)
    version = int((table.schema_arrow.metadata or {}).get(VERSION_KEY, FORMAT_VERSION))
    refuse_newer(path, version, FORMAT_VERSION)
    return table


def count_rows(path: Path) -> int:
    """Return the number of a table's rows, from its footer alone."""
    return int(open_table(path).metadata.num_rows)


def read_table(path: Path) -> pl.DataFrame:
    """Read a whole table into memory."""
    return pl.DataFrame(open_table(path).read())


def read_batches(path: Path, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """Yield a table's row groups in this process. A thread reads the next one ahead of time."""
    table = open_table(path)

    def read(group: int) -> pl.DataFrame:
        return pl.DataFrame(table.read_row_group(group, columns))

    yield from map_in_order(read, range(table.num_row_groups), threads=1)
