"""Divide a file in two, and leave each record as it was, apart from its repairs."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from tamis.common.text import BYTE_ORDER_MARK, tidy
from tamis.corpus.formats.delimited import dialect_of, read_delimited
from tamis.corpus.formats.gettext import catalogue_lines, entry_blocks, read_catalogue
from tamis.corpus.formats.inline import CODES
from tamis.corpus.formats.readers import Reader
from tamis.corpus.formats.records import read_parquet
from tamis.corpus.formats.rows import Mend, Reading
from tamis.corpus.formats.spreadsheet import read_workbook
from tamis.corpus.formats.xml import read_tmx
from tamis.corpus.streams import InputFile
from tamis.corpus.writing.writers import Workbook, open_memory, open_text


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
    _: InputFile, __: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    with closing(Workbook(paths[0])) as kept, closing(Workbook(paths[1])) as rejected:
        for (sheet, layout), rows in groupby(
            records, lambda row: (row.record.sheet, row.record.layout)
        ):
            for book in (kept, rejected):
                book.start(sheet, [cells for _, cells in layout.top])
            for row in rows:
                (kept, rejected)[row.is_rejected].write(row.record.mended(row.mend or str))


def _copy_parquet(
    file: InputFile, reading: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    with file.open_seekable() as stream:
        schema = pq.read_schema(stream)
    with pq.ParquetWriter(paths[0], schema) as kept, pq.ParquetWriter(paths[1], schema) as rejected:
        for first in records:
            batch = first.record.batch
            rows, mended = list[list[int]](([], [])), list[dict[str, Any]]()
            for row in chain([first], islice(records, len(batch) - 1)):
                rows[row.is_rejected].append(
                    len(batch) + len(mended) if row.mend else row.record.row
                )
                mended += [row.record.fields(row.mend, reading.languages)] if row.mend else []
            both = pa.Table.from_batches([batch, pa.RecordBatch.from_pylist(mended, schema)])
            for writer, numbers in zip((kept, rejected), rows, strict=True):
                writer.write_table(both.take(pa.array(numbers, pa.int64())))


def _copy_memory(
    _: InputFile, __: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    first = next(records)
    root = first.record[0].getroottree().getroot()
    frame = root, root.find("{*}header")
    with open_memory(paths[0], *frame) as kept, open_memory(paths[1], *frame) as rejected:
        for row in chain([first], records):
            unit, segments = row.record
            for segment in segments:
                if row.mend and segment is not None:
                    _mend_element(segment, row.mend)
            (kept, rejected)[row.is_rejected](unit)


def _mend_element(element: Any, mend: Mend) -> None:
    element.text = element.text and mend(element.text)
    for child in element:
        if isinstance(child.tag, str) and child.tag.rpartition("}")[2] not in CODES:
            _mend_element(child, mend)
        child.tail = child.tail and mend(child.tail)


def _copy_catalogue(
    file: InputFile, _: Reading, records: Iterator[Judged], paths: tuple[Path, Path]
) -> None:
    """An entry with a plural is two pairs. It is kept if both are, or if one is only a copy."""
    blocks = dict(entry_blocks(catalogue_lines(file)))
    starts, by_start = list(blocks), dict[int, list[Judged]]()
    for row in records:
        by_start.setdefault(starts[max(0, bisect(starts, row.record.linenum) - 1)], []).append(row)
    with open_text(paths[0]) as kept, open_text(paths[1]) as rejected:
        for start, lines in blocks.items():
            rows, text = by_start.get(start, []), "".join(lines).rstrip()
            if mends := [row.mend for row in rows if row.mend]:
                text = _mended_entry(rows[0].record, lines, mends)
            is_kept = not all(r.is_rejected for r in rows) and all(
                r.is_copy or not r.is_rejected for r in rows
            )
            streams = [kept if is_kept else rejected]
            if not rows and re.search(r'^\s*msgid\s+""\s+msgstr', text, re.MULTILINE):
                text, streams = re.sub(r"charset=[\w-]+", "charset=UTF-8", text), [kept, rejected]
            ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
            for stream in streams:
                stream.write(ending * bool(stream.tell()) + re.sub(r"\r?\n", ending, text + "\n"))


def _mended_entry(entry: Any, lines: list[str], mends: list[Mend]) -> str:
    for mend in mends:
        entry.msgid, entry.msgid_plural, entry.msgstr = map(
            mend, (entry.msgid, entry.msgid_plural, entry.msgstr)
        )
        entry.msgstr_plural = {form: mend(text) for form, text in entry.msgstr_plural.items()}
    entry.flags = []  # they are among the comments
    return "".join(line for line in lines if line.lstrip().startswith("#")) + str(entry).rstrip()


COPIERS: dict[Reader | None, Copier] = {
    read_delimited: _copy_delimited,
    read_workbook: _copy_workbook,
    read_parquet: _copy_parquet,
    read_tmx: _copy_memory,
    read_catalogue: _copy_catalogue,
}
