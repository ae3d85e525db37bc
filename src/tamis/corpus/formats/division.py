"""Choose how the pairs of one origin are written."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import polars as pl

from tamis.common.progress import say
from tamis.corpus.formats.delimited import dialect_of, read_delimited
from tamis.corpus.formats.readers import READERS, OriginFiles
from tamis.corpus.formats.records import flattened
from tamis.corpus.formats.rows import Mend, Reading, Row
from tamis.corpus.writing.copiers import COPIERS, Judged
from tamis.corpus.writing.writers import TABLE_WRITERS, WRITERS, Fields

TEXT = "text"
FORMATS = (TEXT, *WRITERS)
# For those that are read and not written.
FALLBACK = "tsv"


@dataclass(frozen=True)
class Division:
    """`pairs` has, in order: `line`, `src`, `tgt`, `is_rejected`, `is_copy`, `repairs`."""

    part: OriginFiles
    reading: Reading
    pairs: Iterable[pl.DataFrame]
    mend_for: Callable[[str], Mend]  # from a pair's repairs

    def write(self, stems: tuple[Path, Path], wanted: str | None) -> None:
        """The kept and the rejected pairs, each to its stem with an ending."""
        file, reader = self.part.files[0], self.part.reader
        own = (
            {"ndjson": "jsonl", "mo": FALLBACK}.get(file.extension, file.extension)
            if reader
            else TEXT
        )
        can_copy = reader in COPIERS and own == file.extension
        chosen = wanted or (own if can_copy or own in FORMATS else FALLBACK)
        if not wanted and chosen != own:
            say(f"Note: {file} comes back as {chosen.upper()}, with only the text of its pairs.")
        paths = cast(tuple[Path, Path], tuple(Path(f"{stem}.{chosen}") for stem in stems))
        if can_copy and chosen == own and (not wanted or self._is_as_named(wanted)):
            COPIERS[reader](file, self.reading, self._judged(), paths)
        elif chosen == TEXT:
            self._write_sides(stems)
        else:
            is_table = reader in map(READERS.get, TABLE_WRITERS)
            names, records = (
                self._fields() if is_table and chosen in TABLE_WRITERS else self._sides()
            )
            with ExitStack() as stack:
                writers = [stack.enter_context(WRITERS[chosen](path, names)) for path in paths]
                for fields, is_rejected in records:
                    writers[is_rejected](fields)

    def _is_as_named(self, wanted: str) -> bool:
        """A file that ends in .csv may have tabs or semicolons."""
        if self.part.reader is not read_delimited:
            return True
        return dialect_of(self.part.files[0], self.reading)[0] == {"tsv": "\t", "csv": ","}[wanted]

    def _rows(self) -> Iterator[Row]:
        return cast(Iterator[Row], self.part.records(self.reading))

    def _judged(self) -> Iterator[Judged]:
        """A record that is no pair of these languages goes with the rejected ones."""
        columns = "line", "is_rejected", "is_copy", "repairs"
        verdicts = (row for batch in self.pairs for row in batch.select(columns).iter_rows())
        verdict = next(verdicts, None)
        for row in self._rows():
            if verdict and verdict[0] == row.line:
                line, is_rejected, is_copy, repairs = verdict
                yield Judged(
                    row.record, line, is_rejected, is_copy, repairs and self.mend_for(repairs)
                )
                verdict = next(verdicts, None)
            else:
                yield Judged(row.record, row.line, True, False, None)

    def _fields(self) -> tuple[list[str], Iterator[tuple[Fields, bool]]]:
        languages = self.reading.languages
        names = {
            name: None
            for row in self._rows()
            for name in flattened(row.record.fields(str, languages))
        }
        records = (
            (row.record.fields(row.mend or str, languages), row.is_rejected)
            for row in self._judged()
        )
        return list(names), records

    def _sides(self) -> tuple[list[str], Iterator[tuple[Fields, bool]]]:
        codes = [self.reading.languages.src, self.reading.languages.tgt]
        rows = (
            row
            for batch in self.pairs
            for row in batch.select("src", "tgt", "is_rejected").iter_rows()
        )
        return codes, ((dict(zip(codes, row, strict=False)), row[2]) for row in rows)

    def _write_sides(self, stems: tuple[Path, Path]) -> None:
        with ExitStack() as stack:
            streams = {
                (bool(is_rejected), side): stack.enter_context(
                    Path(f"{stem}.{getattr(self.reading.languages, side)}").open("xb")
                )
                for is_rejected, stem in enumerate(stems)
                for side in ("src", "tgt")
            }
            for batch in self.pairs:
                for (is_rejected, side), stream in streams.items():
                    lines = batch.filter(is_rejected=is_rejected).select(side)
                    lines.write_csv(stream, include_header=False, quote_style="never")
