"""Estimate an effect with an uncertainty that covers both the seeds and the test sentences.

Seeds and sentences are crossed random factors. The variance over seeds and the variance over
resampled sentences both contain their interaction, which is the noise of one seed on one sentence.
So that noise is subtracted once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import stdtr, stdtrit

from tamis.evaluation.bootstrap import ALPHA, holm
from tamis.evaluation.metric import Floats

# An effect is called detectable if a study has this chance of finding it.
POWER = 0.8
# No study is advised to train more seeds than this.
MOST_SEEDS = 100
# This share of the variance over seeds remains, however large the test set is.
SPREAD_AT_ANY_SIZE = 0.3
# The variance from the choice of test sentences is taken to be this share of the variance over
# seeds.
SENTENCE_SHARE = 0.4
# A metric's `usual_spread` holds for a test set of this size.
USUAL_SENTENCES = 1000


@dataclass(frozen=True)
class Estimate:
    """An estimate is an effect's mean over seeds, with the variances that make it uncertain."""

    value: float
    seeds: int
    seed_variance: float  # of one run's value, on this test set
    sentence_variance: float  # the variance that would be left with infinitely many seeds
    sentences: int
    # This is the effective number of independent variances in `seed_variance`, which multiplies its
    # degrees of freedom (Welch).
    spreads: float = 1.0
    comparisons: int = 1  # the factor that corrects the p-value for multiple tests

    @classmethod
    def of(cls, terms: Floats, resampled_scores: Floats, sentences: int) -> "Estimate":
        """Estimate the sum of several terms, each of which is a mean over seeds.

        Each term comes from separate training runs. `terms` is [terms, seeds]. `resampled_scores`
        has the same values on bootstrap samples of the sentences, as [terms, seeds, draws].
        """
        seeds = terms.shape[1]
        value = float(terms.sum(0).mean())
        drawn = resampled_scores.sum(0)  # [seeds, draws]
        bias_correction = sentences / max(1, sentences - 1)
        variance_over_draws = bias_correction * float(drawn.mean(0).var(ddof=1))
        if seeds == 1:
            return cls(value, 1, 0.0, variance_over_draws, sentences)

        term_variances = terms.var(1, ddof=1)
        seed_variance = float(term_variances.sum())
        spreads = seed_variance**2 / float((term_variances**2).sum()) if seed_variance else 1.0

        # The noise of one seed on one sentence is in `seed_variance` already.
        residuals = drawn - drawn.mean(0)
        noise = bias_correction * float(residuals.var(1, ddof=1).sum()) / (seeds - 1)
        sentence_variance = max(0.0, variance_over_draws - noise / seeds)
        return cls(value, seeds, seed_variance, sentence_variance, sentences, spreads)

    @property
    def error(self) -> float:
        """Return the standard error of the value."""
        return math.sqrt(self.seed_variance / self.seeds + self.sentence_variance)

    @property
    def degrees(self) -> float:
        """Return the degrees of freedom of the standard error, by Satterthwaite's formula."""
        seed_degrees = self.spreads * max(1, self.seeds - 1)
        sentence_degrees = max(1, self.sentences - 1)
        denominator = (self.seed_variance / self.seeds) ** 2 / seed_degrees
        denominator += self.sentence_variance**2 / sentence_degrees
        return self.error**4 / denominator if denominator else 1.0

    @property
    def margin(self) -> float:
        """Return half the width of the confidence interval, corrected for multiple tests."""
        return self.error * self._t_quantile(1 - ALPHA / 2 / self.comparisons)

    @property
    def low(self) -> float:
        """Return the lower end of the confidence interval."""
        return self.value - self.margin

    @property
    def high(self) -> float:
        """Return the upper end of the confidence interval."""
        return self.value + self.margin

    @property
    def p(self) -> float:
        """Return the two-sided p-value of a t-test against zero, corrected for multiple tests."""
        if not self.error:
            return 1.0  # With no spread at all there is nothing to judge by.
        tail = float(stdtr(self.degrees, -abs(self.value) / self.error))
        return min(1.0, 2 * tail * self.comparisons)

    @property
    def is_significant(self) -> bool:
        """Say whether the p-value is below the significance level."""
        return self.p < ALPHA

    @property
    def detectable(self) -> float:
        """Return the size of a true effect that four in five such studies would find."""
        return self.margin + self.error * self._t_quantile(POWER)

    def seeds_to_detect(self, effect: float) -> int | None:
        """Return how many seeds a study needs to detect an effect of this size.

        Return None if the test set is so small that even `MOST_SEEDS` would not do.
        """
        for seeds in range(max(2, self.seeds), MOST_SEEDS + 1):
            if replace(self, seeds=seeds).detectable <= effect:
                return seeds
        return None

    def _t_quantile(self, share: float) -> float:
        return float(stdtrit(self.degrees, share))


def corrected(estimates: Sequence[Estimate]) -> list[Estimate]:
    """Return the estimates corrected for being tested together, by Holm's rule."""
    factors = holm([estimate.p for estimate in estimates])
    return [
        replace(estimate, comparisons=factor)
        for estimate, factor in zip(estimates, factors, strict=True)
    ]


def expected_detectable_effect(
    spread: float, seeds: int, sentences: int, comparisons: int, spreads: int
) -> float:
    """Guess the smallest effect that a study can detect, before any of its runs.

    `spread` is the metric's usual standard deviation over seeds. The other arguments mean the same
    as the fields of `Estimate` with those names.
    """
    scaled_variance = spread**2 * USUAL_SENTENCES / sentences
    variance_of_a_run = SPREAD_AT_ANY_SIZE * spread**2 + (1 - SPREAD_AT_ANY_SIZE) * scaled_variance
    guess = Estimate(
        value=0.0,
        seeds=seeds,
        seed_variance=2 * variance_of_a_run,  # An effect is the difference of two runs.
        sentence_variance=SENTENCE_SHARE * scaled_variance,
        sentences=sentences,
        spreads=spreads,
        comparisons=comparisons,
    )
    return guess.detectable
