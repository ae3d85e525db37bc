"""Run a batched beam search. Limits and stopping apply to each sentence, not to the batch.

A *beam* here is one unfinished hypothesis. The device scores the live beams, and picks the best
next pieces of each. All other state is kept in NumPy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tamis.common.devices import on_device
from tamis.decoding.settings import SearchSettings
from tamis.models.attention import Lookup
from tamis.models.loss import chunks, has_softmax_kernel
from tamis.models.products import ROW_MULTIPLE, frozen_linear
from tamis.models.translator import Translator
from tamis.text.tidying import tidy
from tamis.tokens.arrays import Indices
from tamis.tokens.batches import one_sentence_a_row, places_of
from tamis.tokens.tokenizer import BOS, EOS, Tokenizer

# A beam is in one of these states, which says what it may write next. Each is a row of
# `PieceRules.bans`.
ANY_TEXT, NO_END, NO_BLANK, ONLY_END = range(4)


@dataclass(frozen=True)
class Hypothesis:
    """A hypothesis is one finished translation of a source."""

    ids: list[int]  # without BOS and EOS
    score: float  # log-probability, divided by the length to the power of the penalty
    log_probability: float


@dataclass(frozen=True)
class PieceRules:
    """These rules say which pieces a search may write next."""

    banned: list[int]  # the pieces that are not text, other than EOS
    blank: np.ndarray  # [vocabulary], true for pieces with no visible text, such as EOS
    # These are the ids of the stand-ins, which are reserved tokens for placeholders and tags. A
    # translation may have each only as often as its source does.
    copied: Sequence[int] = ()

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        """Return the rules for a tokenizer's vocabulary."""
        pieces = range(len(tokenizer))
        blank = [not tidy(tokenizer.decode([piece])) for piece in pieces]
        banned = [piece for piece in pieces if piece != EOS and not tokenizer.is_text(piece)]
        return cls(banned, np.array(blank), tokenizer.stand_ins)

    def without_copying(self) -> Self:
        """Return rules that simply ban the `copied` pieces, for sources that have none of them."""
        return replace(self, banned=[*self.banned, *self.copied], copied=())

    @property
    def bans(self) -> np.ndarray:
        """Return the mask to add to the log-probabilities in each state: [4, vocabulary].

        It has minus infinity for each piece that the state forbids, and 0 for the others.
        """
        bans = np.zeros((4, len(self.blank)), np.float32)
        bans[NO_END, EOS] = -np.inf
        bans[NO_BLANK, self.blank] = -np.inf
        bans[ONLY_END] = -np.inf
        bans[ONLY_END, EOS] = 0
        bans[:, self.banned] = -np.inf
        return bans

    def kinds(self, history: Indices, at_limit: np.ndarray) -> Indices:
        """Return each beam's state, which is its row of `bans`: [beams].

        `history` is [beams, length] and starts with BOS. `at_limit` is true for each beam that has
        reached its length limit, and so must end.
        """
        written = history.shape[1] - 1
        # A translation is never empty.
        usual = NO_END if written == 0 else ANY_TEXT
        # A bare space may open a translation, but text must follow before it can end.
        has_only_a_blank = self.blank[history[:, -1]] & (written == 1)
        return np.where(at_limit, ONLY_END, np.where(has_only_a_blank, NO_BLANK, usual))


