"""Batched beam search. Every limit and decision is a sentence's own, never its batch's.

The device scores the live beams and names each one's best pieces. All else is kept in NumPy.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tamis.common.devices import on_device
from tamis.common.text import tidy
from tamis.decoding.settings import SearchSettings
from tamis.models.attention import Lookup
from tamis.models.dispatch import LANES, has_kernel
from tamis.models.loss import chunks
from tamis.models.products import ROW_MULTIPLE, frozen_linear
from tamis.models.translator import Translator
from tamis.tokens.arrays import Indices
from tamis.tokens.batches import one_sentence_a_row
from tamis.tokens.tokenizer import BOS, EOS, Tokenizer

# What a beam may write next: the rows of `PieceRules.bans`.
ANY_TEXT, NO_END, NO_BLANK, ONLY_END = range(4)


@dataclass(frozen=True)
class Hypothesis:
    ids: list[int]  # without BOS and EOS
    score: float  # log-probability, divided by the length to the power of the penalty


@dataclass(frozen=True)
class PieceRules:
    """Which pieces may come next."""

    banned: list[int]  # the pieces that are not text, other than EOS
    blank: np.ndarray  # [vocabulary], pieces with nothing visible, EOS among them

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        blank = [not tidy(tokenizer.decode([piece])) for piece in range(len(tokenizer))]
        banned = [p for p in range(len(tokenizer)) if p != EOS and not tokenizer.is_text(p)]
        return cls(banned, np.array(blank))

    @property
    def bans(self) -> np.ndarray:
        """[4, vocabulary], to add to the log-probabilities."""
        bans = np.zeros((4, len(self.blank)), np.float32)
        bans[ONLY_END, :EOS] = bans[ONLY_END, EOS + 1 :] = -np.inf
        bans[NO_END, EOS] = bans[NO_BLANK, self.blank] = bans[:, self.banned] = -np.inf
        return bans

    def kinds(self, history: Indices, at_limit: np.ndarray) -> Indices:
        # A bare space may open a translation, but text must follow before it can end.
        is_blank = self.blank[history[:, -1]] & (history.shape[1] == 2)
        usual = NO_END if history.shape[1] == 1 else ANY_TEXT
        return np.where(at_limit, ONLY_END, np.where(is_blank, NO_BLANK, usual))


def best_pieces(logits: Tensor, bans: Tensor, kinds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For each row, the log-probabilities and the ids of the best pieces that it may write."""
    if has_kernel(logits) and logits.shape[1] >= LANES:
        from tamis.models.kernels.search import top_allowed

        return top_allowed(logits, bans, kinds, count)
    return logits.log_softmax(-1, torch.float32).add_(bans[kinds]).topk(count)


@torch.inference_mode()
def beam_search(
    network: Translator,
    sources: list[list[int]],
    limits: list[int],
    settings: SearchSettings,
    rules: PieceRules,
) -> list[Hypothesis]:
    """The best translation of each source, with at most its limit of pieces (2 or more)."""
    beam, limit = settings.beam, np.array(limits)
    decoder = _Decoder(network, sources, beam * int((limit + 1).sum()), rules)
    best = [Hypothesis([], -np.inf)] * len(sources)
    best_score, finished = np.full(len(sources), -np.inf, np.float32), np.zeros_like(limit)
    # These have a row for each live beam. Those of one sentence are neighbours, best first.
    owners, scores = np.arange(len(sources)), np.zeros(len(sources), np.float32)
    history = np.full((len(sources), 1), BOS)

    while len(owners):
        length = history.shape[1]
        # One of a beam's pieces may be its end, so one more always leaves enough to go on.
        steps, pieces = decoder.step(owners, history, limit[owners] < length, beam + 1)
        active, totals, parents, pieces = _by_sentence(
            owners, scores[:, None] + steps, pieces, 2 * beam
        )
        penalty = np.float32(length**settings.length_penalty)

        ends = np.where(pieces == EOS, totals, -np.inf)[:, :beam] / penalty
        finished[active] += np.isfinite(ends).sum(1)
        for row in np.flatnonzero(ends.max(1) > best_score[active]):
            rank = ends[row].argmax()
            best_score[active[row]] = score = float(ends[row, rank])
            best[active[row]] = Hypothesis(history[parents[row, rank], 1:].tolist(), score)

        totals[pieces == EOS] = -np.inf
        top, to_beat = totals.max(1), best_score[active]
        is_done = (finished[active] >= beam) & (to_beat >= top / penalty)
        goes_on = np.isfinite(totals) & ~is_done[:, None]
        if settings.max_gap:  # behind the best live beam, or the pace of the best finished one
            goes_on &= totals >= np.maximum(top, to_beat * penalty)[:, None] - settings.max_gap
        goes_on &= goes_on.cumsum(1) <= beam
        parents = parents[goes_on]
        owners, scores = owners[parents], totals[goes_on]
        history = np.column_stack([history[parents], pieces[goes_on]])
        decoder.keep(parents)
    return best


