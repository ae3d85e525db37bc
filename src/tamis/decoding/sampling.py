"""Which tokens may be drawn next."""

import numpy as np

from tamis.decoding.settings import SamplingSettings
from tamis.models.ngram import Floats
from tamis.tokens.arrays import Indices


def candidates(scores: Floats, settings: SamplingSettings) -> tuple[Indices, Floats]:
    """The tokens that may be drawn, and their chances. The temperature is applied first."""
    if not settings.temperature:
        return np.array([scores.argmax()]), np.ones(1)
    ids = np.arange(len(scores))
    if settings.top_k and settings.top_k < len(scores):
        ids = np.argpartition(-scores, settings.top_k - 1)[: settings.top_k]
    chances = np.exp((scores[ids] - scores.max()) / settings.temperature)
    if settings.top_p < 1:
        order = np.argsort(-chances)
        enough = np.searchsorted(np.cumsum(chances[order]), settings.top_p * chances.sum()) + 1
        ids, chances = ids[order[:enough]], chances[order[:enough]]
    return ids, chances / chances.sum()
