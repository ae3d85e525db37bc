"""Run a study: find its arms, fix what they must share, estimate the time, and train them."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

import torch
from dvc.exceptions import DvcException
from filelock import FileLock, Timeout

from tamis.common.files import read_json, write_json
from tamis.common.progress import Progress, duration, say
from tamis.common.settings import Affects, Seed
from tamis.errors import UserError
from tamis.evaluation.effects import expected_detectable_effect
from tamis.executor.cluster import Cluster, connected
from tamis.experiments.records import Project
from tamis.experiments.reports.documents import Block
from tamis.experiments.scored import Scoring
from tamis.experiments.study.clone import Clone, RunFailed
from tamis.experiments.study.grid import SEED, Arm, Grid
from tamis.experiments.study.jobs import (
    Environment,
    cluster_environments,
    gpus_of_a_run,
    job_environments,
)
from tamis.experiments.study.pipelines import StudiedPipeline
from tamis.experiments.study.remote import RemoteJob
from tamis.experiments.study.runs import Job, Trial, TrialRunner
from tamis.pipeline import layout
from tamis.pipeline.layout import PARAMS
from tamis.pipeline.params import Params
from tamis.pipeline.stage import ROOT_VARIABLE
from tamis.pipeline.workplaces import ADDRESS_VARIABLE, cluster_address
from tamis.project.schema import affects, effective_settings, validate
from tamis.project.template import switch

# This file in a study's folder records the grid that the folder's results belong to.
GRID_FILE = ".grid"
LOCK_FILE = ".lock"
# The smallest detectable effect is forecast for this many test lines, if their number is unknown.
USUAL_TEST_LINES = 1000


class Design(Protocol):
    """A design chooses a study's arms itself, as an ablation or a search does."""

    @property
    def name(self) -> str:
        """Return a text that identifies this design. It is hashed into the study's default name."""

    def arms(self, study: "Study", params: Params, prepared: Path) -> Grid | None:
        """Return the grid to run, or None if there is nothing to run, as in a search's dry run.

        `prepared` is the root of a clone of the project, in which the data stages have run with
        `params`.
        """


