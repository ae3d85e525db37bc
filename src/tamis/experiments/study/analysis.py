"""Estimate each arm's mean score and each contrast's effect from the runs of a study."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

import numpy as np

from tamis.errors import UserError
from tamis.evaluation.bootstrap import resampled_scores
from tamis.evaluation.effects import Estimate, corrected
from tamis.evaluation.metric import Floats, Metric
from tamis.experiments.scored import MIN_SENTENCES, Scored, not_compared, shared_metrics
from tamis.experiments.study.grid import Arm, Contrast, Grid

RunKey = tuple[Arm, int]  # an arm, and the index of a seed among that arm's seeds
Weights = Mapping[Arm, float]
Key = TypeVar("Key")

# A weighted sum that is smaller than this is zero, but for rounding.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Measured:
    """This holds all that the analysis needs of one run."""

    valid: Scored
    test: Scored
    model_hash: str | None  # the same for runs that share a model
    parts: Mapping[str, Scored] = field(default_factory=dict)  # by corpus and extra test set


@dataclass
class Effect:
    """An effect holds the estimates of one contrast on the test set."""

    contrast: Contrast
    estimates: dict[Metric, Estimate] = field(default_factory=dict)  # the first metric decides
    # The estimates below are only for the deciding metric.
    elsewhere: Estimate | None = None  # on the test pairs that are not from the ablated corpus
    parts: dict[str, Estimate] = field(default_factory=dict)  # by corpus and extra test set

    @property
    def main(self) -> Estimate:
        """Return the estimate by the metric that decides."""
        return next(iter(self.estimates.values()))


@dataclass(frozen=True)
class Analysis:
    """An analysis holds a study's statistics: the arms' means, the effects, and the best arm."""

    metrics: list[Metric]  # the first metric decides the verdict
    valid: dict[Arm, float]  # each arm's mean of the deciding metric on the valid set
    means: dict[Arm, dict[Metric, Estimate]]  # on the test set
    effects: list[Effect]
    untestable: list[tuple[Contrast, str]]  # each with the reason
    winner: Arm | None  # the best arm on valid, if the arms can be compared there

    @property
    def is_ablation(self) -> bool:
        """Say whether the effects are those of leaving out rules, repairs or corpora."""
        return any(effect.contrast.kind == "ablation" for effect in self.effects)

    @property
    def shown(self) -> list[Metric]:
        """Return the metrics that tables show: the one that decides, and the major ones."""
        return [m for m in self.metrics if m.standing == "major" or m == self.metrics[0]]


@dataclass(frozen=True)
class _Scores:
    """These are the scores of all runs by one metric on one set, from which contrasts are made."""

    grid: Grid
    metric: Metric
    sets: Mapping[RunKey, Scored]
    runs: Mapping[RunKey, Measured]

    @cached_property
    def _drawn(self) -> dict[RunKey, Floats]:
        """Return an array for each run: its real score, then its score on each bootstrap sample.

        All runs on the same set get the same samples.
        """
        scores = {}
        for fingerprint in {scored.fingerprint for scored in self.sets.values()}:
            counts = {
                key: scored.independent(self.metric)
                for key, scored in self.sets.items()
                if scored.fingerprint == fingerprint
            }
            draws = resampled_scores(
                self.metric, list(counts.values()), zlib.crc32(fingerprint.encode())
            )
            for (key, statistics), drawn in zip(counts.items(), draws, strict=True):
                scores[key] = np.r_[self.metric.score(statistics), drawn]
        return scores

    def _finished_seeds(self, arms: Collection[Arm]) -> list[int]:
        """Return the indices of the seeds for which all these arms have a finished run."""
        return [n for n in range(self.grid.seeds) if all((arm, n) in self.sets for arm in arms)]

    def _sentences(self, arms: Collection[Arm]) -> int:
        """Return the fewest independent sentences that a run of these arms was scored on."""
        sets = [scored for (arm, _), scored in self.sets.items() if arm in arms]
        return min(len(scored.independent(self.metric)) for scored in sets)

    def obstacle(self, weights: Weights) -> str | None:
        """Return why the contrast with these weights cannot be tested, or None if it can."""
        seeds = self._finished_seeds(weights)
        if not seeds:
            return "runs that it needs have failed"
        for arm, seed in product(weights, seeds):
            if fault := self.sets[arm, seed].fault:
                return f"the arm {self.grid.label(arm)} {fault}"
        # A contrast is fair only if its weights cancel within each test set.
        weight_by_set: dict[str, float] = defaultdict(float)
        for arm, seed in product(weights, seeds):
            weight_by_set[self.sets[arm, seed].fingerprint] += weights[arm]
        if any(abs(weight) > NEGLIGIBLE for weight in weight_by_set.values()):
            return "the arms were scored on different test sets"
        size = self._sentences(weights)
        if size < MIN_SENTENCES:
            return f"the test set has only {size} independent segments, and needs {MIN_SENTENCES}"
        gaps = [sum(weights[arm] * self._drawn[arm, seed] for arm in weights) for seed in seeds]
        if all(np.max(np.abs(gap)) < NEGLIGIBLE for gap in gaps):
            return "it changed no score at all: another setting, such as a limit, may override it"
        return None

    def estimate(self, weights: Weights) -> Estimate:
        """Estimate a weighted sum of arms' scores, with its variance over seeds and sentences."""
        seeds = self._finished_seeds(weights)
        # Arms that share their trained models, as when only decoding differs, are not independent
        # over seeds. So their weighted scores are summed into one term.
        arms_by_models = defaultdict(list)
        for arm in weights:
            arms_by_models[self._models(arm, seeds)].append(arm)
        terms = np.array(  # [terms, seeds, 1 + draws]
            [
                [sum(weights[arm] * self._drawn[arm, seed] for arm in arms) for seed in seeds]
                for arms in arms_by_models.values()
            ]
        )
        estimate = Estimate.of(terms[..., 0], terms[..., 1:], self._sentences(weights))
        if self.grid.spreads <= 2 or len(arms_by_models) != 2 or len(seeds) < 2:
            return estimate
        # The arms of an ablation are alike, so the variance over seeds is pooled over all of them.
        # If the two arms being compared vary more than the pooled figure, their own variance is
        # used.
        variances = self._seed_variances()
        pooled = max(estimate.seed_variance, 2 * float(np.mean(variances)))
        return replace(estimate, seed_variance=pooled, spreads=len(variances))

    def _models(self, arm: Arm, seeds: list[int]) -> tuple[str | None, ...]:
        return tuple(self.runs[arm, seed].model_hash for seed in seeds)

    def _seed_variances(self) -> list[float]:
        """Return the variance over seeds of each arm. Arms that share their models count once."""
        by_models = {}
        for arm in self.grid.arms:
            seeds = self._finished_seeds([arm])
            by_models[self._models(arm, seeds)] = [self._drawn[arm, seed][0] for seed in seeds]
        return [float(np.var(scores, ddof=1)) for scores in by_models.values() if len(scores) > 1]


