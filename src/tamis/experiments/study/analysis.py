"""From a study's runs to its means and effects."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from tamis.errors import UserError
from tamis.evaluation.bootstrap import resampled
from tamis.evaluation.effects import Estimate
from tamis.evaluation.metric import Floats, Metric
from tamis.experiments.runs import Scored, not_compared
from tamis.experiments.study.grid import Arm, Grid

MIN_SENTENCES = 10


@dataclass(frozen=True)
class Measured:
    """What the analysis needs of one run."""

    valid: Scored
    test: Scored
    training: str | None  # the same for runs that share a model


@dataclass(frozen=True)
class Contrast:
    label: str
    weights: dict[Arm, float]
    is_interaction: bool


@dataclass(frozen=True)
class Analysis:
    metrics: list[Metric]  # the first decides
    valid: dict[Arm, float]  # the mean of that first metric
    means: dict[Arm, dict[Metric, Estimate]]  # on test, as are the effects
    effects: list[tuple[Contrast, dict[Metric, Estimate]]]
    untestable: list[tuple[Contrast, str]]
    winner: Arm | None

    @property
    def shown(self) -> list[Metric]:
        return [m for m in self.metrics if m.standing == "major" or m == self.metrics[0]]


def contrasts(grid: Grid) -> Iterator[Contrast]:
    """Each level against its factor's first, and how that changes with each other factor."""
    keys = list(grid.factors)
    steps = [[(place, level) for level in grid.factors[key][1:]] for place, key in enumerate(keys)]

    def sign(arm: Arm, place: int, level: str) -> int:
        return (arm[place] == level) - (arm[place] == grid.factors[keys[place]][0])

    def name(place: int, level: str, is_short: bool) -> str:
        key, levels = keys[place], grid.factors[keys[place]]
        return key if is_short and len(levels) == 2 else f"{key}: {levels[0]} → {level}"

    for order in (1, 2):
        for chosen in (choice for some in combinations(steps, order) for choice in product(*some)):
            signs = {arm: np.prod([sign(arm, *step) for step in chosen]) for arm in grid.arms}
            averaged_over = sum(map(abs, signs.values())) / 2**order
            label = " × ".join(name(*step, is_short=order == 2) for step in chosen)
            weights = {arm: float(sign / averaged_over) for arm, sign in signs.items() if sign}
            yield Contrast(label, weights, order == 2)


def analyse(grid: Grid, runs: Mapping[Arm, Sequence[Measured | None]]) -> Analysis:
    """`runs` has each arm's seeds in order, with None for one that failed."""
    finished = {(arm, n): run for arm in runs for n, run in enumerate(runs[arm]) if run}
    measured = [run.test.counts for run in finished.values()]
    metrics = [metric for metric in measured[0] if all(metric in other for other in measured)]
    if (deciding := next(iter(measured[0]))) not in metrics:
        raise UserError(f"{not_compared(deciding.key)} Choose another --metric.")
    scores = {metric: _scores(metric, finished) for metric in metrics}

    def shared_seeds(arms: Mapping[Arm, float]) -> list[int]:
        return [n for n in range(grid.seeds) if all((arm, n) in finished for arm in arms)]

    def sentences(arms: Mapping[Arm, float]) -> int:
        tests = (run.test for (arm, _), run in finished.items() if arm in arms)
        return min(len(test.independent(metrics[0])) for test in tests)

    def estimate(weights: Mapping[Arm, float], comparisons: int = 1) -> dict[Metric, Estimate]:
        seeds = shared_seeds(weights)
        terms = defaultdict(list)
        for arm in weights:
            terms[tuple(finished[arm, n].training for n in seeds)].append(arm)
        estimates = {}
        for metric, by_run in scores.items():
            summed = np.array(
                [
                    [sum(weights[a] * by_run[a, n] for a in arms) for n in seeds]
                    for arms in terms.values()
                ]
            )
            values, draws = summed[..., 0], summed[..., 1:]
            estimates[metric] = Estimate.of(values, draws, sentences(weights), comparisons)
        return estimates

    def obstacle(contrast: Contrast) -> str | None:
        if not (seeds := shared_seeds(contrast.weights)):
            return "runs that it needs have failed"
        by_set: dict[str, float] = defaultdict(float)
        for arm, n in product(contrast.weights, seeds):
            by_set[finished[arm, n].test.fingerprint] += contrast.weights[arm]
        if any(abs(weight) > 1e-9 for weight in by_set.values()):
            return "the arms were scored on different test sets"
        if (size := sentences(contrast.weights)) < MIN_SENTENCES:
            return f"the test set has only {size} independent segments, and needs {MIN_SENTENCES}"
        by_run = scores[metrics[0]]
        weights = contrast.weights
        gaps = [sum(weights[arm] * by_run[arm, n] for arm in weights) for n in seeds]
        if all(np.max(np.abs(gap)) < 1e-9 for gap in gaps):
            return "it changed no score at all: another setting, such as a limit, may override it"
        return None

    judged = [(contrast, obstacle(contrast)) for contrast in contrasts(grid)]
    testable = [contrast for contrast, why in judged if not why]
    main = metrics[0]
    ran = {arm: list(filter(None, repeats)) for arm, repeats in runs.items() if any(repeats)}
    valid = {
        arm: float(np.mean([main.score(r.valid.counts[main]) for r in ran[arm]])) for arm in ran
    }
    best = (max if main.higher_is_better else min)(valid, key=valid.__getitem__)
    has_one_valid_set = len({run.valid.fingerprint for run in finished.values()}) == 1
    return Analysis(
        metrics,
        valid,
        {arm: estimate({arm: 1.0}) for arm in valid},
        [(contrast, estimate(contrast.weights, len(testable))) for contrast in testable],
        [(contrast, why) for contrast, why in judged if why],
        best if has_one_valid_set and len(valid) > 1 else None,
    )


def _scores(
    metric: Metric, runs: Mapping[tuple[Arm, int], Measured]
) -> dict[tuple[Arm, int], Floats]:
    """Each run's score on test, followed by its scores on that set's draws."""
    scores = {}
    for fingerprint in {run.test.fingerprint for run in runs.values()}:
        alike = {key: run.test for key, run in runs.items() if run.test.fingerprint == fingerprint}
        counts = {key: test.independent(metric) for key, test in alike.items()}
        draws = resampled(metric, list(counts.values()), seed=zlib.crc32(fingerprint.encode()))
        for (key, statistics), drawn in zip(counts.items(), draws, strict=True):
            scores[key] = np.r_[metric.score(statistics), drawn]
    return scores
