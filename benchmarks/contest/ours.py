"""Tamis, in a project of its own."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dvc.utils.hydra import apply_overrides

from contest.timing import seconds_for
from tamis.common.devices import choose_device
from tamis.common.files import read_json
from tamis.common.settings import Precision
from tamis.models.settings import Shape
from tamis.pipeline.params import Params
from tamis.tokens.arrays import EncodedCorpus
from tamis.tokens.tokenizer import Tokenizer
from tamis.training.settings import MadeUpNames, ModelTraining, TrainSettings
from tamis.translation.native.task import TranslationTask, new_model


@dataclass(frozen=True)
class Ours:
    root: Path
    library: Path | None = None  # the `src` of another revision

    @classmethod
    def create(cls, root: Path, *options: str, library: Path | None = None) -> "Ours":
        root.mkdir()
        (project := cls(root, library)).run("tamis", "init", ".", *options)
        return project

    def run(self, *command: str) -> float:
        """Run a command, and return the seconds that its whole process took."""
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | {"PATH": path}
        if self.library:
            environment["PYTHONPATH"] = str(self.library)
        if command[0] == "tamis":
            command = "python", "-m", *command
        with (self.root / "log.txt").open("a") as log:
            return seconds_for(
                lambda: subprocess.run(
                    command, cwd=self.root, env=environment, stdout=log, stderr=log, check=True
                )
            )

    def set(self, settings: dict[str, Any]) -> None:
        apply_overrides(self.root / "params.yaml", [f"{k}={v}" for k, v in settings.items()])

    def prepare(self, settings: dict[str, Any]) -> None:
        self.set(settings)
        self.run("dvc", "repro", "encode")

    @property
    def params(self) -> Params:
        return Params(self.root / "params.yaml")

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer((self.root / "data/tokenizer.model").read_bytes())

    def shape(self, preset: str) -> Shape:
        return self.params.get(f"model.{preset}", Shape)

    def task_with_adam(
        self, preset: str, update_tokens: int, precision: Precision
    ) -> TranslationTask:
        corpus = EncodedCorpus.open(self.root / "data/encoded")
        settings = self.params.get("train", TrainSettings)
        settings = replace(
            settings,
            preset="classic",
            update_tokens=update_tokens,
            precision=precision,
            made_up_names=MadeUpNames(0.0, 0.0),
        )
        model = new_model(corpus, self.tokenizer, self.shape(preset), 1, choose_device("cpu"))
        by_model = self.params.get(f"train.by_model.{preset}", ModelTraining)
        by_model = replace(by_model, softmax_sample=None)
        return TranslationTask(model, corpus, settings, by_model, seed=1)

    def train(self, settings: dict[str, Any]) -> dict[str, float]:
        """Time the whole process of `train`. With one checkpoint, `average` only copies it."""
        for folder in (".resume", "models"):
            shutil.rmtree(self.root / folder, ignore_errors=True)
        self.prepare(settings)
        seconds = self.run("python", "-m", "stages.train")
        self.run("python", "-m", "stages.average")
        self.run("python", "-m", "stages.evaluate")
        scores = read_json(self.root / "metrics/eval.json")
        return {
            "seconds": seconds,
            "tokens": read_json(self.root / "metrics/train.json")["train"]["tokens"],
            **{f"{split}_bleu": scores[split]["bleu"] for split in ("valid", "test")},
        }
