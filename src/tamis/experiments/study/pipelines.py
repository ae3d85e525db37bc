"""What a study needs to know of a pipeline."""

import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from tamis.evaluation.metric import Metric
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE
from tamis.experiments.records import Project
from tamis.experiments.runs import LanguageRun, Run
from tamis.experiments.scored import Scoring
from tamis.experiments.study.grid import Grid, quoted_path
from tamis.pipeline.inputs import PipelineSpec
from tamis.pipeline.params import Params
from tamis.tokens.tokenizer import TOKENIZER
from tamis.translation.inputs import PARENT_SENTENCES

LARGE_VOCABULARY = 50_000


@dataclass
class StudiedPipeline(ABC):
    spec: PipelineSpec
    title: str
    last_stage: str
    preparation: str  # the last stage that only prepares data
    unprepared: dict[str, str] = field(default_factory=dict)  # settings that it leaves for later
    # The corpus that each pinned held-out file was drawn from.
    corpora: dict[str, str] = field(default_factory=dict)

    @abstractmethod
    def run(self, project: Project, revision: str) -> Run: ...

    @abstractmethod
    def shared_settings(
        self, grid: Grid, arms: list[Params], prepared: Path, folder: Path
    ) -> dict[str, str]:
        """Pin to the first arm's what would otherwise differ, without being a factor.

        Nothing else is pinned, so that a run that was made by hand is found in the run cache.
        """

    @abstractmethod
    def seconds(self, params: Params, prepared: Path) -> float:
        """For one run, by a rehearsal on the first arm's data."""

    @abstractmethod
    def parameters(self, params: Params) -> int:
        """Of the largest model of a run, with a large vocabulary."""

    def caveats(self, grid: Grid, arms: list[Params]) -> list[str]:
        """What a reader of the result must know about the factors."""
        return []

    def check_scoring(
        self, scoring: Scoring, params: Params, prepared: Path
    ) -> tuple[Metric, int | None]:
        """Before any run is made. Returns the metric that decides, and the test set's lines."""
        LanguageRun.check(scoring)
        return BITS_PER_BYTE, None

    def first_steps(self, params: Params) -> str | None:
        """A long stage that an arm's seeds share, and that is run once before them."""
        return None

    def for_first_arm(self, shared: dict[str, str]) -> dict[str, str]:
        """Without what it has anyway, so that a run that was made by hand is reused."""
        return shared

    def adapted(self, params: Params, shared: dict[str, str]) -> dict[str, str]:
        """The shared settings that one arm needs in another form."""
        return {}

    def files(self, params: Params) -> object:
        """Hashes of all that the user brings to a run, and that the run does not add to."""
        return [given.hashes(params) for given in self.spec.inputs if given != PARENT_SENTENCES]

    def pin_tokenizer(self, key: str, fitted: Path, folder: Path) -> dict[str, str]:
        return {key: quoted_path(shutil.copyfile(fitted, folder / TOKENIZER))}
