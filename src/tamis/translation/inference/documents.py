"""Translate a document of any format, and keep the layout of each of its segments."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice, pairwise

from tamis.corpus.streams import InputFile
from tamis.documents.document import Rendered, Suggestion
from tamis.documents.registry import open_document
from tamis.text.languages import Languages
from tamis.text.spans import TAG
from tamis.translation.inference.translations import WARNINGS
from tamis.translation.inference.translator import line_requests, translate_with_progress
from tamis.translation.model import Request, TranslationModel

# A gap is a line break, a tab, a terminal's colour code or the space between columns, outside tags.
LAYOUT = re.compile(rf"{TAG}|(?P<gap>(?<!\s)\s*(?:\x1b\[[0-9;]*m|[\x00-\x1f])\s*| {{2,}})")


def translate_document(
    file: InputFile, model: TranslationModel, options: Request, report: Callable[[str], None]
) -> Rendered:
    """Return the file with its segments translated. `report` is called with each warning."""
    languages = Languages(model.facts.src, model.facts.target_language(options.domain))
    document = open_document(file, languages)
    segments = document.segments()
    layouts = [_split_at_gaps(segment.text) for segment in segments]
    requests: list[Request] = []
    for segment, (texts, _) in zip(segments, layouts, strict=True):
        with_form = replace(options, form_count=segment.form_count)
        requests += line_requests(texts, with_form, first_number=len(requests))
    remaining = iter(translate_with_progress(model, requests))

    suggestions = []
    for segment, (texts, gaps) in zip(segments, layouts, strict=True):
        translations = list(islice(remaining, len(texts)))
        notes = (note for each in translations for note in each.notes(segment.line))
        for note in dict.fromkeys(notes):
            report(note)
        text = "".join(each.text + gap for each, gap in zip(translations, gaps, strict=True))
        is_guess = any("plural" in each.warnings for each in translations)
        suggestions.append(Suggestion(text, WARNINGS["plural"] if is_guess else ""))

    rendered = document.render(suggestions)
    for line in rendered.refused:
        report(f"Line {line}: this entry is left empty, since its translation broke the format.")
    return rendered


def _split_at_gaps(segment: str) -> tuple[list[str], list[str]]:
    """Return the texts of a segment, and the gap that follows each. The last gap is empty."""
    spans = (found.span() for found in LAYOUT.finditer(segment) if found["gap"])
    edges = [0, *(edge for span in spans for edge in span), len(segment)]
    pieces = [segment[start:end] for start, end in pairwise(edges)]
    return pieces[::2], [*pieces[1::2], ""]
