"""Translate the messages of a PO or XLIFF file, and keep their layout."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from tamis.common.progress import Progress
from tamis.corpus.filling.gettext import fill_catalogue
from tamis.corpus.filling.messages import Filled, Message
from tamis.corpus.filling.xliff import fill_xliff
from tamis.corpus.settings import Languages
from tamis.corpus.spans import TAG
from tamis.corpus.streams import InputFile
from tamis.translation.lines import LineTranslator

# Line breaks, tabs and the gaps between columns, unless they are inside a tag.
LAYOUT = re.compile(rf"{TAG}|(?P<gap>(?<!\s)\s*[\x00-\x1f]\s*| {{2,}})")


def fill(
    file: InputFile,
    translator: LineTranslator,
    domain: str | None,
    seed: int | None,
    report: Callable[[str], None],
) -> Filled:
    def translate(messages: Sequence[Message]) -> list[str]:
        pieces = [_cut(message.text) for message in messages]
        texts = [text for some in pieces for text in some[::2]]
        with Progress("Translating", len(texts)) as progress:
            start = None if seed is None else (seed, 0)
            found = iter(
                translator.translate(texts, [domain] * len(texts), progress.advance, 1, start)
            )
        for message, some in zip(messages, pieces, strict=True):
            translations = [next(found) for _ in some[::2]]
            some[::2] = [each.text for each in translations]
            for note in dict.fromkeys(n for each in translations for n in each.notes(message.line)):
                report(note)
        return list(map("".join, pieces))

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
