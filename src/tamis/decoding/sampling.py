"""Choose the tokens that sampling may draw next, by temperature, top-k and top-p."""

import numpy as np

from tamis.decoding.settings import SamplingSettings
from tamis.models.ngram import Floats
from tamis.tokens.arrays import Indices


def candidates(scores: Floats, settings: SamplingSettings) -> tuple[Indices, Floats]:
    """Return the ids of the tokens that may be drawn, and their probabilities.

    `scores` has a logit for each token of the vocabulary. The temperature is applied before top-p,
    and a temperature of 0 leaves only the best token.
    """
    if not settings.temperature:
        return np.array([scores.argmax()]), np.ones(1)
    ids = np.arange(len(scores))
    if settings.top_k and settings.top_k < len(scores):
        ids = np.argpartition(-scores, settings.top_k - 1)[: settings.top_k]
    chances = np.exp((scores[ids] - scores.max()) / settings.temperature)
    if settings.top_p < 1:
        best_first = np.argsort(-chances)
        running_totals = np.cumsum(chances[best_first])
        kept = best_first[: np.searchsorted(running_totals, settings.top_p * chances.sum()) + 1]
        ids, chances = ids[kept], chances[kept]
    return ids, chances / chances.sum()
