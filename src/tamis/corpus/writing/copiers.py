"""Divide a file in two, and leave each record as it was, apart from its repairs.

What is no record, such as a title, another sheet or a comment, goes into both files.
"""

import re
import warnings
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, islice, product, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from openpyxl import load_workbook
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils.escape import escape

from tamis.corpus.formats.delimited import dialect_of, read_delimited
from tamis.corpus.formats.gettext import (
    catalogue_lines,
    entry_blocks,
    read_catalogue,
    with_translations,
)
from tamis.corpus.formats.inline import CODES
from tamis.corpus.formats.readers import Reader
from tamis.corpus.formats.records import NESTING_FIELD, json_values, read_json_records, read_parquet
from tamis.corpus.formats.rows import Mend, Reading
from tamis.corpus.formats.spreadsheet import read_workbook
from tamis.corpus.formats.xml import read_tmx
from tamis.corpus.streams import InputFile
from tamis.corpus.writing.writers import as_json, open_memory, open_text
from tamis.text.lines import BYTE_ORDER_MARK
from tamis.text.tidying import tidy


class Judged(NamedTuple):
    record: Any
    line: int
    is_rejected: bool
    is_copy: bool  # and rejected for nothing else
    mend: Mend | None


# The paths are for the kept and the rejected records.
Copier = Callable[[InputFile, Reading, Iterator[Judged], tuple[Path, Path]], None]


