"""Find the dialect of a delimited file: what separates its cells, and whether quotes wrap them."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from tamis.corpus.formats.columns import NUMBER
from tamis.corpus.formats.grid import (
    BARS,
    HEAD_ROWS,
    Cells,
    filled_rows,
    find_header,
    has_two_cells,
)
from tamis.corpus.formats.rows import Reading
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.lines import BYTE_ORDER_MARK, MAX_LINE_LENGTH

SEPARATORS = "\t;,|"
# If no header reveals the separator, a separator other than the tab must split at least this share
# of the rows into the same number of cells.
MIN_AGREEMENT = 0.8
# A file may start with title rows that the separator does not split. Up to this many are ignored.
MAX_TITLE_ROWS = 2


class Dialect(NamedTuple):
    """A dialect says how the lines of a delimited file are split into cells."""

    separator: str
    is_quoted: bool  # Double quotes wrap cells, as in CSV. Otherwise they are part of the text.


def dialect_of(file: InputFile, reading: Reading) -> Dialect:
    """Detect a file's dialect from its content. The file's extension plays no part."""
    csv.field_size_limit(MAX_LINE_LENGTH)
    separator = _choose_separator(_head(file, reading), file, reading)
    if separator == BARS:
        return Dialect(separator, is_quoted=False)
    if separator == "\t":
        return Dialect(separator, is_quoted=_quotes_are_syntax(normalised_lines(file, reading)))
    return Dialect(separator, is_quoted=True)


def is_clearly_a_table(file: InputFile, reading: Reading) -> bool:
    """Say whether a text file has a header, or has tabs or `|||` in most of its first lines.

    Commas alone prove nothing, since prose has them too.
    """
    try:
        head = _head(file, reading)
    except UserError:
        return True  # Reading the file as a table will then report the error.
    if any(_has_header(head, separator, reading) for separator in SEPARATORS):
        return True
    return _share_split_by(head, BARS) > 0.5 or _share_split_by(head, "\t") > 0.5


def normalised_lines(file: InputFile, reading: Reading) -> Iterator[str]:
    """Yield a file's lines without byte order marks or carriage returns.

    The csv module would end a row at a carriage return, and would miss an opening quote that
    follows a byte order mark.
    """
    for line in reading.lines(file):
        yield line.replace(BYTE_ORDER_MARK, "").rstrip("\r\n").replace("\r", " ") + "\n"


def split_plainly(lines: Iterable[str], separator: str) -> Iterator[Cells]:
    """Split each line at every separator, whatever quotes it has."""
    return ((number, line.split(separator)) for number, line in enumerate(lines, 1))


def in_quotes(cell: str) -> str:
    """Return a cell as CSV quotes it, with each quote inside it doubled."""
    return '"' + cell.replace('"', '""') + '"'


def _head(file: InputFile, reading: Reading) -> list[str]:
    """Return the first lines of a file that are not blank."""
    filled = (line for line in normalised_lines(file, reading) if line.strip())
    return list(islice(filled, HEAD_ROWS))


def _share_split_by(head: list[str], separator: str) -> float:
    """Return the share of the lines that this separator splits into two or more filled cells."""
    rows = ([cell.strip() for cell in line.split(separator)] for line in head)
    return sum(has_two_cells(cells) for cells in rows) / max(1, len(head))


def _split_loosely(head: list[str], separator: str) -> list[Cells]:
    """Return the filled rows of these lines, read as CSV in which a stray quote is no error."""
    rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
    return list(filled_rows(enumerate(rows)))


def _has_header(head: list[str], separator: str, reading: Reading) -> bool:
    """Say whether some line, split at this separator, names the source and the target column."""
    rows = _split_loosely(head, separator)
    index = find_header(rows, reading)
    if index is None:
        return False
    # A cell of a TSV file may list languages, as in "en,fr". That does not make its row a CSV
    # header.
    _, labels = rows[index]
    return not any("\t" in label.strip() for label in labels)


def _choose_separator(head: list[str], file: InputFile, reading: Reading) -> str:
    """Return the separator that reveals a header, or else the one that splits most rows alike."""
    if _share_split_by(head, BARS) >= max(0.5, _share_split_by(head, "\t")):
        return BARS
    agreements = {}
    for separator in SEPARATORS:
        if _has_header(head, separator, reading):
            return separator
        if agreement := _agreement(head, separator):
            agreements[separator] = agreement
    # Sentences hold commas and semicolons but no tabs, so tabs need less proof.
    if agreements.get("\t", 0) >= 0.5 or not agreements:
        return "\t"
    highest = max(agreements.values())
    best = [separator for separator, agreement in agreements.items() if agreement == highest]
    if len(best) > 1 or highest < MIN_AGREEMENT:
        raise UserError(
            f"{file}: it is unclear what separates the columns. Add a first line that names them, "
            f"such as {reading.languages.src},{reading.languages.tgt}, or save the file as TSV."
        )
    return best[0]


def _agreement(head: list[str], separator: str) -> float:
    """Return the share of rows that this separator splits into the commonest number of cells.

    Rows that it does not split at all count against it.
    """
    rows = split_plainly(head, "\t") if separator == "\t" else _split_loosely(head, separator)
    widths = [len(cells) for _, cells in filled_rows(rows)]
    rows_by_width = Counter(width for width in widths if width > 1)
    if not rows_by_width:
        return 0
    title_rows = next(n for n, width in enumerate(widths) if width > 1)
    return max(rows_by_width.values()) / (len(widths) - min(title_rows, MAX_TITLE_ROWS))


def _quotes_are_syntax(lines: Iterator[str]) -> bool:
    """Say whether a TSV file's quotes wrap cells, as a spreadsheet's do, or are part of its text.

    Quotes wrap cells only if the whole file parses cleanly that way, and if either some cell needs
    its quotes or all text cells are quoted.
    """
    lines_of_row: list[str] = []

    def recorded_lines() -> Iterator[str]:
        for line in lines:
            lines_of_row.append(line)
            yield line

    width = 0  # This is the number of columns, set by the first row with two filled cells.
    are_needed = False
    is_all_quoted = True
    try:
        for cells in csv.reader(recorded_lines(), delimiter="\t", strict=True):
            raw_row = "".join(lines_of_row)
            lines_of_row.clear()
            if not width and has_two_cells(cells):
                width = len(cells)
            if '"' not in raw_row:
                if is_all_quoted and width and raw_row.strip():
                    is_all_quoted = False
                continue
            if _has_swallowed_tabs(cells, width):
                return False
            for cell in cells:
                is_wrapped = in_quotes(cell) in raw_row
                has_swallowed_rows = "\t" in cell and "\n" in cell
                if has_swallowed_rows or ('"' in cell and not is_wrapped):
                    return False
                if is_wrapped:
                    are_needed = are_needed or any(mark in cell for mark in '"\t\n')
                elif cell and not NUMBER.fullmatch(cell):
                    is_all_quoted = False
    except csv.Error:
        return False
    return width > 0 and (are_needed or is_all_quoted)


def _has_swallowed_tabs(cells: list[str], width: int) -> bool:
    """Say whether two stray quotes seem to have joined cells of a row. `width` is 0 if unknown."""
    if width:
        return len(cells) != width and any(cells)
    return any("\t" in cell for cell in cells)
