"""Find the frame of an ICU message with branches, such as "{n, plural, one {a} other {# b}}".

The branches hold prose, so they are not copied like other text in braces.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

# The pattern of a message's header is valid in both Python and Polars.
HEADER = r"\{\s*\w+\s*,\s*(?:plural|selectordinal|select)\s*,"
# This is the opener of one branch, such as "one {".
OPENER = r"\s*(?:offset:\s*\d+\s*)?(?:=\d+|[\w-]+)\s*\{"
_HEADER = re.compile(HEADER)
_IN_A_MESSAGE = re.compile(rf"(?P<opener>{OPENER})|(?P<end>\s*\}})")
_IN_TEXT = re.compile(rf"(?P<header>{HEADER})|(?P<argument>\{{)|(?P<end>\}})|(?P<count>#)")


class FramePart(NamedTuple):
    """This is one part of a message's syntax. A "count" is the # that stands for the number."""

    kind: Literal["header", "opener", "end", "count"]
    start: int
    end: int


def has_branches(text: str) -> bool:
    """Say whether a text has an ICU message with branches."""
    return bool(_HEADER.search(text))


def frame_of(text: str) -> Iterator[FramePart]:
    """Yield the parts of the frames of a text's messages, from left to right."""
    if not has_branches(text):
        return
    open_braces: list[str] = []  # each is a "header", an "opener" or an "argument"
    position = 0
    while True:
        innermost = open_braces[-1] if open_braces else None
        if innermost == "header":
            match = _IN_A_MESSAGE.match(text, position)
        else:
            match = _IN_TEXT.search(text, position)
        if not match:
            return
        position = match.end()
        kind = match.lastgroup or ""
        if kind in ("header", "opener", "argument"):
            open_braces.append(kind)
            is_frame = kind != "argument"
        else:
            is_frame = innermost in ("header", "opener")
            if kind == "end" and open_braces:
                open_braces.pop()
        if is_frame:
            yield FramePart(kind, *match.span())  # type: ignore[arg-type]


def without_frames(text: str) -> str:
    """Return the text with a space in place of each part of a message's frame."""
    between_parts = []
    end = 0
    for part in frame_of(text):
        between_parts.append(text[end : part.start])
        end = part.end
    return " ".join([*between_parts, text[end:]])
