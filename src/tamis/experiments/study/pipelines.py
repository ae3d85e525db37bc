"""What a study needs to know of a pipeline."""

import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from tamis.experiments.records import Project
from tamis.experiments.runs import LanguageRun, Run, Scoring
from tamis.experiments.study.grid import Grid, quoted_path
from tamis.pipeline.inputs import PipelineSpec
from tamis.pipeline.params import Params
from tamis.tokens.tokenizer import TOKENIZER
from tamis.translation.inputs import PARENT_SENTENCES

LARGE_VOCABULARY = 50_000


@dataclass(frozen=True)
class StudiedPipeline(ABC):
    grid: Grid
    spec: PipelineSpec
    title: str
    last_stage: str
    preparation: str  # the last stage that only prepares data

    @abstractmethod
    def run(self, project: Project, revision: str) -> Run: ...

    @abstractmethod
    def shared_settings(self, arms: list[Params], prepared: Path, folder: Path) -> dict[str, str]:
        """Pin to the first arm's what would otherwise differ, without being a factor.

        Nothing else is pinned, so that a run that was made by hand is found in the run cache.
        """

    @abstractmethod
    def seconds(self, params: Params, prepared: Path) -> float:
        """For one run, by a rehearsal on the first arm's data."""

    @abstractmethod
    def parameters(self, params: Params) -> int:
        """Of the largest model of a run, with a large vocabulary."""

    def caveats(self, arms: list[Params]) -> list[str]:
        """What a reader of the result must know about the factors."""
        return []

    def check_scoring(self, scoring: Scoring, params: Params, prepared: Path) -> None:
        """Before any run is made."""
        LanguageRun.check(scoring)

    def adapted(self, params: Params, shared: dict[str, str]) -> dict[str, str]:
        """The shared settings that one arm needs in another form."""
        return {}

    def files(self, params: Params) -> object:
        """Hashes of all that the user brings to a run, and that the run does not add to."""
        return [given.hashes(params) for given in self.spec.inputs if given != PARENT_SENTENCES]

    def pin_tokenizer(self, key: str, fitted: Path, folder: Path) -> dict[str, str]:
        return {key: quoted_path(shutil.copyfile(fitted, folder / TOKENIZER))}
