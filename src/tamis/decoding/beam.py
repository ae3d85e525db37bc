"""Batched beam search. Every limit and decision is a sentence's own, never its batch's."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from tamis.common.text import tidy
from tamis.decoding.settings import SearchSettings
from tamis.models.translator import Translator
from tamis.tokens.batches import one_sentence_a_row
from tamis.tokens.tokenizer import BOS, EOS, Tokenizer

# Pieces in a block of the vocabulary, where its size allows. `auto` sizes do.
BLOCK = 64


@dataclass(frozen=True)
class Hypothesis:
    ids: list[int]  # without BOS and EOS
    score: float  # log-probability, divided by the length to the power of the penalty


@dataclass(frozen=True)
class PieceRules:
    """Which pieces may come next."""

    banned: Tensor  # ids of the pieces that are not text, other than EOS
    blank: Tensor  # [vocabulary], pieces with nothing visible, EOS among them

    @classmethod
    def of(cls, tokenizer: Tokenizer, device: torch.device) -> Self:
        blank = [not tidy(tokenizer.decode([piece])) for piece in range(len(tokenizer))]
        banned = [p for p in range(len(tokenizer)) if p != EOS and not tokenizer.is_text(p)]
        return cls(torch.tensor(banned, device=device), torch.tensor(blank, device=device))

    def apply(self, log_probabilities: Tensor, history: Tensor, at_limit: Tensor) -> None:
        """Rule pieces out of [sentences, beams, vocabulary], in place."""
        log_probabilities[..., self.banned] = -torch.inf
        # A bare space may open a translation, but text must follow before it can end.
        if history.shape[-1] == 1:
            log_probabilities[..., EOS] = -torch.inf
        elif history.shape[-1] == 2:
            log_probabilities.masked_fill_(self.blank[history[..., 1:]] & self.blank, -torch.inf)
        log_probabilities[at_limit.nonzero()[:, 0], :, EOS + 1 :] = -torch.inf


@torch.inference_mode()
def beam_search(
    network: Translator,
    sources: list[list[int]],
    limits: list[int],
    settings: SearchSettings,
    rules: PieceRules,
) -> list[Hypothesis]:
    """The best translation of each source, with at most its limit of pieces (2 or more)."""
    device, beam = network.device, settings.beam
    cache = network.start(one_sentence_a_row(sources, device))
    best = [Hypothesis([], -torch.inf)] * len(sources)

    # These have one row for each sentence that is still being searched.
    active = torch.arange(len(sources), device=device)
    limit = torch.tensor(limits, device=device)
    history = torch.full((len(sources), 1, 1), BOS, device=device)  # [sentences, beams, length]
    scores = torch.zeros(len(sources), 1, device=device)  # [sentences, beams]
    best_score = torch.full((len(sources),), -torch.inf, device=device)
    finished = torch.zeros_like(limit)

    while len(active):
        sentences, beams, length = history.shape
        logits = network.step(history[..., -1].flatten(), cache)
        log_probabilities = logits.log_softmax(-1).view(sentences, beams, -1)
        at_limit = limit < length
        rules.apply(log_probabilities, history, at_limit)
        # At most `beam` candidates can end, so twice as many always leave enough to go on.
        totals, parents, pieces = _best_candidates(log_probabilities, scores, 2 * beam)
        penalty = length**settings.length_penalty

        ends = (pieces[:, :beam] == EOS) & totals[:, :beam].isfinite()
        finished += ends.sum(1)
        end_score, end_rank = (totals[:, :beam] / penalty).where(ends, -torch.inf).max(1)
        improved = (end_score > best_score).nonzero()[:, 0]
        winners = history[improved, parents[improved, end_rank[improved]], 1:]
        for sentence, ids, score in zip(
            active[improved].tolist(), winners.tolist(), end_score[improved].tolist(), strict=True
        ):
            best[sentence] = Hypothesis(ids, score)
        best_score = best_score.maximum(end_score)

        totals = totals.masked_fill(pieces == EOS, -torch.inf)
        scores, ranks = totals.topk(min(beam, totals.shape[1]))
        done = at_limit | ((finished >= beam) & (best_score >= scores[:, 0] / penalty))
        going = (~done).nonzero()[:, 0]
        parents, pieces = parents.gather(1, ranks)[going], pieces.gather(1, ranks)[going]
        history = torch.cat([history[going[:, None], parents], pieces[..., None]], dim=-1)
        cache.keep_beams((going[:, None] * beams + parents).flatten())
        if len(going) < sentences:
            cache.keep_sentences(going)
            active, limit, scores = active[going], limit[going], scores[going]
            best_score, finished = best_score[going], finished[going]
    return best


def _best_candidates(
    log_probabilities: Tensor, scores: Tensor, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Scores, parent beams and pieces of each sentence's best extensions, best first."""
    vocabulary = log_probabilities.shape[-1]
    block = math.gcd(vocabulary, BLOCK)
    # The best pieces are in the blocks with the best maxima, and a maximum is far quicker to find.
    blocks = log_probabilities.view(len(scores), -1, block)  # [sentences, blocks, block]
    of_beam = scores.repeat_interleave(vocabulary // block, dim=1)
    promising = (blocks.amax(-1) + of_beam).topk(min(count, blocks.shape[1])).indices
    candidates = blocks.take_along_dim(promising[..., None], 1)
    candidates += of_beam.gather(1, promising)[..., None]
    totals, found = candidates.flatten(1).topk(min(count, candidates[0].numel()))
    chosen = promising.gather(1, found // block) * block + found % block
    return totals, chosen // vocabulary, chosen % vocabulary
