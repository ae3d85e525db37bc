"""Run a study's experiments on a cluster's workers."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

from tamis.common.gpus import with_only
from tamis.executor.cluster import POLL_SECONDS, Cluster, cancellation, claimed_gpus
from tamis.executor.steps import Cancelled
from tamis.experiments.study.clone import Clone, RunFailed
from tamis.pipeline.workplaces import ADDRESS_VARIABLE


@dataclass
class RemoteJob:
    """Its clone has the params. Each try runs in a copy, since a worker may die inside DVC."""

    clone: Clone
    cluster: Cluster
    gpus: int
    _is_stopped: bool = False

    def experiment(self, name: str, target: str, log: Path, hear: Callable[[str], None]) -> str:
        hear("on a worker")
        template = Clone(self.clone.workspace, self.clone.folder, self.clone.environment)
        work = partial(_try, template, self.gpus, name, target, log)
        try:
            ran = self.cluster.call(work, self.gpus, lambda: self._is_stopped)
        except Cancelled:
            raise RunFailed("It was stopped.") from None
        commit = ran.hand_over(name)
        shutil.rmtree(ran.folder, ignore_errors=True)
        return commit

    def stop(self) -> None:
        self._is_stopped = True


def _try(template: Clone, gpus: int, name: str, target: str, log: Path) -> Clone:
    def watch() -> None:
        while not has_ended.wait(POLL_SECONDS):
            if is_cancelled():
                clone.stop()

    is_cancelled, has_ended = cancellation(), Event()
    with claimed_gpus(gpus) as claimed:
        # Its stages stay on this worker, since the runs may have taken all the others.
        environment = {**template.environment, ADDRESS_VARIABLE: "", **with_only(claimed)}
        clone = template.copy(template.folder.with_name(uuid4().hex), environment)
        Thread(target=watch, daemon=True).start()
        try:
            clone.run_experiment(name, target, log, lambda _: None)
        finally:
            has_ended.set()
    return Clone(clone.workspace, clone.folder)
