"""Read, copy and write Excel workbooks."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils.escape import escape, unescape

from tamis.common.progress import say
from tamis.corpus.archives import open_zip
from tamis.corpus.formats.base import Judged, Outputs, TableFormat, WriteRecord
from tamis.corpus.formats.fields import as_cells
from tamis.corpus.formats.grid import (
    HEADER_WITHIN_ROWS,
    Cells,
    filled_rows,
    find_header,
    has_two_cells,
    read_grid,
)
from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.streams import InputFile
from tamis.errors import UserError

# These are Excel's own limits.
MAX_SHEET_ROWS = 2**20
MAX_CELL_CHARACTERS = 2**15 - 1
# This number format makes Excel show a cell as text.
TEXT_FORMAT = "@"


class ExcelFormat(TableFormat):
    """This is an Excel workbook.

    Every sheet whose header names the source and the target column is read. If no sheet has such a
    header, the workbook must have only one table, which is read. A record's `line` is its row
    number, and the numbering continues from one sheet into the next.
    """

    endings = ("xlsx",)
    written_endings = ("xlsx",)

    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        with file.open_seekable() as stream:
            open_zip(stream, file)  # A workbook is a zip archive, and this refuses a zip bomb.
            # The warnings are about styles and the like.
            with warnings.catch_warnings(action="ignore"):
                workbook = load_workbook(stream, read_only=True, data_only=True)
            last_line = 0
            for sheet in _sheets_of_pairs(workbook, file, reading):
                offset = last_line
                for row in read_grid(_rows_of(sheet), f"{file}, sheet {sheet.title}", reading):
                    last_line = offset + row.line
                    record = row.record._replace(sheet=sheet.title, row=row.line)
                    yield row._replace(line=last_line, record=record)

    def copy(
        self, file: InputFile, reading: Reading, records: Iterator[Judged], outputs: Outputs
    ) -> None:
        by_sheet: dict[str, dict[int, Judged]] = defaultdict(dict)
        for judged in records:
            by_sheet[judged.record.sheet][judged.record.row] = judged
        for path, is_rejected in ((outputs.kept, False), (outputs.rejected, True)):
            with file.open_seekable() as stream, warnings.catch_warnings(action="ignore"):
                workbook = load_workbook(stream, rich_text=True)
            for sheet in workbook.worksheets:
                if sheet.title in by_sheet:
                    _keep_rows(sheet, by_sheet[sheet.title], is_rejected)
                elif not (sheet._cells or sheet._charts or sheet._images):
                    workbook.remove(sheet)
            workbook.active = next(sheet for sheet in workbook if sheet.sheet_state == "visible")
            workbook.save(path)

    @contextmanager
    def open_writer(self, path: Path, ending: str, names: Sequence[str]) -> Iterator[WriteRecord]:
        with closing(_WorkbookWriter(path, names)) as workbook:
            yield lambda fields: workbook.write(as_cells(fields, names))


def _sheets_of_pairs(workbook: Any, file: InputFile, reading: Reading) -> list[Any]:
    """Return the sheets to read. Refuse a workbook in which another sheet may hold pairs too."""
    heads: dict[Any, list[Cells]] = {}
    for sheet in workbook.worksheets:
        if head := list(islice(filled_rows(_rows_of(sheet)), HEADER_WITHIN_ROWS)):
            heads[sheet] = head
    chosen = [sheet for sheet, head in heads.items() if find_header(head, reading) is not None]
    tables = [
        sheet for sheet, head in heads.items() if any(has_two_cells(cells) for _, cells in head)
    ]
    if not chosen and len(tables) == 1:
        return tables
    for sheet in tables:
        if sheet in chosen:
            continue
        # A short sheet with no header is taken for notes. A long one may be more pairs.
        if not chosen or len(heads[sheet]) == HEADER_WITHIN_ROWS:
            raise UserError(
                f"{file}: the sheet {sheet.title!r} has no header that names "
                f"{reading.languages.src} and {reading.languages.tgt}. Add one if it holds "
                "pairs, or else remove the sheet."
            )
        say(f"{file}: the sheet {sheet.title!r} has no header, and is skipped.")
    return chosen


def _rows_of(sheet: Any) -> Iterator[Cells]:
    """Yield each row's number, and its cells as text."""
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the sheet short.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, ["" if value is None else unescape(str(value)) for value in values]


