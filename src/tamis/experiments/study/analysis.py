"""From a study's runs to its means and effects."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from tamis.errors import UserError
from tamis.evaluation.bootstrap import resampled
from tamis.evaluation.effects import Estimate, corrected
from tamis.evaluation.metric import Floats, Metric
from tamis.experiments.scored import MIN_SENTENCES, Scored, not_compared
from tamis.experiments.study.grid import Arm, Contrast, Grid

RunKey = tuple[Arm, int]  # with the number of its seed
Weights = Mapping[Arm, float]


@dataclass(frozen=True)
class Measured:
    """What the analysis needs of one run."""

    valid: Scored
    test: Scored
    training: str | None  # the same for runs that share a model
    parts: Mapping[str, Scored] = field(default_factory=dict)


@dataclass
class Effect:
    """On test. All but `estimates` are by the metric that decides."""

    contrast: Contrast
    estimates: dict[Metric, Estimate] = field(default_factory=dict)
    elsewhere: Estimate | None = None  # without the test pairs of the contrast's corpus
    parts: dict[str, Estimate] = field(default_factory=dict)

    @property
    def main(self) -> Estimate:
        return next(iter(self.estimates.values()))


@dataclass(frozen=True)
class Analysis:
    metrics: list[Metric]  # the first decides
    valid: dict[Arm, float]  # the mean of that first metric
    means: dict[Arm, dict[Metric, Estimate]]  # on test
    effects: list[Effect]
    untestable: list[tuple[Contrast, str]]
    winner: Arm | None

    @property
    def shown(self) -> list[Metric]:
        return [m for m in self.metrics if m.standing == "major" or m == self.metrics[0]]


@dataclass(frozen=True)
class _Scores:
    """Of all runs, by one metric on one set."""

    grid: Grid
    metric: Metric
    sets: Mapping[RunKey, Scored]
    runs: Mapping[RunKey, Measured]

    @cached_property
    def _drawn(self) -> dict[RunKey, Floats]:
        """Each run's score, followed by its scores on the set's draws."""
        scores = {}
        for fingerprint in {each.fingerprint for each in self.sets.values()}:
            alike = (item for item in self.sets.items() if item[1].fingerprint == fingerprint)
            counts = {key: scored.independent(self.metric) for key, scored in alike}
            draws = resampled(self.metric, list(counts.values()), zlib.crc32(fingerprint.encode()))
            for (key, statistics), drawn in zip(counts.items(), draws, strict=True):
                scores[key] = np.r_[self.metric.score(statistics), drawn]
        return scores

    def _seeds(self, weights: Weights) -> list[int]:
        return [n for n in range(self.grid.seeds) if all((arm, n) in self.sets for arm in weights)]

    def _sentences(self, weights: Weights) -> int:
        sets = (scored for (arm, _), scored in self.sets.items() if arm in weights)
        return min(len(scored.independent(self.metric)) for scored in sets)

    def obstacle(self, weights: Weights) -> str | None:
        if not (seeds := self._seeds(weights)):
            return "runs that it needs have failed"
        for arm, n in product(weights, seeds):
            if fault := self.sets[arm, n].fault:
                return f"the arm {self.grid.label(arm)} {fault}"
        by_set: dict[str, float] = defaultdict(float)
        for arm, n in product(weights, seeds):
            by_set[self.sets[arm, n].fingerprint] += weights[arm]
        if any(abs(weight) > 1e-9 for weight in by_set.values()):
            return "the arms were scored on different test sets"
        if (size := self._sentences(weights)) < MIN_SENTENCES:
            return f"the test set has only {size} independent segments, and needs {MIN_SENTENCES}"
        gaps = [sum(weights[arm] * self._drawn[arm, n] for arm in weights) for n in seeds]
        if all(np.max(np.abs(gap)) < 1e-9 for gap in gaps):
            return "it changed no score at all: another setting, such as a limit, may override it"
        return None

    def estimate(self, weights: Weights) -> Estimate:
        seeds, terms = self._seeds(weights), defaultdict(list)
        for arm in weights:
            terms[tuple(self.runs[arm, n].training for n in seeds)].append(arm)
        summed = np.array(
            [
                [sum(weights[a] * self._drawn[a, n] for a in arms) for n in seeds]
                for arms in terms.values()
            ]
        )
        found = Estimate.of(summed[..., 0], summed[..., 1:], self._sentences(weights))
        if self.grid.spreads <= 2 or len(terms) != 2 or len(seeds) < 2:
            return found
        # The arms of an ablation are alike, so all of them tell how far a seed moves each.
        spreads = self._spreads()
        pooled = max(found.seed_variance, 2 * float(np.mean(spreads)))
        return replace(found, seed_variance=pooled, spreads=len(spreads))

    def _spreads(self) -> list[float]:
        by_models = {}
        for arm in self.grid.arms:
            keys = [(arm, n) for n in self._seeds({arm: 1})]
            by_models[tuple(self.runs[key].training for key in keys)] = [
                self._drawn[key][0] for key in keys
            ]
        return [float(np.var(scores, ddof=1)) for scores in by_models.values() if len(scores) > 1]


def analyse(grid: Grid, runs: Mapping[Arm, Sequence[Measured | None]]) -> Analysis:
    """`runs` has each arm's seeds in order, with None for one that failed."""
    finished = {(arm, n): run for arm in runs for n, run in enumerate(runs[arm]) if run}
    tests = {key: run.test for key, run in finished.items()}
    first = next(iter(tests.values()))
    metrics = [m for m in first.counts if all(m in test.counts for test in tests.values())]
    if (main := first.deciding) not in metrics:
        raise UserError(f"{not_compared(main.key)} Choose another --metric.")
    scores = {metric: _Scores(grid, metric, tests, finished) for metric in metrics}
    judged = [(contrast, scores[main].obstacle(contrast.weights)) for contrast in grid.contrasts()]
    effects = [
        Effect(contrast, {m: scores[m].estimate(contrast.weights) for m in metrics})
        for contrast, why in judged
        if not why
    ]
    _add_parts(grid, main, finished, effects)
    _correct(main, effects)
    ran = {arm: list(filter(None, repeats)) for arm, repeats in runs.items() if any(repeats)}
    valid = {
        arm: float(np.mean([main.score(r.valid.counts[main]) for r in ran[arm]])) for arm in ran
    }
    best = (max if main.higher_is_better else min)(valid, key=valid.__getitem__)
    has_one_valid_set = len({run.valid.fingerprint for run in finished.values()}) == 1
    is_fair = not any(run.valid.fault or run.test.fault for run in finished.values())
    return Analysis(
        metrics,
        valid,
        {arm: {m: scores[m].estimate({arm: 1.0}) for m in metrics} for arm in valid},
        effects,
        [(contrast, why) for contrast, why in judged if why],
        best if has_one_valid_set and is_fair and len(valid) > 1 else None,
    )


