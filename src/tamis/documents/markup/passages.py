"""Find the passages of prose in a row of pieces, and turn their translations into pieces."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from tamis.documents.inline_tags import InlineTags
from tamis.documents.markup.pieces import SPACES, Kind, Piece, new_text

LETTER = re.compile(r"[^\W\d_]")


class Passage:
    """A passage is a stretch of pieces that is translated as one segment.

    `places` has their indices in the row. `text` is the segment, with tags in place of markup.
    """

    def __init__(self, row: "Row", places: range) -> None:
        self.places = places
        self.start = row.pieces[places.start].start
        self._tags = InlineTags("".join(row.pieces[place].text for place in places))
        self._places_by_tag: dict[str, range] = {}
        self._breaks: list[range] = []

        parts = []
        closing_tags: dict[int, str] = {}
        for group in row.groups(places):
            first = row.pieces[group.start]
            if first.kind in (Kind.TEXT, Kind.BREAK):
                parts.append(self._text_or_break(row, group))
                continue
            if first.kind is Kind.CLOSE:
                tag = closing_tags[group.start]
            elif first.kind is Kind.OPEN and len(group) == 1:
                tag, closing_tags[row.partners[group.start]] = self._tags.pair("", "")
            else:
                tag = self._tags.single("")
            self._places_by_tag[tag] = group
            parts.append(tag)
        self.text = re.sub(" {2,}", " ", "".join(parts))

    def translated(self, translation: str, pieces: Sequence[Piece]) -> list[Piece] | None:
        """Return a translation's pieces, with its markup taken from `pieces`, the whole row.

        Return None if the translation has no text, or has damaged the tags or lost a line break.
        """
        lines = translation.strip().split("\n", len(self._breaks))
        if len(lines) <= len(self._breaks) or not self._keeps_tags(translation):
            return None
        result: list[Piece] = []
        for line, line_break in zip(lines, [*self._breaks, range(0)], strict=True):
            for part in self._tags.split(SPACES.sub(" ", line).strip(" ")):
                if part in self._places_by_tag:
                    result += [pieces[place] for place in self._places_by_tag[part]]
                else:
                    result.append(new_text(part))
            result += [pieces[place] for place in line_break]
        has_text = any(piece.kind is Kind.NEW and piece.text.strip() for piece in result)
        return result if has_text else None

    def _text_or_break(self, row: "Row", group: range) -> str:
        if any(row.pieces[place].kind is Kind.BREAK for place in group):
            self._breaks.append(group)
            return "\n"
        return "".join(row.pieces[place].text for place in group)

    def _keeps_tags(self, translation: str) -> bool:
        """Say whether a translation has each tag once, with its pairs properly nested."""
        tags = [part for part in self._tags.split(translation) if part in self._places_by_tag]
        open_tags: list[str] = []
        for tag in tags:
            if tag.startswith("</"):
                if not open_tags or open_tags.pop() != tag.replace("/", ""):
                    return False
            elif not tag.endswith("/>"):
                open_tags.append(tag)
        return sorted(tags) == sorted(self._places_by_tag)


class Row:
    """This is a row of pieces, with each opening piece matched to its closing one."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.partners = _partners(pieces)
        has_letters = (
            piece.kind is Kind.TEXT and bool(LETTER.search(piece.text)) for piece in pieces
        )
        self._prose_before = list(accumulate(has_letters, initial=0))

    def passages(self) -> list[Passage]:
        """Return the passages, in the order of the row.

        Where all the words are inside pairs, as in a menu of links, each pair stands by itself.
        """
        passages = []
        stretches = list(self._between_borders())
        while stretches:
            items = list(self._items(stretches.pop()))
            with_prose = [item for item in items if self._has_prose(item)]
            if any(len(item) == 1 for item in with_prose):
                visible = [item for item in items if not self._is_blank(item)]
                passages.append(Passage(self, range(visible[0].start, visible[-1].stop)))
            else:
                stretches += [pair[1:-1] for pair in with_prose]
        return sorted(passages, key=lambda passage: passage.start)

    def groups(self, places: range) -> Iterator[range]:
        """Yield a stretch piece by piece, except for two groups that a model sees as one thing.

        One is a pair with no prose inside. The other is a run of white space and line breaks.
        """
        start = places.start
        while start < places.stop:
            stop = start + 1
            if start in self.partners and not self._has_prose(range(start, self.partners[start])):
                stop = self.partners[start] + 1
            elif self._is_gap(start):
                while stop < places.stop and self._is_gap(stop):
                    stop += 1
            yield range(start, stop)
            start = stop

    def _between_borders(self) -> Iterator[range]:
        """Yield the stretches between borders. A tag without its partner is a border too."""
        paired = {*self.partners, *self.partners.values()}

        def is_border(place: int) -> bool:
            kind = self.pieces[place].kind
            return kind in (Kind.BORDER, Kind.OPEN, Kind.CLOSE) and place not in paired

        for are_borders, group in groupby(range(len(self.pieces)), is_border):
            if not are_borders:
                places = list(group)
                yield range(places[0], places[-1] + 1)

    def _items(self, places: range) -> Iterator[range]:
        """Yield the outermost pairs of a stretch, and each piece that is outside them."""
        start = places.start
        while start < places.stop:
            stop = self.partners.get(start, start) + 1
            yield range(start, stop)
            start = stop

    def _has_prose(self, places: range) -> bool:
        return self._prose_before[places.stop] > self._prose_before[places.start]

    def _is_gap(self, place: int) -> bool:
        return self.pieces[place].is_space or self.pieces[place].kind is Kind.BREAK

    def _is_blank(self, item: range) -> bool:
        """Say whether an item is white space, a comment, or an empty pair such as an anchor."""
        is_comment = self.pieces[item.start].kind is Kind.COMMENT
        return self._is_gap(item.start) or is_comment or len(item) == 2


def _partners(pieces: Sequence[Piece]) -> dict[int, int]:
    """Map each opening piece to its closing one, if they nest well and no border parts them."""
    partners = {}
    opened: list[int] = []
    for place, piece in enumerate(pieces):
        if piece.kind is Kind.OPEN:
            opened.append(place)
        elif piece.kind is Kind.CLOSE and opened and pieces[opened[-1]].name == piece.name:
            partners[opened.pop()] = place
        elif piece.kind in (Kind.CLOSE, Kind.BORDER):
            opened.clear()
    return partners
