"""Find the header and the two sides in rows of cells, from a text table or a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from tamis.corpus.formats.rows import Columns, Reading, Row, listed
from tamis.errors import UserError
from tamis.progress import say
from tamis.text import tidy

Cells = tuple[int, list[str]]  # a row's line, and its cells

HEAD_ROWS = 500
HEADER_WITHIN_ROWS = 20
NUMBER = re.compile(r"[\d.,:/ -]+")


@dataclass(frozen=True)
class Layout:
    sides: Columns
    score: int | None
    header: list[str] | None
    skipped: int  # rows that are not pairs: the title and the header
    width: int


def filled_rows(rows: Iterable[Cells]) -> Iterator[Cells]:
    return (row for row in rows if any(map(tidy, row[1])))


def find_header(head: list[Cells], reading: Reading) -> int | None:
    """The first row that names both sides."""
    settings = reading.settings
    if isinstance(settings.src_column, int) and isinstance(settings.tgt_column, int):
        reading = Reading(reading.languages, settings.without_columns())
    for index, (_, cells) in enumerate(head[:HEADER_WITHIN_ROWS]):
        if all(reading.candidates([tidy(cell) for cell in cells])):
            return index
    return None


def read_grid(
    rows: Iterable[Cells], name: str, reading: Reading, separator: str = ""
) -> Iterator[Row]:
    """With a `separator`, a row that has too many cells is refused as wrongly split."""
    filled = filled_rows(rows)
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        return
    layout = _find_layout(head, name, reading)
    if title := head[: layout.skipped - bool(layout.header)]:
        say(f"{name}: the text down to line {title[-1][0]} is taken for a title, and skipped.")
    src, tgt = layout.sides
    for line, cells in chain(head[layout.skipped :], filled):
        if len(cells) > layout.width and separator and any(map(tidy, cells[layout.width :])):
            raise UserError(
                f"{name}, line {line}: {len(cells)} cells where the table has {layout.width}, so "
                f"it is unclear which are the pair. Put a sentence that holds {separator!r} in "
                "double quotes."
            )
        cells += [""] * (layout.width - len(cells))
        # Files that were joined with `cat` repeat their header.
        if (
            layout.header
            and tidy(cells[src]) == layout.header[src]
            and tidy(cells[tgt]) == layout.header[tgt]
        ):
            continue
        yield Row(
            cells[src], cells[tgt], line, None if layout.score is None else cells[layout.score]
        )


def _find_layout(head: list[Cells], name: str, reading: Reading) -> Layout:
    if (index := find_header(head, reading)) is not None:
        line, cells = head[index]
        labels = [tidy(cell) for cell in cells]
        sides = reading.columns(labels, f"{name}, line {line}")
        return Layout(sides, reading.score_column(labels), labels, index + 1, len(labels))

    rows = [[tidy(cell) for cell in cells] for _, cells in head]
    first = next((n for n, cells in enumerate(rows) if sum(map(bool, cells)) > 1), None)
    if first is None:
        raise UserError(
            f"{name} has no row with both a source and a target. Give a table with a column for "
            "each, or the prefix of two line-aligned files."
        )
    first = first if first < HEADER_WITHIN_ROWS else 0
    place, rows = f"{name}, line {head[first][0]}", rows[first:]
    width = max(len(rows[0]), Counter(map(len, rows)).most_common(1)[0][0])
    unnamed = [""] * width
    settings = reading.settings
    if isinstance(settings.src_column, int) and isinstance(settings.tgt_column, int):
        sides = reading.columns(unnamed, place)
    elif settings.src_column or settings.tgt_column or any(reading.candidates(rows[0])):
        sides = reading.columns(rows[0], place)  # a header that lacks a side: this says which
    else:
        sides = _first_two_columns(rows, place)
    return Layout(sides, reading.score_column(unnamed), None, first, max(width, max(sides) + 1))


def _first_two_columns(rows: list[list[str]], place: str) -> Columns:
    src, tgt, *_ = sorted({n for cells in rows for n, cell in enumerate(cells) if cell})
    for column in (src, tgt):
        numbers = sum(
            bool(NUMBER.fullmatch(cells[column])) for cells in rows if len(cells) > column
        )
        if numbers > len(rows) / 2:
            raise UserError(
                f"{place}: no header names the languages ({listed(rows[0])}), and column "
                f"{column + 1} holds numbers. Give the columns' names or numbers in "
                "corpus.files.src_column and corpus.files.tgt_column."
            )
    return src, tgt
