"""Search for better settings on valid, with small runs. The study then confirms the winner."""

import json
import shlex
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import optuna

from tamis.common.files import fingerprint, read_record, write_durably
from tamis.common.progress import duration, say
from tamis.common.settings import Affects, Seed
from tamis.errors import UserError
from tamis.evaluation.metric import Metric
from tamis.experiments.reports.documents import Table, Text
from tamis.experiments.study.clone import addable
from tamis.experiments.study.grid import BASELINE, SEED, Contrast, Grid, NamedArms
from tamis.experiments.study.runner import Study, Trial
from tamis.experiments.study.space import Point, Space
from tamis.experiments.study.translation import budget_of
from tamis.pipeline.params import Params
from tamis.tasks import affects

FORMAT_VERSION = 1
BUDGET, WINNER = "train.max_tokens", "winner"
DEFAULT_RUNS, RANDOM_RUNS = 16, 5
# A trial trains on this share of the budget, but on no fewer tokens than this where it can.
TRIAL_SHARE, MIN_TRIAL_TOKENS = 0.25, 400_000
# After this many proposals in a row that were tried already, the space is used up.
MOST_REPEATS = 50


@dataclass(frozen=True)
class Search:
    ranges: Mapping[str, tuple[str, str]]
    choices: Mapping[str, list[str]]
    runs: int | None
    minutes: float | None

    @property
    def name(self) -> str:
        return f"search {self.ranges} {self.choices}"

    def arms(self, study: Study, params: Params, prepared: Path) -> Grid | None:
        started, space = time.monotonic(), self._space(params, prepared)
        metric, _ = study.pipeline.check_scoring(study.scoring, params, prepared)
        whole = budget_of(params, prepared)
        small = max(round(TRIAL_SHARE * whole), min(whole, MIN_TRIAL_TOKENS))
        large = {} if whole >= 2 * small else {BUDGET: str(2 * small)}
        given = replace(study.grid, constants=study.grid.constants | large)
        trying = replace(given, constants=given.constants | {BUDGET: str(small)}, seeds=1)
        ends = NamedArms.of(
            trying, {f"end {n}": space.settings(p) for n, p in enumerate(space.ends())}
        )
        arms, faults = study.usable_arms(ends)
        for fault in faults.values() if self.ranges else ():
            raise UserError(f"An end of the ranges cannot run. {fault}")
        context = [study.pipeline.files(params), params.tree, metric.key, repr(space.distributions)]
        trials = _Trials(
            study,
            space,
            metric,
            trying.constants,
            params.get(SEED, Seed),
            fingerprint(repr(context).encode()),
        )

        runs = self.runs or (None if self.minutes else DEFAULT_RUNS)
        environments = study.environments(arms.values(), runs or DEFAULT_RUNS)
        each = study.seconds(trying, [()], environments)
        pair = NamedArms.of(given, {WINNER: {}}, [_CONFIRMATION])
        confirming = study.seconds(pair, pair.arms, study.environments([params], 2 * given.seeds))
        allowed = 60 * self.minutes - confirming if self.minutes else float("inf")
        if allowed < 3 * each:
            raise UserError(
                f"Confirming a winner alone takes about {duration(confirming)}, and a trial "
                f"{duration(each)}. Give more --minutes, or a lower {BUDGET}."
            )
        searching = min(allowed, each * -(-runs // len(environments)) if runs else allowed)
        say(f"Searching {', '.join(space.distributions)}, by {metric.label} on valid.")
        say(
            f"Expected time: about {duration(searching)} for trials of {small:,} tokens, "
            f"{len(environments)} at a time, and {duration(confirming)} to confirm the winner at "
            f"{max(whole, 2 * small):,}."
        )
        say(study.reach(pair, params))
        if study.is_dry:
            return None
        study.share(ends, arms)
        proposed = trials.proposed(runs, started + allowed - each - trials.seconds_before)
        study.run_trials(
            proposed, runs and max(0, runs - len(trials.done)), environments, trials.hear
        )
        return self._confirmation(study, given, trials, metric)

    def _space(self, params: Params, prepared: Path) -> Space:
        space = Space(params)
        for key in (*self.ranges, *self.choices):
            if key == SEED or affects(key, Affects.BUDGET) or affects(key, Affects.SPLIT):
                raise UserError(
                    f"{key} cannot be searched, since trials must share it. Study it as a factor."
                )
        for key, (low, high) in self.ranges.items():
            space.add_range(key, low, high)
        for key, levels in self.choices.items():
            space.add_choices(key, levels)
        if not space.distributions:
            space.add_thresholds(prepared)
        return space

    def _confirmation(self, study: Study, given: Grid, trials: "_Trials", metric: Metric) -> Grid:
        sign = -1 if metric.higher_is_better else 1
        scored = sorted(
            (row for row in trials.done if row["valid"] is not None),
            key=lambda row: sign * row["valid"],
        )
        if not scored:
            raise UserError(f"Every trial failed. The first: {trials.done[0]['failure']}")
        # The present settings are one arm of the confirmation in any case.
        best = next((row["settings"] for row in scored if row["settings"]), None)
        rows = [
            [
                row["experiment"],
                metric.show(row["valid"]),
                ", ".join(map("=".join, row["settings"].items())) or "your settings",
            ]
            for row in scored
        ]
        study.preface = [
            Text("Trials", "heading"),
            Table(["Run", f"Valid {metric.label}", "Changes"], rows, {1}),
        ]
        study.preface.append(
            Text(
                "The best of many noisy trials always looks good. Only the confirmation counts.",
                "aside",
            )
        )
        study.extras["trials"] = trials.done
        if best is None:
            raise UserError("Only your own settings were tried with success. Give more --runs.")
        command = shlex.join(
            [
                "dvc",
                "exp",
                "run",
                *chain(
                    *(("-S", f"{addable(k)}={v}") for k, v in (study.grid.constants | best).items())
                ),
            ]
        )
        study.preface[:0] = [Text("This applies the winner:"), Text(command, "command")]
        study.extras["command"] = command
        # Fresh seeds, since the winner may owe its place to the trials' one.
        return replace(NamedArms.of(given, {WINNER: best}, [_CONFIRMATION]), seeds_skipped=1)


_CONFIRMATION = Contrast(
    "winner against your settings", {(WINNER,): 1, (BASELINE,): -1}, "confirmation"
)


class _Trials:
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
        self._study, self._space, self._metric = study, space, metric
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
        study, point, value = self._study, self._unfinished.pop(trial.name), None
        if trial.commit:
            valid = study.pipeline.run(study.project, trial.commit).scored(
                "valid", study.scoring.for_other_sets()
            )
            value = round(valid.deciding.score(valid.counts[valid.deciding]), self._metric.digits)
            say(f"{trial.name} has {self._metric.show(value)} {self._metric.label} on valid.")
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
