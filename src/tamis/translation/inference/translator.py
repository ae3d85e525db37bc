"""Translate lines with any model. Scoring, the command and the API all come through here."""

import heapq
import math
import secrets
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from tamis.common.progress import Progress
from tamis.errors import UserError
from tamis.translation.inference.drafts import Draft, mend
from tamis.translation.inference.preparation import Line, Preparation
from tamis.translation.inference.translations import Translation, finished
from tamis.translation.model import (
    Candidate,
    OnProgress,
    Request,
    TranslationModel,
    ignore_progress,
)


class _Option(NamedTuple):
    """An option is one candidate for one sentence, with the draft that is made from it."""

    draft: Draft
    candidate: Candidate


def translate_lines(
    model: TranslationModel, requests: Sequence[Request], on_progress: OnProgress = ignore_progress
) -> list[Translation]:
    """Return one translation for each request, whose text is one line.

    The model gets the line's sentences one by one, with their spans protected. Whatever it loses
    of the spans, the numbers and the glossary's terms is put back.
    """
    preparation = Preparation(model.facts, model.vocabulary)
    lines = [preparation.prepared(request) for request in requests]
    sentence_requests = [sentence.request for line in lines for sentence in line.sentences]
    candidates = iter(model.generate(sentence_requests, on_progress))
    options_by_line = [
        [
            [
                _Option(preparation.draft(line, sentence, candidate.text), candidate)
                for candidate in next(candidates)
            ]
            for sentence in line.sentences
        ]
        for line in lines
    ]
    mend([each.draft for line in options_by_line for options in line for each in options], model)
    return [
        _best_translation(preparation, line, options)
        for line, options in zip(lines, options_by_line, strict=True)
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
    """Return a request for each text, with the options of the given one.

    A seed gains the number of its line, so that equal lines get different samples.
    """
    return [
        replace(options, text=text, seed=(*options.seed, number) if options.seed else ())
        for number, text in enumerate(texts, first_number)
    ]


def sampling_seed(is_sampled: bool, seed: int | None) -> tuple[int, ...]:
    """Return a request's seed for the user's options. A sample with no seed gets a random one."""
    if seed is not None and (seed < 0 or not is_sampled):
        raise UserError("A seed is a number from 0 up, for sampling. Ask for a sample too.")
    if not is_sampled:
        return ()
    return (secrets.randbits(32) if seed is None else seed,)


def _best_translation(
    preparation: Preparation, line: Line, options: list[list[_Option]]
) -> Translation:
    """Return a line's best translation with its alternatives, from each sentence's options."""
    wanted = line.request.n_best
    if line.request.seed:
        samples = ([of_sentence[turn] for of_sentence in options] for turn in range(wanted))
        found = [_translation(preparation, line, chosen) for chosen in samples]
    else:
        by_text: dict[str, Translation] = {}
        for chosen in _best_combinations(options):
            translation = _translation(preparation, line, chosen)
            by_text.setdefault(translation.text, translation)
        found = list(by_text.values())[:wanted]
    return replace(found[0], alternatives=tuple(found[1:]))


def _translation(preparation: Preparation, line: Line, chosen: Sequence[_Option]) -> Translation:
    """Return the translation of a line that is made of one option for each sentence."""
    tokens = sum(option.candidate.tokens for option in chosen)
    log_probability = sum(option.candidate.log_probability for option in chosen)
    confidence = round(math.exp(log_probability / max(1, tokens)), 4)
    was_stopped = any(option.candidate.was_stopped for option in chosen)
    drafts = [option.draft for option in chosen]
    return finished(preparation, line, drafts, confidence, was_stopped)


def _best_combinations(options: list[list[_Option]]) -> list[tuple[_Option, ...]]:
    """Return the best ways to choose one option for each sentence, by their summed scores.

    There are as many ways as the sentence with the most options has.
    """
    most = max(map(len, options), default=1)
    if most == 1:
        return [tuple(of_sentence[0] for of_sentence in options)]
    ways: list[tuple[float, tuple[_Option, ...]]] = [(0.0, ())]
    for of_sentence in options:
        longer = (
            (score + option.candidate.score, (*way, option))
            for (score, way), option in product(ways, of_sentence)
        )
        ways = heapq.nlargest(most, longer, key=lambda way: way[0])
    return [way for _, way in ways]