class Study:
    """A study runs each arm of a grid with several seeds, as DVC experiments of the project."""

    def __init__(
        self,
        project: Project,
        pipeline: StudiedPipeline,
        grid: Grid,
        name: str | None,
        scoring: Scoring,
        design: Design | None = None,
    ) -> None:
        self.project = project
        self.pipeline = pipeline
        self.grid = grid
        self.scoring = scoring
        self._design = design
        # params.yaml is read once, so that an edit during the study affects none of the runs.
        self._original_params = (project.root / PARAMS).read_bytes()
        self._kind = pipeline.title + (design.name if design else "")
        self.name = name or grid.default_name(self._original_params + self._kind.encode())
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", self.name):
            raise UserError("A study's name has only letters, digits, - and _.")
        self.folder = project.root / layout.STUDIES / self.name
        self.shared: dict[str, str] = {}  # the overrides that give all arms one tokenizer etc.
        self._first_arm_settings: dict[str, str] = {}
        self.trials: list[Trial] = []
        self.caveats: list[str] = []
        # A design adds these to the start and the end of the report, and to results.json.
        self.preface: list[Block] = []
        self.appendix: list[Block] = []
        self.extras: dict[str, object] = {}
        os.environ[ROOT_VARIABLE] = str(project.root)

    def run(self, jobs: int | None, address: str | None, dry_run: bool) -> None:
        """Plan the study, print its cost, and run it unless this is a dry run.

        When a study is started again, every run goes through DVC, whose run cache skips the
        finished ones.
        """
        self._jobs = jobs
        self.is_dry = dry_run
        with self._locked_work_folder() as work_folder, ExitStack() as stack:
            self._work_folder = work_folder
            self._clone = Clone.create(self.project, work_folder / "1")
            switch(self._clone.root, self.pipeline.spec.pipeline.name, on=True)
            self._connect(address, stack)
            if self._design:
                present, _ = self.usable_arms(self.grid)
                self._prepare(self.grid, present)
                # So far the grid has no factors, so its only arm is the empty tuple.
                designed = self._design.arms(self, present[()], self._clone.root)
                if designed is None:
                    return
                self.grid = designed
                self.shared = {}
            self._run_grid()

    def _run_grid(self) -> None:
        arms = self._list_trials()
        hashes_before = {arm: self.pipeline.input_hashes(params) for arm, params in arms.items()}
        self.settle_shared_settings(self.grid, arms)
        waiting = [trial for trial in self.trials if not (trial.commit or trial.failure)]
        environments = self.environments(arms.values(), len(waiting))
        seconds = self.expected_seconds(self.grid, arms, environments)
        say(
            f"Expected time: about {duration(seconds)} for {len(waiting)} runs, "
            f"{len(environments)} at a time, less those that are in DVC's run cache."
        )
        say(self.detectable_effect_note(self.grid, next(iter(arms.values()))))
        early_stages = {arm: self.pipeline.stage_before_seeds(arms[arm]) for arm in arms}
        if any(early_stages.values()):
            say("Making the synthetic pairs comes on top of that.")
        if self.is_dry:
            return

        for arm, stage in early_stages.items():
            if stage:
                self._set_params(self._clone, self.grid.settings(arm))
                with suppress(RunFailed):  # the arm's runs will fail with the same message
                    self._repro(stage)
        self.run_trials(iter(waiting), len(waiting), environments)
        if any(hashes_before[arm] != self.pipeline.input_hashes(arms[arm]) for arm in arms):
            raise UserError(
                "Files that the runs read have changed during the study, so its runs may not "
                "be alike. Start it again: those that had today's files are not trained twice."
            )

    def _connect(self, address: str | None, stack: ExitStack) -> None:
        """Connect to the cluster at `address` or in the params, if any, until `stack` closes."""
        params = self._set_params(self._clone, self.grid.constants)
        if address is None:
            address = cluster_address(params)
        os.environ[ADDRESS_VARIABLE] = address or ""
        stack.callback(os.environ.pop, ADDRESS_VARIABLE)
        self._cluster: Cluster | None = None
        self._gpus = 0
        if address:
            self._cluster = stack.enter_context(connected(address, self._work_folder))
            self._gpus = gpus_of_a_run(params, self._cluster)

    @contextmanager
    def _locked_work_folder(self) -> Iterator[Path]:
        """Lock the study's folder, and yield a temporary subfolder for the clones."""
        self._refuse_foreign_folder()
        (self.folder / "logs").mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / LOCK_FILE).acquire(timeout=0)
        except Timeout:
            raise UserError(f"The study {self.name} is already running. Wait for it.") from None
        work_folder = self.folder / "work"
        with lock:
            self._claim_name()
            shutil.rmtree(work_folder, ignore_errors=True)
            try:
                yield work_folder
            finally:
                shutil.rmtree(work_folder, ignore_errors=True)

    def _refuse_foreign_folder(self) -> None:
        """Raise if the study's folder has files that no study has written."""
        if not self.folder.exists() or (self.folder / GRID_FILE).exists():
            return
        own_names = {GRID_FILE, LOCK_FILE, "logs"}
        foreign = [path for path in self.folder.iterdir() if path.name not in own_names]
        if foreign:
            raise UserError(f"{foreign[0]} is not from a study. Move it, or choose another --name.")

    def _claim_name(self) -> None:
        """Record the grid in the study's folder. Raise if the folder has another grid's results."""
        grid = [self.grid.factors, self.grid.constants, self._kind]
        path = self.folder / GRID_FILE
        if (self.folder / "results.json").exists() and path.exists() and read_json(path) != grid:
            raise UserError(f"{self.folder} has another grid's results. Choose another --name.")
        write_json(path, grid)

    def _set_params(self, clone: Clone, settings: dict[str, str]) -> Params:
        """Write a clone's params.yaml with `settings` and the shared overrides, and load it."""
        is_first_arm = {**settings, SEED: ""} == {**self._first_arm_settings, SEED: ""}
        shared = self.pipeline.for_first_arm(self.shared) if is_first_arm else self.shared
        try:
            clone.set_params(self._original_params, settings | shared)
            params = Params(clone.root / PARAMS, shown_as=PARAMS)
            adapted = self.pipeline.adapted(params, self.shared) if self.shared else {}
            if adapted:
                clone.set_params(self._original_params, settings | shared | adapted)
        except DvcException as error:
            cause = str(error.__cause__).splitlines()[0]
            raise UserError(f"{cause.rstrip('.')}: params.yaml has no such param.") from None
        return Params(clone.root / PARAMS, shown_as=PARAMS)

    def usable_arms(self, grid: Grid) -> tuple[dict[Arm, Params], dict[Arm, str]]:
        """Return the params of each arm that can run, and the error of each that cannot."""
        usable = {}
        faults = {}
        for arm in grid.arms:
            params = self._set_params(self._clone, grid.settings(arm))
            try:
                validate(params, self.pipeline.spec)
                self.pipeline.input_hashes(params)  # raises if a file is missing
                usable[arm] = params
            except UserError as error:
                faults[arm] = str(error)
        if not usable:
            raise UserError(next(iter(faults.values())))
        self._refuse_idle_factors(grid, usable)
        return usable, faults

    def _list_trials(self) -> dict[Arm, Params]:
        """Make and print a trial for each arm and seed. Return the params of the usable arms."""
        usable, faults = self.usable_arms(self.grid)
        first_seed = next(iter(usable.values())).get(SEED, Seed)
        say(f"Study {self.name}: {len(self.grid.arms)} arms, {self.grid.seeds} seeds each.")
        for number, arm in enumerate(self.grid.arms, 1):
            for seed in self.grid.seeds_of(arm, first_seed):
                name = f"{self.name}-arm{number}-seed{seed}"
                settings = self.grid.settings(arm)
                self.trials.append(Trial(name, arm, seed, settings, failure=faults.get(arm)))
                say(f"  {name}  {self.grid.label(arm)}")
            if arm in faults:
                say(f"  These cannot run: {faults[arm]}")
        self.caveats += self.pipeline.caveats(self.grid, list(usable.values()))
        for caveat in self.caveats:
            say(f"Note: {caveat}")
        return usable

    def _refuse_idle_factors(self, grid: Grid, arms: dict[Arm, Params]) -> None:
        """Raise if the grid varies a param that has an effect in none of the arms."""
        if not grid.varied:
            return
        in_effect = set()
        for arm, params in arms.items():
            self._set_params(self._clone, grid.settings(arm))
            read = self._clone.params_read_by(self._target(self.pipeline.last_stage))
            keys = effective_settings(params.tree)
            in_effect |= {key for key in keys if f"{key}.".startswith(read)}
        for key in grid.varied:
            if not any(f"{used}.".startswith(f"{key}.") for used in in_effect):
                raise UserError(
                    f"{key} has no effect in any arm: it belongs to a preset, a choice or a model "
                    "that is not in use. Choose that one too, with another -S or with --lm."
                )

    def _prepare(self, grid: Grid, arms: dict[Arm, Params]) -> None:
        """Run the data stages for the first arm. If they fail, try the next arm, and so on.

        Each arm whose data stages have failed is removed from `arms`.
        """
        for arm in list(arms):
            self._set_params(self._clone, grid.settings(arm) | self.pipeline.unprepared)
            params_text = (self._clone.root / PARAMS).read_bytes()
            if params_text == self._clone.prepared_with:
                return
            try:
                self._repro(self.pipeline.preparation)
                self._clone.prepared_with = params_text
                return
            except RunFailed as error:
                del arms[arm]
                if not arms:
                    raise UserError(f"{error} The whole log is {self._preparation_log}.") from None

    @property
    def _preparation_log(self) -> Path:
        return self.folder / "logs" / "preparation.log"

    def _repro(self, stage: str) -> None:
        """Run `dvc repro` up to a stage, in the study's first clone."""
        command = ["repro", self._target(stage)]
        with Progress("Preparing the data", None) as progress:
            self._clone.dvc(command, self._preparation_log, lambda line: progress.advance(0, line))

    def _target(self, stage: str) -> str:
        """Return a stage's name as DVC's command line takes it."""
        return self.pipeline.spec.pipeline.target(stage)

    def settle_shared_settings(self, grid: Grid, arms: dict[Arm, Params]) -> None:
        """Prepare the first arm's data, and set `self.shared`.

        It holds the overrides that give all arms the same tokenizer, token budget and so on.
        """
        self._prepare(grid, arms)
        self._first_arm_settings = grid.settings(next(iter(arms)))
        self.shared = self.pipeline.shared_settings(
            grid, list(arms.values()), self._clone.root, self.folder
        )
        for key, value in self.shared.items():
            say(f"To be fair to all arms, each gets {key}={value}")

    def environments(self, arms: Collection[Params], runs: int) -> list[Environment]:
        """Return the environment variables of each parallel job, for `runs` runs of these arms."""
        if self._cluster:
            self._cluster.check(
                path for params in arms for path in self.pipeline.spec.paths(params)
            )
            return cluster_environments(self._cluster, self._gpus, self._jobs, runs)
        largest_model = max(self.pipeline.parameters(params) for params in arms)
        return job_environments(next(iter(arms)), self._jobs, runs, largest_model)

    def expected_seconds(
        self, grid: Grid, arms: Collection[Arm], environments: list[Environment]
    ) -> float:
        """Estimate the seconds that all seeds of these arms take, with one job per environment.

        Each arm is timed with as many threads as one job gets. If the arms differ only in their
        data, only the first arm is timed, and its time is used for all.
        """
        threads = torch.get_num_threads()
        torch.set_num_threads(int(environments[0].get("OMP_NUM_THREADS", threads)))
        only_data_varies = all(
            affects(key, Affects.KEPT) or affects(key, Affects.TEXT) or key.startswith("filter.")
            for key in grid.varied
        )
        timed_arms = list(arms)[:1] if only_data_varies else arms
        seconds_by_arm = []
        for arm in timed_arms:
            params = self._set_params(self._clone, grid.settings(arm))
            with suppress(UserError):  # the arm's runs will fail with the same message
                seconds_by_arm.append(self.pipeline.seconds(params, self._clone.root))
        if only_data_varies:
            seconds_by_arm *= len(arms)
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        torch.set_num_threads(threads)
        # However many jobs there are, the study takes at least as long as its longest run.
        return max([*seconds_by_arm, sum(seconds_by_arm) * grid.seeds / len(environments)])

    def detectable_effect_note(self, grid: Grid, params: Params) -> str:
        """Return a sentence that forecasts the smallest effect which the study can detect."""
        metric, lines = self.pipeline.check_scoring(self.scoring, params, self._clone.root)
        if grid.seeds == 1:
            return "With one seed, it can show no effect."
        if not metric.usual_spread:
            return f"How small an effect in {metric.label} it can see is known only afterwards."
        comparisons = max(1, len(list(grid.contrasts())))
        spreads = max(2, grid.spreads)
        lines = lines or USUAL_TEST_LINES
        size = expected_detectable_effect(
            metric.usual_spread, grid.seeds, lines, comparisons, spreads
        )
        return f"With the usual luck of seeds, it can see an effect of {size:.2g} {metric.label}."

    def run_trials(
        self,
        trials: Iterator[Trial],
        count: int | None,
        environments: list[Environment],
        on_finish: Callable[[Trial], None] = lambda _: None,
    ) -> None:
        """Run the trials, with one job and one clone for each environment."""
        self._clone.environment = environments[0]
        self._clone.prepared_with = None  # the trials replace the data in its folders
        copies = [
            self._clone.copy(self._work_folder / str(number), environment)
            for number, environment in enumerate(environments[1:], 2)
        ]
        jobs: list[Job] = [
            RemoteJob(clone, self._cluster, self._gpus) if self._cluster else clone
            for clone in (self._clone, *copies)
        ]
        target = self._target(self.pipeline.last_stage)
        TrialRunner(self.folder, target, self._set_params, on_finish).run_all(trials, count, jobs)
        for clone in copies:
            shutil.rmtree(clone.folder)
