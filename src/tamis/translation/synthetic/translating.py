"""Translate tables of sentences, in parts that outlive an interruption."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from threading import Lock

import polars as pl
import torch

from tamis.common.settings import DeviceName
from tamis.corpus.origins import Origins
from tamis.corpus.shards import Shard, shards_of, write_shards
from tamis.corpus.tables import PAIR_SCHEMA, counts_in
from tamis.decoding.settings import BeamSettings, SearchSettings
from tamis.executor.steps import run_step, task_gpu
from tamis.translation.inference.translator import translate_lines
from tamis.translation.loading import load_translation_model
from tamis.translation.model import TranslationModel
from tamis.translation.scoring import text_pairs

PART_LINES = 5000
TRANSLATIONS = "translations"

Translate = Callable[[pl.DataFrame], list[str]]


class TableTranslator:
    """This translates the sources of a table's rows with one model, or with an ensemble.

    It can be sent to a cluster's workers. Each process loads the model when it first translates,
    once for each GPU that it is given. `search` is for a model that stores none of its own.
    """

    def __init__(
        self,
        folders: list[Path],
        tgt: str,
        device: DeviceName,
        origins: Origins,
        search: BeamSettings,
    ) -> None:
        self._folders = [folder.absolute() for folder in folders]
        self._tgt = tgt
        self._device = device
        self._origins = origins
        self._search = SearchSettings(**asdict(search))
        self._model_on_gpu: dict[int, TranslationModel] = {}
        self._loading = Lock()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        arguments = self._folders, self._tgt, self._device, self._origins, self._search
        return TableTranslator, arguments

    def __call__(self, rows: pl.DataFrame) -> list[str]:
        gpu = task_gpu.get()
        with torch.cuda.device(gpu or -1):  # -1 selects none
            with self._loading:
                if gpu not in self._model_on_gpu:
                    loaded = load_translation_model(self._folders, self._device, self._tgt)
                    self._model_on_gpu[gpu] = loaded
            model = self._model_on_gpu[gpu]
            search = model.facts.search or self._search
            requests = text_pairs(rows, self._origins).requests(model.facts, search)
            return [translation.text for translation in translate_lines(model, requests)]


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
