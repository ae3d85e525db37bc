"""Read, copy and write JSON and JSON Lines. A record is an object, or an array of cells."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from tamis.corpus.archives import has_stem_of_notice
from tamis.corpus.formats.base import (
    Fields,
    Judged,
    Outputs,
    TableFormat,
    WriteRecord,
    create_text_file,
)
from tamis.corpus.formats.fields import ObjectRecord, WrittenNumber, as_json, flattened
from tamis.corpus.formats.grid import Cells, read_grid
from tamis.corpus.formats.rows import ENCODING_HINT, Reading, Row, listed
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.lines import BYTE_ORDER_MARK, read_text

NOT_BLANK = re.compile(rf"[^\s{BYTE_ORDER_MARK}]")
DECODER = json.JSONDecoder(strict=False, parse_int=WrittenNumber, parse_float=WrittenNumber)

Numbered = Iterator[tuple[int, Any]]  # records, each with its line
# This function rebuilds a top-level JSON value with only some of its records. It takes a dict from
# the index of each chosen record to the record. It returns None if nothing is left to write.
Rewrap = Callable[[dict[int, Any]], Any]


class JsonFormat(TableFormat):
    """This is JSON or JSON Lines. The content decides which, not the file's extension.

    In JSON Lines, a record's `line` is its line number. In JSON, it is the record's position from
    1.
    """

    endings = ("jsonl", "ndjson", "json")
    written_endings = ("jsonl", "json")

    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        records = _numbered_records(file, reading)
        first = next(records, None)
        if first is None:
            return
        _, first_record = first
        records = chain([first], records)
        if isinstance(first_record, list):
            yield from read_grid(_as_grid(_all_of(list, records, file), file), str(file), reading)
        else:
            yield from _read_objects(_all_of(dict, records, file), file, reading)

    def holds_pairs(self, file: InputFile, reading: Reading) -> bool:
        if file.extension != "json":
            return True
        # A software project's folder often has JSON files that are settings, not pairs.
        return not has_stem_of_notice(file) and _starts_with_a_pair(file, reading)

    def output_ending(self, file: InputFile) -> str:
        return "jsonl" if file.extension == "ndjson" else file.extension

    def copy(
        self, file: InputFile, reading: Reading, records: Iterator[Judged], outputs: Outputs
    ) -> None:
        judged = next(records, None)
        with create_text_file(outputs.kept) as kept, create_text_file(outputs.rejected) as rejected:
            for outer in _outer_values(file, reading):
                kept_records: dict[int, Any] = {}
                rejected_records: dict[int, Any] = {}
                for place, record in enumerate(outer.records):
                    if judged and judged.line == outer.first_line + place:
                        chosen = rejected_records if judged.is_rejected else kept_records
                        chosen[place] = _mended_record(record, judged, reading)
                        judged = next(records, None)
                    else:  # It is a title or a header, in an array of arrays.
                        kept_records[place] = rejected_records[place] = record
                is_wrapper = outer.records != [outer.value]
                for stream, chosen in ((kept, kept_records), (rejected, rejected_records)):
                    value = outer.with_records(chosen)
                    if value is not None:
                        stream.write(as_json(value, spread=is_wrapper) + "\n")

    def open_writer(
        self, path: Path, ending: str, names: Sequence[str]
    ) -> AbstractContextManager[WriteRecord]:
        return _array_writer(path) if ending == "json" else _lines_writer(path)


class OuterValue(NamedTuple):
    """This is one of a file's top-level JSON values, with the records that it holds."""

    value: Any
    first_line: int  # the line of its first record
    records: list[Any]
    with_records: Rewrap


def _outer_values(file: InputFile, reading: Reading) -> Iterator[OuterValue]:
    """Yield each top-level value of a file: one per line in JSON Lines, usually one in JSON."""
    if _has_one_record_a_line(file, reading):
        for line, value in _parse_lines(file, reading):
            yield OuterValue(value, line, [value], _the_only_record)
        return
    number = 1
    for value in _parse_whole(file, reading):
        records, rewrap = _unwrap(value, reading)
        yield OuterValue(value, number, records, rewrap)
        number += len(records)


