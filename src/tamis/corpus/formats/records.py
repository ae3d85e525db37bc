"""JSON Lines and Parquet: named fields, flat or inside one called `translation`."""

import json
from collections.abc import Iterator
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
    # The first record with both sides settles the fields, so that one with a gap is not misread.
    fields: list[str | None] = []
    first: tuple[list[str], int] | None = None
    for number, line in enumerate(reading.lines(file), 1):
        if not (text := line.replace(BYTE_ORDER_MARK, "").strip()):
            continue
        place = f"{file}, line {number}"
        record = _parse(text, place)
        own = fields
        if not fields:
            names = list(record)
            first = first or (names, number)
            sides = reading.candidates(names)
            own = [names[side[0]].lower() if side else None for side in sides]
            score = reading.settings.score_column
            own.append(None if score is None else str(score).lower())
            if all(sides):
                reading.columns(names, place)
                fields = own
        values = {name.lower(): value for name, value in record.items()}
        src, tgt, score = (_text(values.get(name), place) for name in own)
        yield Row(src, tgt, number, score)
    if first and not fields:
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


def _text(value: object, place: str) -> str | None:
    # NaN is what pandas writes for a missing value.
    if value is None or isinstance(value, float):
        return None
    if not isinstance(value, str):
        raise UserError(f"{place}: a sentence must be a string, not {value!r:.40}.")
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
