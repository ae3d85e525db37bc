"""Weigh the evidence by a logistic regression that tells a corpus's pairs from decoys.

Decoys are pairs that were made wrong on purpose. The corpus's own pairs may be wrong too, so each
is weighted by its *soundness*, from 0 (surely noise) to 1. A *near miss* is a pair that is partly
right.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logit

from tamis.cleaning.meaning.decoys import EDITS, REPLACED, SIMILAR, UNRELATED

# The regression is fitted this many times to learn how to rank the pairs.
RANKING_ROUNDS = 3
# The scale of the weights is fitted this many times. Each round makes the score more confident, and
# more rounds would make it overconfident.
SCALING_ROUNDS = 4
NEWTON_STEPS = 8
# Log-odds are multiplied by this for a pair's soundness, so that a pair that is likelier noise
# than not soon counts for nothing.
SHARPNESS = 2.0
# Two kinds of decoy stand for near misses: those with a similar target have the weight 1, and those
# with replaced words have this weight. With less, noise that is partly right is overlooked.
REPLACED_WEIGHT = 3
# Hardly any noise scores above this quantile of the near-miss decoys.
HIGH_DECOY = 0.95
# With more noise or less accuracy than these, too many pairs look like decoys for the corpus to
# teach anything.
MAX_NOISY_SHARE = 0.85
MIN_ACCURACY = 0.75
# The ranking is learned without the worst pairs. The share that is left out is the estimated share
# of noise plus this, but at least a half.
EXTRA_SET_ASIDE = 0.1
# A pair with this score is doubtful enough to drop, in any corpus.
DOUBTFUL_SCORE = 0.1
# That score is given to a pair whose log-odds against a decoy equal the logit of the corpus's share
# of noise, minus this margin.
MARGIN = 2.7
# By default, the log-odds that get that score are never lower than this.
LOWEST_ODDS = -4.4
# The share of noise is capped at this when the threshold is set. A higher share would drop too many
# good translations.
MAX_PRIOR = 0.55
# With trusted pairs the margin is smaller, since they show how many good pairs would be lost.
TRUSTED_MARGIN = 1.7
# The threshold is lowered until at most this share of the trusted pairs fall below it.
MAX_TRUSTED_LOSS = 0.015


@dataclass(frozen=True)
class Calibration:
    """A calibration turns evidence, as [pairs, features], into the logit of the meaning score.

    The first feature is in log-odds already, and is added without a weight.
    """

    # These are the weights of the other features, followed by the intercept.
    weights: np.ndarray
    # This is the estimated share of the corpus that is noise.
    noisy_share: float = 0.0
    # A pair with these log-odds against a decoy gets `DOUBTFUL_SCORE`.
    doubtful_odds: float = 0.0
    # This says whether the evidence tells translations from decoys well enough to be used.
    is_telling: bool = False

    def against_decoys(self, evidence: np.ndarray) -> np.ndarray:
        """Return the log-odds that each pair is a translation rather than a decoy."""
        return evidence[:, 0] + evidence[:, 1:] @ self.weights[:-1] + self.weights[-1]

    def log_odds(self, evidence: np.ndarray) -> np.ndarray:
        """Return the logit of each pair's score, shifted so that one threshold suits any corpus."""
        return self.against_decoys(evidence) - self.doubtful_odds + logit(DOUBTFUL_SCORE)

    def soundness(self, evidence: np.ndarray) -> np.ndarray:
        """Return each pair's weight as a training example, from 0 (surely noise) to 1."""
        noise = logit(np.clip(self.noisy_share, 0.005, MAX_NOISY_SHARE))
        return expit(SHARPNESS * (self.against_decoys(evidence) - noise))


@dataclass(frozen=True)
class _Examples:
    """These describe the pairs and the decoys that a calibration is learned from.

    An array over all examples has the pairs first, and then the decoys.
    """

    is_own: NDArray[np.bool_]  # [pairs]: true for a pair of the corpus, false for a trusted pair
    parents: NDArray[np.int64]  # [decoys]: the index of the pair that each was made from
    kinds: pl.Series  # [decoys]

    @property
    def pair_count(self) -> int:
        return len(self.is_own)

    def of_kind(self, *kinds: str) -> NDArray[np.bool_]:
        """Say of each decoy whether it is of one of these kinds."""
        return self.kinds.is_in(kinds).to_numpy()

    def fit(self, features: np.ndarray, soundness: np.ndarray) -> np.ndarray:
        """Return the weights of a logistic regression that tells the pairs from the decoys.

        A pair of the corpus counts by its `soundness`, and a trusted one fully. All decoys together
        count as much as all pairs.
        """
        of_pairs = np.where(self.is_own, soundness, 1) + 1e-9
        # An edit of a noisy pair teaches nothing.
        of_decoys = np.where(self.of_kind(*EDITS), of_pairs[self.parents], 1)
        of_decoys = of_decoys * of_pairs.sum() / of_decoys.sum()
        importance = np.concatenate([of_pairs, of_decoys]) / of_pairs.mean()
        is_pair = np.arange(len(features)) < self.pair_count
        return _regression(features, is_pair, importance)

    def noisy_share(self, odds: np.ndarray, soundness: np.ndarray) -> float:
        """Estimate the share of the corpus that is unrelated pairs or near misses.

        Half of each kind of noise scores below the median of the decoys of that kind, and few
        translations do. So the share of the corpus below each of the two medians gives one linear
        equation in the shares of the two kinds of noise.
        """
        from scipy.optimize import nnls

        own_odds = odds[: self.pair_count][self.is_own]
        decoy_odds = odds[self.pair_count :]
        near_misses = self.of_kind(SIMILAR) + REPLACED_WEIGHT * self.of_kind(REPLACED)
        is_from_corpus = self.is_own[self.parents]
        unrelated_weights = self.of_kind(UNRELATED) * is_from_corpus + 1e-9
        near_miss_weights = near_misses * soundness[self.parents] * is_from_corpus + 1e-9
        weights_by_kind = unrelated_weights, near_miss_weights

        def decoy_quantile(share: float, weights: np.ndarray) -> np.floating:
            return np.quantile(decoy_odds, share, weights=weights, method="inverted_cdf")

        medians = [decoy_quantile(0.5, weights) for weights in weights_by_kind]
        decoys_below = [
            [np.average(decoy_odds <= median, weights=weights) for weights in weights_by_kind]
            for median in medians
        ]
        own_below = [np.mean(own_odds <= median) for median in medians]
        shares, _ = nnls(np.array(decoys_below), np.array(own_below))
        # Hardly any noise scores above the best near-miss decoys. So the share of the corpus that
        # scores below those decoys is an upper bound on the noise.
        highest = decoy_quantile(HIGH_DECOY, near_miss_weights)
        return min(1.0, shares.sum(), np.mean(own_odds <= highest) / HIGH_DECOY)


