"""Read, copy and write the user's Parquet files. Tamis's own tables are in `corpus/tables.py`."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from tamis.corpus.formats.base import Fields, Judged, Outputs, TableFormat, WriteRecord
from tamis.corpus.formats.fields import NESTING_FIELD, ObjectRecord, as_cells
from tamis.corpus.formats.rows import Mend, Reading, Row
from tamis.corpus.streams import InputFile
from tamis.corpus.tables import BATCH_PAIRS, TableWriter
from tamis.text.languages import Languages


class ParquetRecord(NamedTuple):
    """This points to one row of an Arrow batch. Its other columns are decoded only on demand."""

    batch: Any
    row: int
    sides: Collection[str | None]  # the names of the source and the target, in lower case

    def fields(self, mend: Mend, languages: Languages) -> dict[str, Any]:
        """Return the row's values by their columns, with the source and the target repaired."""
        [values] = self.batch.slice(self.row, 1).to_pylist()
        return ObjectRecord(values, self.sides).fields(mend, languages)


class ParquetFormat(TableFormat):
    """This is a Parquet file. A record's line is the number of its row."""

    endings = ("parquet",)
    written_endings = ("parquet",)

    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        line = 1
        with file.open_seekable() as stream:
            for batch in pq.ParquetFile(stream).iter_batches(BATCH_PAIRS):
                src, tgt, score = select_sides(pl.DataFrame(batch), reading, str(file))
                sides = src.name.lower(), tgt.name.lower()
                # These run for every row, and `map` keeps the loops out of Python.
                records = map(ParquetRecord, repeat(batch), range(len(src)), repeat(sides))
                yield from map(Row, src, tgt, range(line, line + len(src)), score, records)
                line += len(src)

    def copy(
        self, file: InputFile, reading: Reading, records: Iterator[Judged], outputs: Outputs
    ) -> None:
        import pyarrow.compute as pc  # It is slow to import, and reading does not need it.

        with file.open_seekable() as stream:
            schema = pq.read_schema(stream)
        with (
            pq.ParquetWriter(outputs.kept, schema) as kept,
            pq.ParquetWriter(outputs.rejected, schema) as rejected,
        ):
            # Each iteration consumes all the records of one batch.
            for first in records:
                batch = first.record.batch
                rows = [first, *islice(records, len(batch) - 1)]
                mends = {row.record.row: row.mend for row in rows if row.mend}
                if mends:
                    batch = _mended_batch(batch, first.record.sides, mends)
                is_rejected = pa.array([row.is_rejected for row in rows])
                kept.write_batch(batch.filter(pc.invert(is_rejected)))
                rejected.write_batch(batch.filter(is_rejected))

    @contextmanager
    def open_writer(self, path: Path, ending: str, names: Sequence[str]) -> Iterator[WriteRecord]:
        rows: list[list[str]] = []
        with TableWriter(path) as table:

            def flush() -> None:
                table.write(pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row"))
                rows.clear()

            def write(fields: Fields) -> None:
                rows.append(as_cells(fields, names))
                if len(rows) == BATCH_PAIRS:
                    flush()

            yield write
            flush()


def select_sides(records: pl.DataFrame, reading: Reading, place: str) -> list[pl.Series]:
    """Return the columns of the source, the target and the user's own score, each as text.

    The scores are null if the table has none.
    """
    for name, dtype in records.schema.items():
        if name.lower() == NESTING_FIELD and isinstance(dtype, pl.Struct):
            records = records.drop(name).with_columns(records[name].struct.unnest())
    src_column, tgt_column = reading.columns(records.columns, place)
    score_column = reading.score_column(records.columns)
    if score_column is None:
        scores = pl.repeat(None, records.height, eager=True)
    else:
        scores = records.to_series(score_column)
    columns = records.to_series(src_column), records.to_series(tgt_column), scores
    return [column.cast(pl.String) for column in columns]


def _mended_batch(batch: Any, sides: Collection[str], mends: dict[int, Mend]) -> Any:
    """Return an Arrow batch with repairs made. `mends` maps row indices to repair functions."""
    columns = [
        _mended_column(name, column, sides, mends)
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def _mended_column(name: str, column: Any, sides: Collection[str], mends: dict[int, Mend]) -> Any:
    """Return a column with repairs made, if it holds the source or the target.

    Other columns are not converted to Python objects, since timestamps would lose their
    nanoseconds.
    """
    if name.lower() == NESTING_FIELD and pa.types.is_struct(column.type):
        fields = list(column.type)
        inner = [
            _mended_column(field.name, column.field(field.name), sides, mends) for field in fields
        ]
        return pa.StructArray.from_arrays(inner, fields=fields, mask=column.is_null())
    if name.lower() not in sides:
        return column
    texts = column.to_pylist()
    for row, mend in mends.items():
        if isinstance(texts[row], str):
            texts[row] = mend(texts[row])
    return pa.array(texts, column.type)
