"""Translate tables of sentences, in parts that outlive an interruption."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock

import polars as pl
import torch

from tamis.common.settings import DeviceName
from tamis.corpus.origins import Origins
from tamis.corpus.shards import Shard, shards_of, write_shards
from tamis.corpus.tables import PAIR_SCHEMA, counts_in, further_counts
from tamis.decoding.settings import SearchSettings
from tamis.executor.steps import run_step, task_gpu
from tamis.translation.inference.translator import LineTranslator
from tamis.translation.loading import load_translator

PART_LINES = 5000
TRANSLATIONS = "translations"
# For a model that stores no search. On few pairs, samples taught less than this did.
SEARCH = SearchSettings(beam=5, length_penalty=1.0, max_gap=4.0)

Translate = Callable[[pl.DataFrame], list[str]]


class Models:
    """Each process loads them when it first translates, and for each GPU that it is given."""

    def __init__(self, folders: list[Path], tgt: str, device: DeviceName, origins: Origins) -> None:
        self._folders = [folder.absolute() for folder in folders]
        self._tgt, self._device, self._origins = tgt, device, origins
        self._loaded: dict[int, LineTranslator] = {}
        self._loading = Lock()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Models, (self._folders, self._tgt, self._device, self._origins)

    def __call__(self, rows: pl.DataFrame) -> list[str]:
        with torch.cuda.device((gpu := task_gpu.get()) or -1):  # which selects none
            with self._loading:
                if gpu not in self._loaded:
                    models = load_translator(
                        self._folders, device=self._device, tgt=self._tgt
                    ).models
                    self._loaded[gpu] = LineTranslator(models, models[0].config.search or SEARCH)
            known = (translator := self._loaded[gpu]).config.domains
            domains = [each if each in known else None for each in self._origins.domains_of(rows)]
            texts, counts = rows["src"].to_list(), further_counts(rows).to_list()
            return [each.text for each in translator.translate(texts, domains, counts=counts)]


def translate_tables(tables: Sequence[Path], side: str, translate: Translate, path: Path) -> None:
    """Write them as one table, with that side replaced."""

    def work(part: tuple[Shard, int], own: Path) -> None:
        rows = part[0].read().slice(part[1], PART_LINES)
        pl.DataFrame({side: translate(rows)}).write_parquet(own / TRANSLATIONS)

    shards = [shard for table in tables for shard in shards_of(table)]
    parts = [(shard, start) for shard in shards for start in range(0, shard.size, PART_LINES)]
    step = run_step("Translating", work, parts, is_model=True)
    files: dict[tuple[Path, int], list[Path]] = {}
    for (shard, _), file in zip(parts, step.files(TRANSLATIONS), strict=True):
        files.setdefault((shard.table.path, shard.number), []).append(file)

    def joined(shard: Shard) -> pl.DataFrame:
        texts = pl.read_parquet(files[shard.table.path, shard.number], glob=False)
        pairs = shard.read()
        return pairs.select(*PAIR_SCHEMA, counts_in(pairs)).with_columns(texts[side])

    write_shards("Translating", joined, shards, path)