def _copy_delimited(
    file: InputFile, reading: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    (separator, is_quoted), lines, next_line = dialect_of(file, reading), reading.lines(file), 1
    first = next(lines)
    ending = "\r\n" if first.endswith("\r\n") else "\n"
    lines = chain([first.removeprefix(BYTE_ORDER_MARK)], lines)
    with open_text(paths[0]) as kept, open_text(paths[1]) as rejected:
        streams = kept, rejected
        for stream in streams:
            stream.write(BYTE_ORDER_MARK * first.startswith(BYTE_ORDER_MARK))
        for record, line, is_rejected, _, mend in records:
            # What lies between records is a title, a header, or blank.
            for text in islice(lines, line - next_line):
                for stream in streams if tidy(text.replace(separator, "").replace('"', "")) else ():
                    stream.write(text)
            size = 1 + (is_quoted and "".join(record.cells).count("\n"))
            text, next_line = "".join(islice(lines, size)), line + size
            if mend:
                cells = zip(record.cells, record.mended(mend), strict=True)
                written = (
                    _as_it_was(old, new, text, separator) if is_quoted else new.rstrip("\n")
                    for old, new in cells
                )
                text = separator.join(written)
            streams[is_rejected].write(text if text.endswith("\n") else text + ending)


def _as_it_was(old: str, new: str, row: str, separator: str) -> str:
    """A cell in quotes, if it had them in its row or needs them now."""
    was, now = ('"' + cell.replace('"', '""') + '"' for cell in (old, new))
    return now if was in row or any(mark in new for mark in ('"', "\n", separator)) else new


def _copy_workbook(
    file: InputFile, _: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    by_sheet: dict[str, dict[int, Judged]] = defaultdict(dict)
    for row in records:
        by_sheet[row.record.sheet][row.record.row] = row
    for is_rejected, path in enumerate(paths):
        with file.open_seekable() as stream, warnings.catch_warnings(action="ignore"):
            workbook = load_workbook(stream, rich_text=True)
        for sheet in workbook.worksheets:
            if sheet.title in by_sheet:
                _keep_rows(sheet, by_sheet[sheet.title], bool(is_rejected))
            elif not (sheet._cells or sheet._charts or sheet._images):
                workbook.remove(sheet)
        workbook.active = next(each for each in workbook if each.sheet_state == "visible")
        workbook.save(path)


def _keep_rows(sheet: Any, records: dict[int, Judged], is_rejected: bool) -> None:
    """Close up the wanted rows of pairs. Each cell keeps its type, its style and its comment.

    It rebuilds the sheet's cells, since openpyxl moves all later rows for each one it deletes.
    """
    first, by_row = min(records), defaultdict[int, list[Any]](list)
    for merged in [each for each in sheet.merged_cells.ranges if each.max_row >= first]:
        sheet.unmerge_cells(merged.coord)
    for (number, _), cell in sheet._cells.items():
        by_row[number].append(cell)
    sizes = {n: sheet.row_dimensions.pop(n) for n in list(sheet.row_dimensions) if n >= first}

    sheet._cells, places = {}, count(first)
    for number, cells in sorted(by_row.items()):
        row = records.get(number)
        is_blank = not row and all(cell.value is None for cell in cells)
        if number >= first and (is_blank or (row and row.is_rejected != is_rejected)):
            continue
        place = number if number < first else next(places)
        if number in sizes:
            sheet.row_dimensions[place] = sizes[number]
            sizes[number].index = place
        texts = row.record.mended(row.mend or str) if row else []
        for cell in cells:
            origin, side = cell.coordinate, cell.column - 1
            cell.row, sheet._cells[place, cell.column] = place, cell
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate
            if row and side in row.record.layout.sides:
                _set_text(cell, texts[side], row.record.cells[side])
            elif cell.data_type == "f" and isinstance(cell.value, str):
                with suppress(TranslatorError):  # it refers to a row that would be above the first
                    cell.value = Translator(cell.value, origin).translate_formula(cell.coordinate)


def _set_text(cell: Any, text: str, before: str) -> None:
    if cell.value is not None and (cell.data_type != "s" or text != before):
        cell.value, cell.number_format = escape(text), "@"
        cell.data_type = "s"  # or it would be a formula if it starts with =


def _copy_json(
    file: InputFile, reading: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    row = next(records, None)
    with open_text(paths[0]) as kept, open_text(paths[1]) as rejected:
        for held in json_values(file, reading):
            divided: tuple[dict[int, Any], dict[int, Any]] = {}, {}
            for place, record in enumerate(held.records):
                if row and row.line == held.first_line + place:
                    divided[row.is_rejected][place] = _mended_record(record, row, reading)
                    row = next(records, None)
                else:  # a title or a header, in an array of arrays
                    divided[0][place] = divided[1][place] = record
            for stream, chosen in zip((kept, rejected), divided, strict=True):
                if (value := held.with_records(chosen)) is not None:
                    stream.write(as_json(value, spread=held.records != [held.value]) + "\n")


def _mended_record(record: Any, row: Judged, reading: Reading) -> Any:
    if not row.mend:
        return record
    if isinstance(record, dict):
        return row.record.fields(row.mend, reading.languages)
    sides = row.record.layout.sides
    return [row.mend(v) if n in sides and type(v) is str else v for n, v in enumerate(record)]


def _copy_parquet(
    file: InputFile, _: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    with file.open_seekable() as stream:
        schema = pq.read_schema(stream)
    with pq.ParquetWriter(paths[0], schema) as kept, pq.ParquetWriter(paths[1], schema) as rejected:
        for first in records:
            batch, sides = first.record.batch, first.record.sides
            rows = [first, *islice(records, len(batch) - 1)]
            if mends := {row.record.row: row.mend for row in rows if row.mend}:
                named = zip(batch.schema.names, batch.columns, strict=True)
                columns = [_mended_column(name, column, sides, mends) for name, column in named]
                batch = pa.RecordBatch.from_arrays(columns, schema=batch.schema)
            is_rejected = pa.array([row.is_rejected for row in rows])
            kept.write_batch(batch.filter(pc.invert(is_rejected)))
            rejected.write_batch(batch.filter(is_rejected))


def _mended_column(name: str, column: Any, sides: Collection[str], mends: dict[int, Mend]) -> Any:
    """Only the two sides pass through Python, whose times have no nanoseconds."""
    if name.lower() == NESTING_FIELD and pa.types.is_struct(column.type):
        fields = list(column.type)
        inner = [_mended_column(f.name, column.field(f.name), sides, mends) for f in fields]
        return pa.StructArray.from_arrays(inner, fields=fields, mask=column.is_null())
    if name.lower() not in sides:
        return column
    texts = column.to_pylist()
    for row, mend in mends.items():
        texts[row] = mend(texts[row]) if isinstance(texts[row], str) else texts[row]
    return pa.array(texts, column.type)


def _copy_memory(
    _: InputFile, __: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    first = next(records)
    body = first.record[0].getparent()
    with open_memory(paths[0], body) as kept, open_memory(paths[1], body) as rejected:

        def copy_comments(siblings: Iterable[Any]) -> None:
            for comment, write in product(siblings, (kept, rejected)):
                write(comment)

        for row in chain([first], records):
            unit, segments = row.record
            for segment in segments:
                if row.mend and segment is not None:
                    _mend_element(segment, row.mend)
            copy_comments(reversed([*takewhile(_is_no_unit, unit.itersiblings(preceding=True))]))
            (kept, rejected)[row.is_rejected](unit)
        copy_comments(unit.itersiblings())


def _is_no_unit(node: Any) -> bool:
    return not (isinstance(node.tag, str) and node.tag.rpartition("}")[2] == "tu")


def _mend_element(element: Any, mend: Mend) -> None:
    element.text = element.text and mend(element.text)
    for child in element:
        if isinstance(child.tag, str) and child.tag.rpartition("}")[2] not in CODES:
            _mend_element(child, mend)
        child.tail = child.tail and mend(child.tail)


def _copy_catalogue(
    file: InputFile, _: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    """An entry with a plural is several pairs. It is kept if each is kept or is only a copy."""
    blocks = dict(entry_blocks(catalogue_lines(file)))
    starts, by_start = list(blocks), dict[int, list[Judged]]()
    for row in records:
        by_start.setdefault(starts[max(0, bisect(starts, row.record.linenum) - 1)], []).append(row)
    with open_text(paths[0]) as kept, open_text(paths[1]) as rejected:
        for start, lines in blocks.items():
            rows, text = by_start.get(start, []), "".join(lines).rstrip()
            if mends := [row.mend for row in rows if row.mend]:
                text = _mended_entry(rows[0].record, text, mends)
            is_kept = not all(r.is_rejected for r in rows) and all(
                r.is_copy or not r.is_rejected for r in rows
            )
            streams = [kept if is_kept else rejected]
            if not rows and re.search(r'^\s*msgid\s+""\s+msgstr', text, re.MULTILINE):
                text, streams = re.sub(r"charset=[\w-]+", "charset=UTF-8", text), [kept, rejected]
            ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
            for stream in streams:
                stream.write(ending * bool(stream.tell()) + re.sub(r"\r?\n", ending, text + "\n"))


def _mended_entry(entry: Any, block: str, mends: list[Mend]) -> str:
    """Only the translations are mended. The program looks them up by the key as it is."""
    forms = dict(entry.msgstr_plural or {0: entry.msgstr})
    for mend in mends:
        forms = {form: mend(text) for form, text in forms.items()}
    return with_translations(block.replace("\r\n", "\n"), entry, forms)


COPIERS: dict[Reader | None, Copier] = {
    read_delimited: _copy_delimited,
    read_workbook: _copy_workbook,
    read_json_records: _copy_json,
    read_parquet: _copy_parquet,
    read_tmx: _copy_memory,
    read_catalogue: _copy_catalogue,
}
