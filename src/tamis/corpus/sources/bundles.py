"""Read corpora side by side. A task takes a large file, or a bundle of small ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import polars as pl

from tamis.corpus.archives import files_in
from tamis.corpus.formats.gettext import read_catalogue
from tamis.corpus.formats.readers import OriginFiles
from tamis.corpus.formats.rows import Reading
from tamis.corpus.shards import PART, join_parts
from tamis.corpus.sources.files import Account, opened_parts
from tamis.corpus.sources.paths import CorpusFiles
from tamis.corpus.streams import InputFile
from tamis.corpus.tables import COUNT, in_full_batches, write_table
from tamis.executor.steps import advance, run_step
from tamis.executor.workplace import will_read

BUNDLE_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Member:
    corpus: int  # its place among those that are read
    origin: str
    part: OriginFiles  # closed, if it is in an archive
    reading: Reading
    is_alone: bool  # in its corpus


Bundle = list[Member]


def opened(bundle: Bundle) -> Iterator[tuple[Member, OriginFiles]]:
    """An archive is opened once for all its members."""
    with ExitStack() as stack:
        archives: dict[Path, dict[str | None, InputFile]] = {}

        def opened_file(file: InputFile) -> InputFile:
            if file.member and file.path not in archives:
                members = stack.enter_context(files_in(file.path))
                archives[file.path] = {each.member: each for each in members}
            return archives[file.path][file.member] if file.member else file

        for member in bundle:
            yield member, member.part._replace(files=tuple(map(opened_file, member.part.files)))


class Corpora:
    """A pair's origin is its corpus's name or, if the corpus has several files, its file's."""

    def __init__(self, named: Sequence[tuple[CorpusFiles, Reading]]) -> None:
        self._named, self._accounts = named, [Account() for _ in named]
        self.bundles: list[Bundle] = []
        paths, size = set[Path](), BUNDLE_BYTES
        for member in self._members():
            new = {file.path for file in member.part.files} - paths
            if new and size >= BUNDLE_BYTES:
                self.bundles.append([])
                size = 0
            self.bundles[-1].append(member)
            paths |= new
            size += sum(path.stat().st_size for path in new)
        will_read(paths)

    def _members(self) -> Iterator[Member]:
        for number, (found, reading) in enumerate(self._named):
            with opened_parts(found, reading, self._accounts[number].skipped) as parts:
                for origin, part in parts.items():
                    files = tuple(
                        InputFile(file.path.absolute(), file.member) for file in part.files
                    )
                    yield Member(
                        number, origin, part._replace(files=files), reading, len(parts) == 1
                    )

    def write(self, label: str, table: Path, with_scores: bool = False) -> list[Counter[str]]:
        """Returns each corpus's pairs by their origin."""
        columns = ["score"] if with_scores else []
        if any(member.part.reader is read_catalogue for member in chain(*self.bundles)):
            columns.append(COUNT)

        def read(bundle: Bundle, own: Path) -> dict[int, tuple[Account, Reading]]:
            found = {m.corpus: (Account(), replace(m.reading, varieties={})) for m in bundle}

            def batches() -> Iterator[pl.DataFrame]:
                for member, part in opened(bundle):
                    account, reading = found[member.corpus]
                    for batch in account.read(
                        member.origin, part, reading, columns, member.is_alone
                    ):
                        yield batch
                        advance(batch.height)

            write_table(own / PART, in_full_batches(batches()))
            return found

        step = run_step(label, read, self.bundles, counts_itself=True)
        scripts = [replace(reading, varieties={}) for _, reading in self._named]
        for number, (account, reading) in (item for found in step for item in found.items()):
            self._accounts[number].pairs.update(account.pairs)
            self._accounts[number].skipped.add(account.skipped)
            for code, variety in reading.varieties.items():
                scripts[number].keep_to_one_script(code, variety, self._named[number][0].name)
        for (found, reading), account in zip(self._named, self._accounts, strict=True):
            account.tell(found.name, reading.languages)
        join_parts(step.files(PART), table)
        return [+account.pairs for account in self._accounts]
