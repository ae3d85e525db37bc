"""Read, copy and write delimited text: TSV, CSV and their relatives."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from pathlib import Path

from tamis.corpus.archives import has_stem_of_notice
from tamis.corpus.formats.base import Judged, Outputs, TableFormat, WriteRecord, create_text_file
from tamis.corpus.formats.dialects import (
    Dialect,
    dialect_of,
    in_quotes,
    is_clearly_a_table,
    normalised_lines,
    split_plainly,
)
from tamis.corpus.formats.fields import as_cells
from tamis.corpus.formats.grid import Cells, GridRecord, read_grid
from tamis.corpus.formats.rows import Mend, Reading, Row
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.lines import BYTE_ORDER_MARK
from tamis.text.tidying import tidy


class DelimitedFormat(TableFormat):
    """This is a text table. Its dialect is detected from its content, as a .csv may have tabs."""

    endings = ("tsv", "csv", "txt", "tab")
    written_endings = ("tsv", "csv")

    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        separator, is_quoted = dialect_of(file, reading)
        lines = normalised_lines(file, reading)
        if is_quoted:
            rows = _split_quoted(lines, separator, str(file))
        else:
            rows = split_plainly(lines, separator)
        return read_grid(rows, str(file), reading, separator)

    def holds_pairs(self, file: InputFile, reading: Reading) -> bool:
        if file.extension != "txt":
            return True
        return not has_stem_of_notice(file) and is_clearly_a_table(file, reading)

    def is_as_named(self, file: InputFile, reading: Reading) -> bool:
        promised = "\t" if file.extension == "tsv" else ","
        return dialect_of(file, reading).separator == promised

    def copy(
        self, file: InputFile, reading: Reading, records: Iterator[Judged], outputs: Outputs
    ) -> None:
        dialect = dialect_of(file, reading)
        lines = reading.lines(file)
        first_line = next(lines)
        line_ending = "\r\n" if first_line.endswith("\r\n") else "\n"
        lines = chain([first_line.removeprefix(BYTE_ORDER_MARK)], lines)
        next_line = 1
        with create_text_file(outputs.kept) as kept, create_text_file(outputs.rejected) as rejected:
            if first_line.startswith(BYTE_ORDER_MARK):
                kept.write(BYTE_ORDER_MARK)
                rejected.write(BYTE_ORDER_MARK)
            for record, line, is_rejected, _, mend in records:
                # What lies between records is a title, a header, or blank. Blank rows are dropped.
                for text in islice(lines, line - next_line):
                    if tidy(text.replace(dialect.separator, "").replace('"', "")):
                        kept.write(text)
                        rejected.write(text)
                line_count = 1
                if dialect.is_quoted:
                    line_count += "".join(record.cells).count("\n")
                text = "".join(islice(lines, line_count))
                next_line = line + line_count
                if mend:
                    text = _mended_row(text, record, mend, dialect)
                stream = rejected if is_rejected else kept
                stream.write(text if text.endswith("\n") else text + line_ending)

    def open_writer(
        self, path: Path, ending: str, names: Sequence[str]
    ) -> AbstractContextManager[WriteRecord]:
        return _tsv_writer(path, names) if ending == "tsv" else _csv_writer(path, names)


def _split_quoted(lines: Iterable[str], separator: str, name: str) -> Iterator[Cells]:
    """Yield each row of CSV with the line that it starts on. A quoted cell may span lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}, line {line}: a double quote is not closed where its cell ends ({error}). "
            'Put the cell in quotes and write each " inside it twice, or save the file as TSV.'
        ) from None


def _mended_row(raw_row: str, record: GridRecord, mend: Mend, dialect: Dialect) -> str:
    """Return a row's text with its repairs made.

    In a dialect with quoting, a cell is quoted if it was quoted before, or if it now needs quotes.
    """
    cells = []
    for old, new in zip(record.cells, record.mended(mend), strict=True):
        if not dialect.is_quoted:
            cells.append(new.rstrip("\n"))
            continue
        needs_quotes = any(mark in new for mark in ('"', "\n", dialect.separator))
        cells.append(in_quotes(new) if needs_quotes or in_quotes(old) in raw_row else new)
    return dialect.separator.join(cells)


@contextmanager
def _tsv_writer(path: Path, names: Sequence[str]) -> Iterator[WriteRecord]:
    """Write TSV without quoting, so a tab or a line break in a cell becomes a space."""
    with create_text_file(path) as stream:

        def write_row(cells: Sequence[str]) -> None:
            stream.write("\t".join(re.sub(r"[\t\r\n]+", " ", cell) for cell in cells) + "\n")

        write_row(names)
        yield lambda fields: write_row(as_cells(fields, names))


@contextmanager
def _csv_writer(path: Path, names: Sequence[str]) -> Iterator[WriteRecord]:
    with create_text_file(path) as stream:
        table = csv.writer(stream)
        table.writerow(names)
        yield lambda fields: table.writerow(as_cells(fields, names))
