"""Lay out tables for a terminal. Cells are wrapped, so that no line is wider than `WIDTH`."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len, chop_cells

from tamis.text.tidying import tidy

# All widths are in terminal columns. A Chinese character takes two.
WIDTH = 100
GAP = "  "
# A word up to this wide, such as a param's key, is never broken in an aligned table.
MAX_WHOLE_WORD = 40
# A wider word may be broken across lines, but its column is at least this wide.
MIN_WORD_PIECE = 12

Row = Sequence[str]


def aligned_lines(header: Row, rows: Sequence[Row], numbers: Collection[int]) -> list[str]:
    """Return a table's lines, with the columns in `numbers` aligned to the right.

    If the table is too wide even with wrapped cells, it is laid out by `stacked_lines` instead.
    """
    tidied = [[tidy(cell) for cell in row] for row in (header, *rows)]
    widths = _fitting_widths(list(zip(*tidied, strict=True)), numbers)
    if widths is None:
        return stacked_lines(header, rows)
    return [line for row in tidied for line in _row_lines(row, widths, numbers)]


def stacked_lines(header: Row, rows: Sequence[Row]) -> list[str]:
    """Return a table's lines, with a paragraph for each row and each cell beside its heading."""
    headings = [tidy(heading) for heading in header]
    margin = min(max(cell_len(heading) for heading in headings), MAX_WHOLE_WORD)
    widths = [margin, WIDTH - margin - len(GAP)]
    lines: list[str] = []
    for row in rows:
        if lines:
            lines.append("")
        for heading, cell in zip(headings, row, strict=True):
            lines += _row_lines([heading, tidy(cell)], widths, numbers=())
    return lines


def _fitting_widths(columns: Sequence[Row], numbers: Collection[int]) -> list[int] | None:
    """Return a width for each column so that the table fits, or None if it cannot.

    The first cell of each column is its heading. To save room, headings are wrapped first, and then
    text cells. Cells in the columns `numbers` are never wrapped.
    """
    widths = []
    with_wrapped_headings = []
    with_wrapped_text = []
    for place, (heading, *cells) in enumerate(columns):
        cells_width = max((cell_len(cell) for cell in cells), default=0)
        widths.append(max(cell_len(heading), cells_width))
        with_wrapped_headings.append(max(_least_width([heading]), cells_width))
        if place in numbers:
            with_wrapped_text.append(with_wrapped_headings[place])
        else:
            with_wrapped_text.append(_least_width([heading, *cells]))

    room = WIDTH - len(GAP) * (len(columns) - 1)
    widths = [min(width, WIDTH) for width in widths]
    for least_widths in (with_wrapped_headings, with_wrapped_text):
        while sum(widths) > room:
            shrinkable = [n for n, width in enumerate(widths) if width > least_widths[n]]
            if not shrinkable:
                break
            widest = max(shrinkable, key=lambda place: widths[place])
            widths[widest] -= 1
    return widths if sum(widths) <= room else None


def _least_width(cells: Row) -> int:
    """Return the narrowest width to which these cells may be wrapped."""
    word_widths = [cell_len(word) for cell in cells for word in cell.split(" ")]
    return max(width if width <= MAX_WHOLE_WORD else MIN_WORD_PIECE for width in word_widths)


def _row_lines(row: Row, widths: Sequence[int], numbers: Collection[int]) -> list[str]:
    """Return the lines of one row: as many as its tallest cell needs."""
    cells = [_wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
    lines = []
    for line_number in range(max(len(cell) for cell in cells)):
        padded = []
        for place, cell in enumerate(cells):
            text = cell[line_number] if line_number < len(cell) else ""
            padding = " " * (widths[place] - cell_len(text))
            padded.append(padding + text if place in numbers else text + padding)
        lines.append(GAP.join(padded).rstrip())
    return lines


def _wrap(text: str, width: int) -> list[str]:
    """Break a text into lines at its spaces, and inside any word that is wider than a line.

    `textwrap` will not do, since it counts characters and not columns.
    """
    if cell_len(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split(" "):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        elif cell_len(word) <= width:
            lines.append(word)
        else:
            lines += chop_cells(word, width)
    return lines
