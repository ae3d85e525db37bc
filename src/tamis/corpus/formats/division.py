"""Write the pairs of one origin to two outputs: the kept pairs and the rejected ones.

An *origin* is one input file, or a file for each side.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import polars as pl

from tamis.common.progress import say
from tamis.corpus.formats.aligned import TEXT, write_aligned
from tamis.corpus.formats.base import (
    FALLBACK_ENDING,
    Fields,
    Judged,
    Outputs,
    TableFormat,
    WritableFormat,
)
from tamis.corpus.formats.fields import flattened
from tamis.corpus.formats.readers import OriginFiles
from tamis.corpus.formats.registry import FILE_FORMATS
from tamis.corpus.formats.rows import Mend, Reading, Row

WRITERS: dict[str, WritableFormat] = {
    ending: file_format
    for file_format in FILE_FORMATS
    if isinstance(file_format, WritableFormat)
    for ending in file_format.written_endings
}
# These are the choices of `tamis clean --format`.
FORMATS = (TEXT, *WRITERS)


@dataclass(frozen=True)
class Division:
    """A division is one origin's files, with the verdict on each of its pairs.

    The batches of `pairs` are in the order of the file. They have the columns `line`, `src`, `tgt`,
    `is_rejected`, `is_copy` and `repairs`.
    """

    part: OriginFiles
    reading: Reading
    pairs: Iterable[pl.DataFrame]
    # This takes a value of the column `repairs`, which names a pair's repairs. It returns a
    # function that applies those repairs to a text.
    mend_for: Callable[[str], Mend]

    def write(self, stems: tuple[Path, Path], wanted: str | None) -> None:
        """Write the kept pairs to the first path in `stems`, and the rejected ones to the second.

        The format's extension is added to each path. `wanted` is one of `FORMATS`, or None to keep
        the format of the input.
        """
        ending = wanted or self._default_ending()
        outputs = Outputs(*(Path(f"{stem}.{ending}") for stem in stems))
        file = self.part.files[0]
        copier = self._copier()
        # If the format stays the same, the records are copied, since only that preserves all of the
        # file's other content.
        if (
            copier
            and ending == file.extension
            and (not wanted or copier.is_as_named(file, self.reading))
        ):
            copier.copy(file, self.reading, self._judged_records(), outputs)
        elif ending == TEXT:
            write_aligned(self.pairs, self.reading.languages, *stems)
        else:
            self._convert(ending, outputs)

    def _copier(self) -> WritableFormat | None:
        """Return the input's format if the format can copy this file, and otherwise None."""
        file, file_format = self.part.files[0], self.part.format
        if not isinstance(file_format, WritableFormat):
            return None
        return file_format if file_format.output_ending(file) == file.extension else None

    def _default_ending(self) -> str:
        """Return the extension of the input's format, or "tsv" if Tamis only reads that format."""
        file = self.part.files[0]
        if self.part.are_keyed:
            say(
                f"Note: {file} and {self.part.files[1]} come back as one "
                f"{FALLBACK_ENDING.upper()} table, with the text of their pairs and no keys."
            )
            return FALLBACK_ENDING
        if self.part.format is None:
            return TEXT
        ending = self.part.format.output_ending(file)
        if self._copier() or ending in FORMATS:
            return ending
        say(
            f"Note: {file} comes back as {FALLBACK_ENDING.upper()}, with only the text of its "
            "pairs."
        )
        return FALLBACK_ENDING

    def _convert(self, ending: str, outputs: Outputs) -> None:
        """Write the pairs in another format. Other columns are kept if both formats are tables."""
        writer = WRITERS[ending]
        if isinstance(self.part.format, TableFormat) and isinstance(writer, TableFormat):
            names = self._field_names()
            records = self._whole_records()
        else:
            names = [self.reading.languages.src, self.reading.languages.tgt]
            records = self._bare_pairs()
        with ExitStack() as stack:
            write_kept = stack.enter_context(writer.open_writer(outputs.kept, ending, names))
            write_rejected = stack.enter_context(
                writer.open_writer(outputs.rejected, ending, names)
            )
            for fields, is_rejected in records:
                write = write_rejected if is_rejected else write_kept
                write(fields)

    def _rows(self) -> Iterator[Row]:
        """Read the file again, row by row. This is never called for two files."""
        return cast(Iterator[Row], self.part.records(self.reading))

    def _judged_records(self) -> Iterator[Judged]:
        """Yield each record with its verdict. A record that gave no pair counts as rejected."""
        columns = "line", "is_rejected", "is_copy", "repairs"
        verdicts = (row for batch in self.pairs for row in batch.select(columns).iter_rows())
        verdict = next(verdicts, None)
        for row in self._rows():
            if verdict and verdict[0] == row.line:
                line, is_rejected, is_copy, repairs = verdict
                mend = self.mend_for(repairs) if repairs else None
                yield Judged(row.record, line, is_rejected, is_copy, mend)
                verdict = next(verdicts, None)
            else:
                yield Judged(row.record, row.line, is_rejected=True, is_copy=False, mend=None)

    def _field_names(self) -> list[str]:
        """Return the names of all fields of a table, in the order in which they first appear."""
        languages = self.reading.languages
        names = (
            name for row in self._rows() for name in flattened(row.record.fields(str, languages))
        )
        return list(dict.fromkeys(names))

    def _whole_records(self) -> Iterator[tuple[Fields, bool]]:
        """Yield all fields of each record, with its repairs made, and whether it is rejected."""
        languages = self.reading.languages
        for judged in self._judged_records():
            yield judged.record.fields(judged.mend or str, languages), judged.is_rejected

    def _bare_pairs(self) -> Iterator[tuple[Fields, bool]]:
        """Yield each pair as a dict from language code to text, and whether it is rejected."""
        languages = self.reading.languages
        for batch in self.pairs:
            for src, tgt, is_rejected in batch.select("src", "tgt", "is_rejected").iter_rows():
                yield {languages.src: src, languages.tgt: tgt}, is_rejected
