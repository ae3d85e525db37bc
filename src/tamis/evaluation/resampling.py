"""Scores as sums over sentences, and how they move when the sentences are drawn again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from sacrebleu import BLEU, CHRF
from scipy.special import ndtri, stdtrit

from tamis.evaluation.overlap import bleu_metric

Floats = NDArray[np.float64]

RESAMPLES = 2000
ALPHA = 0.05


@dataclass(frozen=True)
class Metric:
    key: str
    label: str
    digits: int
    higher_is_better: bool
    of_totals: Callable[[list[float]], float]

    def show(self, value: float, signed: bool = False) -> str:
        return f"{value + 0.0:{'+' * signed}.{self.digits}f}"

    def improves(self, delta: float) -> bool:
        return (delta > 0) == self.higher_is_better


def _sacrebleu_score(kind: type[BLEU] | type[CHRF]) -> Callable[[list[float]], float]:
    metric = cache(kind)
    # sacreBLEU's own significance tests use the same two private methods.
    return lambda totals: metric()._compute_score_from_stats(totals).score


BLEU_SCORE = Metric("bleu", "BLEU", 2, True, _sacrebleu_score(BLEU))
CHRF_SCORE = Metric("chrf", "chrF", 2, True, _sacrebleu_score(CHRF))
BITS_PER_BYTE = Metric("bits_per_byte", "bits per byte", 4, False, lambda sums: sums[0] / sums[1])

# One system on one set: for each metric, [sentences, that metric's counts].
Counts = dict[Metric, Floats]


def overlap_counts(
    translations: Sequence[str], references: Sequence[str], language: str, tokenizer: str = "auto"
) -> Counts:
    metrics = {BLEU_SCORE: bleu_metric(language, references, tokenizer), CHRF_SCORE: CHRF()}
    return {
        own: np.array(metric._extract_corpus_statistics(translations, [references]), float)
        for own, metric in metrics.items()
    }


def score(metric: Metric, counts: Floats) -> float:
    return metric.of_totals(counts.sum(0).tolist())


def resampled(metric: Metric, systems: Sequence[Floats], seed: int = 0) -> Floats:
    """[systems, RESAMPLES]. All systems get the same draws, which is what pairs them."""
    random, size = np.random.default_rng(seed), len(systems[0])
    side_by_side = np.hstack(systems)
    scores = []
    for _ in range(RESAMPLES):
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


def paired_bootstrap(metric: Metric, a: Floats, b: Floats) -> Difference:
    """Two-sided. A draw with no difference counts against both sides."""
    scores = score(metric, a), score(metric, b)
    if not (differing := int((a != b).any(1).sum())):
        return Difference(*scores, 0.0, 0.0, 0.0, 1.0)
    delta = scores[1] - scores[0]
    deltas = np.diff(resampled(metric, [a, b]), axis=0)[0]
    deltas = delta + (deltas - delta) * _widening(len(a))
    rarer_side = min(np.count_nonzero(deltas <= 1e-12), np.count_nonzero(deltas >= -1e-12))
    # The bootstrap is too sure of a handful of sentences: all may fall one way by chance.
    p = min(1.0, max(2 * (rarer_side + 1) / (RESAMPLES + 1), 2.0 ** (1 - differing)))
    low, high = np.quantile(deltas, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return Difference(*scores, delta, low, high, float(p))


def _widening(sentences: int) -> float:
    """The bootstrap's spread is too narrow on a small set: by 10% on 20, and 0.2% on 1,000."""
    degrees, share = max(1, sentences - 1), 1 - ALPHA / 2
    return float(stdtrit(degrees, share) / ndtri(share) * (sentences / degrees) ** 0.5)
