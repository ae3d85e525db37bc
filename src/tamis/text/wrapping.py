"""Join the parts of a wrapped text, and cut its translation into parts like them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

# No cut falls inside a unit: a tag, a placeholder in braces, or a character with its accents.
_UNIT = regex.compile(
    r"(?P<paired_tag></?\w[^<>]*+(?<!/)>)|<\w[^<>]*+>|\{(?:[^{}]|\{[^{}]*+\})*+\}"
    r"|(?P<space>[ \t\r\n\u3000]+)|\X"
)
# These scripts have no spaces between their words: Chinese, Japanese, Thai and its neighbours.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{lb=SA}ー、-〕！-？་]")
# A part should not start with closing punctuation, or with a letter that leans on the one before.
_CLINGS_BACKWARDS = regex.compile(r"[\p{lb=CL}\p{lb=CP}\p{lb=EX}\p{lb=NS}\p{lb=CJ},:;»”ะา་]")
_CLINGS_FORWARDS = regex.compile(r"[\p{lb=OP}\p{Logical_Order_Exception}«“]")
_PUNCTUATION = regex.compile(r"[\p{Terminal_Punctuation}…—–]")
# A cut costs its distance from the proportional place, as a share of the shorter part next to it,
# plus one of these.
_COST_AFTER_PUNCTUATION = 0.0
_COST_AT_SPACE = 0.4
_COST_BETWEEN_LETTERS = 0.7


class _Break(NamedTuple):
    """A break is a place where a text may be cut."""

    position: int  # the width of the text before it
    end: int  # the offset at which the part before it ends
    start: int  # the offset at which the part after it starts
    cost: float


def needs_space(before: str, after: str) -> bool:
    """Say whether a line break between two texts stands for a space. In Chinese it does not."""
    return not (_UNSPACED.match(before[-1:]) and _UNSPACED.match(after[:1]))


def split_like(translation: str, source_parts: Sequence[str]) -> list[str]:
    """Cut a translation into as many parts as its source has, with lengths in proportion.

    The cuts fall at spaces, which are dropped, or between the letters of a script without spaces.
    They prefer punctuation, and never fall inside a tag or a {placeholder}. A part is empty only if
    the translation has too few words, and the empty parts come last. If the translation is the
    source itself, the source's parts come back.
    """
    if not source_parts or _is_unchanged(translation, source_parts):
        return list(source_parts)
    breaks = list(_breaks(translation))
    if len(breaks) >= len(source_parts):
        widths = [max(1, _width(part)) for part in source_parts]
        scale = _width(translation) / sum(widths)
        breaks = list(_best_breaks(breaks, [width * scale for width in widths]))
    starts = [0, *(cut.start for cut in breaks)]
    ends = [*(cut.end for cut in breaks), len(translation)]
    parts = [translation[start:end] for start, end in zip(starts, ends, strict=True)]
    return parts + [""] * (len(source_parts) - len(parts))


def _is_unchanged(translation: str, parts: Sequence[str]) -> bool:
    """Say whether a translation is these parts in a row, with or without spaces between them."""
    return bool(
        "".join(translation.split()) == "".join("".join(parts).split())
        and all(part.strip() in translation for part in parts)
    )


def _width(text: str) -> int:
    """Return the number of characters in a text, without its spaces and paired tags."""
    return sum(len(unit[0]) for unit in _UNIT.finditer(text) if not unit.lastgroup)


def _breaks(text: str) -> Iterator[_Break]:
    """Yield each place between two visible units where the text may be cut."""
    visible = [unit for unit in _UNIT.finditer(text) if not unit.lastgroup]
    position = 0
    for before, after in pairwise(visible):
        position += len(before[0])
        if _CLINGS_FORWARDS.fullmatch(before[0]) or _CLINGS_BACKWARDS.match(after[0]):
            continue
        between = list(_UNIT.finditer(text, before.end(), after.start()))
        if space := next((unit for unit in between if unit["space"]), None):
            end, start = space.span()
            cost = _COST_AT_SPACE
        elif _UNSPACED.match(before[0]) and _UNSPACED.match(after[0]):
            # Closing tags stay with the text before the cut, and opening tags go with the rest.
            openings = (tag.start() for tag in between if not tag[0].startswith("</"))
            end = start = next(openings, after.start())
            cost = _COST_BETWEEN_LETTERS
        else:
            continue
        if _PUNCTUATION.match(before[0]):
            cost = _COST_AFTER_PUNCTUATION
        yield _Break(position, end, start, cost)


def _best_breaks(breaks: list[_Break], widths: list[float]) -> Iterator[_Break]:
    """Yield the cheapest break after each part but the last. `widths` are the parts' ideal ones."""
    positions = [cut.position for cut in breaks]
    first_free = 0
    for number, ideal in enumerate(accumulate(widths[:-1])):
        reach = min(widths[number : number + 2])
        # Each later cut needs a break too.
        last_free = len(breaks) - (len(widths) - 1 - number)
        nearby = bisect_left(positions, ideal - reach) - 1, bisect_right(positions, ideal + reach)
        low, high = (min(max(index, first_free), last_free) for index in nearby)
        _, best = min(
            (abs(positions[index] - ideal) / reach + breaks[index].cost, index)
            for index in range(low, high + 1)
        )
        yield breaks[best]
        first_free = best + 1
