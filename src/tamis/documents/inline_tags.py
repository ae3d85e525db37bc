"""Show a document's inline markup to a model as numbered tags, and put the markup back."""

import re
from collections.abc import Callable


def unused_prefix(text: str) -> str:
    """Return a prefix for tags such as <t0/>, which no tag in this text has."""
    prefix = "t"
    while re.search(f"</?{prefix}[0-9]", text):
        prefix += "t"
    return prefix


class InlineTags:
    """This hands out the tags for one segment, and remembers the markup that each stands for.

    A translation has each tag once. Pairs stay properly nested, but they may move. `source` is the
    segment as its file has it, so that no tag is mistaken for a part of the text.
    """

    def __init__(self, source: str) -> None:
        self._prefix = unused_prefix(source)
        self._markup_by_tag: dict[str, str] = {}

    def single(self, markup: str) -> str:
        """Return a tag such as <t0/> for markup that takes the place of a word, as code does."""
        tag = f"<{self._next_name()}/>"
        self._markup_by_tag[tag] = markup
        return tag

    def pair(self, opening: str, closing: str) -> tuple[str, str]:
        """Return two tags such as <t0> and </t0> for markup that goes round words."""
        name = self._next_name()
        tags = f"<{name}>", f"</{name}>"
        self._markup_by_tag.update(zip(tags, (opening, closing), strict=True))
        return tags

    def restored(self, translation: str, escape: Callable[[str], str]) -> str:
        """Return a translation with markup for its tags, and `escape` applied to all other text."""
        pieces = re.split(f"(</?{self._prefix}[0-9]+/?>)", translation)
        return "".join(
            self._markup_by_tag[piece] if piece in self._markup_by_tag else escape(piece)
            for piece in pieces
        )

    def split(self, translation: str) -> list[str]:
        """Return a translation as a list of its tags and of the texts between them."""
        return [piece for piece in re.split(f"(</?{self._prefix}[0-9]+/?>)", translation) if piece]

    def _next_name(self) -> str:
        return f"{self._prefix}{len(self._markup_by_tag)}"
