"""JSON, JSON Lines and Parquet: named fields, flat or inside one called `translation`."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any, NamedTuple

import polars as pl
import pyarrow.parquet as pq

from tamis.corpus.formats.grid import read_grid
from tamis.corpus.formats.rows import ENCODING_HINT, Mend, Reading, Row, listed
from tamis.corpus.streams import InputFile
from tamis.corpus.tables import BATCH_PAIRS
from tamis.errors import UserError
from tamis.text.languages import Languages
from tamis.text.lines import BYTE_ORDER_MARK, read_text

NESTING_FIELD = "translation"
NOT_BLANK = re.compile(rf"[^\s{BYTE_ORDER_MARK}]")

Numbered = Iterator[tuple[int, Any]]


class WrittenNumber(str):
    """Numbers stay as they were written: 1.50 is not 1.5 in a sentence."""

    __slots__ = ()


DECODER = json.JSONDecoder(strict=False, parse_int=WrittenNumber, parse_float=WrittenNumber)


class ObjectRecord(NamedTuple):
    values: dict[str, Any]
    sides: Collection[str | None]  # their names, in lower case

    def fields(self, mend: Mend, languages: Languages) -> dict[str, Any]:
        def mended(name: str, value: Any) -> Any:
            if name.lower() == NESTING_FIELD and isinstance(value, dict):
                return {inner: mended(inner, text) for inner, text in value.items()}
            return mend(value) if name.lower() in self.sides and type(value) is str else value

        return {name: mended(name, value) for name, value in self.values.items()}


class ParquetRecord(NamedTuple):
    batch: Any
    row: int
    sides: Collection[str | None]

    def fields(self, mend: Mend, languages: Languages) -> dict[str, Any]:
        [values] = self.batch.slice(self.row, 1).to_pylist()
        return ObjectRecord(values, self.sides).fields(mend, languages)


def read_json_records(file: InputFile, reading: Reading) -> Iterator[Row]:
    """A record's line is its line in JSON Lines, and otherwise its number."""
    records = _records(file, reading)
    for first in records:
        if isinstance(first[1], list):
            rows = _of_kind(list, chain([first], records), file)
            cells = ((n, [_text(v, f"{file}, line {n}") or "" for v in row]) for n, row in rows)
            yield from read_grid(cells, str(file), reading)
        else:
            yield from _read_objects(_of_kind(dict, chain([first], records), file), file, reading)


def has_records_of_pairs(file: InputFile, reading: Reading) -> bool:
    """Unlike the JSON files of settings that lie in any product's folder."""
    with suppress(UserError):
        for _, record in _records(file, reading):
            return isinstance(record, list) or (
                isinstance(record, dict) and any(reading.candidates(list(flattened(record))))
            )
    return False


class JsonValue(NamedTuple):
    """One of a file's outermost values, and the records that it holds."""

    value: Any
    first_line: int  # of its records, as `read_json_records` numbers them
    records: list[Any]
    # Returns the value with only these records, by their places, or None if nothing is left of it.
    with_records: Callable[[dict[int, Any]], Any]


def json_values(file: InputFile, reading: Reading) -> Iterator[JsonValue]:
    if _has_one_record_a_line(file, reading):
        for line, value in _one_a_line(file, reading):
            yield JsonValue(value, line, [value], _the_only_record)
        return
    number = 1
    for value in _values(file, reading):
        yield (held := JsonValue(value, number, *_unwrapped(value, reading)))
        number += len(held.records)


def _records(file: InputFile, reading: Reading) -> Numbered:
    for held in json_values(file, reading):
        yield from enumerate(held.records, held.first_line)


def _has_one_record_a_line(file: InputFile, reading: Reading) -> bool:
    with suppress(UserError, ValueError, RecursionError):
        line = next(filter(NOT_BLANK.search, reading.lines(file)), "")
        first = DECODER.decode(line.lstrip(BYTE_ORDER_MARK))
        return _unwrapped(first, reading)[0] == [first]
    return False


def _the_only_record(chosen: dict[int, Any]) -> Any:
    return chosen.get(0)


def _one_a_line(file: InputFile, reading: Reading) -> Numbered:
    for number, line in enumerate(reading.lines(file), 1):
        if text := line.replace(BYTE_ORDER_MARK, "").strip():
            try:
                yield number, DECODER.decode(text)
            except (ValueError, RecursionError):
                raise _not_json(file, number) from None