def _add_parts(
    grid: Grid, main: Metric, runs: Mapping[RunKey, Measured], effects: list[Effect]
) -> None:
    for name in dict.fromkeys(name for run in runs.values() for name in run.parts):
        sets = {key: run.parts[name] for key, run in runs.items() if name in run.parts}
        scores = _Scores(grid, main, {key: s for key, s in sets.items() if main in s.counts}, runs)
        for effect in (each for each in effects if not scores.obstacle(each.contrast.weights)):
            effect.parts[name] = scores.estimate(effect.contrast.weights)
    origins = {origin for run in runs.values() for origin in run.test.origins}
    for effect in effects:
        if effect.contrast.corpus in origins and (others := origins - {effect.contrast.corpus}):
            sets = {key: run.test.of_origins(others) for key, run in runs.items()}
            if not (scores := _Scores(grid, main, sets, runs)).obstacle(effect.contrast.weights):
                effect.elsewhere = scores.estimate(effect.contrast.weights)


def _correct(main: Metric, effects: list[Effect]) -> None:
    """What decides is one family of tests. Each other figure answers for all that the study has."""
    deciding = [each for e in effects for each in (e.main, e.elsewhere) if each]
    found = iter(corrected(deciding))
    total = len(deciding) + sum(
        len(e.parts) + sum(m.standing == "major" for m in e.estimates if m != main) for e in effects
    )
    for effect in effects:
        effect.estimates = {
            m: next(found) if m == main else replace(each, comparisons=total)
            for m, each in effect.estimates.items()
        }
        effect.elsewhere = effect.elsewhere and next(found)
        effect.parts = {
            name: replace(each, comparisons=total) for name, each in effect.parts.items()
        }
