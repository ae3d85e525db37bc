"""Escape text for Markdown, and respell markup that would not work beside its new neighbours."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from markdown_it.common.utils import normalizeReference

from tamis.documents.markup.pieces import Kind, Piece, joined, new_text

# These are names of pieces. Each has a space, so that no element of HTML has the same name.
LINK = "markdown link"
URL = "markdown url"
EMPHASIS = {"markdown em": "em", "markdown strong": "strong", "markdown s": "del"}
# A bare URL does not end in one of these, so they may follow it.
URL_END = r""".,:;!?"')\]*_~"""
# This is a line end, with the indent and the quotation signs that follow it.
CONTINUATION = re.compile(r"(?:\r\n?|\n)[ \t>]*")

_ENTITY = r"&(?=#?\w+;)"
_BACKSLASH = r"\\(?![^\W_])"
# Each of these matches signs that could be read as markup.
INLINE_SIGNS = (
    _BACKSLASH,
    _ENTITY,
    r"(?<! )\*|\*(?! )",
    r"(?<![^\W_])_|_(?![^\W_])",
    "`",
    "~",
    r"[\[\]]",
    r"<(?! )",
    r"\$",
    r"\{",
)
SIGNS = (
    *INLINE_SIGNS,
    r"\|",
    r"^[-+*>#=:(!?]",  # the start of a block, or a sign that would join the markup before it
    r"[!#]$",
    r"(?<=\d)[.)](?= |$)",  # the number of a list's item
    r":(?=//|[\w+-]+:)|(?<=www)\.",  # a bare URL, or the name of a picture
)


def escaped(text: str, signs: tuple[str, ...]) -> str:
    """Return a text with a backslash before each match of these patterns."""
    return re.sub("|".join(signs), r"\\\g<0>", text) if signs else text


def write_title(pieces: list[Piece], quotes: str) -> str:
    """Return the source for a link's title, which stands between these two quotes."""
    return joined(pieces, partial(escaped, signs=(_BACKSLASH, _ENTITY, f"[{quotes}]")))


def write_image(pieces: list[Piece]) -> str:
    """Return the source for an image, with its description."""
    return joined(with_labels(with_spaces_mended(pieces)), partial(escaped, signs=INLINE_SIGNS))


def with_labels(pieces: list[Piece], always: bool = False) -> list[Piece]:
    """Give a link such as [text] its label, as in [texte][text], if its text no longer is that."""
    result = list(pieces)
    text_start = 0
    for place, piece in enumerate(pieces):
        if piece.name == LINK and piece.kind is Kind.OPEN:
            text_start = place + 1
        elif piece.label:
            text = joined(pieces[text_start:place], str)
            if always or normalizeReference(text) != normalizeReference(piece.label):
                result[place] = replace(piece, source=f"][{piece.label}]")
    return result


def with_spaces_mended(pieces: list[Piece]) -> list[Piece]:
    """Move spaces out of the ends of emphasis, and put one between a bare URL and the next word."""
    result: list[Piece] = []
    for piece in _moved_out_of_emphasis(pieces, lambda text, outside: re.match(r"\s*", text)):
        if result and result[-1].name == URL and not re.match(rf"[{URL_END}]*(\s|$)", piece.text):
            result.append(new_text(" "))
        result.append(piece)
    return result


def with_asterisks(pieces: list[Piece]) -> list[Piece]:
    """Respell emphasis to work inside a word, as in `**mot** :suite` for `__mot :__suite`."""

    def signs_beside_word(text: str, outside: str) -> re.Match[str] | None:
        return re.match(r"[\W_]*", text) if outside.isalnum() else None

    return [
        replace(piece, source=piece.source.replace("_", "*")) if piece.name in EMPHASIS else piece
        for piece in _moved_out_of_emphasis(pieces, signs_beside_word)
    ]


def with_html_emphasis(pieces: list[Piece]) -> list[Piece]:
    """Respell emphasis as HTML, which works anywhere."""
    return [
        replace(piece, source=f"<{'/' * (piece.kind is Kind.CLOSE)}{EMPHASIS[piece.name]}>")
        if piece.name in EMPHASIS
        else piece
        for piece in pieces
    ]


# Given the text inside one end of emphasis, read inwards, and the character outside that end, this
# matches what must move out.
Edge = Callable[[str, str], re.Match[str] | None]


def _moved_out_of_emphasis(pieces: list[Piece], edge: Edge) -> list[Piece]:
    """Move characters out of both ends of emphasis. A closing end is an opening one in a mirror."""
    opened = list(_moved_before(Kind.OPEN, pieces, edge))
    return _mirrored(list(_moved_before(Kind.CLOSE, _mirrored(opened), edge)))


def _mirrored(pieces: list[Piece]) -> list[Piece]:
    return [replace(piece, text=piece.text[::-1]) for piece in reversed(pieces)]


def _moved_before(kind: Kind, pieces: list[Piece], edge: Edge) -> Iterator[Piece]:
    """Yield the pieces, with the edge of a new text moved before the emphasis that it follows."""
    signs: list[Piece] = []
    outside = ""
    for piece in pieces:
        if piece.name in EMPHASIS and piece.kind is kind:
            signs.append(piece)
            continue
        moved = edge(piece.text, outside) if signs and piece.kind is Kind.NEW else None
        if moved and moved[0]:
            yield new_text(moved[0])
            piece = new_text(piece.text[moved.end() :])
        yield from signs
        signs = []
        outside = piece.text[-1:]
        if piece.text or piece.source:
            yield piece
    yield from signs
