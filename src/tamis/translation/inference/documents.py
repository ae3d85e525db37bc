"""Translate the messages of a PO or XLIFF file, and keep their layout."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from tamis.common.progress import Progress
from tamis.corpus.streams import InputFile
from tamis.documents.document import Filled, Message, Suggestion
from tamis.documents.gettext import fill_catalogue
from tamis.documents.xliff import fill_xliff
from tamis.text.languages import Languages
from tamis.text.spans import TAG
from tamis.translation.inference.translations import WARNINGS
from tamis.translation.inference.translator import LineTranslator

# Line breaks, tabs, a terminal's colour codes and the gaps between columns, outside tags.
LAYOUT = re.compile(rf"{TAG}|(?P<gap>(?<!\s)\s*(?:\x1b\[[0-9;]*m|[\x00-\x1f])\s*| {{2,}})")


def fill(
    file: InputFile,
    translator: LineTranslator,
    domain: str | None,
    seed: int | None,
    report: Callable[[str], None],
) -> Filled:
    def translate(messages: Sequence[Message]) -> list[Suggestion]:
        pieces = [_cut(message.text) for message in messages]
        texts = [text for some in pieces for text in some[::2]]
        counts = [
            each.form_count for each, some in zip(messages, pieces, strict=True) for _ in some[::2]
        ]
        with Progress("Translating", len(texts)) as progress:
            start = None if seed is None else (seed, 0)
            domains = [domain] * len(texts)
            found = iter(translator.translate(texts, domains, progress.advance, 1, start, counts))

        suggestions = []
        for message, some in zip(messages, pieces, strict=True):
            translations = [next(found) for _ in some[::2]]
            some[::2] = [each.text for each in translations]
            for note in dict.fromkeys(n for each in translations for n in each.notes(message.line)):
                report(note)
            is_guess = any("plural" in each.warnings for each in translations)
            suggestions.append(Suggestion("".join(some), WARNINGS["plural"] if is_guess else ""))
        return suggestions

    languages = Languages(translator.config.src, translator.config.target_language(domain))
    filler = fill_catalogue if file.extension in ("po", "pot") else fill_xliff
    filled = filler(file, languages, translate)
    for line in filled.refused:
        report(f"Line {line}: this entry is left empty, since its translation broke the format.")
    return filled


def _cut(message: str) -> list[str]:
    """Texts, with a gap between each two."""
    gaps = (found.span() for found in LAYOUT.finditer(message) if found["gap"])
    edges = [0, *(edge for gap in gaps for edge in gap), len(message)]
    return [message[start:end] for start, end in pairwise(edges)]