def analyse(grid: Grid, runs: Mapping[Arm, Sequence[Measured | None]]) -> Analysis:
    """Return a study's statistics.

    `runs` lists each arm's runs in the order of their seeds. A run that failed is None.
    """
    finished = {(arm, n): run for arm in runs for n, run in enumerate(runs[arm]) if run}
    tests = {key: run.test for key, run in finished.items()}
    metrics = shared_metrics(tests.values())
    main = next(iter(tests.values())).deciding
    if main not in metrics:
        raise UserError(f"{not_compared(main.key)} Choose another --metric.")
    scores = {metric: _Scores(grid, metric, tests, finished) for metric in metrics}

    effects = []
    untestable = []
    for contrast in grid.contrasts():
        if obstacle := scores[main].obstacle(contrast.weights):
            untestable.append((contrast, obstacle))
        else:
            estimates = {metric: scores[metric].estimate(contrast.weights) for metric in metrics}
            effects.append(Effect(contrast, estimates))
    _estimate_on_parts(grid, main, finished, effects)
    _estimate_on_other_corpora(grid, main, finished, effects)
    _correct_for_multiple_tests(main, effects)

    valid = {}
    means = {}
    for arm, arm_runs in runs.items():
        if valid_scores := [run.valid.score(main) for run in arm_runs if run]:
            valid[arm] = float(np.mean(valid_scores))
            means[arm] = {metric: scores[metric].estimate({arm: 1.0}) for metric in metrics}
    winner = _winner(valid, main, finished.values())
    return Analysis(metrics, valid, means, effects, untestable, winner)


