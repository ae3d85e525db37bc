"""Translate lines with any model. Scoring, the command and the API all come through here.

The docstring of this package lists the steps, and explains its words: span, mark, form and draft.
"""

import heapq
import math
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from tamis.common.progress import Progress
from tamis.errors import UserError
from tamis.translation.inference.drafts import Draft
from tamis.translation.inference.placing import place_marks
from tamis.translation.inference.preparation import Line, LinePreparer
from tamis.translation.inference.second_try import Output, complete_outputs
from tamis.translation.inference.translations import Translation, translation_from_drafts
from tamis.translation.model import (
    Candidate,
    ModelFacts,
    OnProgress,
    Request,
    TranslationModel,
    ignore_progress,
)


class _Combination(NamedTuple):
    """A combination is one output for each of a line's first sentences, with their summed score."""

    score: float
    outputs: tuple[Output, ...]


def translate_lines(
    model: TranslationModel, requests: Sequence[Request], on_progress: OnProgress = ignore_progress
) -> list[Translation]:
    """Return one translation for each request, whose text is one line.

    The model gets each line's prose, sentence by sentence, and all else is copied. If the model
    loses a span, a quantity or a glossary term, it translates that sentence again and must write
    it.
    """
    preparation = LinePreparer(model.facts, model.vocabulary)
    lines = [preparation.prepared(request) for request in requests]
    sentence_requests = [sentence.request for line in lines for sentence in line.sentences]
    candidates = iter(model.generate(sentence_requests, on_progress))
    outputs_by_line = [_outputs_by_sentence(line, candidates) for line in lines]
    outputs_of_sentences = list(chain.from_iterable(outputs_by_line))
    complete_outputs(outputs_of_sentences, preparation, model)
    place_marks([output.draft for outputs in outputs_of_sentences for output in outputs], model)
    return [
        _best_translation(line, outputs_by_sentence, model.facts)
        for line, outputs_by_sentence in zip(lines, outputs_by_line, strict=True)
    ]


def translate_with_progress(
    model: TranslationModel, requests: Sequence[Request]
) -> list[Translation]:
    """Translate as `translate_lines` does, and show the user how far it is."""
    shown = 0

    def on_progress(share: float) -> None:
        nonlocal shown
        done = int(share * len(requests))
        progress.advance(done - shown)
        shown = done

    with Progress("Translating", len(requests)) as progress:
        return translate_lines(model, requests, on_progress)


def line_requests(texts: Sequence[str], options: Request, first_number: int = 0) -> list[Request]:
    """Return a request for each text, with all other fields taken from `options`.

    For sampling, the line's number is appended to the seed, so that equal lines get different
    samples. The lines are numbered from `first_number`.
    """
    return [
        replace(options, text=text, seed=(*options.seed, number) if options.seed else ())
        for number, text in enumerate(texts, first_number)
    ]


def sampling_seed(is_sampled: bool, seed: int | None) -> tuple[int, ...]:
    """Return the value for `Request.seed`, given the user's options.

    It is () unless `is_sampled` is true. For sampling without a seed, a random seed is drawn.
    """
    if seed is not None and (seed < 0 or not is_sampled):
        raise UserError("A seed is a number from 0 up, for sampling. Ask for a sample too.")
    if not is_sampled:
        return ()
    return (secrets.randbits(32) if seed is None else seed,)


def _outputs_by_sentence(line: Line, candidates: Iterator[list[Candidate]]) -> list[list[Output]]:
    """Take the next candidates for each sentence of a line, and make a draft of each candidate."""
    languages = line.src, line.tgt
    return [
        [
            Output(candidate, Draft(sentence, line.protected, candidate.text, languages))
            for candidate in next(candidates)
        ]
        for sentence in line.sentences
    ]


def _best_translation(
    line: Line, outputs_by_sentence: list[list[Output]], facts: ModelFacts
) -> Translation:
    """Return a line's best translation or its first sample, with the others as alternatives."""
    wanted = line.request.n_best
    if line.request.seed:
        # The line's nth sample is made of the nth sample of each sentence.
        translations = [
            _translation(line, [outputs[sample] for outputs in outputs_by_sentence], facts)
            for sample in range(wanted)
        ]
    else:
        by_text: dict[str, Translation] = {}
        for chosen in _best_combinations(outputs_by_sentence):
            translation = _translation(line, chosen, facts)
            by_text.setdefault(translation.text, translation)
        translations = list(by_text.values())[:wanted]
    return replace(translations[0], alternatives=tuple(translations[1:]))


def _translation(line: Line, chosen: Sequence[Output], facts: ModelFacts) -> Translation:
    """Return a line's translation, built from the output that was chosen for each sentence."""
    tokens = sum(output.candidate.tokens for output in chosen)
    log_probability = sum(output.candidate.log_probability for output in chosen)
    confidence = round(math.exp(log_probability / max(1, tokens)), 4)
    was_stopped = any(output.candidate.was_stopped for output in chosen)
    drafts = [output.draft for output in chosen]
    return translation_from_drafts(line, drafts, facts, confidence, was_stopped)


def _best_combinations(outputs_by_sentence: list[list[Output]]) -> list[tuple[Output, ...]]:
    """Return the best ways to choose one output for each sentence, by their summed scores.

    This is a beam search over the sentences. Its width, and so the number of results, is the
    largest number of outputs that any sentence has.
    """
    kept = max(map(len, outputs_by_sentence), default=1)
    if kept == 1:
        return [tuple(outputs[0] for outputs in outputs_by_sentence)]
    best = [_Combination(0.0, ())]
    for outputs in outputs_by_sentence:
        extended = [
            _Combination(start.score + output.candidate.score, (*start.outputs, output))
            for start in best
            for output in outputs
        ]
        best = heapq.nlargest(kept, extended, key=lambda combination: combination.score)
    return [combination.outputs for combination in best]
