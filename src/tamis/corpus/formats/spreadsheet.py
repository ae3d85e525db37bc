"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from tamis.corpus.formats.grid import HEADER_WITHIN_ROWS, Cells, filled_rows, find_header, read_grid
from tamis.corpus.formats.rows import Reading, Row, listed
from tamis.corpus.streams import InputFile, check_archive
from tamis.errors import UserError


def read_workbook(file: InputFile, reading: Reading) -> Iterator[Row]:
    """Every sheet whose header names both sides, or else the only sheet.

    Lines are row numbers, which run on from each such sheet into the next.
    """
    with file.open_seekable() as stream:
        check_archive(ZipFile(stream), file)
        with warnings.catch_warnings(action="ignore"):  # about styles and the like
            workbook = load_workbook(stream, read_only=True, data_only=True)
        heads = {
            sheet: head
            for sheet in workbook.worksheets
            if (head := list(islice(filled_rows(_cells(sheet)), HEADER_WITHIN_ROWS)))
        }
        sheets = [sheet for sheet, head in heads.items() if find_header(head, reading) is not None]
        if not sheets:
            sheets = [s for s, head in heads.items() if any(len(cells) > 1 for _, cells in head)]
            if len(sheets) > 1:
                raise UserError(
                    f"{file}: none of the sheets {listed(sheet.title for sheet in sheets)} has a "
                    f"header that names {reading.languages.src} and {reading.languages.tgt}. "
                    "Add one to each sheet that holds pairs."
                )
        last_line = 0
        for sheet in sheets:
            offset = last_line
            for row in read_grid(_cells(sheet), f"{file}, sheet {sheet.title}", reading):
                last_line = offset + row.line
                yield row._replace(line=last_line)


def _cells(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the sheet short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, ["" if value is None else unescape(str(value)) for value in values]
