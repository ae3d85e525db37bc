"""Run DVC experiments side by side, each job in its own copy of the project."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from tamis.common.progress import Progress, say
from tamis.errors import Stopped
from tamis.executor.workplace import ALREADY_RUNNING
from tamis.experiments.study.clone import Clone, RunFailed
from tamis.experiments.study.grid import SEED, Arm
from tamis.experiments.study.remote import RemoteJob
from tamis.training.resume.signals import StopRequest


@dataclass
class Trial:
    """One arm with one seed."""

    name: str  # of its experiment
    arm: Arm
    seed: int
    settings: dict[str, str]
    commit: str | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Runs:
    folder: Path  # the study's
    target: str
    set_params: Callable[[Clone, dict[str, str]], object]
    hear: Callable[[Trial], None]

    def run_all(
        self, trials: Iterator[Trial], count: int | None, jobs: Sequence[Clone | RemoteJob]
    ) -> None:
        """The next trial is taken when a job is free, after `hear` has had that job's last one."""
        one_at_a_time = Lock()  # Hydra's parser is not made for threads
        delayed: list[Trial] = []

        def work_through(job: Clone | RemoteJob, waiting: Iterator[Trial]) -> None:
            clone = job if isinstance(job, Clone) else job.clone
            while not stop.number:
                with one_at_a_time:
                    if not (trial := next(waiting, None)):
                        return
                    self.set_params(clone, trial.settings | {SEED: str(trial.seed)})
                self._run_one(job, trial, progress, stop)
                # Two arms can turn out to need the very same training. The second then waits.
                if waiting is trials and ALREADY_RUNNING in (trial.failure or ""):
                    delayed.append(trial)
                elif not stop.number:
                    with one_at_a_time:
                        self.hear(trial)
                    progress.advance(1)

        with (
            StopRequest(follows_parent=False) as stop,
            Progress("Study", count) as progress,
            ThreadPoolExecutor(len(jobs)) as pool,
        ):
            for some, waiting in ((jobs, trials), (jobs[:1], iter(delayed))):
                running = [pool.submit(work_through, job, waiting) for job in some]
                while wait(running, timeout=0.2).not_done:
                    for job in jobs if stop.number else ():
                        job.stop()
                for ended in running:
                    ended.result()
        if stop.number:
            say("Stopped. The same command goes on, and trains no finished run again.")
            raise Stopped(stop.number)

    def _run_one(
        self, job: Clone | RemoteJob, trial: Trial, progress: Progress, stop: StopRequest
    ) -> None:
        log = self.folder / "logs" / f"{trial.name}.log"
        short_name = trial.name.removeprefix(f"{self.folder.name}-")
        try:
            trial.commit = job.experiment(
                trial.name,
                self.target,
                log,
                lambda line: progress.advance(0, f"{short_name}: {line[:70]}"),
            )
            trial.failure = None
            say(f"{trial.name} is finished.")
        except RunFailed as error:
            trial.failure = str(error)
            if not stop.number and ALREADY_RUNNING not in trial.failure:
                say(f"{trial.name} failed: {error} Its log is {log}")