def _values(file: InputFile, reading: Reading) -> Iterator[Any]:
    with file.open() as stream:
        text, end = read_text(stream, str(file), reading.settings.encoding, ENCODING_HINT), 0
    while start := NOT_BLANK.search(text, end):
        try:
            value, end = DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise _not_json(file, getattr(error, "lineno", 1)) from None
        yield value


def _unwrapped(value: Any, reading: Reading) -> tuple[list[Any], Callable[[dict[int, Any]], Any]]:
    """Return the records in an array, in an object around one, or in an object of columns.

    Also returns the function that wraps some of them again.
    """

    def is_array_of_records(value: Any) -> bool:
        return isinstance(value, list) and (not value or isinstance(value[0], dict | list))

    def as_columns(chosen: dict[int, Any]) -> dict[str, Any]:
        def column(name: str) -> Any:
            cells = {place: record[name] for place, record in chosen.items()}
            if isinstance(value[name], list):
                return list(cells.values())
            labels = list(value[name])
            return {labels[place]: cell for place, cell in cells.items()}

        return {name: column(name) for name in value}

    if is_array_of_records(value):
        return value, lambda chosen: list(chosen.values())
    if not isinstance(value, dict):
        return [value], _the_only_record
    if not any(sides := reading.candidates(list(flattened(value)))):
        arrays = [name for name, field in value.items() if field and is_array_of_records(field)]
        if len(arrays) == 1:
            return value[arrays[0]], lambda chosen: value | {arrays[0]: list(chosen.values())}
    columns = [list(part.values()) if isinstance(part, dict) else part for part in value.values()]
    are_columns = all(sides) and len(value) > 1 and all(isinstance(c, list) for c in columns)
    if are_columns and len(set(map(len, columns))) == 1:
        return [
            dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)
        ], as_columns
    return [value], _the_only_record


def _of_kind(kind: type, records: Iterable[tuple[int, Any]], file: InputFile) -> Numbered:
    for number, record in records:
        if not isinstance(record, kind):
            raise _not_json(file, number)
        yield number, record


def _not_json(file: InputFile, line: int) -> UserError:
    return UserError(
        f"{file}, line {line}: this is not a JSON object like the other records. Write one whole "
        "object on each line, or one array of them."
    )


def _read_objects(records: Numbered, file: InputFile, reading: Reading) -> Iterator[Row]:
    # A record with both sides settles the fields, so that a later one with a gap is not misread.
    fields: list[str | None] = []
    known: set[str] = set()
    first: tuple[list[str], str] | None = None
    score = None if (column := reading.settings.score_column) is None else str(column).lower()
    for number, nested in records:
        place, record = f"{file}, line {number}", flattened(nested)
        values = {name.lower(): value for name, value in record.items()}
        chosen, present = fields, sum(field in values for field in fields)
        if present < 2 and not known.issuperset(values):
            names = list(record)
            sides = reading.candidates(names)
            chosen = [names[side[0]].lower() if side else None for side in sides]
            first = first or (names, place)
            if present and not known.issuperset(filter(None, chosen)):
                raise UserError(
                    f"{place}: the keys change from {listed(map(str, fields))} to {listed(names)}. "
                    "Give all records the same keys, or list the parts as corpora of their own."
                )
            if present:
                chosen = fields
            elif all(sides) or (fields and not any(sides)):
                reading.columns(names, place)
                fields, known = chosen, set(values)
        wanted = (*(chosen or [None] * 2), score)
        src, tgt, user_score = (_text(values.get(name), place) for name in wanted)
        yield Row(src, tgt, number, user_score, ObjectRecord(nested, chosen))
    if first and not fields:
        reading.columns(*first)


def flattened(record: dict[Any, Any]) -> dict[Any, Any]:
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
            sides = repeat((src.name.lower(), tgt.name.lower()))
            records = map(ParquetRecord, repeat(batch), range(len(src)), sides)
            yield from map(Row, src, tgt, range(line, line + len(src)), score, records)
            line += len(src)


def select_sides(records: pl.DataFrame, reading: Reading, place: str) -> list[pl.Series]:
    """The source, the target and the user's own score, each as text."""
    for name, kind in records.schema.items():
        if name.lower() == NESTING_FIELD and isinstance(kind, pl.Struct):
            records = records.drop(name).with_columns(records[name].struct.unnest())
    columns = [*reading.columns(records.columns, place), reading.score_column(records.columns)]
    nothing = pl.repeat(None, records.height, eager=True)
    return [(nothing if n is None else records.to_series(n)).cast(pl.String) for n in columns]
