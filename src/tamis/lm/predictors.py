"""What every language model can do with token ids."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tamis.models.ngram import Floats, NGram, Stream
from tamis.tokens.arrays import Indices

# Give it the document's latest ids, none at first if there are none. It returns the natural
# logarithm of each token's probability of coming next.
Reader = Callable[[Sequence[int]], Floats]

EM_ROUNDS = 200


class Predictor(Protocol):
    def score(self, documents: Sequence[Indices]) -> Floats:
        """The logarithm of each token's probability, given the earlier ones of its document."""

    def reader(self) -> Reader:
        """At the start of a new document."""


@dataclass(frozen=True)
class NGramPredictor:
    table: NGram

    def score(self, documents: Sequence[Indices]) -> Floats:
        return self.table.score(Stream.of(documents, marker=self.table.vocab_size))

    def reader(self) -> Reader:
        history = [self.table.vocab_size]

        def read(ids: Sequence[int]) -> Floats:
            history.extend(ids)
            return self.table.following(history)

        return read


@dataclass(frozen=True)
class Mixture:
    parts: Mapping[str, Predictor]
    weights: Mapping[str, float]

    def score(self, documents: Sequence[Indices]) -> Floats:
        return mix({name: part.score(documents) for name, part in self.parts.items()}, self.weights)

    def reader(self) -> Reader:
        readers = {name: part.reader() for name, part in self.parts.items()}
        return lambda ids: mix({name: read(ids) for name, read in readers.items()}, self.weights)


def mix(scores: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    terms = [np.log(weight) + scores[name] for name, weight in weights.items() if weight]
    return np.logaddexp.reduce(terms, axis=0)


def fit_mixture(scores: Mapping[str, Floats]) -> dict[str, float]:
    """The weights under which these tokens are likeliest, by expectation-maximisation."""
    logs: NDArray[np.float64] = np.array(list(scores.values()))
    likelihoods, weights = np.exp(logs - logs.max(0)), np.full(len(logs), 1 / len(logs))
    for _ in range(EM_ROUNDS):
        weights = weights * (likelihoods / (weights @ likelihoods)).mean(1)
    return dict(zip(scores, weights.tolist(), strict=True))
