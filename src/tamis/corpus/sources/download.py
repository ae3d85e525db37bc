"""Turn any source into train, valid and test tables."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from tamis.common.progress import Progress
from tamis.corpus import splits as held_out
from tamis.corpus import tables
from tamis.corpus.formats.rows import Reading
from tamis.corpus.origins import Origins
from tamis.corpus.settings import (
    CorpusSettings,
    DemoSource,
    FileEntry,
    FilesSource,
    HubSource,
    ReadingSettings,
    Source,
)
from tamis.corpus.shards import NO_ROWS, Shard, read_rows, shards_of, total_rows, write_shards
from tamis.corpus.sources.bundles import Corpora
from tamis.corpus.sources.demo import read_demo
from tamis.corpus.sources.paths import find_files
from tamis.corpus.sources.wheels import fetch_wheel
from tamis.errors import UserError

Batches = Iterable[pl.DataFrame]


def read_source(
    corpus: CorpusSettings, source: Source, root: Path, folder: Path
) -> tuple[dict[str, Path], Origins]:
    """Write a table for each split and extra test set, whole and in its own order."""
    defaults = source if isinstance(source, FilesSource) else ReadingSettings()
    entries: dict[str, dict[str, FileEntry]] = {}

    def read_files(split: str, listed: list[FileEntry], path: Path) -> None:
        with_scores = split == "train" and any(e.reading(defaults).score_column for e in listed)
        corpora = Corpora(
            [
                (find_files(e.path, corpus, root), Reading(corpus, e.reading(defaults)))
                for e in listed
            ]
        )
        entries[split] = by_origin(
            listed, corpora.write(f"Reading {split} pairs", path, with_scores)
        )

    named = {name: [entry] for name, entry in corpus.extra_entries().items()}
    named |= source.by_split() if isinstance(source, FilesSource) else {}
    remote = {} if isinstance(source, FilesSource) else _open_remote(corpus, source, root)
    # The small sets come first, so that a fault in them shows before a long download.
    splits = sorted([*named, *remote], key=lambda split: split == "train")
    paths = {split: folder / f"{split}.parquet" for split in splits}
    for split, path in paths.items():
        if split in named:
            read_files(split, named[split], path)
        else:
            tables.write_table(path, remote[split])
        if split != "train":
            _check_held_out(split, tables.read_table(path))
        elif not tables.count_rows(path):
            raise UserError("The corpus has no pair to train on. Add pairs to its train split.")
    return paths, Origins.of(entries)


def by_origin(entries: list[FileEntry], origins: Iterable[Iterable[str]]) -> dict[str, FileEntry]:
    """From the origins of each entry."""
    found: dict[str, FileEntry] = {}
    for entry, its_origins in zip(entries, origins, strict=True):
        for origin in its_origins:
            if (first := found.setdefault(origin, entry)) is not entry:
                raise UserError(f"{origin} is in both {first.path} and {entry.path}. List it once.")
    return found


def join_extra_tests(paths: dict[str, Path], table: Path) -> None:
    """One table for all, with each set's name in the column `set`."""
    nothing = pl.DataFrame(schema={**tables.PAIR_SCHEMA, "set": pl.String})
    named = (tables.read_table(path).with_columns(set=pl.lit(name)) for name, path in paths.items())
    tables.write_table(table, [pl.concat([nothing, *named], how="diagonal")])


def settle_splits(
    read: dict[str, Path],
    corpus: CorpusSettings,
    draw: held_out.SourceDraw,
    places: Mapping[str, Path],
) -> dict[str, int]:
    """Move the tables into place, drawing the missing splits and the cap. Return their sizes."""
    paths = {split: places[split] for split in ("train", *held_out.HELD_OUT_SPLITS)}
    paths["train"].parent.mkdir(parents=True, exist_ok=True)
    shards = shards_of(read["train"])
    drawn = draw.rows([split for split in held_out.HELD_OUT_SPLITS if split not in read])
    for split in held_out.HELD_OUT_SPLITS:
        if split in read:
            shutil.move(read[split], paths[split])
        else:
            tables.write_table(paths[split], [read_rows(shards, drawn[split])])
    gone = np.unique(np.concatenate([NO_ROWS, *drawn.values()]))
    if not (left := total_rows(shards) - len(gone)):
        raise UserError("No pair is left to train on once valid and test are held out. Add pairs.")
    share = min(1, (corpus.max_pairs or left) / left)

    def remaining(shard: Shard) -> pl.DataFrame:
        rows = np.delete(np.arange(shard.size), shard.among(gone))
        among_left = replace(
            shard, start=shard.start - int(np.searchsorted(gone, shard.start)), size=len(rows)
        )
        random = np.random.default_rng([corpus.seed, shard.number])
        return shard.read()[np.sort(random.permutation(rows)[: among_left.share(share)])]

    if len(gone) or share < 1:
        write_shards("Writing train pairs", remaining, shards, paths["train"])
    else:
        shutil.move(read["train"], paths["train"])
    return {split: tables.count_rows(path) for split, path in paths.items()}


def _open_remote(
    corpus: CorpusSettings, source: DemoSource | HubSource, root: Path
) -> dict[str, Batches]:
    """The splits that the source has. Reading starts when their batches are asked for."""
    if isinstance(source, DemoSource):
        wheel = fetch_wheel(source.wheel, source.sha256, source.python_version)
        splits = held_out.draw_by_origin(read_demo(wheel, corpus), corpus)
        return {split: [pairs] for split, pairs in splits.items()}
    from tamis.corpus.sources.hub import HubCorpus

    hub = HubCorpus(source, corpus, root)
    return {split: _with_progress(split, hub.read(split), hub.size(split)) for split in hub.splits}


def _with_progress(split: str, batches: Batches, total: int | None) -> Iterator[pl.DataFrame]:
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
