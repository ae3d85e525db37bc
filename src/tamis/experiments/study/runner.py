"""A study from its start: find the arms, settle what they share, tell the cost, and run them."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Protocol

import torch
from dvc.exceptions import DvcException
from filelock import FileLock, Timeout

from tamis.common.files import read_json, write_json
from tamis.common.progress import Progress, duration, say
from tamis.common.settings import Affects, Seed
from tamis.errors import UserError
from tamis.evaluation.effects import expected_reach
from tamis.executor.cluster import connected
from tamis.experiments.records import Project
from tamis.experiments.reports.documents import Block
from tamis.experiments.scored import Scoring
from tamis.experiments.study.clone import Clone, RunFailed
from tamis.experiments.study.grid import SEED, Arm, Grid
from tamis.experiments.study.jobs import cluster_environments, gpus_of_a_run, job_environments
from tamis.experiments.study.pipelines import StudiedPipeline
from tamis.experiments.study.remote import RemoteJob
from tamis.experiments.study.runs import Runs, Trial
from tamis.pipeline import layout
from tamis.pipeline.layout import PARAMS
from tamis.pipeline.params import Params
from tamis.pipeline.stage import ROOT_VARIABLE
from tamis.pipeline.workplaces import ADDRESS_VARIABLE, cluster_address
from tamis.project.schema import affects, effective_settings, validate
from tamis.project.template import switch


class Design(Protocol):
    """Finds a study's arms, from the data that the present settings give."""

    @property
    def name(self) -> str: ...

    def arms(self, study: "Study", params: Params, prepared: Path) -> Grid | None: ...


