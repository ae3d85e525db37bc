"""Define the `Predictor` interface, and implement it for the n-gram model and the mixture."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tamis.models.ngram import Floats, NGram, Stream
from tamis.tokens.arrays import Indices

# A reader predicts one document step by step. Call it with the token ids that are new since the
# last call; the first call may pass none. It returns the natural log-probability of each token in
# the vocabulary coming next.
Reader = Callable[[Sequence[int]], Floats]

# A mixture's weights are fitted by this many rounds of expectation-maximisation.
EM_ROUNDS = 200


class Predictor(Protocol):
    """A predictor is the part of a language model that gives probabilities to token ids."""

    def score(self, documents: Sequence[Indices]) -> Floats:
        """Return each token's natural log-probability, given the earlier tokens of its document.

        The scores of all documents are concatenated in one array.
        """

    def reader(self) -> Reader:
        """Return a reader at the start of a new document, to predict one token at a time."""


@dataclass(frozen=True)
class NGramPredictor:
    """This predictor looks probabilities up in a smoothed table of n-grams."""

    table: NGram

    def score(self, documents: Sequence[Indices]) -> Floats:
        """Return each token's log-probability, given the tokens just before it in its document."""
        return self.table.score(Stream.of(documents, marker=self.table.vocab_size))

    def reader(self) -> Reader:
        """Return a reader at the start of a new document."""
        start_marker = self.table.vocab_size
        history = [start_marker]

        def read(ids: Sequence[int]) -> Floats:
            history.extend(ids)
            return self.table.following(history)

        return read


@dataclass(frozen=True)
class Mixture:
    """A mixture predicts with the weighted mean of several predictors' probabilities."""

    parts: Mapping[str, Predictor]
    weights: Mapping[str, float]

    def score(self, documents: Sequence[Indices]) -> Floats:
        """Return each token's log-probability under the mixture."""
        scores = {name: part.score(documents) for name, part in self.parts.items()}
        return mix(scores, self.weights)

    def reader(self) -> Reader:
        """Return a reader at the start of a new document."""
        readers = {name: part.reader() for name, part in self.parts.items()}

        def read(ids: Sequence[int]) -> Floats:
            scores = {name: read_part(ids) for name, read_part in readers.items()}
            return mix(scores, self.weights)

        return read


def mix(scores: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    """Return the log of the weighted sum of several models' probabilities, given their logs."""
    terms = [np.log(weight) + scores[name] for name, weight in weights.items() if weight]
    return np.logaddexp.reduce(terms, axis=0)


def fit_mixture(scores: Mapping[str, Floats]) -> dict[str, float]:
    """Return the mixture weights that maximise the likelihood of a text.

    `scores` has each model's log-probabilities of the text's tokens. The weights are found by
    expectation-maximisation.
    """
    logs: NDArray[np.float64] = np.array(list(scores.values()))  # [models, tokens]
    # Dividing all models' probabilities of a token by the largest one avoids underflow, and does
    # not change the weights.
    likelihoods = np.exp(logs - logs.max(0))
    weights = np.full(len(logs), 1 / len(logs))
    for _ in range(EM_ROUNDS):
        weights = weights * (likelihoods / (weights @ likelihoods)).mean(1)
    return dict(zip(scores, weights.tolist(), strict=True))
