"""Weigh the evidence by logistic regression, though the corpus's own pairs may be noisy too."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logit

from tamis.cleaning.meaning.decoys import EDITS, REPLACED, SIMILAR, UNRELATED

ROUNDS = 4
NEWTON_STEPS = 8
# A pair that is likelier noise than not soon counts for nothing.
SHARPNESS = 3.0
# Past either of these, too many pairs look like decoys for the corpus to teach anything.
MAX_NOISY_SHARE = 0.85
MIN_ACCURACY = 0.75
# The score of a pair that is as likely a near miss as a translation.
EVEN_SCORE = 0.1
MIN_NEAR_MISS_SHARE = 0.035
# About one translation in a hundred lies this far below their median, in units of the distance
# from the median to the ninth decile. Noise hardly reaches those two, so that can be measured.
TAIL_DISTANCE = 3.1


@dataclass(frozen=True)
class Calibration:
    weights: np.ndarray  # the last is a constant
    noisy_share: float
    even_odds: float  # where a pair is as likely noise as not
    is_telling: bool

    def log_odds(self, evidence: np.ndarray) -> np.ndarray:
        """Those of the score."""
        return _with_constant(evidence) @ self.weights - self.even_odds + logit(EVEN_SCORE)

    def soundness(self, evidence: np.ndarray) -> np.ndarray:
        """How much a pair of the corpus may teach, from 0 to 1."""
        return _soundness(_with_constant(evidence) @ self.weights, self.noisy_share)


def calibrate(
    pairs: pl.DataFrame, evidence: np.ndarray, decoys: pl.DataFrame, decoy_evidence: np.ndarray
) -> Calibration:
    """Alternately: weigh the evidence, and set aside the corpus's pairs that must be noise."""
    features = _with_constant(np.vstack([evidence, decoy_evidence]))
    is_real = np.arange(len(features)) < pairs.height
    parents = (
        decoys["id"].replace_strict(pairs["id"], pl.int_range(pairs.height, eager=True)).to_numpy()
    )
    is_own = ~pairs["is_trusted"].to_numpy()
    # The corpus's own decoys show what its noise would look like.
    is_like_noise = is_own[parents] | ~is_own.any()
    unrelated, near_misses, edited = (
        decoys["kind"].is_in(kinds).to_numpy()
        for kinds in ([UNRELATED], [SIMILAR, REPLACED], list(EDITS))
    )
    sound, weights = np.ones(pairs.height), np.zeros(features.shape[1])
    share = near_miss_share = 0.0
    for _ in range(ROUNDS if is_own.any() else 1):
        of_decoys = np.where(edited, sound[parents], 1)
        importance = np.concatenate([sound / sound.sum(), of_decoys / of_decoys.sum()]) * len(sound)
        weights = _regression(features, is_real, importance)
        odds, decoy_odds = np.split(features @ weights, [pairs.height])
        if is_own.any():
            kinds = unrelated * is_like_noise, near_misses * is_like_noise * sound[parents]
            unrelated_share, near_miss_share = _shares(odds[is_own], decoy_odds, kinds)
            share = min(1.0, unrelated_share + near_miss_share)
            near_miss_share /= max(1 - unrelated_share, near_miss_share, 1e-9)
            sound = np.where(is_own, _soundness(odds, share), 1)
    translations = odds[~is_own]
    if is_own.any() and share <= MAX_NOISY_SHARE:
        translations = np.r_[
            translations, odds[is_own & (odds >= np.quantile(odds[is_own], share))]
        ]
    if not len(translations):
        return Calibration(weights, share, 0.0, is_telling=False)
    median, high = np.quantile(translations, [0.5, 0.9])
    # Where near misses are common, a doubtful pair gets less benefit of the doubt. But that may
    # never cost more than about one translation in a hundred.
    even_odds = logit(np.clip(near_miss_share, MIN_NEAR_MISS_SHARE, MAX_NOISY_SHARE))
    even_odds = min(even_odds, median - TAIL_DISTANCE * (high - median))
    accuracy = (np.mean(translations > 0) + np.mean(decoy_odds[unrelated] < 0)) / 2
    return Calibration(weights, share, even_odds, accuracy >= MIN_ACCURACY)


def _shares(odds: np.ndarray, decoy_odds: np.ndarray, kinds: tuple[np.ndarray, ...]) -> np.ndarray:
    """Of the corpus, like each kind of decoy. Few translations score under a kind's median."""
    from scipy.optimize import nnls

    kinds = tuple(kind + 1e-9 for kind in kinds)
    medians = [np.quantile(decoy_odds, 0.5, weights=kind, method="inverted_cdf") for kind in kinds]
    below = [
        [np.average(decoy_odds <= median, weights=kind) for kind in kinds] for median in medians
    ]
    return nnls(np.array(below), np.array([np.mean(odds <= median) for median in medians]))[0]


def _soundness(odds: np.ndarray, noisy_share: float) -> np.ndarray:
    return expit(SHARPNESS * (odds - logit(np.clip(noisy_share, 0.005, MAX_NOISY_SHARE))))


def _with_constant(evidence: np.ndarray) -> np.ndarray:
    return np.column_stack([evidence, np.ones(len(evidence))])


def _regression(
    features: np.ndarray, labels: NDArray[np.bool_], importance: np.ndarray
) -> np.ndarray:
    """By Newton's method, with a unit Gaussian prior on the weights."""
    weights = np.zeros(features.shape[1])
    for _ in range(NEWTON_STEPS):
        predicted = expit(features @ weights)
        gradient = features.T @ (importance * (labels - predicted)) - weights
        curvature = (features.T * (importance * predicted * (1 - predicted))) @ features
        weights += np.linalg.solve(curvature + np.eye(len(weights)), gradient)
    return weights
