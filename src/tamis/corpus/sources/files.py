"""Read the user's files, in whatever format their names say, into batches of pairs."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import cast

import polars as pl

from tamis.common.parallel import map_in_order
from tamis.common.progress import say
from tamis.corpus.archives import files_in, is_notice
from tamis.corpus.formats.readers import READERS, OriginFiles, format_of, holds_pairs
from tamis.corpus.formats.rows import OtherLanguages, Reading, Records, Row, Rows, listed
from tamis.corpus.sources.folders import Skipped, corpora_among
from tamis.corpus.sources.keyed_names import is_keyed
from tamis.corpus.sources.paths import CorpusFiles
from tamis.corpus.streams import InputFile
from tamis.corpus.tables import BATCH_PAIRS, COUNT, make_pairs, parse_scores
from tamis.errors import UserError
from tamis.text.languages import Languages


@dataclass
class Account:
    """An account counts the pairs read and the input skipped, for a corpus or for one task."""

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
        """Yield the pairs of one origin (a file, or two aligned files) in batches, and count them.

        `columns` says which of the optional columns `score` and `COUNT` the batches must have. A
        file in other languages is skipped. But if `is_alone` is true, the file is the only one of
        its corpus, and the error is raised instead.
        """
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

    def add(self, later: "Account") -> None:
        """Add the counts of files that come later in the corpus."""
        self.pairs.update(later.pairs)
        self.skipped.add(later.skipped)

    def filled_origins(self) -> Counter[str]:
        """Return the number of pairs of each origin that has any."""
        return Counter({origin: size for origin, size in self.pairs.items() if size})

    def report(self, corpus: str, languages: Languages) -> None:
        """Tell the user what was read and skipped. Refuse a corpus that gave no pair."""
        file_count = len(self.filled_origins())
        if file_count > 1:
            say(f"{corpus}: read {self.pairs.total():,} pairs from {file_count:,} files.")
        self.skipped.report(corpus)
        if not self.pairs.total():
            wanted = f"{languages.src}-{languages.tgt}"
            raise UserError(f"{corpus} is empty: it holds no {wanted} pair. Name another.")


def read_corpus(
    corpus: CorpusFiles, reading: Reading, with_scores: bool = False
) -> Iterator[pl.DataFrame]:
    """Yield the pairs of one corpus in batches, in this process.

    A pair's `origin` is the name of its corpus or, if the corpus has several files, of its file.
    """
    account = Account()
    columns = ["score"] if with_scores else []
    with opened_parts(corpus, reading, account.skipped) as parts:
        for origin, part in parts.items():
            yield from account.read(origin, part, reading, columns, is_alone=len(parts) == 1)
    account.report(corpus.name, reading.languages)


@contextmanager
def opened_parts(
    corpus: CorpusFiles, reading: Reading, skipped: Skipped
) -> Iterator[dict[str, OriginFiles]]:
    """Yield a dict of a corpus's origins by name. An origin is a file, or two aligned files.

    The corpus's archives stay open until the block ends.
    """
    with ExitStack() as stack:
        files = {}
        for name, path in corpus.paths.items():
            for file in stack.enter_context(files_in(path)):
                member = (file.member or "").lstrip("/")
                files[str(PurePosixPath(name, member))] = file
        yield _by_origin(corpus, files, reading, skipped)


def _by_origin(
    corpus: CorpusFiles, files: dict[str, InputFile], reading: Reading, skipped: Skipped
) -> dict[str, OriginFiles]:
    """Group a corpus's files into origins: single files, or pairs of line-aligned files."""
    if corpus.are_sides:
        src_path, tgt_path = corpus.paths.values()
        src_file = _side_at(src_path, files.values(), reading)
        tgt_file = _side_at(tgt_path, files.values(), reading)
        return {corpus.name: OriginFiles((src_file, tgt_file))}

    is_archive = not files or any(file.member for file in files.values())
    is_folder_or_glob = list(corpus.paths) != [corpus.name]
    if is_archive or is_folder_or_glob:
        parts = corpora_among(files, reading, skipped)
        if len(parts) == 1:
            [only_part] = parts.values()
            return {corpus.name: only_part}
        return parts

    [file] = files.values()
    file_format = format_of(file, reading.languages)
    if not file_format:
        raise UserError(
            f"{file} is in no format that Tamis knows by name ({', '.join(sorted(READERS))}). "
            "For two line-aligned files give their prefix, such as data/train for data/train.en. "
            "For files with keys, such as en.yml and fr.yml, give their folder."
        )
    return {corpus.name: OriginFiles((file,), file_format)}


def _side_at(path: Path, files: Iterable[InputFile], reading: Reading) -> InputFile:
    """Return the text file of one side: `path` itself or, for an archive, its only text file."""
    contents = [file for file in files if file.path == path]
    texts = [file for file in contents if not is_notice(file)] or contents
    if len(texts) != 1:
        members = listed(file.member or "" for file in texts) or "none"
        raise UserError(
            f"{path} must hold one side of a corpus, but has {members}. "
            "Unpack it, and name the files that you want."
        )
    [text] = texts
    if holds_pairs(text, reading) and not is_keyed(text, reading):
        raise UserError(
            f"{text} holds pairs of its own, and is not one side of a corpus. Two names are "
            "for two files with one sentence a line. Give one table, or a folder or glob of them."
        )
    return text


def _batches(
    records: Records, origin: str, columns: Collection[str], skipped: Skipped
) -> Iterator[pl.DataFrame]:
    """Turn a reader's rows into batches of pairs. A thread converts a batch as the next is read."""

    def as_pairs(rows: Rows) -> pl.DataFrame:
        skipped.add_rows(origin, list(rows.unread))
        user_scores = None
        if "score" in columns:
            written = pl.Series(rows.scores or [None] * len(rows.lines), dtype=pl.String)
            user_scores = parse_scores(written, rows.lines, origin)
        counts = None
        if COUNT in columns:
            counts = rows.counts or [None] * len(rows.lines)
        return make_pairs(rows.src, rows.tgt, origin, rows.lines, user_scores, counts)

    return map_in_order(as_pairs, _grouped(records), threads=1)


def _grouped(records: Records) -> Iterator[Rows]:
    """Gather single rows into batches. What a reader gives in batches is passed on as it is."""
    for first in records:
        if isinstance(first, Rows):
            yield first
            continue
        batch = [first, *islice(cast(Iterator[Row], records), BATCH_PAIRS - 1)]
        src, tgt, lines, scores, _, counts = zip(*batch, strict=True)
        unread = [row.line for row in batch if row.src is None and row.tgt is None]
        yield Rows(src, tgt, lines, scores, unread, counts)
