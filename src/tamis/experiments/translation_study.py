"""Give the arms of a translation study one test set, tokenizer and budget, and time them."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tamis.bounds import DeviceName
from tamis.corpus.origins import Origins
from tamis.corpus.settings import CorpusSettings, FilesSource
from tamis.corpus.splits import HELD_OUT_SPLITS
from tamis.corpus.tables import count_rows, read_table, write_table
from tamis.devices import choose_device
from tamis.evaluation.clusters import read_documents
from tamis.experiments.grid import Grid, quoted_path
from tamis.experiments.records import Project
from tamis.experiments.results import Run, TranslationRun
from tamis.models.settings import Shape
from tamis.pipeline.inputs import file_stamp
from tamis.pipeline.params import Params
from tamis.pipeline.schema import validate
from tamis.pipeline.stage import project_root
from tamis.pipeline.training import scoring_ahead
from tamis.pipeline.translation_inputs import INPUTS, ready_tokenizer
from tamis.progress import say
from tamis.tokens.arrays import EncodedCorpus
from tamis.training.forecast import Forecast
from tamis.training.plan import budget
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.synthetic import Outline, synthetic_task

# Varying one of these is varying the tokenizer.
TOKENIZER_FACTORS = ("tokenizer.", "train.init", "corpus.src", "corpus.tgt")
BUDGET_FACTORS = ("train.max_tokens", "train.max_auto_passes", "train.by_model.")
SPLIT_FACTORS = ("corpus.src", "corpus.tgt", "corpus.seed", "corpus.preset", "corpus.held_out")
SECONDS_TO_START_STAGES = 25


@dataclass(frozen=True)
class TranslationStudy:
    """What a study needs to know of the translation pipeline."""

    grid: Grid
    title: str = "Study {}"
    targets: tuple[str, ...] = ()
    preparation: str = "encode"
    name: str = "translation"

    def run(self, project: Project, revision: str) -> Run:
        return TranslationRun(project, revision)

    def validate(self, params: Params) -> None:
        validate(params)

    def reads(self, key: str) -> bool:
        return not key.startswith("lm.")

    def files(self, params: Params) -> object:
        """Hashes of all that the user brings to a run."""
        return [
            file_stamp(find(params)) for name, find in INPUTS.items() if name != "parent-sentences"
        ]

    def check_documents(self, documents: Path | None, prepared: Path) -> None:
        read_documents(documents, count_rows(prepared / "data/raw/test.parquet"))

    def adapted(self, params: Params, shared: dict[str, str]) -> dict[str, str]:
        """An arm that trains without a domain gets the shared held-out sets without its tag."""
        files = params.tree["corpus"]["files"]
        trained = {
            entry.get("domain") for entry in _as_list(files["train"]) if isinstance(entry, dict)
        }
        return {
            key: _as_override(
                [
                    e | {"domain": e["domain"] if e["domain"] in trained else None}
                    for e in files[split]
                ]
            )
            for split in HELD_OUT_SPLITS
            if (key := f"corpus.files.{split}") in shared
        }

    def shared_settings(self, arms: list[Params], prepared: Path, folder: Path) -> dict[str, str]:
        """Pin to the first arm's what would otherwise differ, without being a factor.

        Nothing else is pinned, so that a run that was made by hand is found in the run cache.
        """
        grid, first, pinned = self.grid, arms[0], {}

        fits_on_kept = first.get("tokenizer.fit_on", str) == "clean"
        kept_varies = grid.varies("filter.", "noise.", "score.", "audit.", "model.max_bytes")
        text_varies = grid.varies("corpus.") or (fits_on_kept and kept_varies)
        if text_varies and not grid.varies(*TOKENIZER_FACTORS) and not ready_tokenizer(first):
            shutil.copyfile(prepared / "data/tokenizer.model", folder / "tokenizer.model")
            pinned["tokenizer.file"] = quoted_path(folder / "tokenizer.model")

        corpus = first.get("corpus", CorpusSettings)
        files_vary = corpus.preset == "files" and grid.varies("corpus.files.")
        given = first.get("corpus.files", FilesSource).by_split()
        for split in ("valid", "test"):
            is_factor = grid.varies(f"corpus.files.{split}", *SPLIT_FACTORS)
            if files_vary and split not in given and not is_factor:
                pinned[f"corpus.files.{split}"] = _as_override(_stored(split, prepared, folder))

        unfiltered = EncodedCorpus.open(prepared / "data/encoded").facts.unfiltered_target_tokens
        budgets = [budget(*_training(params), unfiltered) for params in arms]
        may_differ = len(set(budgets)) > 1 or text_varies or grid.varies(*TOKENIZER_FACTORS)
        is_auto = first.get("train", TrainSettings).max_tokens == "auto"
        if is_auto and may_differ and not self._varies_budget():
            pinned["train.max_tokens"] = str(budgets[0])
        if not self._varies_budget():
            say(f"Each run trains on {budgets[0]:,} target tokens.")
        return pinned

    def _varies_budget(self) -> bool:
        names = ("max_tokens", "min_tokens", "passes")
        return any(
            key.startswith(BUDGET_FACTORS) and key.endswith(names) for key in self.grid.factors
        )

    def seconds(self, params: Params, prepared: Path) -> float:
        """For one run, by a rehearsal on random tokens like the first arm's."""
        corpus = EncodedCorpus.open(prepared / "data/encoded")
        facts, targets = corpus.facts, corpus.train.tgt
        outline = Outline(
            facts.vocab_size,
            facts.unfiltered_target_tokens,
            len(targets.ids) / len(targets),
            len(corpus.valid),
        )
        settings, by_model = _training(params)
        device = choose_device(params.get("device", DeviceName))
        shape = params.preset("model", Shape)
        task = synthetic_task(shape, replace(settings, init=None), by_model, outline, device)
        processes = 1 if settings.parallel.processes == "auto" else settings.parallel.processes
        task = replace(task, scoring=scoring_ahead(prepared, params))
        forecast = Forecast.of(task, task.plan, task.recipe(), settings, processes)
        return forecast.total + SECONDS_TO_START_STAGES


def _stored(split: str, prepared: Path, folder: Path) -> list[dict[str, Any]]:
    """A drawn set as a table for each corpus, which is read alike under any encoding."""
    origins = Origins.read(prepared / "data/raw/origins.json")
    pairs = read_table(prepared / f"data/raw/{split}.parquet")
    corpora = pl.col("origin").replace(origins.corpora)
    entries = []
    for number, part in enumerate(pairs.with_columns(corpus=corpora).partition_by("corpus"), 1):
        path = folder / f"{split}-{number}.parquet"
        write_table(path, [part.select("src", "tgt")])
        place = path.relative_to(project_root()).as_posix()
        entries.append({"path": place, "domain": origins.domains_of(part)[0]})
    return entries


def _as_override(entries: list[dict[str, Any]]) -> str:
    def written(entry: dict[str, Any]) -> str:
        domain = f"'{entry['domain']}'" if entry["domain"] else "null"
        return f"{{path:'{entry['path']}',domain:{domain},src_column:1,tgt_column:2}}"

    return f"[{','.join(map(written, entries))}]"


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _training(params: Params) -> tuple[TrainSettings, ModelTraining]:
    by_model = params.get(f"train.by_model.{params.preset_name('model')}", ModelTraining)
    return params.get("train", TrainSettings), by_model
