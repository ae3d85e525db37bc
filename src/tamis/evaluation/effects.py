"""Estimates whose uncertainty covers both the seeds and the sentences.

Seeds and sentences are crossed random factors. The spread over seeds and the spread over
resampled sentences both contain the noise of one seed on one sentence, so it is taken out once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import stdtr, stdtrit

from tamis.evaluation.bootstrap import ALPHA, holm
from tamis.evaluation.metric import Floats

POWER = 0.8
MOST_SEEDS = 100
# Of a seed's variance: what no larger test set removes, and what the choice of sentences adds.
SPREAD_AT_ANY_SIZE, SENTENCE_SHARE = 0.3, 0.4


@dataclass(frozen=True)
class Estimate:
    value: float
    seeds: int
    seed_variance: float  # of one run's value, on this test set
    sentence_variance: float  # what would be left with endless seeds
    sentences: int
    spreads: float = 1.0  # how many independent spreads over seeds that amounts to (Welch)
    comparisons: int = 1  # that share the risk of a false claim

    @classmethod
    def of(cls, terms: Floats, resampled: Floats, sentences: int) -> "Estimate":
        """The sum of the terms' means over seeds. Each term comes from trainings of its own.

        `terms` is [terms, seeds], and `resampled` the same on other draws, [terms, seeds, draws].
        """
        seeds, value, drawn = terms.shape[1], float(terms.sum(0).mean()), resampled.sum(0)
        unbiased = sentences / max(1, sentences - 1)
        over_draws = unbiased * float(drawn.mean(0).var(ddof=1))
        if seeds == 1:
            return cls(value, 1, 0.0, over_draws, sentences)
        noise = unbiased * float((drawn - drawn.mean(0)).var(1, ddof=1).sum()) / (seeds - 1)
        of_terms = terms.var(1, ddof=1)
        over_seeds = float(of_terms.sum())
        spreads = over_seeds**2 / float((of_terms**2).sum()) if over_seeds else 1.0
        of_sentences = max(0.0, over_draws - noise / seeds)
        return cls(value, seeds, over_seeds, of_sentences, sentences, spreads)

    @property
    def error(self) -> float:
        return math.sqrt(self.seed_variance / self.seeds + self.sentence_variance)

    @property
    def degrees(self) -> float:
        """Satterthwaite's."""
        doubt = (self.seed_variance / self.seeds) ** 2 / (self.spreads * max(1, self.seeds - 1))
        doubt += self.sentence_variance**2 / max(1, self.sentences - 1)
        return self.error**4 / doubt if doubt else 1.0

    @property
    def margin(self) -> float:
        return self.error * self._quantile(1 - ALPHA / 2 / self.comparisons)

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin

    @property
    def p(self) -> float:
        if not self.error:
            return 1.0  # with no spread at all there is nothing to judge by
        tail = float(stdtr(self.degrees, -abs(self.value) / self.error))
        return min(1.0, 2 * tail * self.comparisons)

    @property
    def is_significant(self) -> bool:
        return self.p < ALPHA

    @property
    def detectable(self) -> float:
        """The true effect that four in five such studies would find."""
        return self.margin + self.error * self._quantile(POWER)

    def seeds_to_detect(self, effect: float) -> int | None:
        """None if the test set is too small for any likely number."""
        counts = range(max(2, self.seeds), MOST_SEEDS + 1)
        return next((n for n in counts if replace(self, seeds=n).detectable <= effect), None)

    def _quantile(self, share: float) -> float:
        return float(stdtrit(self.degrees, share))


def corrected(estimates: Sequence[Estimate]) -> list[Estimate]:
    """For being tested together, by Holm's rule."""
    factors = holm([estimate.p for estimate in estimates])
    return [replace(each, comparisons=n) for each, n in zip(estimates, factors, strict=True)]


def expected_reach(
    spread: float, seeds: int, sentences: int, comparisons: int, spreads: int
) -> float:
    """A guess at `detectable` before any run, from a metric's usual spread."""
    scale = spread**2 * 1000 / sentences
    of_seeds = 2 * (SPREAD_AT_ANY_SIZE * spread**2 + (1 - SPREAD_AT_ANY_SIZE) * scale)
    return Estimate(
        0.0, seeds, of_seeds, SENTENCE_SHARE * scale, sentences, spreads, comparisons
    ).detectable
