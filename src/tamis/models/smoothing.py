"""Count n-grams, and smooth the counts into a model. Every method gives a true distribution.

As in `ngram.py`, a *level* is the n-grams of one length, and an n-gram's *place* is its index in
its level. That module also explains keys.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.models.ngram import ABSENT, Floats, NGram, Stream, walk
from tamis.tokens.arrays import Indices

# Counts of one, two and more get these discounts if the text is too small to estimate them.
USUAL_DISCOUNTS = (0.5, 1.0, 1.5)
# Interpolation weights are fitted in this many rounds of expectation-maximisation.
EM_ROUNDS = 50
# A fitted weight stays this far from 0 and 1, so that nothing becomes impossible.
WEIGHT_MARGIN = 1e-4


@dataclass(frozen=True)
class Level:
    """A level has the distinct n-grams of one length. Each array has an entry for each n-gram."""

    keys: Indices
    counts: Indices
    prefixes: Indices  # the place of the n-gram's context (all but its last token), one level down
    suffixes: Indices  # the place of all but the n-gram's first token, one level down
    starts_with_marker: NDArray[np.bool_]
    contexts: int  # the size of the level below

    def sum_by_context(self, values: Floats | Indices) -> Floats:
        """Sum `values`, which has one entry per n-gram, for each context: [contexts]."""
        return np.bincount(self.prefixes, values, self.contexts).astype(np.float64)


class _Shares(NamedTuple):
    """This is how one level divides each context's probability, in an interpolated model."""

    seen: Floats  # [n-grams], the probability that each n-gram gets from this level
    left: Floats  # [contexts], the probability that each context leaves to the level below


class Counts:
    """These are the counts of a stream's n-grams up to an order, with the ways to smooth them.

    The start marker, if the stream has any, is the id after the vocabulary's last.
    """

    def __init__(self, stream: Stream, vocab_size: int, order: int) -> None:
        self.vocab_size = vocab_size
        self.levels = [_count_unigrams(stream, vocab_size)]
        places = stream.tokens
        for _ in range(1, order):
            level, places = _count_next_level(stream, self.levels[-1], places, vocab_size + 1)
            self.levels.append(level)

    def kneser_ney(self) -> NGram:
        """Return the modified, interpolated Kneser-Ney model of Chen and Goodman (1998)."""
        shares = []
        for level, above in zip(self.levels, [*self.levels[1:], None], strict=True):
            counts = level.counts
            if above:
                # Below the top level, an n-gram's count is the number of different tokens that
                # precede it. An n-gram that starts a sequence has no such token, and keeps its
                # plain count.
                predecessors = np.bincount(above.suffixes, minlength=len(counts))
                counts = np.where(level.starts_with_marker, counts, predecessors)
            discounts = _discounts(counts)[np.minimum(counts, 3)]
            shares.append(_shares(level, counts - discounts, counts))
        return self._interpolated(shares)

    def laplace(self, added: float) -> NGram:
        """Return the model with additive smoothing, which adds `added` to every count.

        Only a token's longest context is used. It has `order - 1` tokens, or fewer at the start of
        a sequence. After any other context the distribution is uniform.
        """
        shares = []
        for level in self.levels:
            is_longest = level.starts_with_marker | (level is self.levels[-1])
            counts = level.counts * is_longest
            totals = level.sum_by_context(counts) + added * self.vocab_size
            shares.append(
                _Shares(counts / totals[level.prefixes], added * self.vocab_size / totals)
            )
        return self._interpolated(shares)

    def interpolation(self, weights: Sequence[float]) -> NGram:
        """Return Jelinek and Mercer's interpolated model, given a weight for each level.

        A level's relative frequencies get its weight, and the levels below share the rest.
        """
        shares = [
            _shares(level, weight * level.counts.astype(float), level.counts)
            for level, weight in zip(self.levels, weights, strict=True)
        ]
        return self._interpolated(shares)

    def fit_weights(self, valid: Stream) -> list[float]:
        """Return the weights for `interpolation` that make a held-out text most probable.

        They are fitted by expectation-maximisation.
        """
        # These two are [levels, tokens].
        frequencies = np.array(list(self._frequencies(valid)))[:, valid.is_scored]
        has_context = ~np.isnan(frequencies)
        frequencies = np.nan_to_num(frequencies)
        tokens = frequencies.shape[1]
        uniform = np.full(tokens, 1 / self.vocab_size)
        weights = np.full(len(self.levels), 0.5)
        for _ in range(EM_ROUNDS):
            usable = weights[:, None] * has_context
            # These two are [levels + 1, tokens], from the top level down to the uniform
            # distribution. `reached` is the chance of backing off as far as each level. `joint` is
            # the chance of doing so and of that level then producing the token.
            reached = np.cumprod(np.vstack([np.ones(tokens), 1 - usable[::-1]]), axis=0)
            joint = reached * np.vstack([(usable * frequencies)[::-1], uniform])
            posterior = (joint / joint.sum(0))[::-1]  # uniform first, then the levels upwards
            # A level's new weight is the expected number of tokens that it produced, divided by the
            # expected number that backed off as far as that level.
            offered = (np.cumsum(posterior, axis=0)[1:] * has_context).sum(1)
            weights = posterior[1:].sum(1) / offered.clip(1e-12)
            weights = weights.clip(WEIGHT_MARGIN, 1 - WEIGHT_MARGIN)
        return weights.tolist()

    def stupid_backoff(self, factor: float) -> NGram:
        """Return the stupid backoff of Brants et al. (2007), normalised for each context.

        A seen n-gram scores its relative frequency. An unseen n-gram scores `factor` times the
        score of its suffix.
        """
        below = self.levels[0]
        scores = (below.counts + 1) / (below.counts.sum() + self.vocab_size)
        sums = np.ones(1)  # of all tokens' scores after each context
        probabilities = [scores]
        backoffs = []
        for level in self.levels[1:]:
            totals = level.sum_by_context(level.counts)
            # Both are sums of scores after the shorter context, which lacks the first token. The
            # first sum is over all tokens. The second is over the tokens that never followed the
            # full context.
            shorter_sums = sums[below.suffixes]
            unseen_sums = (shorter_sums - level.sum_by_context(scores[level.suffixes])).clip(0)
            # The scores of the seen tokens add up to 1, if there are any.
            sums = (totals > 0) + factor * unseen_sums
            scores = level.counts / totals[level.prefixes]
            probabilities.append(scores / sums[level.prefixes])
            backoffs.append(factor * shorter_sums / sums)
            below = level
        return self._model(probabilities, backoffs)

    def _frequencies(self, stream: Stream) -> Iterator[Floats]:
        """Yield for each level the relative frequency of each token after its context.

        It is NaN where nothing was counted after that context.
        """
        unigrams = self.levels[0]
        yield unigrams.counts[stream.tokens] / unigrams.counts.sum()
        lookups = walk([level.keys for level in self.levels], stream)
        for level, (contexts, places) in zip(self.levels[1:], lookups, strict=True):
            # ABSENT picks the zero at the end.
            totals = np.append(level.sum_by_context(level.counts), 0)[contexts]
            counts = np.append(level.counts, 0)[places]
            yield counts / np.where(totals > 0, totals, np.nan)

    def _interpolated(self, shares: list[_Shares]) -> NGram:
        """Return the model that mixes each level with all lower ones and a uniform distribution."""
        probabilities = []
        lower = np.full(1, 1 / self.vocab_size)
        for level, (seen, left) in zip(self.levels, shares, strict=True):
            lower = seen + left[level.prefixes] * lower[level.suffixes]
            probabilities.append(lower)
        return self._model(probabilities, [level_shares.left for level_shares in shares[1:]])

    def _model(self, probabilities: list[Floats], backoffs: list[Floats]) -> NGram:
        """Return the model with these probabilities and back-off weights, stored as logarithms."""
        return NGram(
            keys=[level.keys for level in self.levels],
            log_probabilities=[np.log(array).astype(np.float32) for array in probabilities],
            log_backoffs=[np.log(array).astype(np.float32) for array in backoffs],
        )


