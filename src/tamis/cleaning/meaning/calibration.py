"""Weigh the evidence by logistic regression, though the corpus's own pairs may be noisy too."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logit

from tamis.cleaning.meaning.decoys import EDITS, REPLACED, SIMILAR, UNRELATED

# Each round of scaling makes the score surer, and more of them would make it too sure.
RANKING_ROUNDS, SCALING_ROUNDS, NEWTON_STEPS = 3, 4, 8
# A pair that is likelier noise than not soon counts for nothing.
SHARPNESS = 2.0
# Among the decoys that stand for near misses. With less, noise that is partly right is overlooked.
REPLACED_WEIGHT = 3
HIGH_DECOY = 0.95
# Past either of these, too many pairs look like decoys for the corpus to teach anything.
MAX_NOISY_SHARE = 0.85
# Of a corpus that is mostly noise, this much more than its noise is set aside for ranking.
EXTRA_SET_ASIDE = 0.1
MIN_ACCURACY = 0.75
# The score at which a pair is doubtful enough to drop, in any corpus. The log-odds that it stands
# for are those of noise in that corpus, less a margin, and at least the lowest.
DOUBTFUL_SCORE, MARGIN, LOWEST_ODDS = 0.1, 2.7, -4.4
# However noisy the corpus is, a higher share than this would cost too many translations.
MAX_PRIOR = 0.55
# Trusted pairs show what those odds cost. So the margin is smaller, with a limit on the loss.
TRUSTED_MARGIN, MAX_TRUSTED_LOSS = 1.7, 0.015


@dataclass(frozen=True)
class Calibration:
    """The first kind of evidence is in log-odds already, and is added as it is."""

    weights: np.ndarray  # of the other kinds, and a constant
    noisy_share: float = 0.0
    doubtful_odds: float = 0.0
    is_telling: bool = False

    def against_decoys(self, evidence: np.ndarray) -> np.ndarray:
        """The log-odds of a translation against a decoy."""
        return evidence[:, 0] + evidence[:, 1:] @ self.weights[:-1] + self.weights[-1]

    def log_odds(self, evidence: np.ndarray) -> np.ndarray:
        """Those of the score."""
        return self.against_decoys(evidence) - self.doubtful_odds + logit(DOUBTFUL_SCORE)

    def soundness(self, evidence: np.ndarray) -> np.ndarray:
        """How much a pair of the corpus may teach, from 0 to 1."""
        noise = logit(np.clip(self.noisy_share, 0.005, MAX_NOISY_SHARE))
        return expit(SHARPNESS * (self.against_decoys(evidence) - noise))


@dataclass(frozen=True)
class _Examples:
    is_own: NDArray[np.bool_]  # for each pair: not a trusted one
    parents: NDArray[np.int64]  # for each decoy: its pair
    kinds: pl.Series

    def of_kind(self, *kinds: str) -> NDArray[np.bool_]:
        return self.kinds.is_in(kinds).to_numpy()

    def fit(self, features: np.ndarray, soundness: np.ndarray) -> np.ndarray:
        """`features` has the pairs and then the decoys. An edit of a noisy pair teaches nothing."""
        sound = np.where(self.is_own, soundness, 1) + 1e-9
        decoys = np.where(self.of_kind(*EDITS), sound[self.parents], 1)
        importance = np.concatenate([sound, decoys * sound.sum() / decoys.sum()]) / sound.mean()
        return _regression(features, np.arange(len(features)) < len(sound), importance)

    def noise(self, odds: np.ndarray, soundness: np.ndarray) -> float:
        """The share of the corpus that is unrelated pairs or near misses.

        Half of each kind score under the median of such decoys, and few translations do.
        """
        from scipy.optimize import nnls

        own, decoys = odds[: len(self.is_own)][self.is_own], odds[len(self.is_own) :]
        kinds = (
            self.of_kind(UNRELATED),
            (self.of_kind(SIMILAR) + REPLACED_WEIGHT * self.of_kind(REPLACED))
            * soundness[self.parents],
        )
        weights = [kind * self.is_own[self.parents] + 1e-9 for kind in kinds]
        medians = [np.quantile(decoys, 0.5, weights=w, method="inverted_cdf") for w in weights]
        below = [[np.average(decoys <= median, weights=w) for w in weights] for median in medians]
        shares = nnls(np.array(below), np.array([np.mean(own <= m) for m in medians]))[0]
        # Noise of any length may score below all decoys, but hardly any scores above them.
        highest = np.quantile(decoys, HIGH_DECOY, weights=weights[1], method="inverted_cdf")
        return min(1.0, shares.sum(), np.mean(own <= highest) / HIGH_DECOY)


def calibrate(
    pairs: pl.DataFrame,
    evidence: np.ndarray,
    decoys: pl.DataFrame,
    decoy_evidence: np.ndarray,
    noisy_share: float = 0.0,
    lowest_odds: float = LOWEST_ODDS,
) -> Calibration:
    """`noisy_share` is that of an earlier calibration, if there was one."""
    rows = decoys["id"].replace_strict(pairs["id"], pl.int_range(pairs.height, eager=True))
    examples = _Examples(~pairs["is_trusted"].to_numpy(), rows.to_numpy(), decoys["kind"])
    both, is_own = np.vstack([evidence, decoy_evidence]), examples.is_own
    features, sound = _with_constant(both[:, 1:]), np.ones(pairs.height)
    # What tells a translation is learned from the better half of the corpus, which has less noise.
    set_aside = np.clip(noisy_share + EXTRA_SET_ASIDE, 0.5, MAX_NOISY_SHARE)
    for _ in range(RANKING_ROUNDS):
        direction = examples.fit(features, sound)
        ranks = features[: pairs.height] @ direction
        sound = ranks >= np.quantile(ranks[is_own] if is_own.any() else ranks, set_aside)
    # That makes it far too sure. So its scale is learned from all pairs that do not look noisy.
    ranked, sound = _with_constant(features @ direction), np.ones(pairs.height)
    for _ in range(SCALING_ROUNDS):
        slope, offset = examples.fit(ranked, sound)
        found = Calibration(np.r_[slope * direction[:-1], slope * direction[-1] + offset])
        odds = found.against_decoys(both)
        if is_own.any():
            found = replace(found, noisy_share=examples.noise(odds, sound))
            sound = np.where(is_own, found.soundness(evidence), 1)
    odds, decoy_odds = np.split(odds, [pairs.height])
    prior = logit(np.clip(found.noisy_share, 1e-3, MAX_PRIOR))
    if is_own.all():
        doubtful, translations = prior - MARGIN, odds[odds >= np.quantile(odds, found.noisy_share)]
    else:
        translations = odds[~is_own]
        doubtful = min(prior - TRUSTED_MARGIN, np.quantile(translations, MAX_TRUSTED_LOSS))
    accuracy = (
        np.mean(translations > 0) + np.mean(decoy_odds[examples.of_kind(UNRELATED)] < 0)
    ) / 2
    is_telling = accuracy >= MIN_ACCURACY and (
        found.noisy_share <= MAX_NOISY_SHARE or not is_own.all()
    )
    return replace(found, doubtful_odds=max(doubtful, lowest_odds), is_telling=is_telling)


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
