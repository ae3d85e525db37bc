"""TSV, CSV and their relatives."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from tamis.corpus.formats.columns import NUMBER
from tamis.corpus.formats.grid import BARS, HEAD_ROWS, Cells, filled_rows, find_header, read_grid
from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.lines import BYTE_ORDER_MARK, MAX_LINE_LENGTH

SEPARATORS = "\t;,|"
# The share of rows that a separator must split alike, where there is no header to show it.
MIN_AGREEMENT = 0.8


def read_delimited(file: InputFile, reading: Reading) -> Iterator[Row]:
    separator, is_quoted = dialect_of(file, reading)
    lines, name = _lines(file, reading), str(file)
    rows = _split_quoted(lines, separator, name) if is_quoted else _split_plainly(lines, separator)
    return read_grid(rows, name, reading, separator)


def dialect_of(file: InputFile, reading: Reading) -> tuple[str, bool]:
    """What separates the cells, and whether quotes wrap them."""
    csv.field_size_limit(MAX_LINE_LENGTH)
    separator = _choose_separator(_head(file, reading), file, reading)
    is_plain = separator == BARS or (
        separator == "\t" and not _quotes_are_syntax(_lines(file, reading))
    )
    return separator, not is_plain


def is_clearly_a_table(file: InputFile, reading: Reading) -> bool:
    """Prose has commas too, so that takes tabs, triple bars or a header."""
    try:
        head = _head(file, reading)
    except UserError:
        return True  # reading it will name the fault
    has_header = any(_has_header(head, separator, reading) for separator in SEPARATORS)
    return has_header or max(_share_split_by(head, separator) for separator in (BARS, "\t")) > 0.5


def _lines(file: InputFile, reading: Reading) -> Iterator[str]:
    # The csv module would end a row at a carriage return, and miss a quote after a mark.
    for line in reading.lines(file):
        yield line.replace(BYTE_ORDER_MARK, "").rstrip("\r\n").replace("\r", " ") + "\n"


def _head(file: InputFile, reading: Reading) -> list[str]:
    return list(islice(filter(str.strip, _lines(file, reading)), HEAD_ROWS))


def _share_split_by(head: list[str], separator: str) -> float:
    cells = ([cell for cell in line.split(separator) if cell.strip()] for line in head)
    return sum(len(filled) > 1 for filled in cells) / max(1, len(head))


def _split_loosely(head: list[str], separator: str) -> list[Cells]:
    split = csv.reader(head, delimiter=separator, skipinitialspace=True)
    return list(filled_rows(enumerate(split)))


def _has_header(head: list[str], separator: str, reading: Reading) -> bool:
    rows = _split_loosely(head, separator)
    header = find_header(rows, reading)
    # A row of a TSV file may list languages between commas, and is no header for that.
    return header is not None and "\t" not in "".join(map(str.strip, rows[header][1]))


def _split_plainly(lines: Iterable[str], separator: str) -> Iterator[Cells]:
    return ((number, line.split(separator)) for number, line in enumerate(lines, 1))


def _split_quoted(lines: Iterable[str], separator: str, name: str) -> Iterator[Cells]:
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


def _choose_separator(head: list[str], file: InputFile, reading: Reading) -> str:
    if _share_split_by(head, BARS) >= max(0.5, _share_split_by(head, "\t")):
        return BARS
    agreement = {}
    for separator in SEPARATORS:
        if _has_header(head, separator, reading):
            return separator
        rows = _split_plainly(head, "\t") if separator == "\t" else _split_loosely(head, separator)
        widths = [len(cells) for _, cells in filled_rows(rows)]
        if tables := Counter(width for width in widths if width > 1):
            # A title does not count against a separator.
            titles = next(n for n, width in enumerate(widths) if width > 1)
            agreement[separator] = max(tables.values()) / (len(widths) - min(titles, 2))
    # Sentences hold commas and semicolons but no tabs, so tabs need less proof.
    if agreement.get("\t", 0) >= 0.5 or not agreement:
        return "\t"
    best = [separator for separator, share in agreement.items() if share == max(agreement.values())]
    if len(best) > 1 or agreement[best[0]] < MIN_AGREEMENT:
        raise UserError(
            f"{file}: it is unclear what separates the columns. Add a first line that names them, "
            f"such as {reading.languages.src},{reading.languages.tgt}, or save the file as TSV."
        )
    return best[0]


def _quotes_are_syntax(lines: Iterator[str]) -> bool:
    """Whether a TSV file's quotes wrap cells, as a spreadsheet's do, or are part of its text.

    They wrap cells only if the whole file reads well that way, and something in it needed them.
    """
    record: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    width = 0
    needed, always_quoted = False, True
    try:
        for cells in csv.reader(recorded(), delimiter="\t", strict=True):
            text = "".join(record)
            record.clear()
            if not width and sum(map(bool, cells)) > 1:
                width = len(cells)
            if '"' not in text:
                always_quoted = always_quoted and not (width and text.strip())
                continue
            # Two stray quotes would swallow the tabs between them, and leave too few cells.
            if (len(cells) != width and any(cells)) if width else "\t" in "".join(cells):
                return False
            for cell in cells:
                wrapped = '"' + cell.replace('"', '""') + '"' in text
                swallowed_rows = "\t" in cell and "\n" in cell
                if swallowed_rows or ('"' in cell and not wrapped):
                    return False
                needed = needed or (wrapped and any(mark in cell for mark in '"\t\n'))
                always_quoted &= wrapped or not cell or bool(NUMBER.fullmatch(cell))
    except csv.Error:
        return False
    return bool(width) and (needed or always_quoted)