def _by_sentence(
    owners: Indices, totals: np.ndarray, pieces: Indices, count: int
) -> tuple[Indices, np.ndarray, Indices, Indices]:
    """The sentences, and the scores, parent beams and pieces of each one's best extensions."""
    active, firsts, places = np.unique(owners, return_index=True, return_inverse=True)
    ranks, each = np.arange(len(owners)) - firsts[places], totals.shape[1]
    table = np.full((len(active), ranks.max() + 1, each), -np.inf, np.float32)
    table[places, ranks] = totals
    table = table.reshape(len(active), -1)
    order = np.argsort(-table, axis=1, kind="stable")[:, :count]
    parents = np.minimum(firsts[:, None] + order // each, len(owners) - 1)
    return active, np.take_along_axis(table, order, 1), parents, pieces[parents, order % each]


class _Decoder:
    """The network with its cache, and where in that each live beam's tokens are."""

    def __init__(
        self, network: Translator, sources: list[list[int]], slots: int, rules: PieceRules
    ) -> None:
        self._network, self._rules = network, rules
        self._bans = on_device(rules.bans, network.device)
        self._cache = network.start(
            one_sentence_a_row(sources, network.device), slots + ROW_MULTIPLE
        )
        self._logits = frozen_linear(network.embedding.weight)
        lengths = np.array(list(map(len, sources)))[:, None]
        positions, starts = np.arange(lengths.max()), lengths.cumsum(0) - lengths
        self._source_places = np.where(positions < lengths, starts + positions, -1)
        self._places, self._used = np.empty((len(sources), 0), np.int64), 0

    def step(
        self, owners: Indices, history: Indices, at_limit: np.ndarray, count: int
    ) -> tuple[np.ndarray, Indices]:
        network, first_new = self._network, self._used
        self._used += len(owners)
        self._places = np.column_stack([self._places, np.arange(first_new, self._used)])
        arrays = (
            history[:, -1],
            self._places,
            self._source_places[owners],
            self._rules.kinds(history, at_limit),
        )
        # The last beam is repeated up to a round count. The next step overwrites what those write.
        rows = np.arange(len(owners) + -len(owners) % ROW_MULTIPLE * (len(owners) > ROW_MULTIPLE))
        padded = (array.take(rows, axis=0, mode="clip") for array in arrays)
        ids, places, source_places, kinds = (on_device(array, network.device) for array in padded)
        states = network.step(ids, self._cache, Lookup(places, first_new), Lookup(source_places))
        output = network.embedding.weight
        found = [
            best_pieces(
                self._logits(states[part]), self._bans, kinds[part], min(count, len(output))
            )
            for part in chunks(states, output)
        ]
        steps, pieces = (torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True))
        return steps[: len(owners)], pieces[: len(owners)]

    def keep(self, beams: Indices) -> None:
        self._places = self._places[beams]
