"""JSON Lines and Parquet: named fields, flat or inside one called `translation`."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.streams import InputFile
from tamis.corpus.tables import BATCH_PAIRS
from tamis.errors import UserError
from tamis.text import BYTE_ORDER_MARK

NESTING_FIELD = "translation"


def read_json_lines(file: InputFile, reading: Reading) -> Iterator[Row]:
    @lru_cache(maxsize=100)
    def fields_among(names: tuple[str, ...]) -> list[str | None]:
        candidates = reading.candidates(names)
        if any(len(found) > 1 for found in candidates):
            reading.columns(names, f"{file}, line {number}")
        found = [*(next(iter(side), None) for side in candidates), reading.score_column(names)]
        return [None if column is None else names[column] for column in found]

    first: tuple[list[str], int] | None = None
    has_pair = False
    for number, line in enumerate(reading.lines(file), 1):
        if text := line.replace(BYTE_ORDER_MARK, "").strip():
            record = _parse(text, f"{file}, line {number}")
            first = first or (list(record), number)
            fields = fields_among(tuple(record))
            has_pair = has_pair or None not in fields[:2]
            src, tgt, score = (_text(record.get(name), file, number) for name in fields)
            yield Row(src, tgt, number, score)
    if first and not has_pair:
        reading.columns(first[0], f"{file}, line {first[1]}")


def _parse(text: str, place: str) -> dict[Any, Any]:
    try:
        # Numbers stay as they were written: 1.50 is not 1.5 in a sentence.
        record = json.loads(text, strict=False, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise UserError(f"{place}: this is not a JSON object. Write one whole object on each line.")
    for name in record:
        if name.lower() == NESTING_FIELD and isinstance(record[name], dict):
            return {key: value for key, value in record.items() if key != name} | record[name]
    return record


def _text(value: object, file: InputFile, line: int) -> str | None:
    # NaN is what pandas writes for a missing value.
    if value is None or isinstance(value, float):
        return None
    if not isinstance(value, str):
        raise UserError(f"{file}, line {line}: a sentence must be a string, not {value!r:.40}.")
    # Half of an escaped surrogate pair is not text. It becomes U+FFFD, which counts as mojibake.
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read_parquet(file: InputFile, reading: Reading) -> Iterator[Row]:
    line = 1
    with file.open_seekable() as stream:
        for batch in pq.ParquetFile(stream).iter_batches(BATCH_PAIRS):
            src, tgt, score = select_sides(pl.DataFrame(batch), reading, str(file))
            yield from map(Row, src, tgt, range(line, line + len(src)), score)
            line += len(src)


def select_sides(records: pl.DataFrame, reading: Reading, place: str) -> list[pl.Series]:
    """The source, the target and the user's own score, each as text."""
    for name, kind in records.schema.items():
        if name.lower() == NESTING_FIELD and isinstance(kind, pl.Struct):
            records = records.drop(name).with_columns(records[name].struct.unnest())
    columns = [*reading.columns(records.columns, place), reading.score_column(records.columns)]
    nothing = pl.repeat(None, records.height, eager=True)
    return [(nothing if n is None else records.to_series(n)).cast(pl.String) for n in columns]
