"""Put the spans, numbers and glossary terms that a model has lost into its drafts.

A *draft* is the model's output for one sentence. Each item that it lacks, such as `%s` or a number,
has a *mark*, which is a private-use character that holds the item's place. The mark is tried at
several positions near where the source has the item, both between words and in place of a few
words. The model scores each of these placements, and the one with the lowest cost is kept.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.protected import MARK
from tamis.translation.inference.drafts import WORD, WORD_OR_MARK, Draft
from tamis.translation.inference.stand_ins import as_shown
from tamis.translation.model import TranslationModel, Variants

# A mark is tried at this many words, those nearest to its place in the source.
NEAREST_WORDS = 14
# The mark for an item of n words may replace up to n + 1 words, but never more than this many.
MAX_REPLACED_WORDS = 5
# The model scores the placements of at most this many marks in a sentence. Any further mark is
# inserted near its relative position in the source.
MAX_SCORED_MARKS = 6


class Placement(NamedTuple):
    """A placement is a draft's text with one missing mark put in at one possible place."""

    text: str
    distance: float  # from the mark's place in the source, as a share of the sentence's length


def mend(drafts: Sequence[Draft], model: TranslationModel) -> None:
    """Put each missing mark into its draft, at the place that the model finds most probable.

    Each round places one mark of every draft that still lacks any.
    """
    waiting = [draft for draft in drafts if draft.missing]
    rounds = 0
    while waiting:
        placements = [_placements(draft) for draft in waiting]
        if model.has_likelihoods and rounds < MAX_SCORED_MARKS:
            costs = _costs_by_model(waiting, placements, model)
        else:
            costs = [_costs_by_length(of_draft) for of_draft in placements]
        for draft, its_placements, its_costs in zip(waiting, placements, costs, strict=True):
            _keep_cheapest(draft, its_placements, its_costs)
        waiting = [draft for draft in waiting if draft.missing]
        rounds += 1


def _placements(draft: Draft) -> list[Placement]:
    """Return the likely ways to put the draft's first missing mark into its text."""
    mark, place = draft.missing[0]
    text = draft.text
    words = list(WORD_OR_MARK.finditer(text))
    if not words:
        return [Placement(mark + text, 0.0)]
    space = "" if re.search(f"[{UNSPACED_LETTERS}]", text) else " "
    if draft.protected[mark].kind == "tag":
        replaced_words = 0  # no word is the translation of a tag
    else:
        replaced_words = min(len(WORD.findall(draft.forms[mark])) + 1, MAX_REPLACED_WORDS)

    end = words[-1].end()
    placements = [Placement(text[:end] + space + mark + text[end:], 1 - place)]
    distances = [abs(word.start() / len(text) - place) for word in words]
    nearest = sorted(range(len(words)), key=lambda index: distances[index])[:NEAREST_WORDS]
    for first in nearest:
        start = words[first].start()
        placements.append(Placement(text[:start] + mark + space + text[start:], distances[first]))
        for last_word in words[first : first + replaced_words]:
            if MARK.match(last_word[0]) or last_word[0].isdecimal():
                break  # other marks and numbers must stay
            replaced = text[:start] + mark + text[last_word.end() :]
            placements.append(Placement(replaced, distances[first]))
    return placements


def _costs_by_model(
    drafts: list[Draft], placements: list[list[Placement]], model: TranslationModel
) -> list[list[float]]:
    """Return the cost in nats of each placement of each draft.

    The cost is the negative log-likelihood, minus `piece_reward` for each token. Without that
    reward, placements that delete words would win, since every token adds to the loss.
    """
    groups = [
        Variants(
            draft.sentence.request,
            as_shown(draft.text, draft.forms),
            [as_shown(placement.text, draft.forms) for placement in of_draft],
        )
        for draft, of_draft in zip(drafts, placements, strict=True)
    ]
    return [
        [nats - group.request.search.piece_reward * tokens for nats, tokens in likelihoods]
        for group, likelihoods in zip(groups, model.score_variants(groups), strict=True)
    ]


def _costs_by_length(placements: list[Placement]) -> list[float]:
    """Return costs that are lowest for the longest text, so that the mark replaces no word."""
    return [-float(len(placement.text)) for placement in placements]


def _keep_cheapest(draft: Draft, placements: list[Placement], costs: list[float]) -> None:
    """Set the draft's text to the best placement, and take its mark off the missing list.

    The best has the lowest sum of its cost and a penalty for its distance from the mark's position
    in the source.
    """
    distance_cost = draft.sentence.request.search.distance_cost
    totals = [
        cost + distance_cost * placement.distance
        for cost, placement in zip(costs, placements, strict=True)
    ]
    draft.text = placements[totals.index(min(totals))].text
    del draft.missing[0]
