"""Find the header and the two sides in rows of cells, from a text table or a spreadsheet."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from tamis.common.progress import say
from tamis.corpus.formats.columns import sentence_columns
from tamis.corpus.formats.rows import Columns, Mend, Reading, Row
from tamis.errors import UserError
from tamis.text.languages import Languages
from tamis.text.tidying import tidy

Cells = tuple[int, list[str]]  # a row's line, and its cells

BARS = "|||"  # as in fast_align's and Moses' files
HEAD_ROWS = 500
HEADER_WITHIN_ROWS = 20


@dataclass(frozen=True)
class Layout:
    sides: Columns
    score: int | None
    header: list[str] | None
    top: list[Cells]  # the rows that are not pairs: the title and the header
    width: int


class GridRecord(NamedTuple):
    cells: list[str]
    layout: Layout
    sheet: str = ""
    row: int = 0  # in its sheet

    def mended(self, mend: Mend) -> list[str]:
        return [mend(cell) if n in self.layout.sides else cell for n, cell in enumerate(self.cells)]

    def fields(self, mend: Mend, languages: Languages) -> dict[str, object]:
        sides = dict(zip(self.layout.sides, (languages.src, languages.tgt), strict=True))
        labels, fields = dict(enumerate(self.layout.header or ())) or sides, dict[str, object]()
        for n, cell in enumerate(self.mended(mend)):
            label = labels.get(n)
            if label or cell.strip():
                fields[label if label and label not in fields else f"column {n + 1}"] = cell.strip(
                    "\n"
                )
        return fields


def filled_rows(rows: Iterable[Cells]) -> Iterator[Cells]:
    return (row for row in rows if any(map(tidy, row[1])))


def find_header(head: list[Cells], reading: Reading) -> int | None:
    """The first row that names both sides."""
    settings = reading.settings
    if isinstance(settings.src_column, int) and isinstance(settings.tgt_column, int):
        reading = Reading(reading.languages, settings.without_columns())
    rows = range(min(len(head), HEADER_WITHIN_ROWS))
    return next((index for index in rows if all(_named_sides(head, index, reading))), None)


def _named_sides(head: list[Cells], index: int, reading: Reading) -> list[list[int]]:
    """The columns that this row names. One that gives the language in every row names none."""
    labels = [tidy(cell) for cell in head[index][1]]
    others = [cells for _, cells in head[:index] + head[index + 1 :]]

    def is_in_most_rows(n: int) -> bool:
        label = head[index][1][n : n + 1]
        return 2 * sum(cells[n : n + 1] == label for cells in others) > len(others)

    return [[n for n in side if not is_in_most_rows(n)] for side in reading.candidates(labels)]


def read_grid(
    rows: Iterable[Cells], name: str, reading: Reading, separator: str = ""
) -> Iterator[Row]:
    """With a `separator`, a row that has too many cells is refused as wrongly split."""
    filled = filled_rows(rows)
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        return
    layout = _find_layout(head, name, reading)
    if title := layout.top[: -1 if layout.header else None]:
        say(f"{name}: the text down to line {title[-1][0]} is taken for a title, and skipped.")
    names = {(layout.header[n]).casefold() for n in layout.sides} if layout.header else None
    for line, cells in chain(head[len(layout.top) :], filled):
        # Files that were joined with `cat` repeat their header, maybe in another order.
        if names and names.issubset(cell.strip().casefold() for cell in cells):
            layout = _find_layout([(line, cells)], name, reading)
            continue
        if len(cells) > layout.width and separator and any(map(tidy, cells[layout.width :])):
            remedy = "Mend that line" if separator == BARS else "Put such a sentence in quotes"
            raise UserError(
                f"{name}, line {line}: {len(cells)} cells where the table has {layout.width}, so "
                f"it is unclear which are the pair. Does a sentence hold {separator!r}? {remedy}."
            )
        cells += [""] * (layout.width - len(cells))
        src, tgt = (cells[n].strip() or None for n in layout.sides)
        score = None if layout.score is None else cells[layout.score]
        yield Row(src, tgt, line, score, GridRecord(cells, layout))


def _find_layout(head: list[Cells], name: str, reading: Reading) -> Layout:
    if (index := find_header(head, reading)) is not None:
        line, cells = head[index]
        labels = [tidy(cell) for cell in cells]
        sides = reading.columns(labels, f"{name}, line {line}")
        return Layout(sides, reading.score_column(labels), labels, head[: index + 1], len(labels))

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
    elif settings.src_column or settings.tgt_column or any(_named_sides(head, first, reading)):
        sides = reading.columns(rows[0], place)  # a header that lacks a side: this says which
    else:
        sides = sentence_columns(rows, place)
    return Layout(
        sides, reading.score_column(unnamed), None, head[:first], max(width, max(sides) + 1)
    )
