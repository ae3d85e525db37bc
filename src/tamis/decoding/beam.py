"""Run a batched beam search. Limits and stopping apply to each sentence, not to the batch.

A *beam* here is one unfinished hypothesis. The beams stay on the device, and the host gets only the
hypotheses that end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tamis.common.devices import on_device
from tamis.decoding.decoder import Decoder, PieceRules
from tamis.decoding.settings import SearchSettings
from tamis.models.translator import Translator
from tamis.tokens.tokenizer import BOS, EOS


@dataclass(frozen=True)
class Hypothesis:
    """A hypothesis is one finished translation of a source."""

    ids: list[int]  # without BOS and EOS
    score: float  # log-probability, divided by the length to the power of the penalty
    log_probability: float


class _Beams(NamedTuple):
    """These are the live beams, one in each row. A sentence's beams are neighbours, best first."""

    owners: Tensor  # [beams], the index of each one's source
    ranks: Tensor  # [beams], of each one within its sentence
    scores: Tensor  # [beams], the log-probability so far
    history: Tensor  # [beams, length], BOS and the pieces so far


class _Extensions(NamedTuple):
    """These are the best ways to add one piece to a beam, by sentence and with the best first."""

    sentences: Tensor  # [sentences], the indices of the sources that have live beams
    totals: Tensor  # [sentences, extensions], the log-probability with the new piece
    parents: Tensor  # [sentences, extensions], the beam that is extended
    pieces: Tensor  # [sentences, extensions]


class _Finished:
    """This keeps each source's best finished hypotheses, up to the number that is wanted."""

    def __init__(self, sources: int, wanted: int, device: torch.device) -> None:
        self.wanted = wanted
        self.hypotheses: list[list[Hypothesis]] = [[] for _ in range(sources)]
        # This counts each source's finished hypotheses, whether or not they were kept.
        self.counts = torch.zeros(sources, dtype=torch.int64, device=device)
        # Once a source's list is full, this is the score of its last hypothesis.
        self.score_to_beat = torch.full((sources,), -math.inf, device=device)
        self._score_to_beat_on_host = np.full(sources, -np.inf, np.float32)

    def add(self, extensions: _Extensions, history: Tensor, beam: int, penalty: float) -> None:
        """Record each extension that ends in EOS and is among its sentence's `beam` best.

        `penalty` is the length penalty, by which a log-probability is divided to give the score.
        """
        sentences, totals, parents, pieces = extensions
        scores = totals.where(pieces == EOS, -math.inf)[:, :beam] / penalty  # [sentences, beam]
        self.counts.index_add_(0, sentences, (scores > -math.inf).sum(1))
        better = (scores > self.score_to_beat[sentences, None]).nonzero(as_tuple=True)
        if not len(better[0]):
            return
        fields = sentences[better[0]], history[parents[better], 1:], scores[better], totals[better]
        for source, *hypothesis in zip(*(field.tolist() for field in fields), strict=True):
            kept = self.hypotheses[source]
            kept.append(Hypothesis(*hypothesis))
            kept.sort(key=lambda hypothesis: -hypothesis.score)
            del kept[self.wanted :]
            if len(kept) == self.wanted:
                self._score_to_beat_on_host[source] = kept[-1].score
        self.score_to_beat = on_device(self._score_to_beat_on_host, scores.device)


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
    device = networks[0].device
    decoder = Decoder(networks, sources, beam * (sum(limits) + len(limits)), rules)
    finished = _Finished(len(sources), wanted, device)
    copying = _Copying(sources, rules.copied, settings.uncopied_cost, device)
    max_lengths = on_device(np.array(limits), device)
    owners = torch.arange(len(sources), device=device)
    beams = _Beams(
        owners=owners,
        ranks=torch.zeros_like(owners),
        scores=torch.zeros(len(sources), device=device),
        history=torch.full((len(sources), 1), BOS, device=device),
    )
    # Among a beam's best pieces may be EOS, and stand-ins that the beam may not write again. Extra
    # pieces are asked for, so that enough usable ones remain.
    count = (settings.sample_top_k if draws else beam + 1) + len(rules.copied)

    while len(beams.owners):
        length = beams.history.shape[1]
        at_limit = max_lengths[beams.owners] < length
        # Both are [beams, count].
        piece_scores, pieces = decoder.step(beams.owners, beams.history, at_limit, count)
        if rules.copied:
            piece_scores = copying.ruled(beams, piece_scores, pieces)
        if draws:
            noise = np.array([draws[owner].gumbel(size=count) for owner in beams.owners.tolist()])
            drawn = _sample_one(piece_scores, settings.sample_top_k, noise)
            piece_scores, pieces = piece_scores.gather(1, drawn), pieces.gather(1, drawn)
        extensions = _best_by_sentence(beams, piece_scores, pieces, beam)

        penalty = length**settings.length_penalty
        finished.add(extensions, beams.history, beam, penalty)
        may_go_on = _promising(extensions, finished, beam, penalty, settings.max_gap)
        ranks = may_go_on.cumsum(1) - 1
        survivors = (may_go_on & (ranks < beam)).nonzero(as_tuple=True)
        parents = extensions.parents[survivors]
        beams = _Beams(
            owners=beams.owners[parents],
            ranks=ranks[survivors],
            scores=extensions.totals[survivors],
            history=torch.column_stack([beams.history[parents], extensions.pieces[survivors]]),
        )
        decoder.keep(parents)
    return finished.hypotheses


