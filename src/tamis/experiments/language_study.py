"""Give the arms of a language-model study one test text, tokenizer and budget, and time them."""

import shutil
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from tamis.bounds import DeviceName
from tamis.devices import choose_device
from tamis.errors import UserError
from tamis.experiments.grid import Grid, quoted_path
from tamis.experiments.records import Project
from tamis.experiments.results import LM_PIPELINE, LanguageRun, Run
from tamis.language.folder import PARTS
from tamis.pipeline.inputs import file_stamp
from tamis.pipeline.language import HELD_OUT, INPUTS, TOKENS, EncodedText, inputs
from tamis.pipeline.language_training import TASKS
from tamis.pipeline.params import Params
from tamis.pipeline.schema import validate
from tamis.progress import say
from tamis.tokens.text import tokenizer_path
from tamis.training.forecast import Forecast
from tamis.training.settings import LoopSettings

SECONDS_TO_START_STAGES = 10
# So many that only `max_tokens` limits a run.
ENDLESS_PASSES = 1_000_000


@dataclass(frozen=True)
class LanguageStudy:
    grid: Grid
    model: str
    preparation: str = f"{LM_PIPELINE}:tokens"
    name: str = "lm"

    @classmethod
    def of(cls, grid: Grid, model: str | None) -> "LanguageStudy":
        """By default about the one model whose params vary, or else about the mixture."""
        varied = [name for name in PARTS if grid.varies(f"lm.{name}.")]
        return cls(grid, model or (varied[0] if len(varied) == 1 else "mixture"))

    @property
    def title(self) -> str:
        return f"Study {{}}, of the language model {self.model}"

    @property
    def targets(self) -> tuple[str, ...]:
        return (f"{LM_PIPELINE}:{self.model}",)

    @property
    def _trained(self) -> list[str]:
        return [name for name in TASKS if self.model in (name, "mixture")]

    def run(self, project: Project, revision: str) -> Run:
        return LanguageRun(project, revision, self.model)

    def validate(self, params: Params) -> None:
        validate(params, for_language_models=True)

    def reads(self, key: str) -> bool:
        models = PARTS if self.model == "mixture" else [self.model]
        own = ["lm.lowercase", "lm.corpus.", "lm.tokenizer.", "lm.gpt.init"]
        own += [f"lm.{name}." for name in models]
        if self._trained:
            own += ["seed", "device", "train.parallel."]
            own += [f"train.{field.name}" for field in fields(LoopSettings)]
        return key.startswith(tuple(own))

    def files(self, params: Params) -> object:
        return [file_stamp(inputs(params, name)) for name in INPUTS]

    def check_documents(self, documents: Path | None, prepared: Path) -> None:
        if documents:
            raise UserError("--documents is for translations. Leave it out.")

    def adapted(self, params: Params, shared: dict[str, str]) -> dict[str, str]:
        return {}

    def shared_settings(self, arms: list[Params], prepared: Path, folder: Path) -> dict[str, str]:
        """Pin to the first arm's what another text or tokenizer would otherwise change."""
        grid, first, pinned = self.grid, arms[0], dict[str, str]()
        if grid.varies("lm.lowercase", "lm.corpus.preset", "lm.corpus.held_out_share"):
            say("Note: arms with different test texts will be scored, but not compared.")
        if grid.varies("lm.corpus.files.train"):
            for split in HELD_OUT:
                if not first.get(f"lm.corpus.files.{split}", Any):
                    complaint = "is empty, so each text would be scored on a part of its own"
                    raise first.error(f"lm.corpus.files.{split}", f"{complaint}. Name a file")
        tokenizer_varies = grid.varies("lm.tokenizer.", "lm.gpt.init", "lm.lowercase")
        if not tokenizer_varies and not grid.varies("lm.corpus."):
            return pinned
        if not tokenizer_varies and not inputs(first, "ready-tokenizer"):
            copy = shutil.copyfile(tokenizer_path(prepared / TOKENS), folder / "tokenizer.model")
            pinned["lm.tokenizer.file"] = quoted_path(copy)
        text = EncodedText.open(prepared / TOKENS)
        for name in self._trained:
            if not grid.varies(f"lm.{name}.train.passes", f"lm.{name}.train.max_tokens"):
                tokens = TASKS[name](first, text, choose_device("cpu")).plan.tokens
                pinned[f"lm.{name}.train.max_tokens"] = str(tokens)
                pinned[f"lm.{name}.train.passes"] = str(ENDLESS_PASSES)
        return pinned

    def seconds(self, params: Params, prepared: Path) -> float:
        text, device = (
            EncodedText.open(prepared / TOKENS),
            choose_device(params.get("device", DeviceName)),
        )
        seconds: float = SECONDS_TO_START_STAGES
        for task in (TASKS[name](params, text, device) for name in self._trained):
            # The text has the first arm's tokens, and a parent may have fewer.
            size = len(task.predictor.network.output)
            task = replace(
                task,
                documents=[ids % size for ids in task.documents],
                valid=[ids % size for ids in task.valid],
            )
            seconds += Forecast.of(task, task.plan, task.recipe(), task.loop).total
        return seconds
