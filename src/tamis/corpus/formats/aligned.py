"""Read and write line-aligned text: two files, in which the same line holds the same sentence."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import zip_longest
from pathlib import Path

import polars as pl

from tamis.corpus import tables
from tamis.corpus.formats.rows import ENCODING_HINT, Reading, Rows
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.languages import Languages
from tamis.text.lines import read_blocks
from tamis.text.tidying import tidy

# This is the format's name in `tamis clean --format`.
TEXT = "text"


class UnequalLinesError(UserError):
    """The two files differ in length. This is raised after the lines that both have are yielded."""

    def __init__(self, counts: str) -> None:
        remedy = "Each line must translate the same line of the other file."
        super().__init__(f"{counts}. {remedy} `tamis audit` finds where they part.")
        self.counts = counts


def read_aligned(src_file: InputFile, tgt_file: InputFile, reading: Reading) -> Iterator[Rows]:
    """Yield the pairs of two line-aligned files, in batches."""
    no_lines = pl.Series(dtype=pl.String)
    done = 0
    has_surplus = False
    for src, tgt in zip_longest(
        _line_batches(src_file, reading), _line_batches(tgt_file, reading), fillvalue=no_lines
    ):
        shared = min(len(src), len(tgt))
        if shared:
            yield Rows(src[:shared], tgt[:shared], range(done + 1, done + shared + 1))
        done += shared
        # Editors leave blank lines at the end of a file. Those are no difference in length.
        has_surplus = any(tidy(line) for lines in (src, tgt) for line in lines[shared:])
        if has_surplus:
            break
    if has_surplus:
        src_count = sum(len(batch) for batch in _line_batches(src_file, reading))
        tgt_count = sum(len(batch) for batch in _line_batches(tgt_file, reading))
        raise UnequalLinesError(f"{src_file} has {src_count} lines but {tgt_file} has {tgt_count}")


def _line_batches(file: InputFile, reading: Reading) -> Iterator[pl.Series]:
    """Yield a file's lines in batches. All but the last are full, so two files keep in step."""
    waiting = pl.Series(dtype=pl.String)
    has_text = False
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


def write_aligned(
    pairs: Iterable[pl.DataFrame], languages: Languages, kept_stem: Path, rejected_stem: Path
) -> None:
    """Write the kept and the rejected pairs, each as two files like `stem.en` and `stem.fr`."""
    with ExitStack() as stack:
        streams = {
            (is_rejected, side): stack.enter_context(Path(f"{stem}.{code}").open("xb"))
            for is_rejected, stem in ((False, kept_stem), (True, rejected_stem))
            for side, code in (("src", languages.src), ("tgt", languages.tgt))
        }
        for batch in pairs:
            for (is_rejected, side), stream in streams.items():
                lines = batch.filter(is_rejected=is_rejected).select(side)
                lines.write_csv(stream, include_header=False, quote_style="never")
