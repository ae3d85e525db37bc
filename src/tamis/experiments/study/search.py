"""Search for better settings than the user's, in three rounds.

First, many short *trials* are scored on the valid set. Then the best trials, the *finalists*, run
again with a larger token budget. Last, the *confirmation* compares the best finalist, the *winner*,
with the user's settings on the test set.
"""

import math
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tamis.common.files import fingerprint
from tamis.common.progress import duration, say
from tamis.common.settings import Affects, Seed
from tamis.errors import UserError
from tamis.evaluation.metric import Metric
from tamis.experiments.reports.documents import Block, Table, Text
from tamis.experiments.study.clone import as_set_param
from tamis.experiments.study.grid import (
    BASELINE,
    SEED,
    Contrast,
    Grid,
    NamedArms,
    describe_settings,
)
from tamis.experiments.study.jobs import Environment
from tamis.experiments.study.runner import Study
from tamis.experiments.study.runs import Trial
from tamis.experiments.study.space import Space
from tamis.experiments.study.translation import FOR_TOKENS, budget_of
from tamis.experiments.study.trials import RunResult, Trials, valid_score
from tamis.pipeline.params import Params
from tamis.project.schema import affects
from tamis.training.sizing import AutoModel
from tamis.translation.choice import model_preset

BUDGET = "train.max_tokens"
WINNER = "winner"
DEFAULT_RUNS = 16
FINALISTS = 4
# A trial trains on this share of the user's token budget.
TRIAL_SHARE = 0.25
# A trial trains on at least this many tokens, unless the user's whole budget is smaller.
MIN_TRIAL_TOKENS = 400_000

_CONFIRMATION = Contrast(
    "winner against your settings", {(WINNER,): 1, (BASELINE,): -1}, "confirmation"
)


class _Round(NamedTuple):
    """This is the grid and token budget of either the trials, or the finalists and confirmation."""

    grid: Grid  # has no factors, only the constants and the number of seeds
    tokens: int


@dataclass(frozen=True)
class Search:
    """A search is the design that finds one arm, the winner, to compare with the user's settings.

    Without ranges or choices, it searches the filter's thresholds.
    """

    ranges: Mapping[str, tuple[str, str]]  # the lowest and the highest value, by key
    choices: Mapping[str, list[str]]
    runs: int | None  # the limit on the number of trials
    minutes: float | None  # the time limit for the whole study

    @property
    def name(self) -> str:
        """Return the text that stands for this design in the study's name."""
        return f"search {self.ranges} {self.choices}"

    @property
    def _most_trials(self) -> int | None:
        """Return the limit on the number of trials, or None if only the time limits them."""
        if self.runs:
            return self.runs
        return None if self.minutes else DEFAULT_RUNS

    def arms(self, study: Study, params: Params, prepared: Path) -> Grid | None:
        """Run the trials and the finalists, and return the grid that confirms the winner."""
        started = time.monotonic()
        space = self._space(params, prepared)
        metric, _ = study.pipeline.check_scoring(study.scoring, params, prepared)
        short, long = _rounds(study.grid, params, budget_of(params, prepared))

        # The trials are not known yet, so two arms with all params at their lowest and at their
        # highest stand in for them. These arms are validated, and decide what all trials must
        # share.
        end_settings = {f"end {n}": space.settings(point) for n, point in enumerate(space.ends())}
        ends = NamedArms.of(short.grid, end_settings)
        arms, faults = study.usable_arms(ends)
        if faults and self.ranges:
            raise UserError(f"An end of the ranges cannot run. {next(iter(faults.values()))}")

        seed = params.get(SEED, Seed)
        inputs = study.pipeline.input_hashes(params)
        context = repr([inputs, params.tree, metric.key, repr(space.distributions)])
        trials = Trials(
            study, space, metric, short.grid.constants, seed, fingerprint(context.encode())
        )

        environments = study.environments(arms.values(), self._most_trials or DEFAULT_RUNS)
        last_start = self._plan_time(study, params, space, metric, short, long, environments)
        if study.is_dry:
            return None

        study.settle_shared_settings(ends, arms)
        proposed = trials.propose(self._most_trials, started + last_start - trials.seconds_before)
        trials_left = max(0, self._most_trials - len(trials.done)) if self._most_trials else None
        study.run_trials(proposed, trials_left, environments, trials.record)

        finalists = _finalists(study, long.grid, trials.done, seed, metric)
        environments = study.environments(arms.values(), len(finalists))
        study.run_trials(iter(finalists), len(finalists), environments)
        finals = [_final_result(study, long.grid, finalist) for finalist in finalists]

        winner = _best_first(finals, metric)[0]["settings"]
        _add_to_report(study, winner, trials.done, finals, metric)
        # The confirmation skips the seed that the trials used, since the winner may just have been
        # lucky with that seed.
        return replace(NamedArms.of(long.grid, {WINNER: winner}, [_CONFIRMATION]), seeds_skipped=1)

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

    def _plan_time(
        self,
        study: Study,
        params: Params,
        space: Space,
        metric: Metric,
        short: _Round,
        long: _Round,
        environments: list[Environment],
    ) -> float:
        """Print the search's plan and cost. Return the seconds after which no trial may start."""
        per_trial = study.expected_seconds(short.grid, [()], environments)
        confirmation = NamedArms.of(long.grid, {WINNER: {}}, [_CONFIRMATION])
        confirming_runs = 2 * long.grid.seeds
        confirming_jobs = study.environments([params], confirming_runs)
        after_trials = study.expected_seconds(confirmation, confirmation.arms, confirming_jobs)
        # Each finalist takes as long as one run of the confirmation.
        after_trials *= 1 + FINALISTS / confirming_runs

        allowed = 60 * self.minutes - after_trials if self.minutes else math.inf
        if allowed < 3 * per_trial:
            raise UserError(
                f"Choosing and confirming a winner takes about {duration(after_trials)}, and a "
                f"trial {duration(per_trial)}. Give more --minutes, or a lower {BUDGET}."
            )
        searching = allowed
        if self._most_trials:
            trials_per_job = math.ceil(self._most_trials / len(environments))
            searching = min(allowed, per_trial * trials_per_job)
        say(f"Searching {', '.join(space.distributions)}, by {metric.label} on valid.")
        say(
            f"Expected time: about {duration(searching)} for trials of {short.tokens:,} tokens, "
            f"{len(environments)} at a time, and {duration(after_trials)} to choose and confirm "
            f"the winner at {long.tokens:,}."
        )
        say(study.detectable_effect_note(confirmation, params))
        return allowed - per_trial


