"""Give the arms of a language-model study the same tokenizer and token budget, and time them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tamis.common.devices import choose_device
from tamis.common.progress import say
from tamis.common.settings import Affects
from tamis.experiments.records import Project
from tamis.experiments.runs import LanguageRun, Run
from tamis.experiments.study.grid import Grid
from tamis.experiments.study.pipelines import LARGE_VOCABULARY, StudiedPipeline
from tamis.lm.encoded import HELD_OUT, EncodedText
from tamis.lm.folder import PARTS
from tamis.lm.inputs import READY_TOKENIZER, parent_folder
from tamis.lm.pipeline import LM_SPEC
from tamis.lm.stages.train import TASKS, gpt_shape
from tamis.lm.tokenizer import tokenizer_path
from tamis.models.costs import gpt_costs
from tamis.models.folder import WEIGHTS
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.training.forecast import Forecast
from tamis.training.stage import device_of

SECONDS_TO_START_STAGES = 10
# No training reaches this many passes over its text, so only `max_tokens` limits it.
ENDLESS_PASSES = 1_000_000


class LanguageStudy(StudiedPipeline):
    """This tells a study how to work with one model of the language-model pipeline."""

    def __init__(self, grid: Grid, model: str | None) -> None:
        """Study the language model named `model`.

        By default, if the grid varies the params of exactly one model, that model is studied.
        Otherwise the mixture is.
        """
        varied = [name for name in PARTS if grid.varies(f"lm.{name}.")]
        if not model:
            model = varied[0] if len(varied) == 1 else "mixture"
        title = f"Study {{}}, of the language model {model}"
        super().__init__(LM_SPEC, title, last_stage=model, preparation="tokens")

    @property
    def _trained(self) -> list[str]:
        """Return the names of the neural models that each run trains."""
        return [name for name in TASKS if self.last_stage in (name, "mixture")]

    def read_run(self, project: Project, revision: str) -> Run:
        return LanguageRun(project, revision, self.last_stage)

    def parameters(self, params: Params) -> int:
        folder = parent_folder(params)
        # A stored weight takes at least two bytes.
        inherited = (folder / WEIGHTS).stat().st_size // 2 if folder else 0
        return inherited or gpt_costs(gpt_shape(params), LARGE_VOCABULARY).parameters

    def shared_settings(
        self, grid: Grid, arms: list[Params], prepared: Path, folder: Path
    ) -> dict[str, str]:
        first = arms[0]
        pinned: dict[str, str] = {}
        if grid.changes(Affects.SPLIT):
            say("Note: arms with different test texts will be scored, but not compared.")
        if grid.varies("lm.corpus.files.train"):
            _require_held_out_files(first)
        tokenizer_varies = grid.changes(Affects.TOKENIZER)
        if not tokenizer_varies and not grid.changes(Affects.TEXT):
            return pinned
        if not tokenizer_varies and not READY_TOKENIZER.find(first):
            fitted = tokenizer_path(prepared / layout.LM_TOKENS)
            pinned = self.pin_tokenizer("lm.tokenizer.file", fitted, folder)
        text = EncodedText.open(prepared / layout.LM_TOKENS)
        for name in self._trained:
            if not grid.changes(Affects.BUDGET, within=f"lm.{name}."):
                tokens = TASKS[name](first, text, choose_device("cpu")).plan.tokens
                pinned[f"lm.{name}.train.max_tokens"] = str(tokens)
                pinned[f"lm.{name}.train.passes"] = str(ENDLESS_PASSES)
        return pinned

    def seconds(self, params: Params, prepared: Path) -> float:
        text = EncodedText.open(prepared / layout.LM_TOKENS)
        device = device_of(params)
        seconds: float = SECONDS_TO_START_STAGES
        for name in self._trained:
            task = TASKS[name](params, text, device)
            # The text was encoded with the first arm's tokenizer, but a fine-tuned model may have a
            # smaller vocabulary. The ids are wrapped into its range, which is enough for timing.
            vocabulary_size = len(task.predictor.network.output)
            task = replace(
                task,
                documents=[ids % vocabulary_size for ids in task.documents],
                valid=[ids % vocabulary_size for ids in task.valid],
            )
            seconds += Forecast.of(task, task.plan, task.recipe(), task.loop).total
        return seconds


def _require_held_out_files(params: Params) -> None:
    """Raise unless the params name files for the valid and test texts.

    Otherwise, arms with different training texts would each hold out a different test text.
    """
    for split in HELD_OUT:
        key = f"lm.corpus.files.{split}"
        if not params.get(key, Any):
            complaint = "is empty, so each text would be scored on a part of its own"
            raise params.error(key, f"{complaint}. Name a file")
