"""Read the user's files, in whatever format their names say, into batches of pairs."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import cast

import polars as pl

from tamis.common.parallel import map_in_order
from tamis.common.progress import say
from tamis.corpus.archives import files_in, is_notice
from tamis.corpus.formats.readers import READERS, OriginFiles, holds_pairs, reader_for
from tamis.corpus.formats.rows import OtherLanguages, Reading, Records, Row, Rows, listed
from tamis.corpus.sources.folders import Skipped, corpora_among
from tamis.corpus.sources.paths import CorpusFiles
from tamis.corpus.streams import InputFile
from tamis.corpus.tables import BATCH_PAIRS, COUNT, make_pairs, parse_scores
from tamis.errors import UserError
from tamis.text.languages import Languages


@dataclass
class Account:
    """Of a corpus, or of the files of it that one task has read."""

    pairs: Counter[str] = field(default_factory=Counter)  # by origin
    skipped: Skipped = field(default_factory=Skipped)

    def read(
        self,
        origin: str,
        part: OriginFiles,
        reading: Reading,
        columns: Collection[str],
        is_alone: bool,
    ) -> Iterator[pl.DataFrame]:
        """`columns` names the optional ones that the batches must have: `score` and `COUNT`."""
        try:
            for batch in _batches(part.records(reading), origin, columns, self.skipped):
                self.pairs[origin] += batch.height
                yield batch
        except OtherLanguages:
            if is_alone:
                raise
            self.skipped.files["in other languages"].append(origin)
            return
        if not self.pairs[origin] and not is_alone:
            self.skipped.files["with no pair"].append(origin)

    def tell(self, corpus: str, languages: Languages) -> None:
        if len(+self.pairs) > 1:
            say(f"{corpus}: read {self.pairs.total():,} pairs from {len(+self.pairs):,} files.")
        self.skipped.tell(corpus)
        if not self.pairs.total():
            wanted = f"{languages.src}-{languages.tgt}"
            raise UserError(f"{corpus} is empty: it holds no {wanted} pair. Name another.")


def read_corpus(
    found: CorpusFiles, reading: Reading, with_scores: bool = False
) -> Iterator[pl.DataFrame]:
    """A pair's origin is the corpus's name or, if the corpus has several files, its file's."""
    account, columns = Account(), ["score"] if with_scores else []
    with opened_parts(found, reading, account.skipped) as parts:
        for origin, part in parts.items():
            yield from account.read(origin, part, reading, columns, len(parts) == 1)
    account.tell(found.name, reading.languages)


@contextmanager
def opened_parts(
    found: CorpusFiles, reading: Reading, skipped: Skipped
) -> Iterator[dict[str, OriginFiles]]:
    """By their origins."""
    with ExitStack() as stack:
        files = {
            str(PurePosixPath(name, (file.member or "").lstrip("/"))): file
            for name, path in found.paths.items()
            for file in stack.enter_context(files_in(path))
        }
        yield _corpora(found, files, reading, skipped)


def _corpora(
    found: CorpusFiles, files: dict[str, InputFile], reading: Reading, skipped: Skipped
) -> dict[str, OriginFiles]:
    if found.are_sides:
        src, tgt = (_side(path, list(files.values()), reading) for path in found.paths.values())
        return {found.name: OriginFiles((src, tgt))}
    is_archive = not files or any(file.member for file in files.values())
    if is_archive or list(found.paths) != [found.name]:
        corpora = corpora_among(files, reading, skipped)
        return {found.name: next(iter(corpora.values()))} if len(corpora) == 1 else corpora
    [file] = files.values()
    if reader := reader_for(file, reading.languages):
        return {found.name: OriginFiles((file,), reader)}
    raise UserError(
        f"{file} is in no format that Tamis knows by name ({', '.join(sorted(READERS))}). "
        "For two line-aligned files give their prefix, such as data/train for data/train.en."
    )


def _side(path: Path, files: list[InputFile], reading: Reading) -> InputFile:
    files = [file for file in files if file.path == path]
    texts = [file for file in files if not is_notice(file)] or files
    if len(texts) != 1:
        members = listed(file.member or "" for file in texts) or "none"
        raise UserError(
            f"{path} must hold one side of a corpus, but has {members}. "
            "Unpack it, and name the files that you want."
        )
    if holds_pairs(texts[0], reading):
        raise UserError(
            f"{texts[0]} holds pairs of its own, and is not one side of a corpus. Two names are "
            "for two files with one sentence a line. Give one table, or a folder or glob of them."
        )
    return texts[0]


def _batches(
    records: Records, origin: str, columns: Collection[str], skipped: Skipped
) -> Iterator[pl.DataFrame]:
    def as_pairs(rows: Rows) -> pl.DataFrame:
        skipped.add_rows(origin, list(rows.unread))
        user_scores = None
        if "score" in columns:
            written = pl.Series(rows.scores or [None] * len(rows.lines), dtype=pl.String)
            user_scores = parse_scores(written, rows.lines, origin)
        counts = (rows.counts or [None] * len(rows.lines)) if COUNT in columns else None
        return make_pairs(rows.src, rows.tgt, origin, rows.lines, user_scores, counts)

    return map_in_order(as_pairs, _grouped(records), threads=1)


def _grouped(records: Records) -> Iterator[Rows]:
    for first in records:
        if isinstance(first, Rows):
            yield first
            continue
        batch = [first, *islice(cast(Iterator[Row], records), BATCH_PAIRS - 1)]
        src, tgt, lines, scores, _, counts = zip(*batch, strict=True)
        unread = [row.line for row in batch if row.src is row.tgt is None]
        yield Rows(src, tgt, lines, scores, unread, counts)