class _Copying:
    """This makes each beam write the stand-ins in `copied` as often as its source has them."""

    def __init__(
        self, sources: list[list[int]], copied: Sequence[int], cost: float, device: torch.device
    ) -> None:
        self._copied = on_device(np.array(copied, np.int64), device)
        in_sources = [[ids.count(piece) for piece in copied] for ids in sources]
        self._in_sources = on_device(np.array(in_sources, np.int64), device)
        self._cost = cost

    def ruled(self, beams: _Beams, piece_scores: Tensor, pieces: Tensor) -> Tensor:
        """Return the scores of the beams' next pieces, [beams, count], under the rules.

        A stand-in is banned once it is used up, and EOS loses `cost` nats while any is left.
        """
        written = (beams.history[..., None] == self._copied).sum(1)
        is_left = written < self._in_sources[beams.owners]  # [beams, stand-ins]
        is_used_up = ((pieces[..., None] == self._copied) & ~is_left[:, None]).any(2)
        ends_early = (pieces == EOS) & is_left.any(1, keepdim=True)
        return piece_scores.masked_fill(is_used_up, -math.inf) - ends_early * self._cost


def _sample_one(piece_scores: Tensor, top_k: int, gumbel_noise: np.ndarray) -> Tensor:
    """Draw one of each beam's `top_k` best pieces by its probability. Return its column."""
    worse = piece_scores.argsort(dim=1, descending=True, stable=True)[:, top_k:]
    # A tiny vocabulary has fewer pieces than were asked for.
    noise = gumbel_noise[:, : piece_scores.shape[1]].astype(np.float32)
    # The highest score after adding Gumbel noise is a sample from the softmax of the scores.
    noisy = piece_scores.scatter(1, worse, -math.inf) + on_device(noise, piece_scores.device)
    return noisy.argmax(1, keepdim=True)


def _best_by_sentence(
    beams: _Beams, piece_scores: Tensor, pieces: Tensor, beam: int
) -> _Extensions:
    """Return the best extensions of each sentence, taken from all of its beams.

    `piece_scores` and `pieces` are [beams, pieces per beam].
    """
    is_first = beams.ranks == 0
    first_beams = is_first.nonzero()  # [sentences, 1]
    per_beam = pieces.shape[1]
    table = piece_scores.new_full((len(first_beams), beam, per_beam), -math.inf)
    table[is_first.cumsum(0) - 1, beams.ranks] = beams.scores[:, None] + piece_scores
    # At most `beam` extensions of a sentence end in EOS, so keeping `2 * beam` leaves at least
    # `beam` that can go on.
    totals, cells = table.flatten(1).topk(min(2, per_beam) * beam)
    # An empty cell of the table has no beam. Any valid index will do, since it never survives.
    cells = (cells + first_beams * per_beam).clamp_max(pieces.numel() - 1)
    sentences = beams.owners[first_beams[:, 0]]
    return _Extensions(sentences, totals, cells // per_beam, pieces.take(cells))


def _promising(
    extensions: _Extensions, finished: _Finished, beam: int, penalty: float, max_gap: float | None
) -> Tensor:
    """Return a mask of the extensions that are worth going on with: [sentences, extensions]."""
    totals = extensions.totals.where(extensions.pieces != EOS, -math.inf)
    best_live = totals.amax(1)
    score_to_beat = finished.score_to_beat[extensions.sentences]
    # A sentence is done once `beam` hypotheses have ended, and no live beam scores higher so far.
    has_enough = finished.counts[extensions.sentences] >= beam
    is_done = has_enough & (score_to_beat >= best_live / penalty)
    is_promising = (totals > -math.inf) & ~is_done[:, None]
    if max_gap and finished.wanted == 1:
        # A beam is dropped if it is more than `max_gap` nats behind the best live beam, or behind
        # the best finished hypothesis. The length penalty is undone to compare with the latter.
        leader = torch.maximum(best_live, score_to_beat * penalty)
        is_promising &= totals >= leader[:, None] - max_gap
    return is_promising