def _keep_rows(sheet: Any, records: dict[int, Judged], is_rejected: bool) -> None:
    """Leave only the kept or only the rejected pairs in a sheet, and close the gaps between them.

    `records` maps row numbers to their verdicts, and `is_rejected` says which pairs to leave. Each
    cell keeps its type, its style and its comment. The sheet's cells are rebuilt, since deleting
    rows with openpyxl is slow: it moves all later rows for each deleted row.
    """
    first_pair = min(records)
    for merged in list(sheet.merged_cells.ranges):
        if merged.max_row >= first_pair:
            sheet.unmerge_cells(merged.coord)
    cells_by_row: dict[int, list[Any]] = defaultdict(list)
    for (number, _), cell in sheet._cells.items():
        cells_by_row[number].append(cell)
    dimensions = {
        number: sheet.row_dimensions.pop(number)
        for number in list(sheet.row_dimensions)
        if number >= first_pair
    }

    sheet._cells = {}
    next_free_row = first_pair
    for number, cells in sorted(cells_by_row.items()):
        judged = records.get(number)
        if number < first_pair:
            _move_row(sheet, cells, number, judged)
            continue
        is_blank = not judged and all(cell.value is None for cell in cells)
        if is_blank or (judged and judged.is_rejected != is_rejected):
            continue
        if number in dimensions:
            sheet.row_dimensions[next_free_row] = dimensions[number]
            dimensions[number].index = next_free_row
        _move_row(sheet, cells, next_free_row, judged)
        next_free_row += 1


def _move_row(sheet: Any, cells: list[Any], new_row: int, judged: Judged | None) -> None:
    """Move a row's cells to `new_row`, apply its repairs, and adjust its formulas' references."""
    texts = judged.record.mended(judged.mend or str) if judged else []
    for cell in cells:
        old_coordinate = cell.coordinate
        cell.row = new_row
        sheet._cells[new_row, cell.column] = cell
        if cell.hyperlink:
            cell.hyperlink.ref = cell.coordinate
        index = cell.column - 1
        if judged and index in judged.record.layout.sides:
            _set_text(cell, texts[index], judged.record.cells[index])
        elif cell.data_type == "f" and isinstance(cell.value, str):
            # A formula stays as it is if it would refer to a row above the first.
            with suppress(TranslatorError):
                formula = Translator(cell.value, old_coordinate)
                cell.value = formula.translate_formula(cell.coordinate)


def _set_text(cell: Any, text: str, text_as_read: str) -> None:
    """Set a non-empty cell to this text. An unchanged text cell keeps its formatting."""
    if cell.value is not None and (cell.data_type != "s" or text != text_as_read):
        cell.value = escape(text)
        cell.number_format = TEXT_FORMAT
        cell.data_type = "s"  # Otherwise a text that starts with = would be a formula.


class _WorkbookWriter:
    """This writes a new workbook row by row, and starts another sheet whenever one is full.

    Every cell is text, so none is ever taken for a formula, a number or a date.
    """

    def __init__(self, path: Path, header: Sequence[str]) -> None:
        import xlsxwriter  # It is slow to import, and reading does not need it.

        self._book = xlsxwriter.Workbook(path, {"constant_memory": True})
        self._file_name = path.name
        self._header = header
        self._as_text = self._book.add_format({"num_format": TEXT_FORMAT})
        self._start_sheet()

    def close(self) -> None:
        """Finish the file."""
        self._book.close()

    def _start_sheet(self) -> None:
        self._sheet = self._book.add_worksheet()
        self._row = 0
        self.write(self._header)

    def write(self, cells: Sequence[str]) -> None:
        """Add a row. A cell that is too long for Excel is cut, with a note to the user."""
        if self._row == MAX_SHEET_ROWS:
            self._start_sheet()
        for column, cell in enumerate(cells):
            if len(cell) > MAX_CELL_CHARACTERS:
                cell = cell[: MAX_CELL_CHARACTERS - 1] + "…"
                say(
                    f"Note: {self._file_name}, row {self._row + 1}: a cell is cut to Excel's limit "
                    f"of {MAX_CELL_CHARACTERS:,} characters. Any other --format has it whole."
                )
            if cell.startswith("<r>") and cell.endswith("</r>"):
                # xlsxwriter would take this text for its own rich-text markup, so the text is
                # written in pieces.
                self._sheet.write_rich_string(
                    self._row, column, cell[0], cell[1], cell[2:], self._as_text
                )
            elif cell:
                self._sheet.write_string(self._row, column, cell, self._as_text)
        self._row += 1
