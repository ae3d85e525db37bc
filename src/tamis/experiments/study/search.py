"""Search for better settings on valid, with small runs. The study then confirms the winner."""

import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from tamis.common.files import fingerprint
from tamis.common.progress import duration, say
from tamis.common.settings import Affects, Seed
from tamis.errors import UserError
from tamis.evaluation.metric import Metric
from tamis.experiments.reports.documents import Table, Text
from tamis.experiments.study.clone import addable
from tamis.experiments.study.grid import BASELINE, SEED, Contrast, Grid, NamedArms
from tamis.experiments.study.runner import Study
from tamis.experiments.study.runs import Trial
from tamis.experiments.study.space import Space
from tamis.experiments.study.translation import budget_of
from tamis.experiments.study.trials import Trials, valid_score
from tamis.pipeline.params import Params
from tamis.project.schema import affects

BUDGET, WINNER = "train.max_tokens", "winner"
DEFAULT_RUNS, FINALISTS = 16, 4
# A trial trains on this share of the budget, but on no fewer tokens than this where it can.
TRIAL_SHARE, MIN_TRIAL_TOKENS = 0.25, 400_000

_CONFIRMATION = Contrast(
    "winner against your settings", {(WINNER,): 1, (BASELINE,): -1}, "confirmation"
)

Rows = list[dict[str, Any]]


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
        trials = Trials(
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
        confirming *= 1 + FINALISTS / (2 * given.seeds)
        allowed = 60 * self.minutes - confirming if self.minutes else float("inf")
        if allowed < 3 * each:
            raise UserError(
                f"Choosing and confirming a winner takes about {duration(confirming)}, and a trial "
                f"{duration(each)}. Give more --minutes, or a lower {BUDGET}."
            )
        searching = min(allowed, each * -(-runs // len(environments)) if runs else allowed)
        say(f"Searching {', '.join(space.distributions)}, by {metric.label} on valid.")
        say(
            f"Expected time: about {duration(searching)} for trials of {small:,} tokens, "
            f"{len(environments)} at a time, and {duration(confirming)} to choose and confirm "
            f"the winner at {max(whole, 2 * small):,}."
        )
        say(study.reach(pair, params))
        if study.is_dry:
            return None
        study.share(ends, arms)
        proposed = trials.proposed(runs, started + allowed - each - trials.seconds_before)
        study.run_trials(
            proposed, runs and max(0, runs - len(trials.done)), environments, trials.hear
        )
        finalists = _finalists(study, given, trials.done, params.get(SEED, Seed), metric)
        environments = study.environments(arms.values(), len(finalists))
        study.run_trials(iter(finalists), len(finalists), environments)
        finals = [
            {
                "experiment": each.name,
                "settings": {k: v for k, v in each.settings.items() if given.constants.get(k) != v},
                "valid": valid_score(study, each),
                "failure": each.failure,
            }
            for each in finalists
        ]
        return _confirmation(study, given, trials.done, finals, metric)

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


def _best_first(rows: Rows, metric: Metric) -> Rows:
    sign = -1 if metric.higher_is_better else 1
    if not (scored := [row for row in rows if row["valid"] is not None]):
        raise UserError(f"Every trial failed. The first: {rows[0]['failure']}")
    return sorted(scored, key=lambda row: sign * row["valid"])


def _finalists(study: Study, given: Grid, trials: Rows, seed: int, metric: Metric) -> list[Trial]:
    """Short runs favour a harsh filter, whose few pairs a long run overfits. So the best run again.

    Trials with the very same score have the same model, and the present settings run in any case.
    """
    distinct: dict[float, dict[str, str]] = {}
    for row in (row for row in _best_first(trials, metric) if row["settings"]):
        distinct.setdefault(row["valid"], row["settings"])
    if not distinct:
        raise UserError("Only your own settings were tried with success. Give more --runs.")
    return [
        Trial(f"{study.name}-final{number}", (), seed, given.constants | settings)
        for number, settings in enumerate(list(distinct.values())[:FINALISTS], 1)
    ]


def _confirmation(study: Study, given: Grid, trials: Rows, finals: Rows, metric: Metric) -> Grid:
    best = _best_first(finals, metric)[0]["settings"]
    options = (
        ("-S", f"{addable(key)}={value}") for key, value in (study.grid.constants | best).items()
    )
    command = shlex.join(["dvc", "exp", "run", *chain(*options)])
    study.preface = [Text("This applies the winner:"), Text(command, "command")]
    study.extras |= {"command": command, "trials": trials, "finalists": finals}
    for heading, rows in (("Finalists, at the larger budget", finals), ("Trials", trials)):
        cells = [
            [
                row["experiment"],
                metric.show(row["valid"]),
                ", ".join(map("=".join, row["settings"].items())) or "your settings",
            ]
            for row in _best_first(rows, metric)
        ]
        study.appendix += [
            Text(heading, "heading"),
            Table(["Run", f"Valid {metric.label}", "Changes"], cells, {1}),
        ]
    study.appendix.append(
        Text(
            "The best of many noisy runs always looks good. Only the confirmation counts.", "aside"
        )
    )
    # Fresh seeds, since the winner may owe its place to the trials' one.
    return replace(NamedArms.of(given, {WINNER: best}, [_CONFIRMATION]), seeds_skipped=1)
