"""Run a grid of DVC experiments."""

import os
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock

import torch
from dvc.exceptions import DvcException
from filelock import FileLock, Timeout

from tamis.common.files import read_json, write_json
from tamis.common.progress import Progress, duration, say
from tamis.common.settings import Seed
from tamis.errors import Stopped, UserError
from tamis.experiments.records import Project
from tamis.experiments.runs import Scoring
from tamis.experiments.study.clone import Clone, RunFailed
from tamis.experiments.study.grid import SEED, Arm
from tamis.experiments.study.jobs import job_environments
from tamis.experiments.study.pipelines import StudiedPipeline
from tamis.pipeline import layout
from tamis.pipeline.layout import PARAMS
from tamis.pipeline.params import Params
from tamis.pipeline.stage import ROOT_VARIABLE
from tamis.scaffold import switch
from tamis.tasks import effective_settings, validate
from tamis.training.resume.run_folders import ALREADY_RUNNING
from tamis.training.resume.signals import StopRequest


@dataclass
class Trial:
    """One arm with one seed."""

    name: str  # of its experiment
    arm: Arm
    seed: int
    commit: str | None = None
    failure: str | None = None


class Study:
    def __init__(
        self, project: Project, pipeline: StudiedPipeline, name: str | None, scoring: Scoring
    ) -> None:
        self.scoring = scoring
        self.project, self.pipeline, self.grid = project, pipeline, pipeline.grid
        self._written = (project.root / PARAMS).read_bytes()
        self.name = name or self.grid.default_name(self._written + pipeline.title.encode())
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", self.name):
            raise UserError("A study's name has only letters, digits, - and _.")
        self.folder = project.root / layout.STUDIES / self.name
        self.shared: dict[str, str] = {}
        self.trials: list[Trial] = []
        self.caveats: list[str] = []
        os.environ[ROOT_VARIABLE] = str(project.root)

    def run(self, jobs: int | None, dry_run: bool) -> None:
        """Every run goes through DVC again, whose run cache knows which are finished."""
        with self._workplace() as work:
            clone = Clone.create(self.project, work / "1")
            switch(clone.root, self.pipeline.spec.pipeline.name, on=True)
            arms = self._list_trials(clone)
            files = {arm: self.pipeline.files(params) for arm, params in arms.items()}
            self._prepare(clone, arms)
            self.pipeline.check_scoring(self.scoring, next(iter(arms.values())), clone.root)
            first, size = (
                next(iter(arms.values())),
                max(map(self.pipeline.parameters, arms.values())),
            )
            environments = job_environments(first, jobs, len(self._waiting()), size)
            self._estimate(clone, list(arms), environments)
            if dry_run:
                return
            clone.environment = environments[0]
            clones = [clone.copy(work / str(n), e) for n, e in enumerate(environments[1:], 2)]
            self._run_all([clone, *clones])
            # Two arms can turn out to need the very same training. The second then waited.
            for trial in self.trials:
                if ALREADY_RUNNING in (trial.failure or ""):
                    trial.failure = None
            self._run_all([clone])
            if any(files[arm] != self.pipeline.files(params) for arm, params in arms.items()):
                raise UserError(
                    "Files that the runs read have changed during the study, so its runs may not "
                    "be alike. Start it again: those that had today's files are not trained twice."
                )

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
        grid = [self.grid.factors, self.grid.constants, self.pipeline.title]
        path = self.folder / ".grid"
        if (self.folder / "results.json").exists() and path.exists() and read_json(path) != grid:
            raise UserError(f"{self.folder} has another grid's results. Choose another --name.")
        write_json(path, grid)

    def _params(self, clone: Clone, settings: dict[str, str]) -> Params:
        try:
            clone.set_params(self._written, settings | self.shared)
            params = Params(clone.root / PARAMS, shown_as=PARAMS)
            if adapted := self.shared and self.pipeline.adapted(params, self.shared):
                clone.set_params(self._written, settings | self.shared | adapted)
        except DvcException as error:
            cause = str(error.__cause__).splitlines()[0]
            raise UserError(f"{cause.rstrip('.')}: params.yaml has no such param.") from None
        return Params(clone.root / PARAMS, shown_as=PARAMS)

    def _list_trials(self, clone: Clone) -> dict[Arm, Params]:
        """Print the runs, and return the params of the arms that can run."""
        usable, faults = {}, {}
        for arm in self.grid.arms:
            params = self._params(clone, self.grid.settings(arm))
            try:
                validate(params, self.pipeline.spec)
                self.pipeline.files(params)
                usable[arm] = params
            except UserError as error:
                faults[arm] = str(error)
        if not usable:
            raise UserError(next(iter(faults.values())))
        self._refuse_idle_factors(usable, clone)
        first_seed = next(iter(usable.values())).get(SEED, Seed)
        say(f"Study {self.name}: {len(self.grid.arms)} arms, {self.grid.seeds} seeds each.")
        for number, arm in enumerate(self.grid.arms, 1):
            for seed in self.grid.seeds_of(arm, first_seed):
                name = f"{self.name}-arm{number}-seed{seed}"
                self.trials.append(Trial(name, arm, seed, failure=faults.get(arm)))
                say(f"  {name}  {self.grid.label(arm)}")
            if arm in faults:
                say(f"  These cannot run: {faults[arm]}")
        self.caveats = self.pipeline.caveats(list(usable.values()))
        for caveat in self.caveats:
            say(f"Note: {caveat}")
        return usable

    def _refuse_idle_factors(self, arms: dict[Arm, Params], clone: Clone) -> None:
        in_effect = set()
        for arm, params in arms.items():
            self._params(clone, self.grid.settings(arm))
            read = clone.params_read_by(self._target(self.pipeline.last_stage))
            keys = effective_settings(params.tree)
            in_effect |= {key for key in keys if f"{key}.".startswith(read)}
        for factor in self.grid.factors:
            key = factor.lstrip("+")
            if not any(f"{used}.".startswith(f"{key}.") for used in in_effect):
                raise UserError(
                    f"{key} has no effect in any arm: it belongs to a preset, a choice or a model "
                    "that is not in use. Choose that one too, with another -S or with --lm."
                )

    def _prepare(self, clone: Clone, arms: dict[Arm, Params]) -> None:
        """Make the data of the first arm that has any, and settle what all arms share."""
        log = self.folder / "logs" / "preparation.log"
        for arm in list(arms):
            self._params(clone, self.grid.settings(arm))
            try:
                with Progress("Preparing the data", None) as progress:
                    command = ["repro", self._target(self.pipeline.preparation)]
                    clone.dvc(command, log, lambda line: progress.advance(0, line))
                break
            except RunFailed as error:
                del arms[arm]
                if not arms:
                    raise UserError(f"{error} The whole log is {log}.") from None
        self.shared = self.pipeline.shared_settings(list(arms.values()), clone.root, self.folder)
        for key, value in self.shared.items():
            say(f"To be fair to all arms, each gets the first one's {key}={value}")

    def _estimate(self, clone: Clone, arms: list[Arm], environments: list[dict[str, str]]) -> None:
        torch.set_num_threads(int(environments[0].get("OMP_NUM_THREADS", torch.get_num_threads())))
        each = [0.0]
        for arm in arms:
            params = self._params(clone, self.grid.settings(arm))
            with suppress(UserError):  # its runs will fail with the same message
                each.append(self.pipeline.seconds(params, clone.root))
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        total = max(*each, sum(each) * self.grid.seeds / len(environments))
        say(
            f"Expected time: about {duration(total)} for {len(self._waiting())} runs, "
            f"{len(environments)} at a time, less those that are in DVC's run cache."
        )

    def _target(self, stage: str) -> str:
        return self.pipeline.spec.pipeline.target(stage)

    def _waiting(self) -> list[Trial]:
        return [trial for trial in self.trials if not (trial.commit or trial.failure)]

    def _run_all(self, clones: list[Clone]) -> None:
        queue: SimpleQueue[Trial] = SimpleQueue()
        for trial in self._waiting():
            queue.put(trial)
        setting_params = Lock()  # Hydra's parser is not made for threads

        def work_through(clone: Clone) -> None:
            with suppress(Empty):
                while not stop.number:
                    trial = queue.get_nowait()
                    with setting_params:
                        settings = {**self.grid.settings(trial.arm), SEED: str(trial.seed)}
                        self._params(clone, settings)
                    self._run_one(clone, trial, progress, stop)

        with (
            StopRequest(follows_parent=False) as stop,
            Progress("Study", queue.qsize()) as progress,
            ThreadPoolExecutor(len(clones)) as pool,
        ):
            running = [pool.submit(work_through, clone) for clone in clones]
            while wait(running, timeout=0.2).not_done:
                for clone in clones if stop.number else ():
                    clone.stop()
        for job in running:
            job.result()
        if stop.number:
            say("Stopped. The same command goes on, and trains no finished run again.")
            raise Stopped(stop.number)

    def _run_one(self, clone: Clone, trial: Trial, progress: Progress, stop: StopRequest) -> None:
        log = self.folder / "logs" / f"{trial.name}.log"
        command = ["exp", "run", "--name", trial.name, self._target(self.pipeline.last_stage)]
        short_name = trial.name.removeprefix(f"{self.name}-")
        try:
            clone.dvc(command, log, lambda line: progress.advance(0, f"{short_name}: {line[:70]}"))
            trial.commit = clone.hand_over(trial.name)
            say(f"{trial.name} is finished.")
        except RunFailed as error:
            trial.failure = str(error)
            if not stop.number and ALREADY_RUNNING not in trial.failure:
                say(f"{trial.name} failed: {error} Its log is {log}")
        progress.advance(1)
