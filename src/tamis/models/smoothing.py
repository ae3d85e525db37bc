"""Count n-grams, and smooth the counts. Every method gives a true distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tamis.models.ngram import ABSENT, Floats, NGram, Stream, walk
from tamis.tokens.arrays import Indices

# For counts of one, two and more, where the text is too small to estimate them.
USUAL_DISCOUNTS = (0.5, 1.0, 1.5)
EM_ROUNDS = 50
# A fitted weight stays this far from 0 and 1, so that nothing becomes impossible.
WEIGHT_MARGIN = 1e-4


@dataclass(frozen=True)
class Level:
    keys: Indices
    counts: Indices
    prefixes: Indices  # places one level down, as are the suffixes
    suffixes: Indices
    opens: NDArray[np.bool_]  # whether it begins with the start marker
    contexts: int  # the size of the level below

    def by_context(self, values: Floats | Indices) -> Floats:
        return np.bincount(self.prefixes, values, self.contexts).astype(np.float64)


class Counts:
    """The start marker, if the stream has any, is the id after the vocabulary's last."""

    def __init__(self, stream: Stream, vocab_size: int, order: int) -> None:
        self.vocab_size, radix = vocab_size, vocab_size + 1
        every, nowhere = np.arange(radix), np.zeros(radix, np.int64)
        counts = np.bincount(stream.tokens[stream.is_scored], minlength=radix)
        self.levels = [Level(every, counts, nowhere, nowhere, every == vocab_size, 1)]
        places = stream.tokens
        for _ in range(1, order):
            below, contexts = self.levels[-1], stream.before(places)
            ends = np.flatnonzero(contexts >= 0)
            grams = contexts[ends] * radix + stream.tokens[ends]
            keys, found, counts = np.unique(grams, return_inverse=True, return_counts=True)
            prefixes, suffixes = keys // radix, np.empty_like(keys)
            suffixes[found] = places[ends]
            opens = below.opens[prefixes]
            self.levels.append(Level(keys, counts, prefixes, suffixes, opens, len(below.keys)))
            places = np.full(len(places), ABSENT)
            places[ends] = found

    def kneser_ney(self) -> NGram:
        """Modified and interpolated, as in Chen and Goodman (1998)."""
        parts = []
        for level, above in zip(self.levels, [*self.levels[1:], None], strict=True):
            counts = level.counts
            if above:  # how many different tokens it has followed, if it can follow any
                followed = np.bincount(above.suffixes, minlength=len(counts))
                counts = np.where(level.opens, counts, followed)
            discounts = _discounts(counts)[np.minimum(counts, 3)]
            parts.append(_shares(level, counts - discounts, counts))
        return self._interpolated(parts)

    def laplace(self, added: float) -> NGram:
        """Add-k on the longest context that there is. The shorter ones stay uniform."""
        parts = []
        for level in self.levels:
            counts = level.counts * (level.opens | (level is self.levels[-1]))
            totals = level.by_context(counts) + added * self.vocab_size
            parts.append((counts / totals[level.prefixes], added * self.vocab_size / totals))
        return self._interpolated(parts)

    def interpolation(self, weights: Sequence[float]) -> NGram:
        """Jelinek and Mercer's: each level has its weight, and leaves the rest to those below."""
        weighted = zip(self.levels, weights, strict=True)
        return self._interpolated(
            [_shares(level, w * level.counts.astype(float), level.counts) for level, w in weighted]
        )

    def fit_weights(self, valid: Stream) -> list[float]:
        """The weights of `interpolation` that suit this text best, by expectation-maximisation."""
        frequencies = np.array(list(self._frequencies(valid)))[:, valid.is_scored]
        is_known = ~np.isnan(frequencies)
        frequencies, weights = np.nan_to_num(frequencies), np.full(len(self.levels), 0.5)
        for _ in range(EM_ROUNDS):
            usable = weights[:, None] * is_known
            # The chance of coming down to each level, with the uniform distribution last.
            reached = np.cumprod(np.vstack([np.ones(usable.shape[1]), 1 - usable[::-1]]), axis=0)
            uniform = np.full(usable.shape[1], 1 / self.vocab_size)
            joint = reached * np.vstack([(usable * frequencies)[::-1], uniform])
            posterior = (joint / joint.sum(0))[::-1]  # uniform first, then the levels upwards
            offered = (np.cumsum(posterior, axis=0)[1:] * is_known).sum(1)
            weights = posterior[1:].sum(1) / offered.clip(1e-12)
            weights = weights.clip(WEIGHT_MARGIN, 1 - WEIGHT_MARGIN)
        return weights.tolist()

    def stupid_backoff(self, factor: float) -> NGram:
        """Brants et al. (2007), with each context's scores divided by their sum."""
        first = self.levels[0]
        scores = (first.counts + 1) / (first.counts.sum() + self.vocab_size)
        probabilities, backoffs, sums, below = [scores], [], np.ones(1), first
        for level in self.levels[1:]:
            totals, shorter = level.by_context(level.counts), sums[below.suffixes]
            unseen = (shorter - level.by_context(scores[level.suffixes])).clip(0)
            sums = (totals > 0) + factor * unseen
            scores = level.counts / totals[level.prefixes]
            probabilities.append(scores / sums[level.prefixes])
            backoffs.append(factor * shorter / sums)
            below = level
        return self._model(probabilities, backoffs)

    def _frequencies(self, stream: Stream) -> Iterator[Floats]:
        """By level, each token's relative frequency after its context: NaN if that is unknown."""
        yield self.levels[0].counts[stream.tokens] / self.levels[0].counts.sum()
        steps = walk([level.keys for level in self.levels], stream)
        for level, (contexts, places) in zip(self.levels[1:], steps, strict=True):
            # ABSENT picks the zero at the end.
            totals = np.append(level.by_context(level.counts), 0)[contexts]
            yield np.append(level.counts, 0)[places] / np.where(totals > 0, totals, np.nan)

    def _interpolated(self, parts: list[tuple[Floats, Floats]]) -> NGram:
        """A part is each n-gram's own share, and what each context leaves to the level below."""
        probabilities = [np.full(1, 1 / self.vocab_size)]
        for level, (seen, left) in zip(self.levels, parts, strict=True):
            probabilities.append(seen + left[level.prefixes] * probabilities[-1][level.suffixes])
        return self._model(probabilities[1:], [left for _, left in parts[1:]])

    def _model(self, probabilities: list[Floats], backoffs: list[Floats]) -> NGram:
        both = probabilities, backoffs
        logs = ([np.log(array).astype(np.float32) for array in part] for part in both)
        return NGram([level.keys for level in self.levels], *logs)


def _shares(level: Level, kept: Floats, counts: Indices) -> tuple[Floats, Floats]:
    totals = level.by_context(counts).clip(1)
    return kept / totals[level.prefixes], 1 - level.by_context(kept) / totals


def _discounts(counts: Indices) -> Floats:
    """For counts of 0, 1, 2 and more."""
    with_count = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if with_count.all():
        sizes, ratio = np.arange(1, 4), with_count[0] / (with_count[0] + 2 * with_count[1])
        discounts = sizes - (sizes + 1) * ratio * with_count[1:] / with_count[:-1]
        if (discounts > 0).all():
            return np.r_[0, discounts]
    return np.array([0, *USUAL_DISCOUNTS])
