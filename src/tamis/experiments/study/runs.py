"""Run DVC experiments side by side, each job in its own copy of the project."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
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

Job = Clone | RemoteJob


@dataclass
class Trial:
    """A trial is one run of a study. Once it has ended, it has a commit or a failure."""

    name: str  # the name of its DVC experiment
    arm: Arm
    seed: int
    settings: dict[str, str]
    commit: str | None = None
    failure: str | None = None


@dataclass(frozen=True)
class TrialRunner:
    """A trial runner gives trials to jobs, with a thread for each job, and records how they end."""

    folder: Path  # the study's folder
    target: str  # the last stage to run
    set_params: Callable[[Clone, dict[str, str]], object]  # writes settings to a clone's params
    on_finish: Callable[[Trial], None]  # is called for each trial that has ended, even if it failed

    def run_all(self, trials: Iterator[Trial], count: int | None, jobs: Sequence[Job]) -> None:
        """Run all trials. `count` is their number for the progress bar, if it is known.

        A job takes its next trial only after `on_finish` has been called for its previous trial. So
        a search can propose trials from the results so far.
        """
        one_at_a_time = Lock()  # Hydra's parser is not thread-safe
        delayed: list[Trial] = []

        def work_through(job: Job, waiting: Iterator[Trial], may_delay: bool) -> None:
            clone = job if isinstance(job, Clone) else job.clone
            while not stop.number:
                with one_at_a_time:
                    trial = next(waiting, None)
                    if trial is None:
                        return
                    self.set_params(clone, trial.settings | {SEED: str(trial.seed)})
                self._run_one(job, trial, progress, stop)
                # Two arms can turn out to need the very same training, which only one job can run
                # at a time. The second trial is then put off until the others have ended.
                if may_delay and ALREADY_RUNNING in (trial.failure or ""):
                    delayed.append(trial)
                elif not stop.number:
                    with one_at_a_time:
                        self.on_finish(trial)
                    progress.advance(1)

        with (
            StopRequest(follows_parent=False) as stop,
            Progress("Study", count) as progress,
            ThreadPoolExecutor(len(jobs)) as pool,
        ):
            threads = [pool.submit(work_through, job, trials, may_delay=True) for job in jobs]
            _wait_for(threads, jobs, stop)
            last_thread = pool.submit(work_through, jobs[0], iter(delayed), may_delay=False)
            _wait_for([last_thread], jobs, stop)
        if stop.number:
            say("Stopped. The same command goes on, and trains no finished run again.")
            raise Stopped(stop.number)

    def _run_one(self, job: Job, trial: Trial, progress: Progress, stop: StopRequest) -> None:
        """Run a trial, and set `trial.commit` or `trial.failure`."""
        log = self.folder / "logs" / f"{trial.name}.log"
        short_name = trial.name.removeprefix(f"{self.folder.name}-")

        def show_line(line: str) -> None:
            progress.advance(0, f"{short_name}: {line[:70]}")

        try:
            trial.commit = job.experiment(trial.name, self.target, log, show_line)
            trial.failure = None
            say(f"{trial.name} is finished.")
        except RunFailed as error:
            trial.failure = str(error)
            if not stop.number and ALREADY_RUNNING not in trial.failure:
                say(f"{trial.name} failed: {error} Its log is {log}")


def _wait_for(threads: list[Future[None]], jobs: Sequence[Job], stop: StopRequest) -> None:
    """Wait until the threads end, and raise their first error. On a signal, stop all jobs."""
    while wait(threads, timeout=0.2).not_done:
        if stop.number:
            for job in jobs:
                job.stop()
    for thread in threads:
        thread.result()
