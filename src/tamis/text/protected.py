"""Take the spans that a translation must not change out of a line, and put them back.

Each span is replaced by a *mark*, which is a character from Unicode's private-use area. Its code
point says which span it stands for.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from tamis.errors import UserError
from tamis.text import finding, spans
from tamis.text.prose import Alphabet

# A glossary's term or a number gets a mark once a model has failed to translate it. The two marks
# of the kind "capitals" have no text, and go round a word that is written in capitals.
Kind = finding.Kind | Literal["term", "number", "capitals"]

FIRST_MARK = 0xF0000  # the code point of a line's first mark
MOST_SPANS = 5000  # in one line
MARKS = "\U000f0000-\U0010ffff"
MARK = re.compile(f"[{MARKS}]")
_TAG = re.compile(spans.TAG)


class Item(NamedTuple):
    """An item is one protected span of a line: its kind, and its exact text."""

    kind: Kind
    text: str


@dataclass
class Protected:
    """This holds the items that were taken out of one line. Indexing it by a mark gives the item.

    The marks of the source's spans are numbered in the order of the source.
    """

    items: list[Item] = field(default_factory=list)
    # This says for the mark of each tag that opens or closes an element whether it closes it.
    closes: dict[str, bool] = field(default_factory=dict)
    # This maps the mark of an opening tag to that of its closing tag, if the line has both.
    partners: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        text: str,
        alphabet: Alphabet | None = None,
        is_spared: Callable[[int, int], bool] = lambda start, end: False,
    ) -> tuple[Self, str]:
        """Return a line's protected items, and the line with a mark in place of each.

        The other arguments are those of `find_all`.
        """
        protected = cls()
        found = finding.find_all(text, alphabet, is_spared)
        if len(found) > MOST_SPANS:
            raise UserError(f"A line has over {MOST_SPANS:,} spans to protect. Split it.")
        marks = {
            span: protected.add(Item(span.kind, text[span.start : span.end])) for span in found
        }
        parts = []
        end = 0
        for span, mark in marks.items():
            parts += [text[end : span.start], mark]
            end = span.end
            if span.closes is not None:
                protected.closes[mark] = span.closes
            if span.partner in marks:
                protected.partners[mark] = marks[span.partner]
        return protected, "".join([*parts, text[end:]])

    def add(self, item: Item) -> str:
        """Store an item, and return the new mark that stands for it."""
        self.items.append(item)
        return chr(FIRST_MARK + len(self.items) - 1)

    def add_pair(self, kind: Kind) -> tuple[str, str]:
        """Return two new marks without text, which go round words as tags do."""
        opening, closing = self.add(Item(kind, "")), self.add(Item(kind, ""))
        self.closes |= {opening: False, closing: True}
        self.partners[opening] = closing
        return opening, closing

    def __getitem__(self, mark: str) -> Item:
        return self.items[ord(mark) - FIRST_MARK]

    def restored(self, marked: str) -> str:
        """Return the text with each mark replaced by its item's text."""
        return MARK.sub(lambda mark: self[mark[0]].text, marked)

    def in_valid_order(self, marked: str) -> str:
        """Return a translation in which marks that must not move are back in the source's order.

        Positional placeholders such as %s are always put back in order. Tags are put back if they
        are badly nested, or if one of them lacks its partner.
        """
        marks = MARK.findall(marked)
        values = [mark for mark in marks if mark not in self.closes]
        positional = [mark for mark in values if spans.is_positional(self[mark].text)]
        marked = _with_marks_sorted(marked, positional)

        marks = MARK.findall(marked)
        tags = [mark for mark in marks if mark in self.closes or self._has_lone_tag(mark)]
        # A tag may have a positional placeholder in an attribute.
        ordered = [mark for mark in marks if spans.is_positional(self[mark].text)]
        if self._is_nested(tags) and ordered == sorted(ordered):
            return marked
        fixed = {*tags, *ordered}
        return _with_marks_sorted(marked, [mark for mark in marks if mark in fixed])

    def _has_lone_tag(self, mark: str) -> bool:
        """Say whether a span has taken in a tag that opens or closes, but not its partner."""
        tags = [tag for tag in _TAG.findall(self[mark].text) if not tag.endswith("/>")]
        return (
            len(tags) != 2 * sum(tag.startswith("</") for tag in tags)
            and self[mark].text not in tags
        )

    def _is_nested(self, tags: list[str]) -> bool:
        """Say whether each of these marks has its partner, and no two pairs cross."""
        awaited: list[str] = []
        for mark in tags:
            if mark in self.partners:
                awaited.append(self.partners[mark])
            elif not awaited or awaited.pop() != mark:
                return False
        return not awaited


def _with_marks_sorted(marked: str, marks: list[str]) -> str:
    """Return the text with the given marks swapped among themselves into ascending order.

    `marks` lists them in the order in which they now stand in the text.
    """
    swaps = {ord(old): new for old, new in zip(marks, sorted(marks), strict=True)}
    return marked.translate(swaps)
