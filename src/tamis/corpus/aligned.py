"""Two line-aligned text files, plain or compressed."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from tamis.corpus.streams import read_file_lines
from tamis.corpus.tables import BATCH_PAIRS, make_pairs
from tamis.errors import UserError
from tamis.text import tidy


def read_aligned(src_path: Path, tgt_path: Path, origin: str) -> Iterator[pl.DataFrame]:
    src_lines, tgt_lines = _lines(src_path), _lines(tgt_path)
    done = 0
    while True:
        src, tgt = list(islice(src_lines, BATCH_PAIRS)), list(islice(tgt_lines, BATCH_PAIRS))
        both = min(len(src), len(tgt))
        yield make_pairs(src[:both], tgt[:both], origin, first_line=done + 1)
        if both < BATCH_PAIRS:
            break
        done += both
    # Editors leave blank lines at the end of a file. Those are no difference in length.
    surplus = (src[both:], tgt[both:], src_lines, tgt_lines)
    if any(tidy(line) for lines in surplus for line in lines):
        src_count, tgt_count = (sum(1 for _ in _lines(path)) for path in (src_path, tgt_path))
        raise UserError(
            f"{src_path} has {src_count} lines but {tgt_path} has {tgt_count}. Each line must "
            "translate the same line of the other file: find the lost or split line and mend it."
        )


def _lines(path: Path) -> Iterator[str]:
    has_text = False
    for line in read_file_lines(path):
        has_text = has_text or bool(tidy(line))
        yield line
    if not has_text:
        raise UserError(f"{path} is empty. Fill it with one sentence a line, or name another file.")
