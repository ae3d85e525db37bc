"""Translate a document, and keep the line breaks, tabs and runs of spaces inside each segment."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from tamis.documents.document import Document, Rendered, Segment, Suggestion
from tamis.text.markup import COLOUR_CODE
from tamis.text.spans import SPAN, compiled
from tamis.text.wrapping import split_like
from tamis.translation.inference.prose_warnings import with_all_warnings
from tamis.translation.inference.spelling import normalised, with_plain_spaces
from tamis.translation.inference.translations import ALWAYS_REPORTED, WARNINGS, Translation
from tamis.translation.inference.translator import line_requests, translate_with_progress
from tamis.translation.model import Request, TranslationModel

# A gap is a control character, such as a line break or a tab, or a run of two or more spaces. Spans
# are matched too, so that a gap inside one is skipped.
LAYOUT = compiled(rf"{SPAN}|{COLOUR_CODE}|(?P<gap>(?<!\s)\s*[\x00-\x1a\x1c-\x1f]\s*| {{2,}})")
# A line break before a word in lower case only wraps the text, if it follows a long line or is in a
# full sentence. Otherwise it may part the items of a list.
MIN_WRAPPED_LENGTH = 30
# At most this many lines are named in the note about doubtful prose.
MAX_NAMED_LINES = 20


class _Passage(NamedTuple):
    """A passage is a part of a segment that is translated as one line."""

    rows: list[str]  # several, if it is wrapped
    gap: str  # what follows it in the segment

    @property
    def text(self) -> str:
        return " ".join(self.rows)

    def laid_out(self, translation: str) -> str:
        """Return a translation wrapped as the passage is, with the gap after it."""
        if translation == with_plain_spaces(normalised(self.text)):
            rows = self.rows  # Text that needs no translation keeps even its no-break spaces.
        elif len(self.rows) > 1:
            rows = [row for row in split_like(translation, self.rows) if row]
        else:
            rows = [translation]
        return "\n".join(rows) + self.gap


def translate_document(
    document: Document, model: TranslationModel, options: Request, report: Callable[[str], None]
) -> Rendered:
    """Return the file with its segments translated.

    `options` has the search, the domain and the glossary for all segments, and its text is ignored.
    `report` is called with each warning.
    """
    segments = document.segments()
    passages_by_segment = [_passages_of(segment.text) for segment in segments]
    requests: list[Request] = []
    for segment, passages in zip(segments, passages_by_segment, strict=True):
        segment_options = replace(options, form_count=segment.form_count)
        texts = [passage.text for passage in passages]
        requests += line_requests(texts, segment_options, first_number=len(requests))
    translations = translate_with_progress(model, requests)
    sources = [request.text for request in requests]
    remaining = iter(with_all_warnings(sources, translations, model, options.glossary))

    suggestions = []
    doubtful = []
    for segment, passages in zip(segments, passages_by_segment, strict=True):
        whole = _joined(list(islice(remaining, len(passages))), passages)
        for note in whole.notes(segment.line):
            report(note)
        if set(whole.warnings).difference(ALWAYS_REPORTED):
            doubtful.append(segment)
        confidence = None if math.isnan(whole.confidence) else whole.confidence
        suggestions.append(
            Suggestion(whole.text, confidence, [WARNINGS[kind] for kind in whole.warnings])
        )

    rendered = document.render(suggestions)
    for line in rendered.refused:
        report(f"Line {line}: this text is not translated, since its translation broke the format.")
    if doubtful:
        report(_note_on_prose(doubtful, len(segments)))
    return rendered


def _passages_of(segment: str) -> list[_Passage]:
    """Split a segment at its gaps, but not at a line break in the middle of a sentence."""
    is_sentence = segment.rstrip().endswith((".", "?", "!"))
    passages = []
    rows: list[str] = []
    start = 0
    for match in LAYOUT.finditer(segment):
        if not match["gap"]:
            continue
        rows.append(segment[start : match.start()])
        start = match.end()
        is_running_text = len(rows[-1]) >= MIN_WRAPPED_LENGTH or is_sentence
        is_in_a_sentence = (
            re.match(r"[\w,]", rows[-1][-1:]) and segment[start : start + 1].islower()
        )
        if not (match[0] == "\n" and is_running_text and is_in_a_sentence):
            passages.append(_Passage(rows, match[0]))
            rows = []
    return [*passages, _Passage([*rows, segment[start:]], "")]


def _joined(translations: Sequence[Translation], passages: Sequence[_Passage]) -> Translation:
    """Return a segment's translation, with the lowest confidence and all warnings of its parts."""
    text = "".join(
        passage.laid_out(translation.text)
        for translation, passage in zip(translations, passages, strict=True)
    )
    confidences = [translation.confidence for translation in translations]
    kinds = dict.fromkeys(kind for translation in translations for kind in translation.warnings)
    # A model without probabilities gives NaN, which sorts before every number here.
    lowest = min(confidences, key=lambda confidence: -1 if math.isnan(confidence) else confidence)
    return Translation(text, lowest, tuple(kinds))


def _note_on_prose(doubtful: Sequence[Segment], total: int) -> str:
    """Return one note for all segments whose prose may be poor, since they can be many."""
    lines = list(dict.fromkeys(segment.line for segment in doubtful))
    named = ", ".join(map(str, lines[:MAX_NAMED_LINES]))
    more = " and others" if len(lines) > MAX_NAMED_LINES else ""
    return (
        f"{len(doubtful):,} of {total:,} texts may have dropped, invented or untranslated words. "
        f"Check these lines of the source: {named}{more}."
    )
