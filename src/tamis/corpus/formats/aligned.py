"""Two text files in which each line translates the same line of the other."""

from collections.abc import Iterator
from itertools import zip_longest

from tamis.common.text import tidy
from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.streams import InputFile
from tamis.errors import UserError


class UnequalLinesError(UserError):
    """Raised after the lines that both files have were yielded."""

    def __init__(self, counts: str) -> None:
        remedy = "Each line must translate the same line of the other file."
        super().__init__(f"{counts}. {remedy} `tamis audit` finds where they part.")
        self.counts = counts


def read_aligned(src_file: InputFile, tgt_file: InputFile, reading: Reading) -> Iterator[Row]:
    has_surplus = False
    both = zip_longest(_lines(src_file, reading), _lines(tgt_file, reading))
    for line, (src, tgt) in enumerate(both, 1):
        if src is not None and tgt is not None:
            yield Row(src, tgt, line)
        # Editors leave blank lines at the end of a file. Those are no difference in length.
        elif has_surplus := bool(tidy(src or tgt)):
            break
    if has_surplus:
        src_count, tgt_count = (sum(1 for _ in reading.lines(f)) for f in (src_file, tgt_file))
        raise UnequalLinesError(f"{src_file} has {src_count} lines but {tgt_file} has {tgt_count}")


def _lines(file: InputFile, reading: Reading) -> Iterator[str]:
    has_text = False
    for line in reading.lines(file):
        has_text = has_text or bool(tidy(line))
        yield line
    if not has_text:
        raise UserError(f"{file} is empty. Fill it with one sentence a line, or name another file.")
