"""Write a translated block of Markdown with as few escapes as keep its meaning.

Whether a sign is markup depends on all that is round it, so the parser is the judge: a spelling is
good if it is read back as the pieces that it was written from.
"""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

from markdown_it.token import Token
from markdown_it.utils import EnvType

from tamis.documents.markup.html_pieces import HtmlReader
from tamis.documents.markup.markdown_markup import (
    CONTINUATION,
    SIGNS,
    escaped,
    with_asterisks,
    with_html_emphasis,
    with_labels,
    with_spaces_mended,
)
from tamis.documents.markup.markdown_pieces import InlineReader
from tamis.documents.markup.markdown_syntax import Block, blocks, parse
from tamis.documents.markup.pieces import Kind, Piece, joined, new_text

# A frame is the smallest file with a block of some kind, whose text goes in place of the braces.
PARAGRAPH = "{}"
HEADING = "# {}"
UNDERLINED_HEADINGS = {"=": "{}\n===", "-": "{}\n---"}
CELL = "|a|\n|-|\n|{}|"
CELL_AT_LINE_START = "|a|\n|-|\n{}|"
# Text with only these characters is no markup, wherever it stands.
_PLAIN = re.compile(r"[^\W\d_](?:[^\W_]|[ ,;'’?-]|\.(?!\S))*")


class BlockWriter:
    """This writes the text of one paragraph, heading or cell."""

    def __init__(self, block: Block, definitions: EnvType) -> None:
        self._frame = _frame(block)
        self._definitions = definitions

    def __call__(self, pieces: list[Piece]) -> str | None:
        """Return the source for translated pieces, or None if no spelling is read back as them."""
        if len(pieces) == 1 and _PLAIN.fullmatch(pieces[0].text):
            return pieces[0].text
        if self._frame in (CELL, CELL_AT_LINE_START):
            pieces = [replace(p, source=re.sub(r"(?<!\\)\|", r"\\|", p.source)) for p in pieces]
        for spelling in _spellings(pieces):
            signs = self._signs_to_escape(spelling)
            if signs is not None:
                return joined(spelling, partial(escaped, signs=signs))
        return None

    def _signs_to_escape(self, pieces: list[Piece]) -> tuple[str, ...] | None:
        """Return the patterns of the signs that need a backslash, or None if no escapes will do."""
        texts = [piece.text for piece in pieces if piece.kind is Kind.NEW]
        signs = tuple(sign for sign in SIGNS if any(re.search(sign, text) for text in texts))
        if self._reads_back(pieces, ()):
            return ()
        if not self._reads_back(pieces, signs):
            return None
        for sign in signs:
            others = tuple(other for other in signs if other != sign)
            if others and self._reads_back(pieces, others):
                signs = others
        return signs

    def _reads_back(self, pieces: list[Piece], signs: tuple[str, ...]) -> bool:
        pieces = [replace(piece, source=CONTINUATION.sub("\n", piece.source)) for piece in pieces]
        text = joined(pieces, partial(escaped, signs=signs))
        if re.fullmatch(r"[-*_ ]+", text):
            return False  # After the dash of a list's item, this could be a rule.
        source = self._frame.format(text)
        tokens = parse(source, ChainMap({}, self._definitions))
        if _types(tokens) != _types(parse(self._frame.format("a"), {})):
            return False
        found = list(blocks(source, tokens))
        if not found:
            return False
        read = InlineReader(found[-1].excerpt, HtmlReader()).read(found[-1].token.children or [])
        return _meaning(read) == _meaning(pieces)


def _frame(block: Block) -> str:
    assert block.parent
    if block.parent.type == "paragraph_open":
        return PARAGRAPH
    if block.parent.type == "heading_open":
        return UNDERLINED_HEADINGS.get(block.parent.markup, HEADING)
    position = block.excerpt.offset(0)
    while position and block.excerpt.source[position - 1] in " \t":
        position -= 1
    return CELL if block.excerpt.source.endswith("|", 0, position) else CELL_AT_LINE_START


def _spellings(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """Yield ways to write the pieces, starting with the closest to the file's own."""
    pieces = with_spaces_mended(pieces)
    yield _tidied(with_labels(pieces))
    pieces = with_labels(pieces, always=True)
    yield _tidied(with_asterisks(pieces))
    yield _tidied(with_html_emphasis(pieces))


def _tidied(pieces: list[Piece]) -> list[Piece]:
    """Join new texts that stand side by side, and drop their spaces at the ends of a line."""
    result: list[Piece] = []
    for is_new, group in groupby(pieces, lambda piece: piece.kind is Kind.NEW):
        if is_new:
            text = re.sub(" +", " ", "".join(piece.text for piece in group))
            starts_line = not result or result[-1].kind is Kind.BREAK
            result.append(new_text(text.lstrip() if starts_line else text))
        else:
            result += group
    if result[-1].kind is Kind.NEW:
        result[-1] = new_text(result[-1].text.rstrip())
    return result


def _types(tokens: list[Token]) -> list[str]:
    return [token.type for token in tokens]


def _meaning(pieces: Iterable[Piece]) -> tuple[str, list[str]]:
    """Return the text with a NUL for each piece of markup, and the markup. Spaces do not count."""
    text = []
    markup = []
    for piece in pieces:
        if piece.kind in (Kind.TEXT, Kind.KEPT, Kind.NEW):
            text += piece.text.split()
        else:
            text.append("\0")
            markup.append("".join(piece.source.split()))
    return "".join(text), sorted(markup)
