"""Put the spans, numbers and glossary terms that a model has lost into its drafts.

A draft is the model's output for one sentence, and each thing that it lacks has a mark. That mark
is tried between two words and in the place of a few, near where the source has it. The model
scores each of these placements, and the cheapest is kept.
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
# A mark may replace one word more than its form has, but never more than this many.
MAX_REPLACED_WORDS = 5
# The model chooses the places of this many marks in a sentence. Any others go by distance alone.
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

    Every token has a cost, so without a reward for each the cheapest placement would drop words.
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
    """Give the draft the text of the placement that is cheapest once its distance is paid for."""
    distance_cost = draft.sentence.request.search.distance_cost
    totals = [
        cost + distance_cost * placement.distance
        for cost, placement in zip(costs, placements, strict=True)
    ]
    draft.text = placements[totals.index(min(totals))].text
    del draft.missing[0]
