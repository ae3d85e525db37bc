"""Turn a corpus from files, from the Hub or from the demo into train, valid and test tables."""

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
from tamis.text.languages import Languages

Batches = Iterable[pl.DataFrame]


def read_source(
    corpus: CorpusSettings, source: Source, root: Path, folder: Path
) -> tuple[dict[str, Path], Origins]:
    """Write a table into `folder` for each split and extra test set, unsampled and in input order.

    Return a dict from each split to its table's path, and the `Origins`, which has the weight and
    the domain of each input file.
    """
    local = {name: [entry] for name, entry in corpus.extra_entries().items()}
    if isinstance(source, FilesSource):
        defaults: ReadingSettings = source
        local |= source.by_split()
        remote = {}
    else:
        defaults = ReadingSettings()
        remote = _open_remote(corpus, source, root)

    # The small sets come first, so that a fault in them shows before a long download.
    splits = sorted([*local, *remote], key=lambda split: split == "train")
    paths = {split: folder / f"{split}.parquet" for split in splits}
    entries: dict[str, dict[str, FileEntry]] = {}
    for split, path in paths.items():
        if split in local:
            entries[split] = _read_files(split, local[split], corpus, defaults, root, path)
        else:
            tables.write_table(path, remote[split])
        if split != "train":
            _check_held_out(split, tables.read_table(path))
        elif not tables.count_rows(path):
            raise UserError("The corpus has no pair to train on. Add pairs to its train split.")
    return paths, Origins.of(entries)


def _read_files(
    split: str,
    entries: list[FileEntry],
    languages: Languages,
    defaults: ReadingSettings,
    root: Path,
    table: Path,
) -> dict[str, FileEntry]:
    """Read one split's corpora into a table. Return a dict from each `origin` to its entry."""
    named = [
        (find_files(entry.path, languages, root), Reading(languages, entry.reading(defaults)))
        for entry in entries
    ]
    with_scores = split == "train" and any(reading.settings.score_column for _, reading in named)
    origins = Corpora(named).write(f"Reading {split} pairs", table, with_scores)
    return by_origin(entries, origins)


def by_origin(entries: list[FileEntry], origins: Iterable[Iterable[str]]) -> dict[str, FileEntry]:
    """Return a dict from each origin (a file's or a corpus's name) to the entry it belongs to.

    `origins` lists the origins of each entry. An origin that is in two entries is an error.
    """
    entry_of: dict[str, FileEntry] = {}
    for entry, its_origins in zip(entries, origins, strict=True):
        for origin in its_origins:
            first = entry_of.setdefault(origin, entry)
            if first is not entry:
                raise UserError(f"{origin} is in both {first.path} and {entry.path}. List it once.")
    return entry_of


def join_extra_tests(paths: dict[str, Path], table: Path) -> None:
    """Write all extra test sets to one table, with each set's name in the column `set`."""
    no_pairs = pl.DataFrame(schema={**tables.PAIR_SCHEMA, "set": pl.String})
    sets = [tables.read_table(path).with_columns(set=pl.lit(name)) for name, path in paths.items()]
    tables.write_table(table, [pl.concat([no_pairs, *sets], how="diagonal")])


def settle_splits(
    read: dict[str, Path],
    corpus: CorpusSettings,
    draw: held_out.SourceDraw,
    places: Mapping[str, Path],
) -> dict[str, int]:
    """Write the final train, valid and test tables, and return the size of each.

    `read` maps each split to the table that `read_source` wrote, and `places` maps it to its final
    path. A missing valid or test set is drawn from train, and train is sampled down to `max_pairs`.
    """
    paths = {split: places[split] for split in ("train", *held_out.HELD_OUT_SPLITS)}
    paths["train"].parent.mkdir(parents=True, exist_ok=True)
    shards = shards_of(read["train"])
    drawn = draw.rows([split for split in held_out.HELD_OUT_SPLITS if split not in read])
    for split in held_out.HELD_OUT_SPLITS:
        if split in read:
            shutil.move(read[split], paths[split])
        else:
            tables.write_table(paths[split], [read_rows(shards, drawn[split])])

    drawn_rows = np.unique(np.concatenate([NO_ROWS, *drawn.values()]))
    pairs_left = total_rows(shards) - len(drawn_rows)
    if not pairs_left:
        raise UserError("No pair is left to train on once valid and test are held out. Add pairs.")
    share = min(1, (corpus.max_pairs or pairs_left) / pairs_left)

    def train_pairs_of(shard: Shard) -> pl.DataFrame:
        rows = np.delete(np.arange(shard.size), shard.among(drawn_rows))
        # `share` is a share of the rows that were not drawn. So the shard's start and size are
        # recomputed as if the drawn rows were gone.
        drawn_before = int(np.searchsorted(drawn_rows, shard.start))
        size = replace(shard, start=shard.start - drawn_before, size=len(rows)).share(share)
        random = np.random.default_rng([corpus.seed, shard.number])
        return shard.read()[np.sort(random.permutation(rows)[:size])]

    if len(drawn_rows) or share < 1:
        write_shards("Writing train pairs", train_pairs_of, shards, paths["train"])
    else:
        shutil.move(read["train"], paths["train"])
    return {split: tables.count_rows(path) for split, path in paths.items()}


def _open_remote(
    corpus: CorpusSettings, source: DemoSource | HubSource, root: Path
) -> dict[str, Batches]:
    """Return the batches of each split of the demo or a Hub data set. Hub files download lazily."""
    if isinstance(source, DemoSource):
        wheel = fetch_wheel(source.wheel, source.sha256, source.python_version)
        splits = held_out.draw_by_origin(read_demo(wheel, corpus), corpus)
        return {split: [pairs] for split, pairs in splits.items()}
    from tamis.corpus.sources.hub import HubCorpus  # `datasets` is slow to import.

    hub = HubCorpus(source, corpus, root)
    return {split: _with_progress(split, hub.read(split), hub.size(split)) for split in hub.splits}


def _with_progress(split: str, batches: Batches, total: int | None) -> Iterator[pl.DataFrame]:
    """Pass the batches on, and show a progress bar for them."""
    with Progress(f"Reading {split} pairs", total) as progress:
        for batch in batches:
            yield batch
            progress.advance(batch.height)


def _check_held_out(split: str, pairs: pl.DataFrame) -> None:
    """Refuse a valid or test set that has an overlong sentence, or no pair that can be scored."""
    overlong = pairs.filter(~held_out.FITS_HELD_OUT)
    if overlong.height:
        origin, line = overlong.select("origin", "line").row(0)
        raise UserError(
            f"{origin}, line {line}: a {split} sentence may have at most "
            f"{held_out.MAX_HELD_OUT_BYTES:,} bytes. Split this pair into sentences, or remove it."
        )
    if pairs.filter(held_out.SCORABLE).is_empty():
        raise UserError(f"The {split} set has no pair with text on both sides. Name another one.")
