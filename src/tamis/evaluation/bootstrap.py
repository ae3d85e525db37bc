"""How scores move when the sentences are drawn again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from tamis.evaluation.metric import Floats, Metric

RESAMPLES = 2000
ALPHA = 0.05


def resampled(metric: Metric, systems: Sequence[Floats], seed: int = 0, draws: int = 0) -> Floats:
    """[systems, draws]. All systems get the same draws, which is what pairs them."""
    random, size = np.random.default_rng(seed), len(systems[0])
    side_by_side = np.hstack(systems)
    scores = []
    for _ in range(draws or RESAMPLES):
        times_drawn = np.bincount(random.integers(size, size=size), minlength=size)
        totals = (times_drawn @ side_by_side).reshape(len(systems), -1)
        scores.append(list(map(metric.of_totals, totals.tolist())))
    return np.array(scores).T


@dataclass(frozen=True)
class Difference:
    a: float
    b: float
    delta: float  # b less a
    low: float
    high: float
    p: float

    @property
    def is_significant(self) -> bool:
        return self.p < ALPHA


def paired_bootstrap(metric: Metric, a: Floats, b: Floats, draws: int = 0) -> Difference:
    """Two-sided. A draw with no difference counts against both sides."""
    scores = metric.score(a), metric.score(b)
    if not (differing := int((a != b).any(1).sum())):
        return Difference(*scores, 0.0, 0.0, 0.0, 1.0)
    delta = scores[1] - scores[0]
    deltas = np.diff(resampled(metric, [a, b], draws=draws), axis=0)[0]
    deltas = delta + (deltas - delta) * _widening(len(a))
    rarer_side = min(np.count_nonzero(deltas <= 1e-12), np.count_nonzero(deltas >= -1e-12))
    # The bootstrap is too sure of a handful of sentences: all may fall one way by chance.
    p = min(1.0, max(2 * (rarer_side + 1) / (len(deltas) + 1), 2.0 ** (1 - differing)))
    low, high = np.quantile(deltas, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return Difference(*scores, delta, low, high, float(p))


def _widening(sentences: int) -> float:
    """The bootstrap's spread is too narrow on a small set: by 10% on 20, and 0.2% on 1,000."""
    degrees, share = max(1, sentences - 1), 1 - ALPHA / 2
    return float(stdtrit(degrees, share) / ndtri(share) * (sentences / degrees) ** 0.5)


def holm(p_values: Sequence[float]) -> list[int]:
    """What to multiply each p by, so that the chance of any false claim stays at ALPHA."""
    factors, sharing = [0] * len(p_values), len(p_values)
    for place in sorted(range(len(p_values)), key=p_values.__getitem__):
        factors[place] = sharing
        sharing -= p_values[place] * sharing < ALPHA
    return factors


def tested_together(differences: Sequence[Difference]) -> list[Difference]:
    """With each p corrected by Holm's rule."""
    factors = holm([each.p for each in differences])
    return [replace(d, p=min(1.0, d.p * n)) for d, n in zip(differences, factors, strict=True)]
