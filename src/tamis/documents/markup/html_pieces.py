"""Read HTML into pieces, and know which of its texts and attributes are to be translated."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from html import unescape
from html.entities import html5
from typing import NamedTuple

from tamis.documents.markup import html_syntax
from tamis.documents.markup.html_syntax import MASK, TEMPLATE_VALUE, Attribute, Token, escaped
from tamis.documents.markup.pieces import Excerpt, Kind, Piece, Run, joined


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


# No sentence goes past a tag of these elements. Any other element may be a part of a sentence.
BLOCKS = _names(
    "address article aside base blockquote body button caption center col colgroup datalist dd "
    "details dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 "
    "h4 h5 h6 head header hgroup hr html iframe legend li link main menu meta nav noframes "
    "noscript ol optgroup option p pre rp rt script section select style summary table tbody td "
    "template textarea tfoot th thead title tr ul xmp"
)
# These elements have no end tag.
VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
# The content of these is not prose.
CODE = _names("code kbd listing math plaintext pre samp script style svg textarea tt var xmp")
# A start tag of one of these ends the open elements that are listed with it. Any block ends a <p>.
ENDS = {
    "li": _names("li"),
    "dt": _names("dt dd"),
    "dd": _names("dt dd"),
    "td": _names("td th"),
    "th": _names("td th"),
    "tr": _names("td th tr"),
    "tbody": _names("td th tr thead tbody"),
    "option": _names("option"),
}
PROSE_ATTRIBUTES = _names("alt aria-description aria-label label placeholder title")
BUTTON_TYPES = _names("button reset submit")
PROSE_META = re.compile(r"(?:og:|twitter:)?(?:description|title|image:alt)|keywords")
# This matches a template, or an entity that a document type may have defined.
_NOT_TEXT = re.compile(rf"{MASK}+|&(?P<entity>[A-Za-z][\w.-]*;)")


class _Element(NamedTuple):
    name: str
    is_translated: bool  # as `translate` says, for the element's attributes
    has_prose: bool  # whether its content is translated too


class HtmlReader:
    """This reads the HTML of one file, which may come in parts, and tracks the open elements."""

    def __init__(self) -> None:
        self._open = [_Element("", is_translated=True, has_prose=True)]
        self._open_by_name: Counter[str] = Counter()

    @property
    def depth(self) -> int:
        """Return the number of open elements."""
        return len(self._open) - 1

    def close_to(self, depth: int) -> None:
        """Close elements until no more than `depth` are open."""
        while self.depth > depth:
            self._close()

    def as_allowed(self, piece: Piece) -> Piece:
        """Return a piece with nothing to translate, if it is in code or under `translate="no"`."""
        if self._open[-1].has_prose:
            return piece
        kind = Kind.KEPT if piece.kind is Kind.TEXT else piece.kind
        return replace(piece, kind=kind, inner=())

    def pieces(self, excerpt: Excerpt) -> Iterator[Piece]:
        """Yield the pieces of an excerpt that is all HTML."""
        html = html_syntax.masked(excerpt.content)
        for token in html_syntax.tokens(html):
            if token.type == "text":
                yield from map(self.as_allowed, _text(excerpt, html, token.start, token.end))
                continue
            piece = excerpt.piece(_kind(token), token.start, token.end, name=token.name)
            if token.type in ("start", "empty"):
                attributes = html_syntax.attributes(html, token)
                if self._start(token, attributes).is_translated:
                    values = _prose_attributes(token.name, attributes)
                    piece = replace(piece, inner=[_value(excerpt, html, one) for one in values])
            elif token.type == "end" and self._open_by_name[token.name]:
                while self._close() != token.name:
                    pass
            yield piece

    def _start(self, tag: Token, attributes: dict[str, Attribute]) -> _Element:
        """Open an element, after closing those whose end its tag implies."""
        if tag.name in BLOCKS:
            while self._open[-1].name == "p" or self._open[-1].name in ENDS.get(tag.name, ()):
                self._close()
        values = {name: attribute.value.lower() for name, attribute in attributes.items()}
        if values.get("translate") in ("yes", ""):
            element = _Element(tag.name, True, tag.name not in ("script", "style"))
        else:
            is_off = values.get("translate") == "no"
            is_off |= "notranslate" in values.get("class", "").split()
            is_translated = self._open[-1].has_prose and not is_off
            element = _Element(tag.name, is_translated, is_translated and tag.name not in CODE)
        if tag.type == "start" and tag.name not in VOID:
            self._open.append(element)
            self._open_by_name[tag.name] += 1
        return element

    def _close(self) -> str:
        name = self._open.pop().name
        self._open_by_name[name] -= 1
        return name


def write_html(pieces: list[Piece]) -> str:
    """Return the HTML for translated pieces."""
    return joined(pieces, escaped)


def template_kind(template: str) -> Kind:
    """Return the kind of piece for a template: a value is like a word, and a statement a border."""
    parts = html_syntax.TEMPLATE.findall(template)
    return Kind.SINGLE if all(map(TEMPLATE_VALUE.match, parts)) else Kind.BORDER


def _kind(token: Token) -> Kind:
    if token.type == "comment":
        return Kind.COMMENT
    if token.type == "other" or token.name in BLOCKS:
        return Kind.BORDER
    if token.name == "br":
        return Kind.BREAK
    if token.type == "empty" or token.name in VOID:
        return Kind.SINGLE
    return Kind.OPEN if token.type == "start" else Kind.CLOSE


def _text(excerpt: Excerpt, html: str, start: int, end: int) -> Iterator[Piece]:
    """Yield the pieces of a text, in which templates and unknown entities are markup."""
    for match in _NOT_TEXT.finditer(html, start, end):
        if match["entity"] not in html5:
            yield from excerpt.texts(start, match.start(), unescape)
            yield excerpt.piece(template_kind(excerpt.content[slice(*match.span())]), *match.span())
            start = match.end()
    yield from excerpt.texts(start, end, unescape)


def _prose_attributes(element: str, attributes: dict[str, Attribute]) -> list[Attribute]:
    values = {name: attribute.value.lower() for name, attribute in attributes.items()}
    names = set(PROSE_ATTRIBUTES)
    if element == "input" and values.get("type") in BUTTON_TYPES:
        names.add("value")
    if element == "meta" and PROSE_META.fullmatch(values.get("name", values.get("property", ""))):
        names.add("content")
    return [attribute for name, attribute in attributes.items() if name in names and values[name]]


def _value(excerpt: Excerpt, html: str, attribute: Attribute) -> Run:
    pieces = list(_text(excerpt, html, attribute.start, attribute.end))
    return Run(pieces, partial(_write_value, quote=attribute.quote))


def _write_value(pieces: list[Piece], quote: str) -> str:
    """Return an attribute's value. One without quotes gets them, since it may now have spaces."""
    value = joined(pieces, partial(escaped, quote=quote or '"'))
    return value if quote else f'"{value}"'
