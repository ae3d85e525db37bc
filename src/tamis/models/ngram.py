"""Store and query n-gram models in back-off form, in sorted arrays. `smoothing.py` fits them.

The n-grams of one length are a *level*, and an n-gram's *place* is its index in that level. An
n-gram's *key* is `place of its prefix * radix + last token`. The radix is the size of the
vocabulary, plus one for the marker that starts a sequence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tamis.tokens.arrays import Indices

Floats = NDArray[np.float64]
# This is the place of an n-gram that the model does not have.
ABSENT = -1


@dataclass(frozen=True)
class Stream:
    """A stream is token sequences laid end to end, each after an optional start marker."""

    tokens: Indices
    depth: Indices  # each token's position in its sequence, from 0
    is_scored: NDArray[np.bool_]  # false for a start marker

    @classmethod
    def of(cls, sequences: Sequence[Indices], marker: int | None) -> "Stream":
        """Return a stream of these sequences, with `marker` before each unless it is None."""
        lengths = np.array([len(sequence) for sequence in sequences], np.int64)
        return cls.joined(np.concatenate(sequences).astype(np.int64), lengths, marker)

    @classmethod
    def joined(cls, tokens: Indices, lengths: Indices, marker: int | None) -> "Stream":
        """Return a stream as `of` does, from sequences that are already concatenated."""
        if marker is not None:
            tokens = np.insert(tokens, np.cumsum(lengths) - lengths, marker)
            lengths = lengths + 1
        starts = np.cumsum(lengths) - lengths
        depth = np.arange(len(tokens)) - np.repeat(starts, lengths)
        return cls(tokens, depth, is_scored=tokens != marker)

    def before(self, places: Indices) -> Indices:
        """Return the place of each token's context, which is the n-gram that ends just before it.

        `places` has the place of the n-gram that ends at each token. The first token of a sequence
        gets `ABSENT`.
        """
        return np.where(self.depth > 0, np.roll(places, 1), ABSENT)


@dataclass(frozen=True)
class NGram:
    """This is an n-gram model. Each of its lists has an array for each level, from unigrams up.

    The unigrams are every token of the vocabulary, and then the start marker.
    """

    keys: list[Indices]  # sorted
    log_probabilities: list[NDArray[np.float32]]  # of an n-gram's last token, given its prefix
    log_backoffs: list[NDArray[np.float32]]  # the back-off weight of each n-gram as a context

    @property
    def order(self) -> int:
        """Return the length of the longest n-grams."""
        return len(self.keys)

    @property
    def vocab_size(self) -> int:
        """Return the number of tokens, not counting the start marker."""
        return len(self.keys[0]) - 1

    def score(self, stream: Stream) -> Floats:
        """Return the natural log-probability of each token of a stream, except start markers."""
        scores = self.log_probabilities[0][stream.tokens].astype(np.float64)
        for level, (contexts, places) in enumerate(walk(self.keys, stream), 1):
            # If the model has the whole n-gram, its probability is used. If it has only the
            # context, the shorter n-gram's score gets that context's back-off weight.
            has_context = contexts != ABSENT
            has_ngram = places != ABSENT
            scores[has_context] += self.log_backoffs[level - 1][contexts[has_context]]
            scores[has_ngram] = self.log_probabilities[level][places[has_ngram]]
        return scores[stream.is_scored]

    def following(self, context: Sequence[int]) -> Floats:
        """Return the natural log-probability of every token after this context: [vocabulary].

        The context may begin with the start marker.
        """
        radix = self.vocab_size + 1
        scores = self.log_probabilities[0].astype(np.float64)
        tail = np.array(context[max(0, len(context) - self.order + 1) :], np.int64)
        # A dummy token is appended, since `walk` looks up the context that comes before a token.
        stream = Stream.of([np.append(tail, 0)], None)
        for level, (contexts, _) in enumerate(walk(self.keys, stream), 1):
            place = contexts[-1]
            if place == ABSENT:
                continue
            # The n-grams that continue one context have neighbouring keys.
            first, end = np.searchsorted(self.keys[level], [place * radix, (place + 1) * radix])
            seen_tokens = self.keys[level][first:end] % radix
            scores += self.log_backoffs[level - 1][place]
            scores[seen_tokens] = self.log_probabilities[level][first:end]
        return scores[:-1]  # The start marker never follows.


def walk(keys: list[Indices], stream: Stream) -> Iterator[tuple[Indices, Indices]]:
    """Look up a stream's n-grams level by level, from bigrams up.

    For each level, yield the place of each token's context, and the place of the n-gram that ends
    in the token. Either is `ABSENT` if the model lacks it.
    """
    radix = len(keys[0])
    places = stream.tokens
    for level_keys in keys[1:]:
        contexts = stream.before(places)
        wanted_keys = contexts * radix + stream.tokens  # negative without a context
        places = np.searchsorted(level_keys, wanted_keys)
        is_known = places < len(level_keys)
        is_known[is_known] = level_keys[places[is_known]] == wanted_keys[is_known]
        places = np.where(is_known, places, ABSENT)
        yield contexts, places
