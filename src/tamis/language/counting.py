"""Fit an n-gram model as `lm.ngram` in params.yaml says."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from tamis.bounds import Bounds, Positive
from tamis.models.ngram import NGram, Stream
from tamis.models.smoothing import Counts
from tamis.tokens.arrays import Indices


@dataclass(frozen=True)
class NGramSettings:
    order: Annotated[int, Bounds(ge=1, le=10)]
    smoothing: Literal["kneser_ney", "interpolation", "laplace", "stupid_backoff"]
    add_k: Positive
    backoff: Annotated[float, Bounds(gt=0, le=1)]


def fit_ngram(
    train: Sequence[Indices],
    valid: Sequence[Indices],
    vocab_size: int,
    end: int,
    settings: NGramSettings,
) -> NGram:
    ended = [np.append(ids, end) for ids in train]
    counts = Counts(Stream.of(ended, marker=vocab_size), vocab_size, settings.order)
    match settings.smoothing:
        case "kneser_ney":
            return counts.kneser_ney()
        case "interpolation":
            return counts.interpolation(counts.fit_weights(Stream.of(valid, marker=vocab_size)))
        case "laplace":
            return counts.laplace(settings.add_k)
        case "stupid_backoff":
            return counts.stupid_backoff(settings.backoff)
