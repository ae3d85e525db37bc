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

# A model's memory is estimated with this vocabulary size, since the real size is not known yet.
LARGE_VOCABULARY = 50_000


@dataclass
class StudiedPipeline(ABC):
    """A studied pipeline tells a study how to prepare, time and read the runs of one pipeline.

    In its methods, `prepared` is the root of a clone of the project, in which the data stages have
    run for the first arm.
    """

    spec: PipelineSpec
    title: str  # of the report, with {} for the study's name
    last_stage: str
    preparation: str  # the last stage that only prepares data
    # These settings switch off slow steps while the data is first prepared.
    unprepared: dict[str, str] = field(default_factory=dict)
    # A study may write held-out files for all arms to share. This maps each such file's path to the
    # corpus that its pairs were drawn from.
    corpora: dict[str, str] = field(default_factory=dict)

    @abstractmethod
    def read_run(self, project: Project, revision: str) -> Run:
        """Return the finished run at a revision."""

    @abstractmethod
    def shared_settings(
        self, grid: Grid, arms: list[Params], prepared: Path, folder: Path
    ) -> dict[str, str]:
        """Return the param overrides that give all arms the same tokenizer, token budget and so on.

        There is no override for what the study varies on purpose. Nor is there one for what all
        arms share anyway, so that DVC's run cache still finds a run that the user made by hand.
        Files that the overrides name are written to the study's `folder`.
        """

    @abstractmethod
    def seconds(self, params: Params, prepared: Path) -> float:
        """Estimate the seconds that one run takes, from a short timing on the first arm's data."""

    @abstractmethod
    def parameters(self, params: Params) -> int:
        """Return the parameter count of a run's largest model, assuming `LARGE_VOCABULARY`."""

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
        """Return the name of a slow stage whose output all seeds of an arm share, or None.

        The study runs that stage once for each arm, before the arm's runs.
        """
        return None

    def for_first_arm(self, shared: dict[str, str]) -> dict[str, str]:
        """Return those of the `shared` overrides that the first arm needs.

        An override may only repeat what the first arm would get anyway, such as its own tokenizer.
        Leaving it out lets DVC reuse a run that the user made by hand.
        """
        return shared

    def adapted(self, params: Params, shared: dict[str, str]) -> dict[str, str]:
        """Return replacements for any `shared` overrides that do not suit this arm's `params`."""
        return {}

    def input_hashes(self, params: Params) -> object:
        """Return the hashes of the user's files that a run reads.

        The lists of sentences that other models were trained on are left out, because a run may
        write such a list itself.
        """
        return [
            user_input.hashes(params)
            for user_input in self.spec.inputs
            if user_input != CONTRIBUTORS_SENTENCES
        ]

    def pin_tokenizer(self, key: str, fitted: Path, folder: Path) -> dict[str, str]:
        """Copy a fitted tokenizer to the study's folder, and return {`key`: the copy's path}."""
        return {key: quoted_path(shutil.copyfile(fitted, folder / TOKENIZER))}
