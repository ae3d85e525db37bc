"""Hand one origin's pairs back as two outputs, the kept pairs and the rejected ones."""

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
    # This takes the names of a pair's repairs, and returns the function that makes them.
    mend_for: Callable[[str], Mend]

    def write(self, stems: tuple[Path, Path], wanted: str | None) -> None:
        """Write the kept pairs to the first stem and the rejected ones to the second.

        `wanted` is one of `FORMATS`, or None for the origin's own. Each stem gets its ending.
        """
        ending = wanted or self._default_ending()
        outputs = Outputs(*(Path(f"{stem}.{ending}") for stem in stems))
        file = self.part.files[0]
        copier = self._copier()
        # A file is copied if it stays in its format, since only a copy keeps all that it holds.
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
        """Return the origin's format, if that can copy this file."""
        file, file_format = self.part.files[0], self.part.format
        if not isinstance(file_format, WritableFormat):
            return None
        return file_format if file_format.output_ending(file) == file.extension else None

    def _default_ending(self) -> str:
        """Return the ending of the origin's own format, or the fallback if that is only read."""
        if self.part.format is None:
            return TEXT
        file = self.part.files[0]
        ending = self.part.format.output_ending(file)
        if self._copier() or ending in FORMATS:
            return ending
        say(
            f"Note: {file} comes back as {FALLBACK_ENDING.upper()}, with only the text of its "
            "pairs."
        )
        return FALLBACK_ENDING

    def _convert(self, ending: str, outputs: Outputs) -> None:
        """Write new files. They have the other columns too, if both formats are tables."""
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
        """Read the file once more. Only line-aligned files would come in batches."""
        return cast(Iterator[Row], self.part.records(self.reading))

    def _judged_records(self) -> Iterator[Judged]:
        """Yield each record with its verdict. One with no pair in these languages is rejected."""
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
        """Yield each pair's two texts by their languages, and whether it is rejected."""
        languages = self.reading.languages
        for batch in self.pairs:
            for src, tgt, is_rejected in batch.select("src", "tgt", "is_rejected").iter_rows():
                yield {languages.src: src, languages.tgt: tgt}, is_rejected
