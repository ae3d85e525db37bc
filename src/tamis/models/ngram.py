"""N-gram models in back-off form, in sorted arrays. `smoothing.py` fills them.

An n-gram's key is its last token plus `radix` times the place of its prefix one level down.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tamis.tokens.arrays import Indices

Floats = NDArray[np.float64]
ABSENT = -1


@dataclass(frozen=True)
class Stream:
    """Sequences end to end."""

    tokens: Indices
    depth: Indices  # how many tokens of its own sequence come before each
    is_scored: NDArray[np.bool_]  # false for a start marker

    @classmethod
    def of(cls, sequences: Sequence[Indices], marker: int | None) -> "Stream":
        lengths = np.array(list(map(len, sequences)), np.int64)
        return cls.joined(np.concatenate(sequences).astype(np.int64), lengths, marker)

    @classmethod
    def joined(cls, tokens: Indices, lengths: Indices, marker: int | None) -> "Stream":
        if marker is not None:
            tokens, lengths = np.insert(tokens, np.cumsum(lengths) - lengths, marker), lengths + 1
        depth = np.arange(len(tokens)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return cls(tokens, depth, tokens != marker)

    def before(self, places: Indices) -> Indices:
        """For each token, the place of the n-gram that ends just before it."""
        return np.where(self.depth > 0, np.roll(places, 1), ABSENT)


@dataclass(frozen=True)
class NGram:
    """Level n has the n+1-grams. The first has every token, and then the start marker."""

    keys: list[Indices]
    log_probabilities: list[NDArray[np.float32]]  # of its last token after the others
    log_backoffs: list[NDArray[np.float32]]  # the weight of the level below, after this context

    @property
    def order(self) -> int:
        return len(self.keys)

    @property
    def vocab_size(self) -> int:
        return len(self.keys[0]) - 1

    def score(self, stream: Stream) -> Floats:
        """The natural logarithm of each token's probability after those before it."""
        scores = self.log_probabilities[0][stream.tokens].astype(np.float64)
        for level, (contexts, places) in enumerate(walk(self.keys, stream), 1):
            scores[contexts >= 0] += self.log_backoffs[level - 1][contexts[contexts >= 0]]
            scores[places >= 0] = self.log_probabilities[level][places[places >= 0]]
        return scores[stream.is_scored]

    def following(self, context: Sequence[int]) -> Floats:
        """The same of every token, after this context. It may begin with the start marker."""
        radix, scores = self.vocab_size + 1, self.log_probabilities[0].astype(np.float64)
        tail = np.array(context[max(0, len(context) - self.order + 1) :], np.int64)
        stream = Stream.of([np.append(tail, 0)], None)
        for level, (contexts, _) in enumerate(walk(self.keys, stream), 1):
            if (place := contexts[-1]) >= 0:
                bounds = [place * radix, (place + 1) * radix]
                seen = slice(*np.searchsorted(self.keys[level], bounds))
                scores += self.log_backoffs[level - 1][place]
                scores[self.keys[level][seen] % radix] = self.log_probabilities[level][seen]
        return scores[:-1]


def walk(keys: list[Indices], stream: Stream) -> Iterator[tuple[Indices, Indices]]:
    """From bigrams up: the place of each token's context, and that of its n-gram, or ABSENT."""
    places = stream.tokens
    for level in keys[1:]:
        contexts = stream.before(places)
        wanted = contexts * len(keys[0]) + stream.tokens  # negative without a context
        places = np.searchsorted(level, wanted)
        is_there = places < len(level)
        is_there[is_there] = level[places[is_there]] == wanted[is_there]
        places = np.where(is_there, places, ABSENT)
        yield contexts, places
