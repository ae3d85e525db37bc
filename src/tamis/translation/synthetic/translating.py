"""Translate tables of sentences in small tasks, so that an interrupted run can resume."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from threading import Lock
from typing import NamedTuple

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

# One task translates this many rows, so an interruption loses little work.
PART_LINES = 5000
TRANSLATIONS = "translations"  # the file that each task writes

# A function of this type returns a translation for each row of a table.
Translate = Callable[[pl.DataFrame], list[str]]


class _Part(NamedTuple):
    """A part is the `PART_LINES` rows of a shard that begin at `start`."""

    shard: Shard
    start: int


class TableTranslator:
    """This translates the sources of a table's rows with one model, or with an ensemble.

    It can be sent to a cluster's workers. Each process loads the model when it first translates,
    once for each GPU that it is given. `search` is used only if the model stores no search
    settings.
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
        """Pickle only the arguments, without the lock and the loaded models."""
        arguments = self._folders, self._tgt, self._device, self._origins, self._search
        return TableTranslator, arguments

    def __call__(self, rows: pl.DataFrame) -> list[str]:
        gpu = task_gpu.get()
        with torch.cuda.device(gpu or -1):  # -1 selects none
            model = self._model_on(gpu)
            search = model.facts.search or self._search
            requests = text_pairs(rows, self._origins).requests(model.facts, search)
            return [translation.text for translation in translate_lines(model, requests)]

    def _model_on(self, gpu: int) -> TranslationModel:
        """Return the model for the GPU that is selected, and load it if this is its first use."""
        with self._loading:
            if gpu not in self._model_on_gpu:
                model = load_translation_model(self._folders, self._device, self._tgt)
                self._model_on_gpu[gpu] = model
            return self._model_on_gpu[gpu]


def translate_tables(tables: Sequence[Path], side: str, translate: Translate, path: Path) -> None:
    """Write the tables to `path` as one, with the column `side` replaced by translations."""

    def translate_part(part: _Part, task_folder: Path) -> None:
        rows = part.shard.read().slice(part.start, PART_LINES)
        pl.DataFrame({side: translate(rows)}).write_parquet(task_folder / TRANSLATIONS)

    shards = [shard for table in tables for shard in shards_of(table)]
    parts = [_Part(shard, start) for shard in shards for start in range(0, shard.size, PART_LINES)]
    step = run_step("Translating", translate_part, parts, runs_model=True)
    files_by_shard: dict[tuple[Path, int], list[Path]] = {}
    for part, file in zip(parts, step.files(TRANSLATIONS), strict=True):
        files_by_shard.setdefault((part.shard.table.path, part.shard.number), []).append(file)

    def with_translations(shard: Shard) -> pl.DataFrame:
        texts = pl.read_parquet(files_by_shard[shard.table.path, shard.number], glob=False)
        pairs = shard.read()
        return pairs.select(*PAIR_SCHEMA, counts_in(pairs)).with_columns(texts[side])

    write_shards("Translating", with_translations, shards, path)
