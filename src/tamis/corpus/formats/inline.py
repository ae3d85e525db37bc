"""The text of TMX and XLIFF segments, with a placeholder for each code that both sides have."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from lxml import etree
from lxml.etree import _Element as Element

from tamis.text.spans import PLACEHOLDER

# These stand for the original document's codes, and these for a code on each side of their text.
CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
CODE_PAIRS = {"g", "pc"}
# What tells that two codes are the same one, in TMX and XLIFF. Without any, its content does.
IDENTIFIERS = ("x", "id", "startRef", "rid")
SHOWN_AS = ("equiv-text", "equiv", "disp")
# A code for a line break or a tab still parts two words.
BREAK = re.compile(r"\b(lb|br|pb|tab)\b", re.IGNORECASE)
IS_PLACEHOLDER = re.compile(PLACEHOLDER)


class Code(NamedTuple):
    name: tuple[str, ...]
    native: str  # as the original document has it
    is_break: bool
    occurrence: int = 0


def segment_texts(source: Element | None, target: Element | None) -> tuple[str, str]:
    """A code becomes its own text if that is a placeholder, such as %s, and otherwise {1}, {2}…"""
    sides = _numbered(source), _numbered(target)
    text = "".join(part for side in sides for part in side if isinstance(part, str))
    codes = [{(c.name, c.occurrence): c for c in side if isinstance(c, Code)} for side in sides]
    text += "".join(code.native for code in codes[0].values())
    free = (mark for number in count(1) if (mark := f"{{{number}}}") not in text)
    marks = {
        key: code.native if IS_PLACEHOLDER.fullmatch(code.native) else next(free)
        for key, code in codes[0].items()
        if key in codes[1]
    }

    def written(part: str | Code) -> str:
        if isinstance(part, str):
            return part
        mark = marks.get((part.name, part.occurrence), "")
        return f" {mark} " if part.is_break else mark

    return "".join(map(written, sides[0])), "".join(map(written, sides[1]))


def _numbered(segment: Element | None) -> list[str | Code]:
    parts: list[str | Code] = []
    seen: Counter[tuple[str, ...]] = Counter()
    for part in () if segment is None else _parts(segment, {}):
        if isinstance(part, Code):
            seen[part.name] += 1
            part = part._replace(occurrence=seen[part.name])
        parts.append(part)
    return parts


def _parts(element: Element, opened: dict[str, str]) -> Iterator[str | Code]:
    yield element.text or ""
    for child in element:
        tag = etree.QName(child).localname if isinstance(child.tag, str) else None
        if tag in CODES:
            yield _code(child, tag, opened)
        elif tag and child.get("mtype") != "x-sdl-deleted":
            ends = [Code((tag, child.get("id", ""), end), "", False) for end in "()"]
            yield from ends[:1] if tag in CODE_PAIRS else ()
            yield from _parts(child, opened)
            yield from ends[1:] if tag in CODE_PAIRS else ()
        yield child.tail or ""


def _code(element: Element, tag: str, opened: dict[str, str]) -> Code:
    shown = next(filter(None, map(element.get, SHOWN_AS)), "")
    native = shown or element.text or ""
    name = next(filter(None, map(element.get, IDENTIFIERS)), native)
    # TMX names a pair of codes at its start, and `i` leads from there to its end.
    if pair := element.get("i"):
        name = opened.setdefault(pair, name)
    kind = " ".join(element.get(attribute, "") for attribute in ("type", "ctype", "subType"))
    is_break = not IS_PLACEHOLDER.fullmatch(native) and bool(BREAK.search(f"{kind} {native}"))
    # Angular gives all its interpolations one id.
    return Code((tag, name, shown), native, is_break)