def _count_unigrams(stream: Stream, vocab_size: int) -> Level:
    """Return the first level, which has every token and the start marker, seen or not."""
    tokens = np.arange(vocab_size + 1)
    empty_context = np.zeros(len(tokens), np.int64)
    return Level(
        keys=tokens,
        counts=np.bincount(stream.tokens[stream.is_scored], minlength=len(tokens)),
        prefixes=empty_context,
        suffixes=empty_context,
        starts_with_marker=tokens == vocab_size,
        contexts=1,
    )


def _count_next_level(
    stream: Stream, below: Level, places_below: Indices, radix: int
) -> tuple[Level, Indices]:
    """Return the level above `below`, and the place there of the n-gram that ends at each token.

    `places_below` has those places for the level below.
    """
    contexts = stream.before(places_below)
    ends = np.flatnonzero(contexts != ABSENT)  # the tokens at which a long enough n-gram ends
    all_keys = contexts[ends] * radix + stream.tokens[ends]
    keys, places_at_ends, counts = np.unique(all_keys, return_inverse=True, return_counts=True)
    prefixes = keys // radix
    suffixes = np.empty_like(keys)
    suffixes[places_at_ends] = places_below[ends]
    level = Level(
        keys, counts, prefixes, suffixes, below.starts_with_marker[prefixes], len(below.keys)
    )
    places = np.full(len(places_below), ABSENT)
    places[ends] = places_at_ends
    return level, places


def _shares(level: Level, kept: Floats, counts: Indices) -> _Shares:
    """Return how a level divides its probability if `counts` are discounted to `kept`."""
    totals = level.sum_by_context(counts).clip(1)
    return _Shares(kept / totals[level.prefixes], 1 - level.sum_by_context(kept) / totals)


def _discounts(counts: Indices) -> Floats:
    """Return Chen and Goodman's discounts for n-grams with a count of 0, 1, 2, and 3 or more."""
    # This is how many n-grams occur once, twice, three times and four times.
    with_count = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if with_count.all():
        sizes = np.arange(1, 4)
        ratio = with_count[0] / (with_count[0] + 2 * with_count[1])
        discounts = sizes - (sizes + 1) * ratio * with_count[1:] / with_count[:-1]
        if (discounts > 0).all():
            return np.r_[0, discounts]
    return np.array([0, *USUAL_DISCOUNTS])
