"""Find everything in a line that a translation copies, each with its kind.

The spans of `spans.py`, `icu.py` and `markup.py` are found first. `prose.py` then decides on all
the rest.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import regex

from tamis.text import icu, prose, spans
from tamis.text.markup import COLOUR_CODE, INNER_MARKUP, OUTER_MARKUP
from tamis.text.prose import Alphabet

# "syntax" is a part of an ICU message's frame. A "picture" is no part of a sentence's grammar.
Kind = spans.Kind | Literal["code", "picture", "syntax"]

# Angle brackets hold together what is in them, as in a comment, a template's code, or a tag that
# `spans.TAG` does not know. A name between colons, such as :smile:, is found with them.
_ENCLOSED = re.compile(
    r"<!--.{0,1000}?-->|<([%?]).{0,1000}?\1>|(?<![\w:]):[a-z_]+:(?![\w:])"
    r"|(?P<tag></?[A-Za-z][\w:.-]*\s(?:[^<>]|<[^<>]*>){0,1000}(?<!\s)>)"
)
# Like placeholders, these end by themselves, so the words that touch them stay prose. They are a
# character's entity, an escaped line break, the start of a path with spaces, a task list's box, a
# name in square brackets inside a sentence, and $1, which is seldom an amount.
_FURTHER_VALUES = re.compile(
    rf"{spans.ENTITY}|(?<!:)\\[nrt]|[A-Za-z]:(?:\\[^\\\s]+(?: [A-Z0-9(][^\\\s:]*){{0,3}}(?=\\))+"
    r"(?:\\[\w.-]*\w)?|(?<!\S)\[[ xX]\](?=\s)"
    r"|(?<=\s)\[(?:[a-z]+|[A-Z]+)\](?![(\[:])|\$[1-9](?!\w|[.,]\d)"
)
# Markup of one kind is found up to this depth.
_DEEPEST_MARKUP = 4
_COLOUR_CODE = re.compile(COLOUR_CODE)
_MIGHT_HAVE_CODE = regex.compile(prose.MIGHT_HAVE_CODE)
# The contents of these HTML elements are for machines.
_CODE_ELEMENTS = ("code", "kbd", "samp", "tt", "var", "script", "style")
_MASKS = re.compile(f"[{prose.BORDER}-{prose.CLOSING}]")
_PLAIN_TEXT = re.compile(r"[^\W_]")


@dataclass(eq=False)
class Found:
    """This is one span of a line."""

    start: int
    end: int
    kind: Kind
    # This is True for a closing tag, and False for an opening one. It is None for a tag without
    # content such as <br>, and for all other spans.
    closes: bool | None = None
    partner: "Found | None" = field(default=None, repr=False)  # an opening tag's closing tag


class _Masked:
    """This is a line in which the spans that are found so far are masked, as `prose.py` expects."""

    def __init__(self, text: str) -> None:
        self.text = _MASKS.sub(" ", text)
        self.spans: list[Found] = []

    def add(self, found: list[Found]) -> None:
        """Mask these spans, which must not overlap each other. They may cover earlier spans."""
        if not found:
            return
        self.spans = found + self.spans  # Of two with the same offsets, the later one counts.
        characters = list(self.text)
        for span in found:
            characters[span.start : span.end] = _mask_of(span) * (span.end - span.start)
        self.text = "".join(characters)

    def add_markup(self, patterns: tuple[re.Pattern[str], ...]) -> None:
        """Add the pairs that the patterns match. Each is tried again, since its pairs may nest."""
        for pattern in patterns:
            for _ in range(_DEEPEST_MARKUP):
                found = []
                for match in pattern.finditer(self.text):
                    closing = Found(*match.span("closing"), "tag", closes=True)
                    found += [Found(*match.span("opening"), "tag", False, closing), closing]
                if not found:
                    break
                self.add(found)

    def outermost(self) -> list[Found]:
        """Return the spans that no other span covers, from left to right."""
        outermost: list[Found] = []
        for span in sorted(self.spans, key=lambda span: (span.start, -span.end)):
            if not outermost or span.start >= outermost[-1].end:
                outermost.append(span)
            else:
                outermost[-1].end = max(outermost[-1].end, span.end)
        return outermost


def _mask_of(span: Found) -> str:
    if span.closes is not None:
        return prose.CLOSING if span.closes else prose.OPENING
    return prose.BORDER if span.kind in ("syntax", "picture") else prose.VALUE


def find_all(
    text: str,
    alphabet: Alphabet | None = None,
    is_spared: Callable[[int, int], bool] = lambda start, end: False,
) -> list[Found]:
    """Return the spans of a line, from left to right.

    A code stays prose if `is_spared` is true of its offsets, as it is for a glossary's term.
    """
    if not _MIGHT_HAVE_CODE.search(text) and (not alphabet or prose.is_in_alphabet(text, alphabet)):
        return []
    masked = _Masked(text)
    masked.add(
        [
            Found(part.start, part.end, "placeholder" if part.kind == "count" else "syntax")
            for part in icu.frame_of(text)
        ]
    )
    _add_named_spans(masked, text)
    masked.add(
        [
            Found(code.start, code.end, "picture" if code.is_picture else "code")
            for code in prose.find_codes(masked.text, alphabet)
            if not is_spared(code.start, code.end)
        ]
    )
    masked.add(_elements_without_prose(masked, text))
    return _with_neighbours_joined(masked.outermost(), text)


def _add_named_spans(masked: _Masked, text: str) -> None:
    """Add the placeholders, tags, addresses and markup of a line."""
    masked.add_markup(OUTER_MARKUP)
    masked.add([Found(*code.span(), "picture") for code in _COLOUR_CODE.finditer(masked.text)])
    named = [
        Found(*match.span(), "tag" if match["tag"] else "code")
        for match in _ENCLOSED.finditer(masked.text)
    ]
    masked.add(named)
    more = [
        Found(span.start, span.start + len(span.text), span.kind)
        for span in spans.find_spans(masked.text)
    ]
    masked.add(more)
    # The tags are masked again once it is known which of them open or close an element.
    tags = [span for span in masked.outermost() if span.kind == "tag" and span.closes is None]
    _pair_tags(tags, text)
    masked.add(tags)
    masked.add([Found(*match.span(), "code") for match in _FURTHER_VALUES.finditer(masked.text)])
    masked.add_markup(INNER_MARKUP)


def _pair_tags(tags: list[Found], text: str) -> None:
    """Say of each tag whether it opens or closes an element, and give opening tags their partners.

    A line break becomes a picture. Any other tag may stand for a word, as <file> and <x/> do.
    """
    written = [text[tag.start : tag.end] for tag in tags]
    open_tags: dict[str, list[Found]] = {}
    for tag, name in zip(tags, spans.tag_names(written, written), strict=True):
        if name in ("br/", "hr/"):
            tag.kind = "picture"
        elif name.startswith("/"):
            tag.closes = True
            if waiting := open_tags.get(name[1:]):
                waiting.pop().partner = tag
        elif name and not name.endswith("/"):
            tag.closes = False
            open_tags.setdefault(name, []).append(tag)


def _elements_without_prose(masked: _Masked, text: str) -> list[Found]:
    """Return a code for each element that has nothing to translate.

    That is an element with no word, as in `<b>%s</b>`, an element for code, and each element of a
    combination of keys, as in `<b>Ctrl</b>+<b>C</b>`.
    """
    elements: list[Found] = []
    for tag in masked.outermost():
        closing = tag.partner
        if not closing or (elements and tag.start < elements[-1].end):
            continue
        name = text[tag.start + 1 : tag.end - 1].partition(" ")[0].lower()
        has_words = _PLAIN_TEXT.search(masked.text, tag.end, closing.start)
        has_spaces = masked.text.find(" ", tag.end, closing.start) >= 0
        is_key = not has_spaces and (
            text.endswith("+", 0, tag.start) or text.startswith("+", closing.end)
        )
        if name in _CODE_ELEMENTS or is_key or not has_words:
            elements.append(Found(tag.start, closing.end, "code"))
    return elements


def _with_neighbours_joined(found: list[Found], text: str) -> list[Found]:
    """Join codes and placeholders that touch, and codes that only a space parts."""
    joined: list[Found] = []
    for span in found:
        last = joined[-1] if joined else span
        kinds = {last.kind, span.kind}
        is_touching = last.end == span.start and kinds <= {"code", "placeholder"}
        if is_touching or (kinds == {"code"} and text[last.end : span.start] == " "):
            last.end = span.end
            last.kind = "code"
        else:
            joined.append(span)
    return joined


def without_spans(text: str, alphabet: Alphabet | None = None) -> str:
    """Return a line's prose, with a space in place of each span."""
    between_spans = []
    end = 0
    for span in find_all(text, alphabet):
        between_spans.append(text[end : span.start])
        end = span.end
    return " ".join(" ".join([*between_spans, text[end:]]).split())
