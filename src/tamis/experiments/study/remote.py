"""Run a study's experiments on a cluster's workers."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

from tamis.common.gpus import visible_gpus_variable
from tamis.executor.cluster import POLL_SECONDS, Cluster, cancellation, claimed_gpus
from tamis.executor.steps import Cancelled
from tamis.experiments.study.clone import Clone, LineListener, RunFailed
from tamis.pipeline.workplaces import ADDRESS_VARIABLE


@dataclass
class RemoteJob:
    """A remote job runs one experiment at a time on a worker, with the params of its clone.

    Each attempt runs in a fresh copy of that clone, since a worker may die inside DVC.
    """

    clone: Clone
    cluster: Cluster
    gpus: int
    _is_stopped: bool = False

    def experiment(self, name: str, target: str, log: Path, on_line: LineListener) -> str:
        """Run an experiment on a worker, fetch it into the project, and return its commit."""
        on_line("on a worker")
        # A new `Clone` holds no subprocess, so it can be pickled and sent to a worker.
        template = Clone(self.clone.workspace, self.clone.folder, self.clone.environment)
        attempt = partial(_run_on_worker, template, self.gpus, name, target, log)
        try:
            finished = self.cluster.call(attempt, self.gpus, lambda: self._is_stopped)
        except Cancelled:
            raise RunFailed("It was stopped.") from None
        commit = finished.hand_over(name)
        shutil.rmtree(finished.folder, ignore_errors=True)
        return commit

    def stop(self) -> None:
        """Cancel the running experiment."""
        self._is_stopped = True


def _run_on_worker(template: Clone, gpus: int, name: str, target: str, log: Path) -> Clone:
    """Run an experiment in a fresh copy of the clone `template`, and return that copy."""
    is_cancelled = cancellation()
    has_ended = Event()

    def stop_if_cancelled(clone: Clone) -> None:
        while not has_ended.wait(POLL_SECONDS):
            if is_cancelled():
                clone.stop()

    with claimed_gpus(gpus) as claimed:
        # The empty address keeps this run's stages from using the cluster, since other runs may
        # occupy all the other workers.
        environment = {
            **template.environment,
            ADDRESS_VARIABLE: "",
            **visible_gpus_variable(claimed),
        }
        clone = template.copy(template.folder.with_name(uuid4().hex), environment)
        Thread(target=stop_if_cancelled, args=[clone], daemon=True).start()
        try:
            clone.run_experiment(name, target, log, lambda _: None)
        finally:
            has_ended.set()
    return Clone(clone.workspace, clone.folder)
