"""Guess which two columns hold the pair, in a table that has no header."""

import re
from statistics import median

from tamis.common.progress import say
from tamis.corpus.formats.rows import Columns, listed
from tamis.errors import UserError

# This matches numbers, and also dates, times and percentages.
NUMBER = re.compile(r"[-+\d.,:/ %]+|[-+]?[\d.]+[eE][-+]?\d+")
# This matches a URL, path, id or hash: ASCII without spaces that has a digit or a character such as
# _, / or @.
CODE = re.compile(r"\w+://\S+|(?=.*(?:\d|[_/\\@#=]|\w[.:]\w))[!-~]+")
# A column holds labels, such as languages or domains, if the sentence columns have at least this
# many times as many distinct values.
LABEL_REPEATS = 4
# In bytes, a text and its translation differ by less than this factor, whatever their scripts.
MAX_LENGTH_RATIO = 4


def sentence_columns(rows: list[list[str]], place: str) -> Columns:
    """Return the indices of the source and the target column. Raise if they are not clear."""
    filled = sorted({n for cells in rows for n, cell in enumerate(cells) if cell})
    columns = {n: [cells[n] for cells in rows if len(cells) > n and cells[n]] for n in filled}
    kinds = {n: _kind_other_than_text(cells) for n, cells in columns.items()}
    text_columns = [n for n in filled if not kinds[n]]
    if len(text_columns) > 2:
        text_columns = _without_labels(text_columns, columns)

    # A word at the top of a column of numbers suggests an unrecognised header. That header might
    # put the target before the source, so the order is not guessed.
    may_have_header = any(
        kinds[n] == "numbers" and not NUMBER.fullmatch(columns[n][0]) for n in filled
    )
    starts_with_texts = text_columns[:2] == filled[:2]
    if starts_with_texts or (len(text_columns) == 2 and not may_have_header):
        src, tgt = text_columns[:2]
        if len(filled) > 2:
            say(
                f"{place}: there is no header, so columns {src + 1} and {tgt + 1} are read as the "
                f"pair ({listed([columns[src][0], columns[tgt][0]])})."
            )
        return src, tgt

    if len(text_columns) <= 2:
        doubt = next(f"column {n + 1} holds {kind}" for n, kind in kinds.items() if kind)
    else:
        doubt = f"columns {', '.join(str(n + 1) for n in text_columns)} all hold text"
    raise UserError(
        f"{place}: no header names the languages ({listed(rows[0])}), and {doubt}. Which two are "
        "the pair? Give their names or numbers in corpus.files.src_column and "
        "corpus.files.tgt_column (--src-column and --tgt-column for a command)."
    )


def _kind_other_than_text(cells: list[str]) -> str | None:
    """Return "numbers" or "addresses or ids" if most of the cells are such, and otherwise None."""
    for kind, pattern in (("numbers", NUMBER), ("addresses or ids", CODE)):
        matches = sum(1 for cell in cells if pattern.fullmatch(cell))
        if 2 * matches > len(cells):
            return kind
    return None


def _without_labels(text_columns: list[int], columns: dict[int, list[str]]) -> list[int]:
    """Return `text_columns` without the columns of labels, such as languages, speakers or titles.

    Such a column has few distinct values, or its cells are far shorter than the neighbouring
    column's.
    """
    distinct = {n: len(set(columns[n])) for n in text_columns}
    second_most = sorted(distinct.values())[-2]
    remaining = [n for n in text_columns if distinct[n] > 1 or second_most == 1]
    while len(remaining) > 2:
        labels = [n for n in remaining if LABEL_REPEATS * distinct[n] <= second_most]
        lengths = {n: median(len(cell.encode()) for cell in columns[n]) for n in remaining[:2]}
        shorter, longer = sorted(lengths, key=lambda n: lengths[n])
        if labels:
            remaining.remove(labels[0])
        elif lengths[longer] > MAX_LENGTH_RATIO * lengths[shorter]:
            remaining.remove(shorter)
        else:
            break
    return remaining
