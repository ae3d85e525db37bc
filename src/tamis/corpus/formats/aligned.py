"""Two text files in which each line translates the same line of the other."""

from collections.abc import Iterator
from itertools import zip_longest

import polars as pl

from tamis.corpus import tables
from tamis.corpus.formats.rows import ENCODING_HINT, Reading, Rows
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.lines import read_blocks
from tamis.text.tidying import tidy


class UnequalLinesError(UserError):
    """Raised after the lines that both files have were yielded."""

    def __init__(self, counts: str) -> None:
        remedy = "Each line must translate the same line of the other file."
        super().__init__(f"{counts}. {remedy} `tamis audit` finds where they part.")
        self.counts = counts


def read_aligned(src_file: InputFile, tgt_file: InputFile, reading: Reading) -> Iterator[Rows]:
    files, nothing = (src_file, tgt_file), pl.Series(dtype=pl.String)
    done, has_surplus = 0, False
    for both in zip_longest(*(_batches(file, reading) for file in files), fillvalue=nothing):
        if shared := min(map(len, both)):
            yield Rows(both[0][:shared], both[1][:shared], range(done + 1, done + shared + 1))
        done += shared
        # Editors leave blank lines at the end of a file. Those are no difference in length.
        if has_surplus := any(tidy(line) for lines in both for line in lines[shared:]):
            break
    if has_surplus:
        src_count, tgt_count = (sum(map(len, _batches(file, reading))) for file in files)
        raise UnequalLinesError(f"{src_file} has {src_count} lines but {tgt_file} has {tgt_count}")


def _batches(file: InputFile, reading: Reading) -> Iterator[pl.Series]:
    """Of lines, all but the last one full."""
    waiting, has_text = pl.Series(dtype=pl.String), False
    with file.open() as stream:
        for block in read_blocks(stream, str(file), reading.settings.encoding, ENCODING_HINT):
            has_text = has_text or bool(tidy(block))
            waiting.append(pl.Series([block.removesuffix("\n")]).str.split("\n")[0])
            while len(waiting) >= tables.BATCH_PAIRS:
                yield waiting[: tables.BATCH_PAIRS]
                waiting = waiting[tables.BATCH_PAIRS :]
    if not has_text:
        raise UserError(f"{file} is empty. Fill it with one sentence a line, or name another file.")
    yield waiting