def _numbered_records(file: InputFile, reading: Reading) -> Numbered:
    for outer in _outer_values(file, reading):
        yield from enumerate(outer.records, outer.first_line)


def _starts_with_a_pair(file: InputFile, reading: Reading) -> bool:
    """Say whether the first record is an array, or an object with a field for either side."""
    try:
        _, record = next(_numbered_records(file, reading), (0, None))
    except UserError:
        return False
    if isinstance(record, dict):
        return any(reading.candidates(list(flattened(record))))
    return isinstance(record, list)


def is_one_record(file: InputFile, reading: Reading) -> bool:
    """Say whether a JSON file is a single value, which is not a collection of records."""
    values = list(islice(_outer_values(file, reading), 2))
    return len(values) == 1 and values[0].records == [values[0].value]


def _has_one_record_a_line(file: InputFile, reading: Reading) -> bool:
    """Say whether the file is JSON Lines, which it is if its first line is one whole record."""
    with suppress(UserError, ValueError, RecursionError):
        line = next((line for line in reading.lines(file) if NOT_BLANK.search(line)), "")
        first = DECODER.decode(line.lstrip(BYTE_ORDER_MARK))
        records, _ = _unwrap(first, reading)
        return records == [first]
    return False


def _parse_lines(file: InputFile, reading: Reading) -> Numbered:
    """Yield the value on each line that is not blank, with the line's number."""
    for number, line in enumerate(reading.lines(file), 1):
        if text := line.replace(BYTE_ORDER_MARK, "").strip():
            try:
                yield number, DECODER.decode(text)
            except (ValueError, RecursionError):
                raise _not_json(file, number) from None


def _parse_whole(file: InputFile, reading: Reading) -> Iterator[Any]:
    """Read the whole file, and yield its values. Several may follow each other, as from `jq`."""
    with file.open() as stream:
        text = read_text(stream, str(file), reading.settings.encoding, ENCODING_HINT)
    end = 0
    while start := NOT_BLANK.search(text, end):
        try:
            value, end = DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise _not_json(file, getattr(error, "lineno", 1)) from None
        yield value


