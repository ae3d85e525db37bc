"""Propose the short runs of a search with Optuna, and keep their results so that it can resume."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

import optuna

from tamis.common.files import read_record, write_durably
from tamis.common.progress import say
from tamis.evaluation.metric import Metric
from tamis.experiments.study.runner import Study
from tamis.experiments.study.runs import Trial
from tamis.experiments.study.space import Point, Space

FORMAT_VERSION = 1
# Optuna draws its proposals at random until it knows the results of this many trials.
RANDOM_RUNS = 5
# After this many proposals in a row that were tried already, the search space counts as exhausted.
MOST_REPEATS = 50

# A run's result has the keys "experiment", "settings", "valid" and "failure", as in results.json. A
# trial's result also has the key "point", with Optuna's values.
RunResult = dict[str, Any]


def valid_score(study: Study, trial: Trial) -> float | None:
    """Print and return a trial's score on valid, by the deciding metric, or None if it failed."""
    if not trial.commit:
        return None
    run = study.pipeline.read_run(study.project, trial.commit)
    valid = run.scored("valid", study.scoring.for_other_sets())
    metric = valid.deciding
    score = round(valid.score(metric), metric.digits)
    say(f"{trial.name} has {metric.show(score)} {metric.label} on valid.")
    return score


class Trials:
    """This proposes a search's trials, and stores their results in the study's search.json.

    The search resumes from that file if `context`, a hash of its inputs, is still the same.
    """

    def __init__(
        self,
        study: Study,
        space: Space,
        metric: Metric,
        constants: dict[str, str],
        seed: int,
        context: str,
    ) -> None:
        self._study = study
        self._space = space
        self._constants = constants
        self._seed = seed
        self._context = context
        self._path = study.folder / "search.json"
        self._started = time.monotonic()

        stored = self._read_stored()
        self.done: list[RunResult] = stored.get("done", [])
        self.seconds_before: float = stored.get("seconds", 0.0)  # spent before it resumed
        self._unfinished: dict[str, Point] = stored.get("running", {})  # by the trial's name

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # A search that resumes gets another seed, so that it does not repeat its first draws.
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_RUNS, seed=seed + len(self.done)
        )
        self._optuna = optuna.create_study(
            sampler=sampler, direction="maximize" if metric.higher_is_better else "minimize"
        )
        for result in self.done:
            self._tell_optuna(result["point"], result["valid"])

    def propose(self, runs: int | None, deadline: float) -> Iterator[Trial]:
        """Yield trials until `runs` have started, the deadline has passed, or no point is new.

        The interrupted trials come first, then the starting points, and then Optuna's proposals.
        """
        for name, point in list(self._unfinished.items()):
            yield self._start(name, point)
        starts = [*self._space.starts(), {}]  # the empty point is the user's own settings
        repeats = 0
        while repeats < MOST_REPEATS:
            tried = [*(result["point"] for result in self.done), *self._unfinished.values()]
            if runs is not None and len(tried) >= runs:
                return
            if time.monotonic() > deadline and len(tried) > 1:
                return
            point = starts.pop(0) if starts else self._ask_optuna()
            settings = self._space.settings(point)
            if any(settings == self._space.settings(earlier) for earlier in tried):
                repeats += 1
            else:
                repeats = 0
                yield self._start(f"{self._study.name}-trial{len(tried) + 1}", point)

    def record(self, trial: Trial) -> None:
        """Score a trial that has ended, and give its result to Optuna and to search.json."""
        point = self._unfinished.pop(trial.name)
        score = valid_score(self._study, trial)
        self._tell_optuna(point, score)
        self.done.append(
            {
                "experiment": trial.name,
                "point": point,
                "settings": self._space.settings(point),
                "valid": score,
                "failure": trial.failure,
            }
        )
        self._save()

    def _start(self, name: str, point: Point) -> Trial:
        """Record a point as running in search.json, and return its trial."""
        self._unfinished[name] = point
        self._save()
        return Trial(name, (), self._seed, self._constants | self._space.settings(point))

    def _ask_optuna(self) -> Point:
        asked = self._optuna.ask(self._space.distributions)
        # Optuna's own trial is discarded. `_tell_optuna` adds a new trial once the score is known.
        self._optuna.tell(asked, state=optuna.trial.TrialState.FAIL)
        return asked.params

    def _tell_optuna(self, point: Point, score: float | None) -> None:
        if point and score is not None:
            distributions = self._space.distributions
            self._optuna.add_trial(
                optuna.trial.create_trial(params=point, distributions=distributions, value=score)
            )

    def _read_stored(self) -> Mapping[str, Any]:
        """Return the state in search.json, or nothing if there is none for this context."""
        if not self._path.exists():
            return {}
        stored = read_record(self._path, "search", FORMAT_VERSION, "Delete it.")
        return stored if stored.get("context") == self._context else {}

    def _save(self) -> None:
        state = {
            "context": self._context,
            "seconds": self.seconds_before + time.monotonic() - self._started,
            "done": self.done,
            "running": self._unfinished,
        }
        content = {"format_version": FORMAT_VERSION, "search": state}
        write_durably(self._path, json.dumps(content).encode())
