"""Read the text of a Markdown paragraph, heading or cell into pieces."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from markdown_it.common.utils import unescapeAll
from markdown_it.helpers import parseLinkDestination
from markdown_it.token import Token

from tamis.documents.markup.html_pieces import HtmlReader, template_kind
from tamis.documents.markup.markdown_markup import (
    CONTINUATION,
    LINK,
    URL,
    URL_END,
    write_image,
    write_title,
)
from tamis.documents.markup.pieces import Excerpt, Kind, Piece, Run

# GitHub makes a link of a bare URL, and a picture of a name between colons.
_IN_TEXT = re.compile(
    rf"(?P<url>(?:https?://|\bwww\.)(?:[^\s<]*\([^\s<()]*\)|[^\s<]*[^\s<{URL_END}]))"
    r"|(?<![\w:\\]):[a-z][a-z0-9_+-]*:(?!\w)"
)


class InlineReader:
    """This reads one block. Its tags of HTML go to `html`, which knows the elements round it."""

    def __init__(self, excerpt: Excerpt, html: HtmlReader) -> None:
        self._excerpt = excerpt
        self._content = excerpt.content
        self._html = html
        self._closed_names = set(re.findall(r"</([\w-]+)", self._content.lower()))

    def read(self, tokens: Sequence[Token]) -> list[Piece]:
        """Return the pieces for the block's inline tokens."""
        depth = self._html.depth
        pieces = list(self._pieces(tokens, 0, len(self._content)))
        self._html.close_to(depth)  # A tag that a paragraph leaves open ends with it.
        return pieces

    def _pieces(self, tokens: Sequence[Token], origin: int, stop: int) -> Iterator[Piece]:
        """Yield the pieces from `origin`, where the tokens' spans count from, up to `stop`."""
        position = origin
        link_text_start = origin
        for token in tokens:
            if "span" not in token.meta or token.type in ("text", "text_special", "softbreak"):
                continue
            start, end = (origin + offset for offset in self._span(token))
            if token.type == "hardbreak" and self._content[start] == "\n":
                start = position + len(self._content[position:start].rstrip(" "))
            yield from map(self._html.as_allowed, self._text(position, start))
            if token.type == "html_inline":
                yield from self._tag(start, end)
            else:
                yield self._html.as_allowed(self._markup(token, start, end, link_text_start))
            if token.type == "link_open":
                link_text_start = end
            position = end
        yield from map(self._html.as_allowed, self._text(position, stop))

    @staticmethod
    def _span(token: Token) -> tuple[int, int]:
        """Return a token's span. Strong emphasis has noted only the inner one of its two signs."""
        start, end = token.meta["span"]
        return start - (token.type == "strong_open"), end + (token.type == "strong_close")

    def _text(self, start: int, end: int) -> Iterator[Piece]:
        origin = start
        for match in _IN_TEXT.finditer(self._content[start:end]):
            yield from self._excerpt.texts(start, origin + match.start(), unescapeAll)
            start = origin + match.end()
            name = URL if match["url"] else ""
            yield self._excerpt.piece(Kind.SINGLE, origin + match.start(), start, name=name)
        yield from self._excerpt.texts(start, end, unescapeAll)

    def _markup(self, token: Token, start: int, end: int, link_text_start: int) -> Piece:
        piece = partial(self._excerpt.piece, start=start, end=end)
        if token.type == "image":
            return replace(piece(Kind.SINGLE), inner=[self._image(token, start, end)])
        if token.type == "link_close" and token.markup != "autolink":
            return self._link_end(link_text_start, start, end)
        if token.nesting and token.markup != "autolink":
            name = LINK if token.tag == "a" else f"markdown {token.tag}"
            return piece(Kind.OPEN if token.nesting > 0 else Kind.CLOSE, name=name)
        if token.type == "template":
            return piece(template_kind(self._content[start:end]))
        return piece({"hardbreak": Kind.BREAK, "marker": Kind.BORDER}.get(token.type, Kind.SINGLE))

    def _tag(self, start: int, end: int) -> Iterator[Piece]:
        """Yield the piece for a tag. One that is never closed, as in List<int>, is like a word."""
        for piece in self._html.pieces(self._excerpt.part(start, end)):
            is_word = piece.kind is Kind.OPEN and piece.name not in self._closed_names
            yield replace(piece, kind=Kind.SINGLE) if is_word else piece

    def _image(self, token: Token, start: int, end: int) -> Run:
        text_start = start + len("![")
        text_end = text_start + len(token.content)
        opening = self._excerpt.piece(Kind.OPEN, start, text_start, name=LINK)
        description = self._pieces(token.children or [], text_start, text_end)
        return Run([opening, *description, self._link_end(text_start, text_end, end)], write_image)

    def _link_end(self, text_start: int, start: int, end: int) -> Piece:
        """Return the piece for all that follows a link's text, from its closing bracket on."""
        piece = self._excerpt.piece(Kind.CLOSE, start, end, name=LINK)
        if piece.source in ("]", "][]"):
            label = self._excerpt.piece(Kind.TEXT, text_start, start).source
            return replace(piece, label=CONTINUATION.sub(" ", label))
        if not piece.source.startswith("]("):
            return piece
        inside = self._content[start + 2 : end - 1].strip()
        title = inside[parseLinkDestination(inside, 0, len(inside)).pos :].strip()
        if len(title) <= len('""') or title == inside:
            return piece
        title_start = self._content.rindex(title, start, end - 1)
        words = self._excerpt.texts(title_start + 1, title_start + len(title) - 1, unescapeAll)
        return replace(piece, inner=[Run(words, partial(write_title, quotes=title[0] + title[-1]))])