def _rounds(grid: Grid, params: Params, budget: int) -> tuple[_Round, _Round]:
    """Return the round of trials and the final round, given the user's token budget.

    The final round trains on the user's budget, or on twice a trial's tokens if that is more.
    """
    trial_tokens = max(round(TRIAL_SHARE * budget), min(budget, MIN_TRIAL_TOKENS))
    final_tokens = max(budget, 2 * trial_tokens)
    constants = grid.constants | {BUDGET: str(trial_tokens)}
    preset = model_preset(params)
    if isinstance(preset, AutoModel) and preset.for_tokens == "auto":
        constants[FOR_TOKENS] = str(final_tokens)  # Trials tune the model of the final round.
    trial_grid = replace(grid, constants=constants, seeds=1)
    final_grid = grid
    if final_tokens > budget:
        final_grid = replace(grid, constants=grid.constants | {BUDGET: str(final_tokens)})
    return _Round(trial_grid, trial_tokens), _Round(final_grid, final_tokens)


def _best_first(results: list[RunResult], metric: Metric) -> list[RunResult]:
    """Return the runs that did not fail, sorted by their score on valid."""
    scored = [result for result in results if result["valid"] is not None]
    if not scored:
        raise UserError(f"Every trial failed. The first: {results[0]['failure']}")
    sign = -1 if metric.higher_is_better else 1
    return sorted(scored, key=lambda result: sign * result["valid"])


def _finalists(
    study: Study, final_grid: Grid, results: list[RunResult], seed: int, metric: Metric
) -> list[Trial]:
    """Return the best trials, to be run again with the final round's token budget.

    The rerun is needed because short runs favour a harsh filter, while a long run overfits the few
    pairs that such a filter keeps.
    """
    # Trials with the same score probably have the same model, so only one of them goes on.
    settings_by_score: dict[float, dict[str, str]] = {}
    for result in _best_first(results, metric):
        if result["settings"]:  # the user's own settings run in the confirmation in any case
            settings_by_score.setdefault(result["valid"], result["settings"])
    if not settings_by_score:
        raise UserError("Only your own settings were tried with success. Give more --runs.")
    return [
        Trial(f"{study.name}-final{number}", (), seed, final_grid.constants | settings)
        for number, settings in enumerate(list(settings_by_score.values())[:FINALISTS], 1)
    ]


def _final_result(study: Study, final_grid: Grid, finalist: Trial) -> RunResult:
    searched_settings = {
        key: value
        for key, value in finalist.settings.items()
        if final_grid.constants.get(key) != value
    }
    return {
        "experiment": finalist.name,
        "settings": searched_settings,
        "valid": valid_score(study, finalist),
        "failure": finalist.failure,
    }


def _add_to_report(
    study: Study,
    winner: dict[str, str],
    trials: list[RunResult],
    finals: list[RunResult],
    metric: Metric,
) -> None:
    """Give the study's report the command that applies the winner, and all runs of the search."""
    words = ["dvc", "exp", "run"]
    for key, value in (study.grid.constants | winner).items():
        words += ["-S", as_set_param(key, value)]
    command = shlex.join(words)
    study.preface = [Text("This applies the winner:"), Text(command, "command")]
    study.extras |= {"command": command, "trials": trials, "finalists": finals}
    warning = "The best of many noisy runs always looks good. Only the confirmation counts."
    study.appendix += [
        *_results_section("Finalists, at the larger budget", finals, metric),
        *_results_section("Trials", trials, metric),
        Text(warning, "aside"),
    ]


def _results_section(heading: str, results: list[RunResult], metric: Metric) -> list[Block]:
    rows = [
        [
            result["experiment"],
            metric.show(result["valid"]),
            describe_settings(result["settings"]) or "your settings",
        ]
        for result in _best_first(results, metric)
    ]
    return [Text(heading, "heading"), Table(["Run", f"Valid {metric.label}", "Changes"], rows, {1})]
