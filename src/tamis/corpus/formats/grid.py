"""Find the header and the source and target columns in a *grid*, which is rows of text cells."""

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

BARS = "|||"  # This separates the cells in fast_align's and Moses' files.
# A table's *head* is its first non-blank rows, up to this many. The separator and the layout are
# detected from the head.
HEAD_ROWS = 500
# A header is looked for in this many non-blank rows. Any rows above the header are a title.
HEADER_WITHIN_ROWS = 20


@dataclass(frozen=True)
class Layout:
    """A layout says where a table's pairs start, and which columns hold what."""

    sides: Columns
    score: int | None  # the column of the user's own scores
    header: list[str] | None
    top: list[Cells]  # the rows that are not pairs: the title and the header
    width: int  # the number of columns


class GridRecord(NamedTuple):
    """This is one row of a grid with all its cells, from which it can be written back."""

    cells: list[str]
    layout: Layout
    sheet: str = ""
    row: int = 0  # its number in its sheet

    def mended(self, mend: Mend) -> list[str]:
        """Return the cells, with the source and the target repaired."""
        return [mend(cell) if n in self.layout.sides else cell for n, cell in enumerate(self.cells)]

    def fields(self, mend: Mend, languages: Languages) -> dict[str, object]:
        """Return the repaired cells by their columns' names.

        Without a header, the source and target columns are named after their languages. A column
        with no name, or with a repeated name, gets a name like "column 3".
        """
        if self.layout.header:
            labels = dict(enumerate(self.layout.header))
        else:
            src_column, tgt_column = self.layout.sides
            labels = {src_column: languages.src, tgt_column: languages.tgt}
        fields: dict[str, object] = {}
        for n, cell in enumerate(self.mended(mend)):
            label = labels.get(n)
            if label or cell.strip():
                name = label if label and label not in fields else f"column {n + 1}"
                fields[name] = cell.strip("\n")
        return fields


def filled_rows(rows: Iterable[Cells]) -> Iterator[Cells]:
    """Return the rows in which some cell is not blank."""
    return (row for row in rows if any(map(tidy, row[1])))


def find_header(head: list[Cells], reading: Reading) -> int | None:
    """Return the index of the first row that names the source and the target column, or None."""
    if reading.settings.has_column_numbers():
        # Column numbers would match any row, so only the languages' names can show a header.
        reading = Reading(reading.languages, reading.settings.without_columns())
    for index in range(min(len(head), HEADER_WITHIN_ROWS)):
        if all(_named_sides(head, index, reading)):
            return index
    return None


def _named_sides(head: list[Cells], index: int, reading: Reading) -> list[list[int]]:
    """Return the columns that the row `index` labels as source, and those it labels as target.

    A cell is not a label if most other rows repeat it, as in a column that says "en" in every row.
    """
    _, own_cells = head[index]
    labels = [tidy(cell) for cell in own_cells]
    others = [cells for _, cells in head[:index] + head[index + 1 :]]

    def is_in_most_rows(n: int) -> bool:
        # These are slices, since a row may be too short to have the column.
        repeats = sum(cells[n : n + 1] == own_cells[n : n + 1] for cells in others)
        return 2 * repeats > len(others)

    return [[n for n in side if not is_in_most_rows(n)] for side in reading.candidates(labels)]


def read_grid(
    rows: Iterable[Cells], name: str, reading: Reading, separator: str = ""
) -> Iterator[Row]:
    """Yield the pair in each non-blank row below the title and the header.

    If the `separator` that split the rows is given, a row with too many cells raises an error,
    since a sentence in it probably contains the separator.
    """
    filled = filled_rows(rows)
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        return
    layout = _find_layout(head, name, reading)
    title = layout.top[:-1] if layout.header else layout.top
    if title:
        last_line, _ = title[-1]
        say(f"{name}: the text down to line {last_line} is taken for a title, and skipped.")
    side_labels = {layout.header[n].casefold() for n in layout.sides} if layout.header else None
    for line, cells in chain(head[len(layout.top) :], filled):
        # Files that were joined with `cat` repeat their header, maybe in another order.
        if side_labels and side_labels.issubset(cell.strip().casefold() for cell in cells):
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
    """Detect a table's layout from its first rows, using the header if there is one."""
    index = find_header(head, reading)
    if index is None:
        return _layout_without_header(head, name, reading)
    line, cells = head[index]
    labels = [tidy(cell) for cell in cells]
    return Layout(
        sides=reading.columns(labels, f"{name}, line {line}"),
        score=reading.score_column(labels),
        header=labels,
        top=head[: index + 1],
        width=len(labels),
    )


def _layout_without_header(head: list[Cells], name: str, reading: Reading) -> Layout:
    """Return the layout of a table in which no row names both the source and the target column."""
    rows = [[tidy(cell) for cell in cells] for _, cells in head]
    first = next((n for n, cells in enumerate(rows) if has_two_cells(cells)), None)
    if first is None:
        raise UserError(
            f"{name} has no row with both a source and a target. Give a table with a column for "
            "each, or the prefix of two line-aligned files."
        )
    if first >= HEADER_WITHIN_ROWS:
        first = 0  # So many rows cannot be a title. They are pairs that lack a side.
    first_line, _ = head[first]
    place = f"{name}, line {first_line}"
    rows = rows[first:]
    [(usual_width, _)] = Counter(len(cells) for cells in rows).most_common(1)
    width = max(len(rows[0]), usual_width)
    no_labels = [""] * width

    settings = reading.settings
    if settings.has_column_numbers():
        sides = reading.columns(no_labels, place)
    elif settings.src_column or settings.tgt_column or any(_named_sides(head, first, reading)):
        # The first row seems to be a header that lacks the source or the target column. `columns`
        # then raises an error that says which is missing.
        sides = reading.columns(rows[0], place)
    else:
        sides = sentence_columns(rows, place)
    return Layout(
        sides=sides,
        score=reading.score_column(no_labels),
        header=None,
        top=head[:first],
        width=max(width, max(sides) + 1),
    )


def has_two_cells(cells: list[str]) -> bool:
    """Say whether at least two of a row's cells are not empty."""
    return sum(map(bool, cells)) > 1
