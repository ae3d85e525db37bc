"""Give the arms of a translation study one test set, tokenizer and budget, and time them."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tamis.bounds import DeviceName
from tamis.corpus.paths import hash_user_files
from tamis.corpus.settings import SOURCE_KINDS, CorpusSettings, FilesSource
from tamis.corpus.tables import read_table
from tamis.devices import choose_device
from tamis.experiments.grid import Grid, quoted_path
from tamis.experiments.records import Project
from tamis.experiments.results import Run, TranslationRun
from tamis.models.settings import Shape
from tamis.pipeline.in_domain import in_domain_stamp
from tamis.pipeline.params import Params
from tamis.pipeline.parent import parent_stamp, tokenizer_stamp
from tamis.pipeline.schema import validate
from tamis.pipeline.stage import project_root
from tamis.progress import say
from tamis.storage import write_lines
from tamis.tokens.arrays import EncodedCorpus
from tamis.training.forecast import seconds_for_an_update
from tamis.training.plan import budget
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.synthetic import Outline, synthetic_task

# Varying one of these is varying the tokenizer.
TOKENIZER_FACTORS = ("tokenizer.", "train.init", "corpus.src", "corpus.tgt")
BUDGET_FACTORS = ("train.max_tokens", "train.max_auto_passes", "train.by_model.")
SPLIT_FACTORS = ("corpus.src", "corpus.tgt", "corpus.seed", "corpus.preset", "corpus.held_out")
# Validation, averaging and scoring, as target tokens of training for each token of a held-out set.
SCORING_COST = 3
SECONDS_TO_START_STAGES = 25


@dataclass(frozen=True)
class TranslationStudy:
    """What a study needs to know of the translation pipeline."""

    grid: Grid
    title: str = "Study {}"
    targets: tuple[str, ...] = ()
    preparation: str = "encode"

    def run(self, project: Project, revision: str) -> Run:
        return TranslationRun(project, revision)

    def validate(self, params: Params) -> None:
        validate(params)

    def reads(self, key: str) -> bool:
        return not key.startswith("lm.")

    def files(self, params: Params) -> object:
        """Hashes of all that the user brings to a run."""
        corpus = params.get("corpus", CorpusSettings)
        source = params.preset("corpus", SOURCE_KINDS[corpus.preset])
        corpus_files = hash_user_files(source, corpus, project_root())
        return corpus_files, parent_stamp(params), tokenizer_stamp(params), in_domain_stamp(params)

    def shared_settings(self, arms: list[Params], prepared: Path, folder: Path) -> dict[str, str]:
        """Pin to the first arm's what would otherwise differ, without being a factor.

        Nothing else is pinned, so that a run that was made by hand is found in the run cache.
        """
        grid, first, pinned = self.grid, arms[0], {}

        fits_on_kept = first.get("tokenizer.fit_on", str) == "clean"
        kept_varies = grid.varies("filter.", "noise.", "score.", "audit.", "model.max_bytes")
        text_varies = grid.varies("corpus.") or (fits_on_kept and kept_varies)
        if text_varies and not grid.varies(*TOKENIZER_FACTORS) and not tokenizer_stamp(first):
            shutil.copyfile(prepared / "data/tokenizer.model", folder / "tokenizer.model")
            pinned["tokenizer.file"] = quoted_path(folder / "tokenizer.model")

        corpus = first.get("corpus", CorpusSettings)
        files_vary = corpus.preset == "files" and grid.varies("corpus.files.")
        given = first.get("corpus.files", FilesSource).by_split()
        for split in ("valid", "test"):
            is_factor = grid.varies(f"corpus.files.{split}", *SPLIT_FACTORS)
            if files_vary and split not in given and not is_factor:
                pairs = read_table(prepared / f"data/raw/{split}.parquet")
                write_lines(folder / f"{split}.{corpus.src}", pairs["src"])
                write_lines(folder / f"{split}.{corpus.tgt}", pairs["tgt"])
                pinned[f"corpus.files.{split}"] = quoted_path(folder / split)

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
            facts.vocab_size, facts.unfiltered_target_tokens, len(targets.ids) / len(targets)
        )
        settings, by_model = _training(params)
        device = choose_device(params.get("device", DeviceName))
        shape = params.preset("model", Shape)
        task = synthetic_task(shape, replace(settings, init=None), by_model, outline, device)
        processes = 1 if settings.parallel.processes == "auto" else settings.parallel.processes
        an_update = seconds_for_an_update(task, task.recipe(), settings, processes)
        scoring = SCORING_COST * 2 * len(corpus.valid.tgt.ids) / task.plan.tokens
        updates = task.plan.end + np.ceil(scoring * task.plan.updates)
        return float(an_update * updates) + SECONDS_TO_START_STAGES


def _training(params: Params) -> tuple[TrainSettings, ModelTraining]:
    by_model = params.get(f"train.by_model.{params.preset_name('model')}", ModelTraining)
    return params.get("train", TrainSettings), by_model
