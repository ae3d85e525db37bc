"""Turn any source into train, valid and test tables."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from tamis.common.progress import Progress
from tamis.corpus import splits as held_out
from tamis.corpus import tables
from tamis.corpus.demo import read_demo
from tamis.corpus.files import read_corpus
from tamis.corpus.formats.rows import Reading
from tamis.corpus.origins import Origins
from tamis.corpus.paths import find_files
from tamis.corpus.settings import (
    CorpusSettings,
    DemoSource,
    FileEntry,
    FilesSource,
    HubSource,
    ReadingSettings,
    Source,
)
from tamis.corpus.wheels import fetch_wheel
from tamis.errors import UserError

Batches = Iterable[pl.DataFrame]


def read_source(
    corpus: CorpusSettings, source: Source, root: Path, folder: Path
) -> tuple[dict[str, Path], Origins]:
    """Write a table for each split and extra test set, whole and in its own order."""
    defaults = source if isinstance(source, FilesSource) else ReadingSettings()
    entries: dict[str, dict[str, FileEntry]] = {}

    def read_files(split: str, listed: list[FileEntry]) -> Batches:
        with_scores = split == "train" and any(e.reading(defaults).score_column for e in listed)
        for entry in listed:
            found, reading = (
                find_files(entry.path, corpus, root),
                Reading(corpus, entry.reading(defaults)),
            )
            yield from noting_origins(
                read_corpus(found, reading, with_scores), entry, entries.setdefault(split, {})
            )

    given = {name: read_files(name, [entry]) for name, entry in corpus.extra_entries().items()}
    if isinstance(source, FilesSource):
        for split, listed in source.by_split().items():
            batches = tables.in_full_batches(read_files(split, listed))
            given[split] = with_progress(split, batches, total=None)
    else:
        given |= _open_remote(corpus, source, root)
    # The small sets come first, so that a fault in them shows before a long download.
    paths = {s: folder / f"{s}.parquet" for s in sorted(given, key=lambda split: split == "train")}
    for split, path in paths.items():
        tables.write_table(path, given[split])
        if split != "train":
            _check_held_out(split, tables.read_table(path))
        elif not tables.count_rows(path):
            raise UserError("The corpus has no pair to train on. Add pairs to its train split.")
    return paths, Origins.of(entries)


def noting_origins(batches: Batches, entry: FileEntry, by_origin: dict[str, FileEntry]) -> Batches:
    for batch in batches:
        for origin in batch["origin"].head(1):
            if (first := by_origin.setdefault(origin, entry)) != entry:
                raise UserError(f"{origin} is in both {first.path} and {entry.path}. List it once.")
        yield batch


def join_extra_tests(paths: dict[str, Path], table: Path) -> None:
    """One table for all, with each set's name in the column `set`."""
    nothing = pl.DataFrame(schema={**tables.PAIR_SCHEMA, "set": pl.String})
    named = (tables.read_table(path).with_columns(set=pl.lit(name)) for name, path in paths.items())
    tables.write_table(table, [nothing, *named])


def settle_splits(
    read: dict[str, Path],
    corpus: CorpusSettings,
    draw: held_out.SourceDraw,
    places: Mapping[str, Path],
) -> dict[str, int]:
    """Move the tables into place, drawing the missing splits and the cap. Return their sizes."""
    paths = {split: places[split] for split in ("train", *held_out.HELD_OUT_SPLITS)}
    paths["train"].parent.mkdir(parents=True, exist_ok=True)
    everything = read["train"]
    in_train = np.ones(tables.count_rows(everything), dtype=bool)
    drawn = draw.rows([split for split in held_out.HELD_OUT_SPLITS if split not in read])
    for split in held_out.HELD_OUT_SPLITS:
        if split in read:
            read[split].replace(paths[split])
        else:
            rows = drawn[split]
            tables.write_table(paths[split], [pl.concat(tables.read_numbered(everything, rows))])
            in_train[rows] = False
    rows = np.flatnonzero(in_train)
    if not len(rows):
        raise UserError("No pair is left to train on once valid and test are held out. Add pairs.")
    if corpus.max_pairs:
        rows = rows[tables.sample_rows(len(rows), corpus.max_pairs, corpus.seed)]
    if len(rows) == len(in_train):
        everything.replace(paths["train"])
    else:
        tables.write_table(paths["train"], tables.read_numbered(everything, rows))
    return {split: tables.count_rows(path) for split, path in paths.items()}


def _open_remote(
    corpus: CorpusSettings, source: DemoSource | HubSource, root: Path
) -> dict[str, Batches]:
    """The splits that the source has. Reading starts when their batches are asked for."""
    if isinstance(source, DemoSource):
        wheel = fetch_wheel(source.wheel, source.sha256, source.python_version)
        splits = held_out.draw_by_origin(read_demo(wheel, corpus), corpus)
        return {split: [pairs] for split, pairs in splits.items()}
    from tamis.corpus.hub import HubCorpus  # importing datasets takes seconds

    hub = HubCorpus(source, corpus, root)
    return {split: with_progress(split, hub.read(split), hub.size(split)) for split in hub.splits}


def with_progress(split: str, batches: Batches, total: int | None) -> Iterator[pl.DataFrame]:
    with Progress(f"Reading {split} pairs", total) as progress:
        for batch in batches:
            yield batch
            progress.advance(batch.height)


def _check_held_out(split: str, pairs: pl.DataFrame) -> None:
    for origin, line in pairs.filter(~held_out.FITS_HELD_OUT).select("origin", "line").iter_rows():
        raise UserError(
            f"{origin}, line {line}: a {split} sentence may have at most "
            f"{held_out.MAX_HELD_OUT_BYTES:,} bytes. Split this pair into sentences, or remove it."
        )
    if pairs.filter(held_out.SCORABLE).is_empty():
        raise UserError(f"The {split} set has no pair with text on both sides. Name another one.")
