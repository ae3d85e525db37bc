"""Read the user's files, in whatever format their names say, into batches of pairs."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from tamis.corpus.formats.aligned import read_aligned
from tamis.corpus.formats.delimited import read_delimited
from tamis.corpus.formats.gettext import read_catalogue
from tamis.corpus.formats.records import read_json_lines, read_parquet
from tamis.corpus.formats.rows import Reading, Row, listed
from tamis.corpus.formats.spreadsheet import read_workbook
from tamis.corpus.formats.xml import read_tmx, read_xliff
from tamis.corpus.languages import same_language
from tamis.corpus.streams import InputFile, files_in
from tamis.corpus.tables import BATCH_PAIRS, make_pairs, parse_scores
from tamis.errors import UserError

READERS: dict[str, Callable[[InputFile, Reading], Iterator[Row]]] = {
    **dict.fromkeys(("tsv", "csv", "txt", "tab"), read_delimited),
    **dict.fromkeys(("jsonl", "ndjson", "json"), read_json_lines),
    **dict.fromkeys(("xlf", "xliff", "sdlxliff", "mxliff", "mqxliff"), read_xliff),
    "xlsx": read_workbook,
    "parquet": read_parquet,
    "tmx": read_tmx,
    "po": read_catalogue,
}


def read_rows(paths: list[Path], reading: Reading) -> Iterator[Row]:
    """`paths` is one file of any format, or a source file and a target file."""
    if len(paths) == 2:
        src_file, tgt_file = (_only(files_in(path), path) for path in paths)
        return read_aligned(src_file, tgt_file, reading)
    [path] = paths
    files = files_in(path)
    src_files, tgt_files = (
        [file for file in files if same_language(file.extension, code)]
        for code in (reading.languages.src, reading.languages.tgt)
    )
    if src_files and tgt_files:
        return read_aligned(_only(src_files, path), _only(tgt_files, path), reading)
    if readable := [file for file in files if file.extension in READERS]:
        file = _only(readable, path)
        return READERS[file.extension](file, reading)
    raise UserError(
        f"{path} is in no format that Tamis knows by name ({', '.join(sorted(READERS))}). "
        "For two line-aligned files give their prefix, such as data/train for data/train.en."
    )


def to_batches(rows: Iterator[Row], origin: str, with_scores: bool) -> Iterator[pl.DataFrame]:
    has_pairs = False
    while batch := list(islice(rows, BATCH_PAIRS)):
        src, tgt, lines, scores = zip(*batch, strict=True)
        own_scores = (
            parse_scores(pl.Series(scores, dtype=pl.String), lines, origin) if with_scores else None
        )
        pairs = make_pairs(src, tgt, origin, lines, own_scores)
        has_pairs = has_pairs or bool(pairs.height)
        yield pairs
    if not has_pairs:
        raise UserError(f"{origin} is empty: it holds no pair. Fill it, or name another file.")


def _only(files: list[InputFile], archive: Path) -> InputFile:
    if len(files) != 1:
        members = listed(file.member or "" for file in files) or "none"
        raise UserError(
            f"{archive} must hold one corpus, but has {members}. "
            "Unpack it, and name the files that you want."
        )
    return files[0]
