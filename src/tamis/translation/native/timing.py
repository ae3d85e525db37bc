"""Estimate how long validating and scoring a model will take, by timing a few valid pairs."""

import numpy as np

from tamis.common.threads import in_threads, workers_on
from tamis.decoding.beam import Hypothesis, beam_search
from tamis.decoding.decoder import PieceRules
from tamis.decoding.settings import GREEDY, SearchSettings
from tamis.models.translator import Translator
from tamis.tokens.arrays import EncodedPairs, Indices
from tamis.tokens.tokenizer import EOS
from tamis.training.forecast import Scoring, seconds_for
from tamis.translation.length_penalty import MOST_PAIRS
from tamis.translation.native.likelihood import pair_losses
from tamis.translation.native.search import batch_size

TIMED_PAIRS = 100
# A real search takes this many times as long as the timed one. It continues after its best
# hypothesis has ended, and some translations are far too long.
SEARCH_OVERRUN = 1.5
# The stage `average` usually tries this many length penalties.
PENALTIES_TRIED = 3


def scoring_seconds(
    network: Translator, valid: EncodedPairs, sampled_rows: Indices, scoring: Scoring
) -> tuple[float, float]:
    """Return the seconds of one validation, and those of the stages `average` and `evaluate`.

    `sampled_rows` are the valid pairs that a validation translates.
    """
    lengths = valid.tgt.lengths(np.arange(len(valid)))
    # The timed pairs are those whose length is nearest to the token-weighted mean length.
    typical_length = np.average(lengths, weights=lengths)
    rows = np.argsort(abs(lengths - typical_length), kind="stable")[:TIMED_PAIRS]
    # These three are in seconds per target token.
    loss = _loss_seconds(network, valid, rows)
    greedy = _search_seconds(network, valid, rows, GREEDY)
    beam = _search_seconds(network, valid, rows, scoring.search)

    valid_tokens = int(lengths.sum())
    sampled_tokens = int(valid.tgt.lengths(sampled_rows).sum())
    # The sample's loss is worked out a second time, with shuffled sources.
    validation = (valid_tokens + sampled_tokens) * loss + sampled_tokens * greedy
    # The stage `average` scores two models: the averaged checkpoints and the best one. `evaluate`
    # reuses the valid set's loss from that stage.
    averaging = 2 * valid_tokens * (greedy + loss)
    rest_of_last_validation = (valid_tokens - sampled_tokens) * greedy
    evaluated_tokens = scoring.pairs * float(lengths.mean())
    tokens_without_loss = max(0, evaluated_tokens - valid_tokens)
    evaluation = evaluated_tokens * beam + tokens_without_loss * loss
    averaging += PENALTIES_TRIED * min(len(valid), MOST_PAIRS) * float(lengths.mean()) * beam
    return validation, rest_of_last_validation + averaging + evaluation


def _loss_seconds(network: Translator, pairs: EncodedPairs, rows: Indices) -> float:
    """Return the seconds that working out the loss takes per target token."""
    seconds = seconds_for(lambda: pair_losses(network, pairs, rows), network.device)
    return seconds / int(pairs.tgt.lengths(rows).sum())


def _search_seconds(
    network: Translator, pairs: EncodedPairs, rows: Indices, search: SearchSettings
) -> float:
    """Return the seconds that the search takes per target token. It is timed on one batch.

    EOS is banned, so that even an untrained model writes as many tokens as each reference has.
    """
    rows = rows[: batch_size(int(pairs.src.lengths(rows[:1])[0]), search, network)]
    sources = pairs.src.lists(rows)
    limits = pairs.tgt.lengths(rows).clip(2).tolist()
    rules = PieceRules([EOS], np.zeros(len(network.embedding.weight), bool))
    workers = workers_on(network.device)

    def search_batch(_worker: int) -> list[list[Hypothesis]]:
        return beam_search([network], sources, limits, search, rules)

    def search_on_every_worker() -> None:
        list(in_threads(search_batch, range(workers), workers))

    # The first call may compile kernels, so a short one comes before the timing.
    beam_search([network], sources[:1], [2], search, rules)
    seconds = seconds_for(search_on_every_worker, network.device, False)
    return SEARCH_OVERRUN * seconds / workers / sum(limits)
