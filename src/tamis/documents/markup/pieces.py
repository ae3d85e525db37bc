"""Cut marked-up text into pieces, which together are its source, character for character.

Markdown and HTML are both read into these pieces, so that one piece of code finds their prose.
"""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

# Both formats show a run of these as one space. A no-break space is not among them.
SPACES = re.compile(r"[\x00-\x20]+")
LINE_END = re.compile(r"\r\n?|\n")


class Kind(Enum):
    """This says what a piece is to a translation."""

    TEXT = auto()  # text of the file, which may be translated
    KEPT = auto()  # text of the file that stays, such as that of a <code> element
    NEW = auto()  # text of a translation, which is not yet escaped
    BREAK = auto()  # a hard line break
    SINGLE = auto()  # markup that takes the place of a word, as code does
    COMMENT = auto()
    OPEN = auto()  # the start of markup that goes round words
    CLOSE = auto()
    BORDER = auto()  # markup that no sentence goes past, such as <p>


@dataclass(frozen=True, slots=True)
class Piece:
    """A piece is a stretch of text, or one bit of markup."""

    kind: Kind
    start: int  # the offset in the file
    source: str  # as the file has it
    text: str = ""  # for text, the characters that a reader sees
    name: str = ""  # what an opening and a closing piece have in common
    inner: Sequence["Run"] = ()  # the texts inside markup, such as an image's description
    label: str = ""  # for the end of a Markdown link whose text is also its label, that label

    @property
    def is_space(self) -> bool:
        """Say whether this is text with nothing in it but white space."""
        return self.kind is Kind.TEXT and not self.text.strip()


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """A run is a row of pieces that are written together, such as a Markdown paragraph."""

    pieces: Sequence[Piece]
    # This returns the source for the pieces once they are translated, or None if the format cannot
    # express them.
    write: Callable[[list[Piece]], str | None]

    @property
    def start(self) -> int:
        return self.pieces[0].start

    @property
    def end(self) -> int:
        return self.pieces[-1].start + len(self.pieces[-1].source)


class Excerpt:
    """An excerpt is a part of a file as a parser sees it, such as a quotation without its `>`.

    Each anchor is an offset in `content` and the matching offset in `source`. From one anchor up to
    the next, the two texts are the same.
    """

    def __init__(self, source: str, content: str, anchors: Sequence[tuple[int, int]]) -> None:
        self.source = source
        self.content = content
        self._anchors = anchors
        self._content_offsets = [in_content for in_content, _ in anchors]

    def offset(self, position: int) -> int:
        """Return the offset in the source of a position in the content."""
        in_content, in_source = self._anchors[max(bisect(self._content_offsets, position) - 1, 0)]
        return in_source + max(position - in_content, 0)

    def part(self, start: int, end: int) -> "Excerpt":
        """Return the excerpt between two positions in the content."""
        inside = slice(bisect(self._content_offsets, start), bisect(self._content_offsets, end))
        anchors = [(position - start, offset) for position, offset in self._anchors[inside]]
        return Excerpt(self.source, self.content[start:end], [(0, self.offset(start)), *anchors])

    def piece(self, kind: Kind, start: int, end: int, text: str = "", name: str = "") -> Piece:
        """Return the piece between two positions in the content."""
        offset = self.offset(start)
        return Piece(kind, offset, self.source[offset : self.offset(end)], text, name)

    def texts(self, start: int, end: int, decode: Callable[[str], str]) -> list[Piece]:
        """Return the pieces of a text. The white space at each of its ends is a piece by itself."""
        text = self.content[start:end]
        words_start = end - len(text.lstrip())
        words_end = words_start + len(text.strip())
        return [
            self.piece(Kind.TEXT, left, right, SPACES.sub(" ", decode(self.content[left:right])))
            for left, right in ((start, words_start), (words_start, words_end), (words_end, end))
            if left < right
        ]


def new_text(text: str) -> Piece:
    """Return a piece for a translation's text, which has no place in the file."""
    return Piece(Kind.NEW, -1, "", text)


def joined(pieces: Iterable[Piece], escape: Callable[[str], str]) -> str:
    """Return the source of these pieces, with `escape` applied to the new text."""
    return "".join(
        escape(piece.text) if piece.kind is Kind.NEW else piece.source for piece in pieces
    )


def spliced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Return a text with edits made. Each edit is a start, an end, and what goes between them."""
    parts = []
    position = 0
    for start, end, replacement in sorted(edits):
        parts += [text[position:start], replacement]
        position = end
    return "".join([*parts, text[position:]])