def _unwrap(value: Any, reading: Reading) -> tuple[list[Any], Rewrap]:
    """Return the records in a JSON value, and a function that rebuilds it from some of them.

    The value is an array of records, an object around such an array, an object of columns, or else
    a record itself.
    """
    if _is_array_of_records(value):
        return value, lambda chosen: list(chosen.values())
    if not isinstance(value, dict):
        return [value], _the_only_record

    sides = reading.candidates(list(flattened(value)))
    if not any(sides):
        arrays = [name for name, field in value.items() if field and _is_array_of_records(field)]
        if len(arrays) == 1:
            [name] = arrays
            return value[name], lambda chosen: value | {name: list(chosen.values())}

    # A column is an array, or an object that maps row labels to cells, as pandas writes it.
    columns = [list(part.values()) if isinstance(part, dict) else part for part in value.values()]
    are_columns = all(sides) and len(value) > 1 and all(isinstance(c, list) for c in columns)
    if are_columns and len({len(column) for column in columns}) == 1:
        records = [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
        return records, lambda chosen: _as_columns(chosen, value)
    return [value], _the_only_record


def _is_array_of_records(value: Any) -> bool:
    return isinstance(value, list) and (not value or isinstance(value[0], dict | list))


def _the_only_record(chosen: dict[int, Any]) -> Any:
    """Rewrap a value that is a record itself: return that record, or None if it is not chosen."""
    return chosen.get(0)


def _as_columns(chosen: dict[int, Any], original: dict[str, Any]) -> dict[str, Any]:
    """Return the chosen records as an object of columns, each an array or an object as before."""
    columns: dict[str, Any] = {}
    for name, column in original.items():
        if isinstance(column, list):
            columns[name] = [record[name] for record in chosen.values()]
        else:
            labels = list(column)
            columns[name] = {labels[place]: record[name] for place, record in chosen.items()}
    return columns


def _all_of(kind: type, records: Iterable[tuple[int, Any]], file: InputFile) -> Numbered:
    """Pass the records on, and refuse one that is not of this type."""
    for number, record in records:
        if not isinstance(record, kind):
            raise _not_json(file, number)
        yield number, record


def _not_json(file: InputFile, line: int) -> UserError:
    return UserError(
        f"{file}, line {line}: this is not a JSON object like the other records. Write one whole "
        "object on each line, or one array of them."
    )


def _as_grid(arrays: Numbered, file: InputFile) -> Iterator[Cells]:
    """Yield records that are arrays as rows of text cells."""
    for line, values in arrays:
        place = f"{file}, line {line}"
        yield line, [_as_text(value, place) or "" for value in values]


def _read_objects(records: Numbered, file: InputFile, reading: Reading) -> Iterator[Row]:
    """Yield the pair in each record that is an object. Keys are compared in lower case.

    The first record that has both a source and a target fixes the keys of those two fields, so that
    a later record that lacks one of them is not misread. The keys may change only at a record that
    has neither of the fixed keys.
    """
    settled_sides: list[str | None] = []
    known_keys: set[str] = set()  # all keys of the record that settled the sides
    first_examined: tuple[list[str], str] | None = None  # a record's keys, and its place
    score_column = reading.settings.score_column
    score_key = None if score_column is None else str(score_column).lower()
    for number, nested in records:
        place = f"{file}, line {number}"
        record = flattened(nested)
        values = {name.lower(): value for name, value in record.items()}
        sides = settled_sides
        sides_present = sum(key in values for key in settled_sides)
        if sides_present < 2 and not known_keys.issuperset(values):
            names = list(record)
            first_examined = first_examined or (names, place)
            candidates = reading.candidates(names)
            own_sides = [names[matches[0]].lower() if matches else None for matches in candidates]
            if not sides_present:
                sides = own_sides
                if all(candidates) or (settled_sides and not any(candidates)):
                    reading.columns(names, place)  # This refuses a missing or ambiguous side.
                    settled_sides = own_sides
                    known_keys = set(values)
            elif any(key and key not in known_keys for key in own_sides):
                old_keys = listed(str(key) for key in settled_sides)
                raise UserError(
                    f"{place}: the keys change from {old_keys} to {listed(names)}. "
                    "Give all records the same keys, or list the parts as corpora of their own."
                )
        src_key, tgt_key = sides or (None, None)
        src = _as_text(values.get(src_key), place)
        tgt = _as_text(values.get(tgt_key), place)
        score = _as_text(values.get(score_key), place)
        yield Row(src, tgt, number, score, ObjectRecord(nested, sides))
    if first_examined and not settled_sides:
        # No record had both sides, so this raises an error that names the missing side.
        reading.columns(*first_examined)


def _as_text(value: object, place: str) -> str | None:
    """Return a field's text, or None if it has no value. Refuse arrays, objects and booleans."""
    # The only floats here are NaN and the infinities. NaN is what pandas writes for no value.
    if value is None or isinstance(value, float):
        return None
    if not isinstance(value, str):
        raise UserError(f"{place}: a sentence must be a string, not {value!r:.40}.")
    # Half of an escaped surrogate pair is not text. It becomes U+FFFD, which counts as mojibake.
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _mended_record(record: Any, judged: Judged, reading: Reading) -> Any:
    """Return an object or an array with the repairs made in its source and its target."""
    if not judged.mend:
        return record
    if isinstance(record, dict):
        return judged.record.fields(judged.mend, reading.languages)
    sides = judged.record.layout.sides
    return [
        judged.mend(value) if n in sides and type(value) is str else value
        for n, value in enumerate(record)
    ]


@contextmanager
def _lines_writer(path: Path) -> Iterator[WriteRecord]:
    with create_text_file(path) as stream:
        yield lambda fields: stream.write(as_json(fields) + "\n")


@contextmanager
def _array_writer(path: Path) -> Iterator[WriteRecord]:
    with create_text_file(path) as stream:
        separator = "\n"

        def write(fields: Fields) -> None:
            nonlocal separator
            stream.write(separator + as_json(fields))
            separator = ",\n"

        stream.write("[")
        yield write
        stream.write("\n]\n")
