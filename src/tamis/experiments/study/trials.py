"""A search's small runs."""

import json
import time
from collections.abc import Iterator
from typing import Any

import optuna

from tamis.common.files import read_record, write_durably
from tamis.common.progress import say
from tamis.evaluation.metric import Metric
from tamis.experiments.study.runner import Study
from tamis.experiments.study.runs import Trial
from tamis.experiments.study.space import Point, Space

FORMAT_VERSION = 1
RANDOM_RUNS = 5
# After this many proposals in a row that were tried already, the space is used up.
MOST_REPEATS = 50


def valid_score(study: Study, trial: Trial) -> float | None:
    if not trial.commit:
        return None
    run = study.pipeline.run(study.project, trial.commit)
    valid = run.scored("valid", study.scoring.for_other_sets())
    metric = valid.deciding
    value = round(metric.score(valid.counts[metric]), metric.digits)
    say(f"{trial.name} has {metric.show(value)} {metric.label} on valid.")
    return value


class Trials:
    """Optuna's proposals. The finished ones are kept in a file, from which a search goes on."""

    def __init__(
        self,
        study: Study,
        space: Space,
        metric: Metric,
        constants: dict[str, str],
        seed: int,
        context: str,
    ) -> None:
        self._study, self._space = study, space
        self._constants, self._seed, self._context = constants, seed, context
        self._path, self._started = study.folder / "search.json", time.monotonic()
        stored = (
            read_record(self._path, "search", FORMAT_VERSION, "Delete it.")
            if self._path.exists()
            else {}
        )
        stored = stored if stored.get("context") == context else {}
        self.done: list[dict[str, Any]] = stored.get("done", [])
        self.seconds_before: float = stored.get("seconds", 0.0)
        self._unfinished: dict[str, Point] = stored.get("running", {})
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_RUNS, seed=seed + len(self.done)
        )
        self._optuna = optuna.create_study(
            sampler=sampler, direction="maximize" if metric.higher_is_better else "minimize"
        )
        for row in self.done:
            self._remember(row["point"], row["valid"])

    def _remember(self, point: Point, value: float | None) -> None:
        if point and value is not None:
            distributions = self._space.distributions
            self._optuna.add_trial(
                optuna.trial.create_trial(params=point, distributions=distributions, value=value)
            )

    def proposed(self, runs: int | None, deadline: float) -> Iterator[Trial]:
        for name, point in list(self._unfinished.items()):
            yield self._trial(name, point)
        starts, repeats = [*self._space.starts(), {}], 0
        while repeats < MOST_REPEATS and (
            runs is None or len(self.done) + len(self._unfinished) < runs
        ):
            if time.monotonic() > deadline and len(self.done) + len(self._unfinished) > 1:
                return
            if starts:
                point = starts.pop(0)
            else:
                asked = self._optuna.ask(self._space.distributions)
                self._optuna.tell(
                    asked, state=optuna.trial.TrialState.FAIL
                )  # it is added when done
                point = asked.params
            tried = [*(row["point"] for row in self.done), *self._unfinished.values()]
            if self._space.settings(point) in map(self._space.settings, tried):
                repeats += 1
            else:
                repeats = 0
                yield self._trial(f"{self._study.name}-trial{len(tried) + 1}", point)

    def _trial(self, name: str, point: Point) -> Trial:
        self._unfinished[name] = point
        self._save()
        return Trial(name, (), self._seed, self._constants | self._space.settings(point))

    def hear(self, trial: Trial) -> None:
        point, value = self._unfinished.pop(trial.name), valid_score(self._study, trial)
        self._remember(point, value)
        found = {"point": point, "settings": self._space.settings(point), "valid": value}
        self.done.append({"experiment": trial.name, **found, "failure": trial.failure})
        self._save()

    def _save(self) -> None:
        seconds = self.seconds_before + time.monotonic() - self._started
        state = {
            "context": self._context,
            "seconds": seconds,
            "done": self.done,
            "running": self._unfinished,
        }
        write_durably(
            self._path, json.dumps({"format_version": FORMAT_VERSION, "search": state}).encode()
        )