def calibrate(
    pairs: pl.DataFrame,
    evidence: np.ndarray,
    decoys: pl.DataFrame,
    decoy_evidence: np.ndarray,
    noisy_share: float = 0.0,
    lowest_odds: float = LOWEST_ODDS,
) -> Calibration:
    """Learn a calibration from the evidence on some pairs and on their decoys.

    `noisy_share` is the estimate of an earlier calibration, if there was one.
    """
    parents = decoys["id"].replace_strict(pairs["id"], pl.int_range(pairs.height, eager=True))
    examples = _Examples(~pairs["is_trusted"].to_numpy(), parents.to_numpy(), decoys["kind"])
    all_evidence = np.vstack([evidence, decoy_evidence])
    features = _with_constant(all_evidence[:, 1:])
    direction = _learn_ranking(examples, features, noisy_share)

    # Those weights rank well, but are far too confident. So a slope and an offset for them are
    # fitted on all pairs, with each pair weighted by its soundness.
    ranks = _with_constant(features @ direction)
    soundness = np.ones(pairs.height)
    for _ in range(SCALING_ROUNDS):
        slope, offset = examples.fit(ranks, soundness)
        calibration = Calibration(np.r_[slope * direction[:-1], slope * direction[-1] + offset])
        odds = calibration.against_decoys(all_evidence)
        if examples.is_own.any():
            calibration = replace(calibration, noisy_share=examples.noisy_share(odds, soundness))
            soundness = np.where(examples.is_own, calibration.soundness(evidence), 1)
    return _with_threshold(calibration, examples, odds, lowest_odds)


def _learn_ranking(examples: _Examples, features: np.ndarray, noisy_share: float) -> np.ndarray:
    """Return weights that rank the pairs well, though their scale means little.

    They are learned from the better half of the corpus or less, which has less noise.
    """
    set_aside = np.clip(noisy_share + EXTRA_SET_ASIDE, 0.5, MAX_NOISY_SHARE)
    is_used = np.ones(examples.pair_count)
    for _ in range(RANKING_ROUNDS):
        direction = examples.fit(features, is_used)
        ranks = features[: examples.pair_count] @ direction
        own_ranks = ranks[examples.is_own] if examples.is_own.any() else ranks
        is_used = ranks >= np.quantile(own_ranks, set_aside)
    return direction


def _with_threshold(
    calibration: Calibration, examples: _Examples, odds: np.ndarray, lowest_odds: float
) -> Calibration:
    """Return the calibration with `doubtful_odds` and `is_telling` set from the examples' odds."""
    pair_odds, decoy_odds = np.split(odds, [examples.pair_count])
    prior = logit(np.clip(calibration.noisy_share, 1e-3, MAX_PRIOR))
    has_trusted = not examples.is_own.all()
    if has_trusted:
        translations = pair_odds[~examples.is_own]
        doubtful = min(prior - TRUSTED_MARGIN, np.quantile(translations, MAX_TRUSTED_LOSS))
    else:
        translations = pair_odds[pair_odds >= np.quantile(pair_odds, calibration.noisy_share)]
        doubtful = prior - MARGIN
    unrelated = decoy_odds[examples.of_kind(UNRELATED)]
    accuracy = (np.mean(translations > 0) + np.mean(unrelated < 0)) / 2
    has_teachers = has_trusted or calibration.noisy_share <= MAX_NOISY_SHARE
    is_telling = accuracy >= MIN_ACCURACY and has_teachers
    return replace(calibration, doubtful_odds=max(doubtful, lowest_odds), is_telling=is_telling)


def _with_constant(evidence: np.ndarray) -> np.ndarray:
    """Append a column of ones, whose weight is the intercept."""
    return np.column_stack([evidence, np.ones(len(evidence))])


def _regression(
    features: np.ndarray, labels: NDArray[np.bool_], importance: np.ndarray
) -> np.ndarray:
    """Fit a weighted logistic regression by Newton's method, with a unit Gaussian prior."""
    weights = np.zeros(features.shape[1])
    for _ in range(NEWTON_STEPS):
        predicted = expit(features @ weights)
        gradient = features.T @ (importance * (labels - predicted)) - weights
        curvature = (features.T * (importance * predicted * (1 - predicted))) @ features
        weights += np.linalg.solve(curvature + np.eye(len(weights)), gradient)
    return weights
