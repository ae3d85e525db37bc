"""Test whether two systems differ by resampling the sentences of their test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from tamis.evaluation.metric import Floats, Metric

RESAMPLES = 2000
# This is the significance level: the accepted chance of claiming a difference that is not there.
ALPHA = 0.05
# A difference this small is only a rounding error.
TIE_TOLERANCE = 1e-12


def resampled_scores(
    metric: Metric, systems: Sequence[Floats], seed: int = 0, draws: int = 0
) -> Floats:
    """Return each system's score on each bootstrap sample of the lines, as [systems, draws].

    Each item of `systems` is one system's counts for the metric, as [lines, counts]. All systems
    get the same samples, which makes the test paired. `draws` is the number of samples, and 0 means
    `RESAMPLES`.
    """
    random = np.random.default_rng(seed)
    lines = len(systems[0])
    side_by_side = np.hstack(systems)
    scores = []
    for _ in range(draws or RESAMPLES):
        times_drawn = np.bincount(random.integers(lines, size=lines), minlength=lines)
        totals_by_system = (times_drawn @ side_by_side).reshape(len(systems), -1)
        scores.append([metric.of_totals(totals) for totals in totals_by_system.tolist()])
    return np.array(scores).T


@dataclass(frozen=True)
class Difference:
    """A difference holds two systems' scores, with the interval and p-value of their gap."""

    a: float
    b: float
    delta: float  # b minus a
    low: float  # the lower end of the confidence interval of `delta`
    high: float  # the upper end of that interval
    p: float

    @property
    def is_significant(self) -> bool:
        """Say whether the p-value is below the significance level."""
        return self.p < ALPHA


def paired_bootstrap(metric: Metric, a: Floats, b: Floats, draws: int = 0) -> Difference:
    """Compare two systems' counts, each [lines, counts], by a two-sided paired bootstrap test.

    A sample on which the systems tie counts in both tails, so ties raise the p-value.
    """
    score_a, score_b = metric.score(a), metric.score(b)
    differing_lines = int((a != b).any(1).sum())
    if not differing_lines:
        return Difference(score_a, score_b, delta=0.0, low=0.0, high=0.0, p=1.0)

    delta = score_b - score_a
    deltas = np.diff(resampled_scores(metric, [a, b], draws=draws), axis=0)[0]
    deltas = delta + (deltas - delta) * _widening(len(a))
    low, high = np.quantile(deltas, [ALPHA / 2, 1 - ALPHA / 2]).tolist()

    rarer_side = min(
        np.count_nonzero(deltas <= TIE_TOLERANCE), np.count_nonzero(deltas >= -TIE_TOLERANCE)
    )
    bootstrap_p = 2 * (rarer_side + 1) / (len(deltas) + 1)
    # The bootstrap is overconfident if only a few lines differ, since all of them may favour one
    # system by chance. So the p-value is at least the probability of that.
    chance_of_all_one_way = 2.0 ** (1 - differing_lines)
    p = min(1.0, max(bootstrap_p, chance_of_all_one_way))
    return Difference(score_a, score_b, delta, low, high, float(p))


def _widening(sentences: int) -> float:
    """Return the factor that widens the bootstrap's spread to that of Student's t interval.

    The spread is too narrow on a small set: by 10% on 20 sentences, and by 0.2% on 1,000.
    """
    degrees = max(1, sentences - 1)
    share = 1 - ALPHA / 2
    return float(stdtrit(degrees, share) / ndtri(share) * (sentences / degrees) ** 0.5)


def holm(p_values: Sequence[float]) -> list[int]:
    """Return the factor by which Holm's correction multiplies each p-value.

    With these factors, the chance of any false claim among all the tests stays at `ALPHA`.
    """
    factors = [0] * len(p_values)
    open_tests = len(p_values)
    for index in sorted(range(len(p_values)), key=lambda index: p_values[index]):
        factors[index] = open_tests
        if p_values[index] * open_tests < ALPHA:
            open_tests -= 1
    return factors


def holm_corrected(differences: Sequence[Difference]) -> list[Difference]:
    """Return the differences with their p-values corrected for multiple tests, by Holm's rule."""
    factors = holm([difference.p for difference in differences])
    return [
        replace(difference, p=min(1.0, difference.p * factor))
        for difference, factor in zip(differences, factors, strict=True)
    ]