def _winner(valid: Mapping[Arm, float], metric: Metric, runs: Collection[Measured]) -> Arm | None:
    """Return the arm with the best mean score on the valid set.

    Return None if there is only one arm, if the valid sets differ, or if any run has a fault.
    """
    has_one_valid_set = len({run.valid.fingerprint for run in runs}) == 1
    has_fault = any(run.valid.fault or run.test.fault for run in runs)
    if len(valid) < 2 or not has_one_valid_set or has_fault:
        return None
    choose = max if metric.higher_is_better else min
    return choose(valid, key=lambda arm: valid[arm])


def _estimate_on_parts(
    grid: Grid, main: Metric, runs: Mapping[RunKey, Measured], effects: list[Effect]
) -> None:
    """Add to each effect its estimate on each corpus of the test set and each extra test set."""
    for name in dict.fromkeys(name for run in runs.values() for name in run.parts):
        sets = {
            key: run.parts[name]
            for key, run in runs.items()
            if name in run.parts and main in run.parts[name].counts
        }
        scores = _Scores(grid, main, sets, runs)
        for effect in effects:
            if not scores.obstacle(effect.contrast.weights):
                effect.parts[name] = scores.estimate(effect.contrast.weights)


def _estimate_on_other_corpora(
    grid: Grid, main: Metric, runs: Mapping[RunKey, Measured], effects: list[Effect]
) -> None:
    """Set `elsewhere` on each effect of leaving out a corpus.

    It is the same effect, estimated only on the test pairs that come from the other corpora.
    """
    origins = {origin for run in runs.values() for origin in run.test.origins}
    for effect in effects:
        other_origins = origins - {effect.contrast.corpus}
        if effect.contrast.corpus not in origins or not other_origins:
            continue
        sets = {key: run.test.of_origins(other_origins) for key, run in runs.items()}
        scores = _Scores(grid, main, sets, runs)
        if not scores.obstacle(effect.contrast.weights):
            effect.elsewhere = scores.estimate(effect.contrast.weights)


def _correct_for_multiple_tests(main: Metric, effects: list[Effect]) -> None:
    """Correct the effects' intervals and p-values for the number of tests, in place.

    Each effect's `main` and `elsewhere` estimates are corrected together by Holm's rule. The
    estimates for other metrics, single corpora and extra sets are corrected by Bonferroni's rule,
    for the number of all tests in the study.
    """
    deciding = []
    other_tests = 0
    for effect in effects:
        deciding.append(effect.main)
        if effect.elsewhere:
            deciding.append(effect.elsewhere)
        other_metrics = [m for m in effect.estimates if m != main and m.standing == "major"]
        other_tests += len(effect.parts) + len(other_metrics)
    all_tests = len(deciding) + other_tests

    by_holm = iter(corrected(deciding))  # in the order in which they were gathered
    for effect in effects:
        effect.estimates = _by_bonferroni(effect.estimates, all_tests)
        effect.parts = _by_bonferroni(effect.parts, all_tests)
        effect.estimates[main] = next(by_holm)
        if effect.elsewhere:
            effect.elsewhere = next(by_holm)


def _by_bonferroni(estimates: Mapping[Key, Estimate], tests: int) -> dict[Key, Estimate]:
    return {key: replace(estimate, comparisons=tests) for key, estimate in estimates.items()}
