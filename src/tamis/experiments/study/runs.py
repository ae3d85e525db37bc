"""Run DVC experiments side by side, each job in its own copy of the project."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from tamis.common.progress import Progress, say
from tamis.errors import Stopped
from tamis.experiments.study.clone import Clone, RunFailed
from tamis.experiments.study.grid import SEED, Arm
from tamis.training.resume.run_folders import ALREADY_RUNNING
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

    def run_all(self, trials: Iterator[Trial], count: int | None, clones: list[Clone]) -> None:
        """The next trial is taken when a job is free, after `hear` has had that job's last one."""
        one_at_a_time = Lock()  # Hydra's parser is not made for threads
        delayed: list[Trial] = []

        def work_through(clone: Clone, waiting: Iterator[Trial]) -> None:
            while not stop.number:
                with one_at_a_time:
                    if not (trial := next(waiting, None)):
                        return
                    self.set_params(clone, trial.settings | {SEED: str(trial.seed)})
                self._run_one(clone, trial, progress, stop)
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
            ThreadPoolExecutor(len(clones)) as pool,
        ):
            for some, waiting in ((clones, trials), (clones[:1], iter(delayed))):
                running = [pool.submit(work_through, clone, waiting) for clone in some]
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
        command = ["exp", "run", "--name", trial.name, self.target]
        short_name = trial.name.removeprefix(f"{self.folder.name}-")
        try:
            clone.dvc(command, log, lambda line: progress.advance(0, f"{short_name}: {line[:70]}"))
            trial.commit, trial.failure = clone.hand_over(trial.name), None
            say(f"{trial.name} is finished.")
        except RunFailed as error:
            trial.failure = str(error)
            if not stop.number and ALREADY_RUNNING not in trial.failure:
                say(f"{trial.name} failed: {error} Its log is {log}")
