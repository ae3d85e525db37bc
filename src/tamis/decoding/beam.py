"""Batched beam search. Every limit and decision is a sentence's own, never its batch's.

The device scores the live beams and names each one's best pieces. All else is kept in NumPy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tamis.common.devices import on_device
from tamis.decoding.settings import SearchSettings
from tamis.models.attention import Lookup
from tamis.models.dispatch import LANES, has_kernel
from tamis.models.loss import chunks
from tamis.models.products import ROW_MULTIPLE, frozen_linear
from tamis.models.translator import Translator
from tamis.text.tidying import tidy
from tamis.tokens.arrays import Indices
from tamis.tokens.batches import one_sentence_a_row, places_of
from tamis.tokens.tokenizer import BOS, EOS, Tokenizer

# What a beam may write next: the rows of `PieceRules.bans`.
ANY_TEXT, NO_END, NO_BLANK, ONLY_END = range(4)


@dataclass(frozen=True)
class Hypothesis:
    ids: list[int]  # without BOS and EOS
    score: float  # log-probability, divided by the length to the power of the penalty
    log_probability: float


@dataclass(frozen=True)
class PieceRules:
    """Which pieces may come next."""

    banned: list[int]  # the pieces that are not text, other than EOS
    blank: np.ndarray  # [vocabulary], pieces with nothing visible, EOS among them
    copied: Sequence[int] = ()  # pieces that may only be written as often as the source has them

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        blank = [not tidy(tokenizer.decode([piece])) for piece in range(len(tokenizer))]
        banned = [p for p in range(len(tokenizer)) if p != EOS and not tokenizer.is_text(p)]
        return cls(banned, np.array(blank), tokenizer.stand_ins)

    def without_copying(self) -> Self:
        """For sources that have none of those pieces."""
        return replace(self, banned=[*self.banned, *self.copied], copied=())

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
    networks: Sequence[Translator],
    sources: list[list[int]],
    limits: list[int],
    settings: SearchSettings,
    rules: PieceRules,
    wanted: int = 1,
    draws: Sequence[np.random.Generator] = (),
) -> list[list[Hypothesis]]:
    """Up to `wanted` translations of each source, best first, with at most its limit of pieces.

    Several networks are an ensemble. With a generator for each source, one beam draws a sample.
    """
    beam, limit = 1 if draws else settings.beam, np.array(limits)
    decoder = _Decoder(networks, sources, beam * int((limit + 1).sum()), rules)
    best: list[list[Hypothesis]] = [[] for _ in sources]
    best_score, finished = np.full(len(sources), -np.inf, np.float32), np.zeros_like(limit)
    # These have a row for each live beam. Those of one sentence are neighbours, best first.
    owners, scores = np.arange(len(sources)), np.zeros(len(sources), np.float32)
    history, copied = np.full((len(sources), 1), BOS), np.array(rules.copied, int)
    uncopied = np.array(
        [[source.count(piece) for piece in rules.copied] for source in sources], int
    )
    # One of a beam's pieces may be its end, so one more always leaves enough to go on.
    count = (settings.sample_top_k if draws else beam + 1) + len(copied)

    while len(owners):
        length = history.shape[1]
        steps, pieces = decoder.step(owners, history, limit[owners] < length, count)
        if len(copied):
            steps[((pieces[..., None] == copied) & (uncopied[:, None] <= 0)).any(2)] = -np.inf
            ends_early = (pieces == EOS) & uncopied.any(1, keepdims=True)
            steps -= ends_early * np.float32(settings.uncopied_cost)
        if draws:
            luck = np.array([draws[owner].gumbel(size=count) for owner in owners.tolist()])
            drawn = (steps + luck[:, : steps.shape[1]]).argmax(1, keepdims=True)
            steps, pieces = (np.take_along_axis(each, drawn, 1) for each in (steps, pieces))
        active, totals, parents, pieces = _by_sentence(
            owners, scores[:, None] + steps, pieces, 2 * beam
        )
        penalty = np.float32(length**settings.length_penalty)

        ends = np.where(pieces == EOS, totals, -np.inf)[:, :beam] / penalty
        finished[active] += np.isfinite(ends).sum(1)
        for row, rank in np.argwhere(ends > best_score[active, None]).tolist():
            found, ids = best[active[row]], history[parents[row, rank], 1:].tolist()
            found.append(Hypothesis(ids, float(ends[row, rank]), float(totals[row, rank])))
            found[:] = sorted(found, key=lambda each: -each.score)[:wanted]
            if len(found) == wanted:
                best_score[active[row]] = found[-1].score

        totals[pieces == EOS] = -np.inf
        top, to_beat = totals.max(1), best_score[active]
        is_done = (finished[active] >= beam) & (to_beat >= top / penalty)
        goes_on = np.isfinite(totals) & ~is_done[:, None]
        # Behind the best live beam, or the pace of the best finished one.
        if settings.max_gap and wanted == 1:
            goes_on &= totals >= np.maximum(top, to_beat * penalty)[:, None] - settings.max_gap
        goes_on &= goes_on.cumsum(1) <= beam
        parents = parents[goes_on]
        owners, scores = owners[parents], totals[goes_on]
        history = np.column_stack([history[parents], pieces[goes_on]])
        uncopied = uncopied[parents] - (history[:, -1:] == copied)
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
    """The networks with their caches, and where in those each live beam's tokens are."""

    def __init__(
        self,
        networks: Sequence[Translator],
        sources: list[list[int]],
        slots: int,
        rules: PieceRules,
    ) -> None:
        self._networks, self._rules, device = networks, rules, networks[0].device
        self._bans = on_device(rules.bans, device)
        source = one_sentence_a_row(sources, device)
        self._caches = [network.start(source, slots + ROW_MULTIPLE) for network in networks]
        self._outputs = [frozen_linear(network.projection()) for network in networks]
        self._source_places = places_of(sources)
        self._places, self._used = np.empty((len(sources), 0), np.int64), 0

    def step(
        self, owners: Indices, history: Indices, at_limit: np.ndarray, count: int
    ) -> tuple[np.ndarray, Indices]:
        network, first_new = self._networks[0], self._used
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
        lookups, output = (
            (Lookup(places, first_new), Lookup(source_places)),
            network.embedding.weight,
        )
        members = zip(self._networks, self._caches, strict=True)
        states = [member.step(ids, cache, *lookups) for member, cache in members]
        found = [
            best_pieces(
                self._logits(states, part), self._bans, kinds[part], min(count, len(output))
            )
            for part in chunks(states[0], output)
        ]
        steps, pieces = (torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True))
        return steps[: len(owners)], pieces[: len(owners)]

    def _logits(self, states: list[Tensor], part: slice) -> Tensor:
        """An ensemble's are those of the mean of its probabilities."""
        logits = [output(each[part]) for output, each in zip(self._outputs, states, strict=True)]
        if len(logits) == 1:
            return logits[0]
        return torch.stack([each.log_softmax(-1, torch.float32) for each in logits]).logsumexp(0)

    def keep(self, beams: Indices) -> None:
        self._places = self._places[beams]