def best_pieces(logits: Tensor, bans: Tensor, kinds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the log-probabilities and the ids of each row's best allowed pieces: [rows, count].

    `logits` is [rows, vocabulary]. `kinds`, [rows], says which row of `bans` applies to each.
    """
    if has_softmax_kernel(logits):
        from tamis.models.kernels.search import top_allowed

        return top_allowed(logits, bans, kinds, count)
    return logits.log_softmax(-1, torch.float32).add_(bans[kinds]).topk(count)


class _Beams(NamedTuple):
    """These are the live beams, one in each row. A sentence's beams are neighbours, best first."""

    owners: Indices  # [beams], the index of each one's source
    scores: np.ndarray  # [beams], the log-probability so far
    history: Indices  # [beams, length], BOS and the pieces so far
    uncopied: Indices  # [beams, stand-ins], how often each stand-in may still be written


class _Extensions(NamedTuple):
    """These are the best ways to add one piece to a beam, by sentence and with the best first."""

    sentences: Indices  # [sentences], the indices of the sources that have live beams
    totals: np.ndarray  # [sentences, extensions], the log-probability with the new piece
    parents: Indices  # [sentences, extensions], the beam that is extended
    pieces: Indices  # [sentences, extensions]


class _Finished:
    """This keeps each source's best finished hypotheses, up to the number that is wanted."""

    def __init__(self, sources: int, wanted: int) -> None:
        self.wanted = wanted
        self.hypotheses: list[list[Hypothesis]] = [[] for _ in range(sources)]
        # This counts each source's finished hypotheses, whether or not they were kept.
        self.counts = np.zeros(sources, np.int64)
        # Once a source's list is full, this is the score of its last hypothesis.
        self.score_to_beat = np.full(sources, -np.inf, np.float32)

    def add(
        self, extensions: _Extensions, history: Indices, beam: int, penalty: np.float32
    ) -> None:
        """Record each extension that ends in EOS and is among its sentence's `beam` best.

        `penalty` is the length penalty, by which a log-probability is divided to give the score.
        """
        sentences, totals, parents, pieces = extensions
        scores = np.where(pieces == EOS, totals, -np.inf)[:, :beam] / penalty  # [sentences, beam]
        self.counts[sentences] += np.isfinite(scores).sum(1)
        for row, rank in np.argwhere(scores > self.score_to_beat[sentences, None]).tolist():
            ids = history[parents[row, rank], 1:].tolist()
            kept = self.hypotheses[sentences[row]]
            kept.append(Hypothesis(ids, float(scores[row, rank]), float(totals[row, rank])))
            kept.sort(key=lambda hypothesis: -hypothesis.score)
            del kept[self.wanted :]
            if len(kept) == self.wanted:
                self.score_to_beat[sentences[row]] = kept[-1].score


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
    """Return up to `wanted` translations of each source, best first.

    `limits` has the most pieces that each translation may have. Several networks are run as an
    ensemble. If `draws` has a random generator for each source, one translation of each is sampled
    instead.
    """
    beam = 1 if draws else settings.beam
    max_lengths = np.array(limits)
    decoder = Decoder(networks, sources, beam * int((max_lengths + 1).sum()), rules)
    finished = _Finished(len(sources), wanted)
    copied = np.array(rules.copied, int)
    beams = _Beams(
        owners=np.arange(len(sources)),
        scores=np.zeros(len(sources), np.float32),
        history=np.full((len(sources), 1), BOS),
        uncopied=np.array([[ids.count(piece) for piece in rules.copied] for ids in sources], int),
    )
    # Among a beam's best pieces may be EOS, and stand-ins that the beam may not write again. Extra
    # pieces are asked for, so that enough usable ones remain.
    count = (settings.sample_top_k if draws else beam + 1) + len(copied)

    while len(beams.owners):
        length = beams.history.shape[1]
        at_limit = max_lengths[beams.owners] < length
        # Both are [beams, count].
        piece_scores, pieces = decoder.step(beams.owners, beams.history, at_limit, count)
        if len(copied):
            _apply_copy_rules(piece_scores, pieces, copied, beams.uncopied, settings.uncopied_cost)
        if draws:
            _keep_top_k(piece_scores, settings.sample_top_k)
            generators = [draws[owner] for owner in beams.owners.tolist()]
            piece_scores, pieces = _sample_one(piece_scores, pieces, generators, count)
        # At most `beam` extensions of a sentence end in EOS, so keeping `2 * beam` leaves at least
        # `beam` that can go on.
        totals = beams.scores[:, None] + piece_scores
        extensions = _best_by_sentence(beams.owners, totals, pieces, 2 * beam)

        penalty = np.float32(length**settings.length_penalty)
        finished.add(extensions, beams.history, beam, penalty)
        survives = _survivors(extensions, finished, beam, penalty, settings.max_gap)

        parents = extensions.parents[survives]
        new_pieces = extensions.pieces[survives]
        beams = _Beams(
            owners=beams.owners[parents],
            scores=extensions.totals[survives],
            history=np.column_stack([beams.history[parents], new_pieces]),
            uncopied=beams.uncopied[parents] - (new_pieces[:, None] == copied),
        )
        decoder.keep(parents)
    return finished.hypotheses


def _apply_copy_rules(
    piece_scores: np.ndarray, pieces: Indices, copied: Indices, uncopied: Indices, cost: float
) -> None:
    """Make each beam write the stand-ins in `copied` as often as its source has them.

    `uncopied` says how often each beam has yet to write each stand-in. A stand-in is banned once
    that count is 0, and EOS loses `cost` nats while any count is above 0. `piece_scores` is changed
    in place. It and `pieces` are [beams, count].
    """
    is_used_up = (pieces[..., None] == copied) & (uncopied[:, None] <= 0)  # [beams, count, copied]
    piece_scores[is_used_up.any(2)] = -np.inf
    ends_early = (pieces == EOS) & uncopied.any(1, keepdims=True)
    piece_scores -= ends_early * np.float32(cost)


def _keep_top_k(piece_scores: np.ndarray, top_k: int) -> None:
    """Ban all but each beam's `top_k` best pieces. `piece_scores` is [beams, count], in place."""
    worse = np.argsort(-piece_scores, axis=1, kind="stable")[:, top_k:]
    np.put_along_axis(piece_scores, worse, -np.inf, axis=1)


def _sample_one(
    piece_scores: np.ndarray, pieces: Indices, generators: list[np.random.Generator], count: int
) -> tuple[np.ndarray, Indices]:
    """Draw one of each beam's pieces by its probability. Return its score and id: [beams, 1]."""
    # The highest score after adding Gumbel noise is a sample from the softmax of the scores.
    noise = np.array([generator.gumbel(size=count) for generator in generators])
    # A tiny vocabulary has fewer than `count` pieces.
    drawn = (piece_scores + noise[:, : piece_scores.shape[1]]).argmax(1, keepdims=True)
    return np.take_along_axis(piece_scores, drawn, 1), np.take_along_axis(pieces, drawn, 1)


def _best_by_sentence(
    owners: Indices, totals: np.ndarray, pieces: Indices, count: int
) -> _Extensions:
    """Return the `count` best extensions of each sentence, taken from all of its beams.

    `totals` and `pieces` are [beams, pieces per beam].
    """
    sentences, first_beams, rows = np.unique(owners, return_index=True, return_inverse=True)
    ranks = np.arange(len(owners)) - first_beams[rows]  # of each beam within its sentence
    per_beam = totals.shape[1]
    table = np.full((len(sentences), ranks.max() + 1, per_beam), -np.inf, np.float32)
    table[rows, ranks] = totals
    table = table.reshape(len(sentences), -1)  # [sentences, most beams * pieces per beam]
    best = np.argsort(-table, axis=1, kind="stable")[:, :count]
    # An empty cell of the table has no beam. Any valid index will do, since it never survives.
    parents = np.minimum(first_beams[:, None] + best // per_beam, len(owners) - 1)
    best_totals = np.take_along_axis(table, best, 1)
    return _Extensions(sentences, best_totals, parents, pieces[parents, best % per_beam])


def _survivors(
    extensions: _Extensions,
    finished: _Finished,
    beam: int,
    penalty: np.float32,
    max_gap: float | None,
) -> np.ndarray:
    """Return a mask of the extensions that become the next live beams: [sentences, extensions]."""
    totals = np.where(extensions.pieces == EOS, -np.inf, extensions.totals)
    best_live = totals.max(1)
    score_to_beat = finished.score_to_beat[extensions.sentences]
    # A sentence is done once `beam` hypotheses have ended, and no live beam scores higher so far.
    has_enough = finished.counts[extensions.sentences] >= beam
    is_done = has_enough & (score_to_beat >= best_live / penalty)
    survives = np.isfinite(totals) & ~is_done[:, None]
    if max_gap and finished.wanted == 1:
        # A beam is dropped if it is more than `max_gap` nats behind the best live beam, or behind
        # the best finished hypothesis. The length penalty is undone to compare with the latter.
        leader = np.maximum(best_live, score_to_beat * penalty)
        survives &= totals >= leader[:, None] - max_gap
    return survives & (survives.cumsum(1) <= beam)


class Decoder:
    """A decoder runs the networks step by step, and knows where each beam's tokens are cached.

    `slots` is the size of the key-value cache: the most tokens that all beams together can write.
    """

    def __init__(
        self,
        networks: Sequence[Translator],
        sources: list[list[int]],
        slots: int,
        rules: PieceRules,
    ) -> None:
        self._networks = networks
        self._rules = rules
        self._device = networks[0].device
        self._bans = on_device(rules.bans, self._device)
        source = one_sentence_a_row(sources, self._device)
        self._caches = [network.start(source, slots + ROW_MULTIPLE) for network in networks]
        self._projections = [frozen_linear(network.projection()) for network in networks]
        self._source_places = places_of(sources)  # [sources, longest]
        # This has the cache slot of each token of each live beam: [beams, length].
        self._places = np.empty((len(sources), 0), np.int64)
        self._used_slots = 0

    def step(
        self, owners: Indices, history: Indices, at_limit: np.ndarray, count: int
    ) -> tuple[np.ndarray, Indices]:
        """Read each beam's last piece. Return the scores and ids of its best next pieces.

        The scores are log-probabilities, and both results are [beams, count].
        """
        beams = len(owners)
        first_new = self._used_slots
        self._used_slots += beams
        self._places = np.column_stack([self._places, np.arange(first_new, self._used_slots)])

        # The rows are padded to a multiple of `ROW_MULTIPLE` with copies of the last beam. The next
        # step overwrites the cache slots that the copies fill.
        padding = -beams % ROW_MULTIPLE if beams > ROW_MULTIPLE else 0
        rows = np.arange(beams + padding)

        def padded(array: Indices) -> Tensor:
            return on_device(array.take(rows, axis=0, mode="clip"), self._device)

        ids = padded(history[:, -1])
        past = Lookup(padded(self._places), first_new)
        source = Lookup(padded(self._source_places[owners]))
        kinds = padded(self._rules.kinds(history, at_limit))
        states = [  # Each is [rows, width].
            network.step(ids, cache, past, source)
            for network, cache in zip(self._networks, self._caches, strict=True)
        ]
        scores, pieces = self._best_pieces(states, kinds, count)
        return scores.cpu().numpy()[:beams], pieces.cpu().numpy()[:beams]

    def keep(self, beams: Indices) -> None:
        """Go on with these beams, in this order. A beam may be named more than once."""
        self._places = self._places[beams]

    def _best_pieces(
        self, states: list[Tensor], kinds: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        """Return the `best_pieces` of all rows, whose logits are computed a chunk at a time."""
        embeddings = self._networks[0].embedding.weight
        count = min(count, len(embeddings))
        by_chunk = [
            best_pieces(self._logits(states, chunk), self._bans, kinds[chunk], count)
            for chunk in chunks(states[0], embeddings)
        ]
        scores, pieces = zip(*by_chunk, strict=True)
        return torch.cat(scores), torch.cat(pieces)

    def _logits(self, states: list[Tensor], chunk: slice) -> Tensor:
        """Return the logits of a chunk of rows: [rows, vocabulary].

        For an ensemble, the softmax of these logits is the mean of its networks' probabilities.
        """
        by_network = [
            project(network_states[chunk])
            for project, network_states in zip(self._projections, states, strict=True)
        ]
        if len(by_network) == 1:
            return by_network[0]
        log_probabilities = [logits.log_softmax(-1, torch.float32) for logits in by_network]
        return torch.stack(log_probabilities).logsumexp(0)
