"""Run a batched beam search. Limits and stopping apply to each sentence, not to the batch.

A *beam* here is one unfinished hypothesis. The device scores the live beams, and picks the best
next pieces of each. All other state is kept in NumPy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from tamis.decoding.decoder import Decoder, PieceRules
from tamis.decoding.settings import SearchSettings
from tamis.models.translator import Translator
from tamis.tokens.arrays import Indices
from tamis.tokens.tokenizer import BOS, EOS


@dataclass(frozen=True)
class Hypothesis:
    """A hypothesis is one finished translation of a source."""

    ids: list[int]  # without BOS and EOS
    score: float  # log-probability, divided by the length to the power of the penalty
    log_probability: float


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
