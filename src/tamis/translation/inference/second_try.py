"""Translate a sentence again if the model's output lacks a span, a term or a quantity.

This time the model is shown the translation of each term and lost quantity in place of the source's
words, and its search is steered so that it must write them, and every span.
"""

from dataclasses import replace
from typing import NamedTuple

from tamis.translation.inference.drafts import Draft
from tamis.translation.inference.preparation import LinePreparer
from tamis.translation.model import Candidate, TranslationModel, ignore_progress


class Output(NamedTuple):
    """An output is one candidate that the model offers for a sentence, with its draft."""

    candidate: Candidate
    draft: Draft


def complete_outputs(
    outputs_of_sentences: list[list[Output]], preparation: LinePreparer, model: TranslationModel
) -> None:
    """Replace each output that lacks something by one from a second try.

    Whatever an output lacks even then is left in its draft as a missing mark.
    """
    faults = []
    requests = []
    for outputs in outputs_of_sentences:
        ranks = [rank for rank, output in enumerate(outputs) if not output.draft.is_complete]
        if not ranks:
            continue
        first = outputs[ranks[0]].draft
        if model.can_steer or first.has_lost_pins:
            sentence = preparation.pinned(first)
            faults.append((outputs, ranks, sentence))
            requests.append(replace(sentence.request, n_best=len(ranks), seed=()))

    second_tries = model.generate(requests, ignore_progress) if requests else []
    for (outputs, ranks, sentence), candidates in zip(faults, second_tries, strict=True):
        for rank, candidate in zip(ranks, candidates, strict=False):
            earlier, earlier_draft = outputs[rank]
            draft = Draft(
                sentence, earlier_draft.protected, candidate.text, earlier_draft.languages
            )
            # A term is expected to need steering. Anything else shows that the model is unsure.
            has_lost_number = any(pin.item.kind == "number" for pin in earlier_draft.pins)
            draft.was_mended |= has_lost_number or bool(earlier_draft.missing)
            # The outputs keep their ranks, since scores for different sources cannot be compared.
            outputs[rank] = Output(candidate._replace(score=earlier.score), draft)

    for outputs in outputs_of_sentences:
        for rank, (candidate, draft) in enumerate(outputs):
            if draft.has_lost_pins:
                sentence = preparation.pinned(draft)
                pinned = Draft(sentence, draft.protected, draft.output, draft.languages)
                pinned.was_mended = True
                outputs[rank] = Output(candidate, pinned)
