"""Translate a document, and keep the line breaks, tabs and runs of spaces inside each segment."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from tamis.documents.document import Document, Rendered, Suggestion
from tamis.text.spans import TAG
from tamis.translation.inference.translations import WARNINGS, Translation
from tamis.translation.inference.translator import line_requests, translate_with_progress
from tamis.translation.model import Request, TranslationModel

# A gap is a line break, a tab, a terminal's colour code or a run of two or more spaces. Tags are
# matched too, so that a gap inside a tag is skipped.
LAYOUT = re.compile(rf"{TAG}|(?P<gap>(?<!\s)\s*(?:\x1b\[[0-9;]*m|[\x00-\x1f])\s*| {{2,}})")


class _Layout(NamedTuple):
    """A layout is a segment split at its gaps, such as line breaks and tabs.

    Each text between two gaps is translated as a line of its own.
    """

    texts: list[str]
    gaps: list[str]  # the gap after each text; the last one is ""


def translate_document(
    document: Document, model: TranslationModel, options: Request, report: Callable[[str], None]
) -> Rendered:
    """Return the file with its segments translated.

    `options` has the search, the domain and the glossary for all segments, and its text is ignored.
    `report` is called with each warning.
    """
    segments = document.segments()
    layouts = [_split_at_gaps(segment.text) for segment in segments]
    requests: list[Request] = []
    for segment, layout in zip(segments, layouts, strict=True):
        segment_options = replace(options, form_count=segment.form_count)
        requests += line_requests(layout.texts, segment_options, first_number=len(requests))
    remaining = iter(translate_with_progress(model, requests))

    suggestions = []
    for segment, layout in zip(segments, layouts, strict=True):
        translations = list(islice(remaining, len(layout.texts)))
        notes = [note for translation in translations for note in translation.notes(segment.line)]
        for note in dict.fromkeys(notes):  # each once, in their order
            report(note)
        suggestions.append(_suggestion(translations, layout))

    rendered = document.render(suggestions)
    for line in rendered.refused:
        report(f"Line {line}: this entry is left empty, since its translation broke the format.")
    return rendered


def _split_at_gaps(segment: str) -> _Layout:
    texts = []
    gaps = []
    start = 0
    for match in LAYOUT.finditer(segment):
        if match["gap"]:
            texts.append(segment[start : match.start()])
            gaps.append(match[0])
            start = match.end()
    return _Layout([*texts, segment[start:]], [*gaps, ""])


def _suggestion(translations: list[Translation], layout: _Layout) -> Suggestion:
    """Join the translations of a segment's texts, with the original gaps between them."""
    text = "".join(
        translation.text + gap for translation, gap in zip(translations, layout.gaps, strict=True)
    )
    confidence = min(translation.confidence for translation in translations)
    kinds = dict.fromkeys(kind for translation in translations for kind in translation.warnings)
    return Suggestion(
        text, None if math.isnan(confidence) else confidence, [WARNINGS[kind] for kind in kinds]
    )
