"""Define what a study needs to know of a pipeline, whether of translation or language models."""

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
from tamis.translation.inputs import CONTRIBUTORS_SENTENCES

# A model's memory is estimated with a vocabulary of this size, since its own is not known yet.
LARGE_VOCABULARY = 50_000


@dataclass
class StudiedPipeline(ABC):
    """A studied pipeline tells a study how to prepare, time and read the runs of one pipeline.

    In its methods, `prepared` is the root of a clone that holds the first arm's data.
    """

    spec: PipelineSpec
    title: str  # of the report, with {} for the study's name
    last_stage: str
    preparation: str  # the last stage that only prepares data
    # These settings switch off slow steps while the data is first prepared.
    unprepared: dict[str, str] = field(default_factory=dict)
    # This names the corpus that each pinned held-out file was drawn from, by the file's path.
    corpora: dict[str, str] = field(default_factory=dict)

    @abstractmethod
    def read_run(self, project: Project, revision: str) -> Run:
        """Return the finished run at a revision."""

    @abstractmethod
    def shared_settings(
        self, grid: Grid, arms: list[Params], prepared: Path, folder: Path
    ) -> dict[str, str]:
        """Return settings that give all arms one tokenizer, budget and so on, if those may differ.

        What is a factor is not pinned. Nor is what would be the same anyway, so that a run that
        was made by hand is found in the run cache. Pinned files go to the study's `folder`.
        """

    @abstractmethod
    def seconds(self, params: Params, prepared: Path) -> float:
        """Return the seconds that one run should take, from a rehearsal on the first arm's data."""

    @abstractmethod
    def parameters(self, params: Params) -> int:
        """Return the number of parameters of a run's largest model, given a large vocabulary."""

    def caveats(self, grid: Grid, arms: list[Params]) -> list[str]:
        """Return sentences on what a reader of the result must know about the factors."""
        return []

    def check_scoring(
        self, scoring: Scoring, params: Params, prepared: Path
    ) -> tuple[Metric, int | None]:
        """Check the user's scoring options before any run is made.

        Return the metric that decides, and the number of test lines if it is known.
        """
        LanguageRun.check(scoring)
        return BITS_PER_BYTE, None

    def stage_before_seeds(self, params: Params) -> str | None:
        """Return a slow stage that all seeds of an arm share, to be run once before them."""
        return None

    def for_first_arm(self, shared: dict[str, str]) -> dict[str, str]:
        """Return the shared settings that the first arm needs.

        Leaving out those that it has anyway lets DVC reuse a run that was made by hand.
        """
        return shared

    def adapted(self, params: Params, shared: dict[str, str]) -> dict[str, str]:
        """Return those shared settings that the arm with these params needs in another form."""
        return {}

    def input_hashes(self, params: Params) -> object:
        """Return the hashes of the user's files that a run reads, except one that runs add to."""
        return [
            user_input.hashes(params)
            for user_input in self.spec.inputs
            if user_input != CONTRIBUTORS_SENTENCES
        ]

    def pin_tokenizer(self, key: str, fitted: Path, folder: Path) -> dict[str, str]:
        """Copy a fitted tokenizer to the study's folder, and return a setting that names it."""
        return {key: quoted_path(shutil.copyfile(fitted, folder / TOKENIZER))}
