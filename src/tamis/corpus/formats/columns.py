"""Which two columns of a table without a header are the pair."""

import re
from statistics import median

from tamis.common.progress import say
from tamis.corpus.formats.rows import Columns, listed
from tamis.errors import UserError

NUMBER = re.compile(r"[-+\d.,:/ %]+|[-+]?[\d.]+[eE][-+]?\d+")
# One run of ASCII with a digit or a joining sign in it: an address, a path, a key or a hash.
CODE = re.compile(r"\w+://\S+|(?=.*(?:\d|[_/\\@#=]|\w[.:]\w))[!-~]+")
# A column of labels, such as languages or domains, repeats its few values this often.
LABEL_REPEATS = 4
# In bytes, a text and its translation differ by less than this, whatever their scripts.
MAX_LENGTH_RATIO = 4


def sentence_columns(rows: list[list[str]], place: str) -> Columns:
    filled = sorted({n for cells in rows for n, cell in enumerate(cells) if cell})
    columns = {n: [cells[n] for cells in rows if len(cells) > n and cells[n]] for n in filled}
    kinds = {n: _kind(cells) for n, cells in columns.items()}
    texts = [n for n in filled if not kinds[n]]
    if len(texts) > 2:
        texts = _without_labels(texts, columns)
    # Above numbers, a word is a header, which may well give the sides in another order.
    numbered = [n for n in filled if kinds[n] == "numbers" and not NUMBER.fullmatch(columns[n][0])]
    if texts[:2] == filled[:2] or (len(texts) == 2 and not numbered):
        src, tgt = texts[:2]
        if len(filled) > 2:
            say(
                f"{place}: there is no header, so columns {src + 1} and {tgt + 1} are read as the "
                f"pair ({listed([columns[src][0], columns[tgt][0]])})."
            )
        return src, tgt
    if len(texts) <= 2:
        doubt = next(f"column {n + 1} holds {kind}" for n, kind in kinds.items() if kind)
    else:
        doubt = f"columns {', '.join(str(n + 1) for n in texts)} all hold text"
    raise UserError(
        f"{place}: no header names the languages ({listed(rows[0])}), and {doubt}. Which two are "
        "the pair? Give their names or numbers in corpus.files.src_column and "
        "corpus.files.tgt_column (--src-column and --tgt-column for a command)."
    )


def _kind(cells: list[str]) -> str | None:
    """What a column mostly holds, if that is no text."""
    for kind, pattern in (("numbers", NUMBER), ("addresses or ids", CODE)):
        if 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells):
            return kind
    return None


def _without_labels(texts: list[int], columns: dict[int, list[str]]) -> list[int]:
    """Columns of words that are no sentences: languages, domains, speakers, titles or keys."""
    variety = {n: len(set(columns[n])) for n in texts}
    second_most = sorted(variety.values())[-2]
    texts = [n for n in texts if variety[n] > 1 or second_most == 1]
    while len(texts) > 2:
        first, second = (median(len(cell.encode()) for cell in columns[n]) for n in texts[:2])
        is_lopsided = max(first, second) > MAX_LENGTH_RATIO * min(first, second)
        labels = [n for n in texts if LABEL_REPEATS * variety[n] <= second_most]
        labels += [texts[first > second]] * is_lopsided
        if not labels:
            break
        texts.remove(labels[0])
    return texts