class Study:
    def __init__(
        self,
        project: Project,
        pipeline: StudiedPipeline,
        grid: Grid,
        name: str | None,
        scoring: Scoring,
        design: Design | None = None,
    ) -> None:
        self.project, self.pipeline, self.grid, self.scoring = project, pipeline, grid, scoring
        self._design, self._written = design, (project.root / PARAMS).read_bytes()
        self._kind = pipeline.title + (design.name if design else "")
        self.name = name or grid.default_name(self._written + self._kind.encode())
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", self.name):
            raise UserError("A study's name has only letters, digits, - and _.")
        self.folder = project.root / layout.STUDIES / self.name
        self.shared: dict[str, str] = {}
        self._first_settings: dict[str, str] = {}
        self.trials: list[Trial] = []
        self.caveats: list[str] = []
        # What a design adds to the report, and to results.json.
        self.preface: list[Block] = []
        self.appendix: list[Block] = []
        self.extras: dict[str, object] = {}
        os.environ[ROOT_VARIABLE] = str(project.root)

    def run(self, jobs: int | None, address: str | None, dry_run: bool) -> None:
        """Every run goes through DVC again, whose run cache knows which are finished."""
        self._jobs, self.is_dry = jobs, dry_run
        with self._workplace() as self._work, ExitStack() as stack:
            self._clone = Clone.create(self.project, self._work / "1")
            switch(self._clone.root, self.pipeline.spec.pipeline.name, on=True)
            self._connect(address, stack)
            if self._design:
                present = self.usable_arms(self.grid)[0]
                self._prepare(self.grid, present)
                if not (grid := self._design.arms(self, present[()], self._clone.root)):
                    return
                self.grid, self.shared = grid, {}
            arms = self._list_trials()
            files = {arm: self.pipeline.files(params) for arm, params in arms.items()}
            self.share(self.grid, arms)
            environments = self.environments(arms.values(), len(self._waiting()))
            seconds = self.seconds(self.grid, arms, environments)
            say(
                f"Expected time: about {duration(seconds)} for {len(self._waiting())} runs, "
                f"{len(environments)} at a time, less those that are in DVC's run cache."
            )
            say(self.reach(self.grid, next(iter(arms.values()))))
            steps = {
                arm: s for arm, params in arms.items() if (s := self.pipeline.first_steps(params))
            }
            if steps:
                say("Making the synthetic pairs comes on top of that.")
            if dry_run:
                return
            for arm, stage in steps.items():
                self._params(self._clone, self.grid.settings(arm))
                with suppress(RunFailed):  # its runs will fail with the same message
                    self._repro(stage)
            self.run_trials(iter(self._waiting()), len(self._waiting()), environments)
            if any(files[arm] != self.pipeline.files(params) for arm, params in arms.items()):
                raise UserError(
                    "Files that the runs read have changed during the study, so its runs may not "
                    "be alike. Start it again: those that had today's files are not trained twice."
                )

    def _connect(self, address: str | None, stack: ExitStack) -> None:
        params = self._params(self._clone, self.grid.constants)
        address = cluster_address(params) if address is None else address
        os.environ[ADDRESS_VARIABLE] = address or ""
        stack.callback(os.environ.pop, ADDRESS_VARIABLE)
        self._cluster = stack.enter_context(connected(address, self._work)) if address else None
        self._gpus = gpus_of_a_run(params, self._cluster) if self._cluster else 0

    @contextmanager
    def _workplace(self) -> Iterator[Path]:
        work = self.folder / "work"
        known = {".grid", ".lock", "logs"}
        if self.folder.exists() and not (self.folder / ".grid").exists():
            for path in (entry for entry in self.folder.iterdir() if entry.name not in known):
                raise UserError(f"{path} is not from a study. Move it, or choose another --name.")
        (self.folder / "logs").mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise UserError(f"The study {self.name} is already running. Wait for it.") from None
        with lock:
            self._claim_name()
            shutil.rmtree(work, ignore_errors=True)
            try:
                yield work
            finally:
                shutil.rmtree(work, ignore_errors=True)

    def _claim_name(self) -> None:
        """A study replaces its own experiments and results, and no other's."""
        grid = [self.grid.factors, self.grid.constants, self._kind]
        path = self.folder / ".grid"
        if (self.folder / "results.json").exists() and path.exists() and read_json(path) != grid:
            raise UserError(f"{self.folder} has another grid's results. Choose another --name.")
        write_json(path, grid)

    def _params(self, clone: Clone, settings: dict[str, str]) -> Params:
        is_first = {**settings, SEED: ""} == {**self._first_settings, SEED: ""}
        shared = self.pipeline.for_first_arm(self.shared) if is_first else self.shared
        try:
            clone.set_params(self._written, settings | shared)
            params = Params(clone.root / PARAMS, shown_as=PARAMS)
            if adapted := self.shared and self.pipeline.adapted(params, self.shared):
                clone.set_params(self._written, settings | shared | adapted)
        except DvcException as error:
            cause = str(error.__cause__).splitlines()[0]
            raise UserError(f"{cause.rstrip('.')}: params.yaml has no such param.") from None
        return Params(clone.root / PARAMS, shown_as=PARAMS)

    def usable_arms(self, grid: Grid) -> tuple[dict[Arm, Params], dict[Arm, str]]:
        """The params of those that can run, and why the others cannot."""
        usable, faults = {}, {}
        for arm in grid.arms:
            params = self._params(self._clone, grid.settings(arm))
            try:
                validate(params, self.pipeline.spec)
                self.pipeline.files(params)
                usable[arm] = params
            except UserError as error:
                faults[arm] = str(error)
        if not usable:
            raise UserError(next(iter(faults.values())))
        self._refuse_idle_factors(grid, usable)
        return usable, faults

    def _list_trials(self) -> dict[Arm, Params]:
        """Print the runs, and return the params of the arms that can run."""
        usable, faults = self.usable_arms(self.grid)
        first_seed = next(iter(usable.values())).get(SEED, Seed)
        say(f"Study {self.name}: {len(self.grid.arms)} arms, {self.grid.seeds} seeds each.")
        for number, arm in enumerate(self.grid.arms, 1):
            for seed in self.grid.seeds_of(arm, first_seed):
                name, settings = f"{self.name}-arm{number}-seed{seed}", self.grid.settings(arm)
                self.trials.append(Trial(name, arm, seed, settings, failure=faults.get(arm)))
                say(f"  {name}  {self.grid.label(arm)}")
            if arm in faults:
                say(f"  These cannot run: {faults[arm]}")
        self.caveats += self.pipeline.caveats(self.grid, list(usable.values()))
        for caveat in self.caveats:
            say(f"Note: {caveat}")
        return usable

    def _refuse_idle_factors(self, grid: Grid, arms: dict[Arm, Params]) -> None:
        in_effect = set()
        for arm, params in arms.items() if grid.varied else ():
            self._params(self._clone, grid.settings(arm))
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
        """Make the data of the first arm that has any. Those before it are removed."""
        for arm in list(arms):
            self._params(self._clone, grid.settings(arm) | self.pipeline.unprepared)
            if (written := (self._clone.root / PARAMS).read_bytes()) == self._clone.prepared_with:
                return
            try:
                self._repro(self.pipeline.preparation)
                self._clone.prepared_with = written
                return
            except RunFailed as error:
                del arms[arm]
                if not arms:
                    raise UserError(f"{error} The whole log is {self._log}.") from None

    @property
    def _log(self) -> Path:
        return self.folder / "logs" / "preparation.log"

    def _repro(self, stage: str) -> None:
        with Progress("Preparing the data", None) as progress:
            self._clone.dvc(
                ["repro", self._target(stage)], self._log, lambda line: progress.advance(0, line)
            )

    def share(self, grid: Grid, arms: dict[Arm, Params]) -> None:
        """Prepare the first arm's data, and settle what all arms get of it."""
        self._prepare(grid, arms)
        self._first_settings = grid.settings(next(iter(arms)))
        self.shared = self.pipeline.shared_settings(
            grid, list(arms.values()), self._clone.root, self.folder
        )
        for key, value in self.shared.items():
            say(f"To be fair to all arms, each gets {key}={value}")

    def environments(self, arms: Collection[Params], runs: int) -> list[dict[str, str]]:
        if self._cluster:
            self._cluster.check(
                path for params in arms for path in self.pipeline.spec.paths(params)
            )
            return cluster_environments(self._cluster, self._gpus, self._jobs, runs)
        size = max(map(self.pipeline.parameters, arms))
        return job_environments(next(iter(arms)), self._jobs, runs, size)

    def seconds(
        self, grid: Grid, arms: Collection[Arm], environments: list[dict[str, str]]
    ) -> float:
        """For all runs. Arms that differ only in their data take as long as the first."""
        threads = torch.get_num_threads()
        torch.set_num_threads(int(environments[0].get("OMP_NUM_THREADS", threads)))
        is_alike = all(
            affects(key, Affects.KEPT) or affects(key, Affects.TEXT) or key.startswith("filter.")
            for key in grid.varied
        )
        each = []
        for arm in islice(arms, 1 if is_alike else None):
            params = self._params(self._clone, grid.settings(arm))
            with suppress(UserError):  # its runs will fail with the same message
                each += [self.pipeline.seconds(params, self._clone.root)] * (
                    len(arms) if is_alike else 1
                )
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        torch.set_num_threads(threads)
        return max([*each, sum(each) * grid.seeds / len(environments)])

    def reach(self, grid: Grid, params: Params) -> str:
        metric, lines = self.pipeline.check_scoring(self.scoring, params, self._clone.root)
        if grid.seeds == 1:
            return "With one seed, it can show no effect."
        if not metric.usual_spread:
            return f"How small an effect in {metric.label} it can see is known only afterwards."
        comparisons, spreads = max(1, len(list(grid.contrasts()))), max(2, grid.spreads)
        size = expected_reach(metric.usual_spread, grid.seeds, lines or 1000, comparisons, spreads)
        return f"With the usual luck of seeds, it can see an effect of {size:.2g} {metric.label}."

    def _target(self, stage: str) -> str:
        return self.pipeline.spec.pipeline.target(stage)

    def _waiting(self) -> list[Trial]:
        return [trial for trial in self.trials if not (trial.commit or trial.failure)]

    def run_trials(
        self,
        trials: Iterator[Trial],
        count: int | None,
        environments: list[dict[str, str]],
        hear: Callable[[Trial], None] = lambda _: None,
    ) -> None:
        self._clone.environment, self._clone.prepared_with = environments[0], None
        places = [self._work / str(number) for number in range(2, len(environments) + 1)]
        clones = [self._clone, *map(self._clone.copy, places, environments[1:])]
        runs = Runs(self.folder, self._target(self.pipeline.last_stage), self._params, hear)
        remote = [RemoteJob(clone, self._cluster, self._gpus) for clone in clones if self._cluster]
        runs.run_all(trials, count, remote or clones)
        for place in places:
            shutil.rmtree(place)
