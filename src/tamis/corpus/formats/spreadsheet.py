"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from tamis.common.progress import say
from tamis.corpus.archives import open_zip
from tamis.corpus.formats.grid import HEADER_WITHIN_ROWS, Cells, filled_rows, find_header, read_grid
from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.streams import InputFile
from tamis.errors import UserError


def read_workbook(file: InputFile, reading: Reading) -> Iterator[Row]:
    """Every sheet whose header names both sides, or else the only sheet.

    Lines are row numbers, which run on from each such sheet into the next.
    """
    with file.open_seekable() as stream:
        open_zip(stream, file)
        with warnings.catch_warnings(action="ignore"):  # about styles and the like
            workbook = load_workbook(stream, read_only=True, data_only=True)
        starts = (
            (s, islice(filled_rows(_cells(s)), HEADER_WITHIN_ROWS)) for s in workbook.worksheets
        )
        heads = {sheet: head for sheet, rows in starts if (head := list(rows))}
        sheets = [sheet for sheet, head in heads.items() if find_header(head, reading) is not None]
        tables = [sheet for sheet, head in heads.items() if any(map(_has_two_cells, head))]
        if not sheets and len(tables) == 1:
            sheets = tables
        # A short sheet with no header is taken for notes. A long one may be more pairs.
        for sheet in (sheet for sheet in tables if sheet not in sheets):
            if not sheets or len(heads[sheet]) == HEADER_WITHIN_ROWS:
                raise UserError(
                    f"{file}: the sheet {sheet.title!r} has no header that names "
                    f"{reading.languages.src} and {reading.languages.tgt}. Add one if it holds "
                    "pairs, or else remove the sheet."
                )
            say(f"{file}: the sheet {sheet.title!r} has no header, and is skipped.")
        last_line = 0
        for sheet in sheets:
            offset = last_line
            for row in read_grid(_cells(sheet), f"{file}, sheet {sheet.title}", reading):
                last_line = offset + row.line
                record = row.record._replace(sheet=sheet.title, row=row.line)
                yield row._replace(line=last_line, record=record)


def _has_two_cells(row: Cells) -> bool:
    return sum(map(bool, row[1])) > 1


def _cells(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the sheet short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, ["" if value is None else unescape(str(value)) for value in values]
