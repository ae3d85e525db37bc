"""Read corpora in parallel. A task takes a large file, or a bundle of small ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tamis.corpus.archives import files_in
from tamis.corpus.formats.readers import OriginFiles
from tamis.corpus.formats.rows import Reading
from tamis.corpus.shards import PART, join_parts
from tamis.corpus.sources.files import Account, opened_parts
from tamis.corpus.sources.paths import CorpusFiles
from tamis.corpus.streams import InputFile
from tamis.corpus.tables import COUNT, in_full_batches, write_table
from tamis.executor.steps import advance, run_step
from tamis.executor.workplace import will_read

# A bundle takes no further file once it has this many bytes.
BUNDLE_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Member:
    """A member of a bundle is one *origin* (a file, or two aligned files), and how to read it."""

    corpus: int  # its corpus's index among those that are read
    origin: str
    part: OriginFiles  # A file in an archive cannot be read until `open_members` gives it.
    reading: Reading
    is_alone: bool  # This is true if the member is the only origin of its corpus.


Bundle = list[Member]
# A task returns this. It maps each corpus's index to the counts of what was read, and to a
# `Reading` with the language labels that the task has seen.
Outcome = dict[int, tuple[Account, Reading]]


def open_members(bundle: Bundle) -> Iterator[tuple[Member, OriginFiles]]:
    """Yield each member with its files ready to read. An archive is opened once for all of them."""
    with ExitStack() as stack:
        archives: dict[Path, dict[str | None, InputFile]] = {}

        def opened_file(file: InputFile) -> InputFile:
            if not file.member:
                return file
            if file.path not in archives:
                contents = stack.enter_context(files_in(file.path))
                archives[file.path] = {inner.member: inner for inner in contents}
            return archives[file.path][file.member]

        for member in bundle:
            files = tuple(opened_file(file) for file in member.part.files)
            yield member, member.part._replace(files=files)


class Corpora:
    """These are several corpora that are read into one table, with a task for each bundle.

    A pair's `origin` is the name of its corpus or, if the corpus has several files, of its file.
    """

    def __init__(self, named: Sequence[tuple[CorpusFiles, Reading]]) -> None:
        self._named = named
        self._accounts = [Account() for _ in named]
        self.bundles: list[Bundle] = []
        seen_paths: set[Path] = set()
        bundle_bytes = BUNDLE_BYTES  # So the first member starts a bundle.
        for member in self._members():
            # The members of one archive share a path, and so they stay in one bundle.
            new_paths = {file.path for file in member.part.files} - seen_paths
            if new_paths and bundle_bytes >= BUNDLE_BYTES:
                self.bundles.append([])
                bundle_bytes = 0
            self.bundles[-1].append(member)
            seen_paths |= new_paths
            bundle_bytes += sum(path.stat().st_size for path in new_paths)
        will_read(seen_paths)

    def _members(self) -> Iterator[Member]:
        """Yield each origin of each corpus, with files that can be sent to another process."""
        for index, (corpus, reading) in enumerate(self._named):
            with opened_parts(corpus, reading, self._accounts[index].skipped) as parts:
                for origin, part in parts.items():
                    files = tuple(
                        InputFile(file.path.absolute(), file.member) for file in part.files
                    )
                    is_alone = len(parts) == 1
                    yield Member(index, origin, part._replace(files=files), reading, is_alone)

    def write(self, label: str, table: Path, with_scores: bool = False) -> list[Counter[str]]:
        """Read all corpora into one table. Return each corpus's counts of pairs by origin."""
        columns = ["score"] if with_scores else []
        if any(member.part.has_plurals for bundle in self.bundles for member in bundle):
            columns.append(COUNT)

        def read_bundle(bundle: Bundle, task_folder: Path) -> Outcome:
            return _read_bundle(bundle, columns, task_folder / PART)

        step = run_step(label, read_bundle, self.bundles, counts_itself=True)
        self._add_up(step)
        for (corpus, reading), account in zip(self._named, self._accounts, strict=True):
            account.report(corpus.name, reading.languages)
        join_parts(step.files(PART), table)
        return [account.filled_origins() for account in self._accounts]

    def _add_up(self, outcomes: Iterable[Outcome]) -> None:
        """Add the tasks' counts to each corpus's `Account`. Refuse a corpus that mixes scripts."""
        # Each task has checked the scripts of its own files only.
        whole_readings = [replace(reading, varieties={}) for _, reading in self._named]
        for outcome in outcomes:
            for index, (account, reading) in outcome.items():
                corpus, _ = self._named[index]
                self._accounts[index].add(account)
                for code, variety in reading.varieties.items():
                    whole_readings[index].keep_to_one_script(code, variety, corpus.name)


def _read_bundle(bundle: Bundle, columns: list[str], table: Path) -> Outcome:
    """Write the pairs of a bundle to a table. `columns` names the optional columns to include."""
    outcome = {
        member.corpus: (Account(), replace(member.reading, varieties={})) for member in bundle
    }

    def batches() -> Iterator[pl.DataFrame]:
        for member, part in open_members(bundle):
            account, reading = outcome[member.corpus]
            for batch in account.read(member.origin, part, reading, columns, member.is_alone):
                yield batch
                advance(batch.height)

    write_table(table, in_full_batches(batches()))
    return outcome
