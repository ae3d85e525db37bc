"""Turn a segment of TMX or XLIFF into text, with a placeholder for each inline code.

An inline code is an element that stands for the original document's markup, such as a bold tag.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from lxml.etree import _Element as Element

from tamis.corpus.formats.xml import first_attribute, local_name
from tamis.text.spans import PLACEHOLDER

# Each of these elements is one code, and its content is no text.
CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
# Each of these elements wraps text, and stands for a code on either side of it.
CODE_PAIRS = {"g", "pc"}
# These attributes tell that two codes are the same one. Without any of them, the content does.
IDENTIFIERS = ("x", "id", "startRef", "rid")
# These attributes give a code as a translator sees it.
SHOWN_AS = ("equiv-text", "equiv", "disp")
# A code for a line break or a tab still parts two words.
BREAK = re.compile(r"\b(lb|br|pb|tab)\b", re.IGNORECASE)
IS_PLACEHOLDER = re.compile(PLACEHOLDER)


class Code(NamedTuple):
    """This is one inline code. Its name and its occurrence match it with the other side's."""

    name: tuple[str, ...]
    native: str  # as the original document has it
    is_break: bool
    occurrence: int = 0  # This counts from 1 among its segment's codes of the same name.


Part = str | Code
CodeKey = tuple[tuple[str, ...], int]  # a code's name and occurrence


def segment_texts(source: Element | None, target: Element | None) -> tuple[str, str]:
    """Return the texts of a source and its target. A code that only one side has is dropped.

    A code that both have becomes its own text if that is a placeholder, such as %s. Any other
    becomes {1}, {2} and so on.
    """
    source_parts = _numbered_parts(source)
    target_parts = _numbered_parts(target)
    placeholders = _placeholders(source_parts, target_parts)
    return _joined(source_parts, placeholders), _joined(target_parts, placeholders)


def _placeholders(source: list[Part], target: list[Part]) -> dict[CodeKey, str]:
    """Return the placeholder of each code that both sides have. Numbers in the text are avoided."""
    source_codes = _codes_by_key(source)
    target_codes = _codes_by_key(target)
    all_text = "".join(part for part in source + target if isinstance(part, str))
    all_text += "".join(code.native for code in source_codes.values())
    unused = (f"{{{number}}}" for number in count(1) if f"{{{number}}}" not in all_text)
    return {
        key: code.native if IS_PLACEHOLDER.fullmatch(code.native) else next(unused)
        for key, code in source_codes.items()
        if key in target_codes
    }


def _codes_by_key(parts: list[Part]) -> dict[CodeKey, Code]:
    return {(part.name, part.occurrence): part for part in parts if isinstance(part, Code)}


def _joined(parts: list[Part], placeholders: dict[CodeKey, str]) -> str:
    """Return a segment's parts as one text, with the placeholders for its codes."""
    texts = []
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
        else:
            placeholder = placeholders.get((part.name, part.occurrence), "")
            texts.append(f" {placeholder} " if part.is_break else placeholder)
    return "".join(texts)


def _numbered_parts(segment: Element | None) -> list[Part]:
    """Return a segment's texts and codes in order, with each code's `occurrence` set."""
    if segment is None:
        return []
    parts: list[Part] = []
    occurrences: Counter[tuple[str, ...]] = Counter()
    for part in _parts(segment, {}):
        if isinstance(part, Code):
            occurrences[part.name] += 1
            part = part._replace(occurrence=occurrences[part.name])
        parts.append(part)
    return parts


def _parts(element: Element, pair_names: dict[str, str]) -> Iterator[Part]:
    """Yield the texts and codes in an element, without comments or text that Trados deleted."""
    yield element.text or ""
    for child in element:
        tag = local_name(child)
        if tag in CODES:
            yield _code(child, tag, pair_names)
        elif tag and child.get("mtype") != "x-sdl-deleted":
            if tag in CODE_PAIRS:
                yield Code((tag, child.get("id", ""), "("), native="", is_break=False)
            yield from _parts(child, pair_names)
            if tag in CODE_PAIRS:
                yield Code((tag, child.get("id", ""), ")"), native="", is_break=False)
        yield child.tail or ""


def _code(element: Element, tag: str, pair_names: dict[str, str]) -> Code:
    """Return the code that an element is. `pair_names` collects the names of TMX's paired codes."""
    shown = first_attribute(element, SHOWN_AS)
    native = shown or element.text or ""
    identifier = first_attribute(element, IDENTIFIERS) or native
    # TMX names a pair of codes at its start, and `i` leads from there to its end.
    if pair := element.get("i"):
        identifier = pair_names.setdefault(pair, identifier)
    kind = " ".join(element.get(attribute, "") for attribute in ("type", "ctype", "subType"))
    is_break = not IS_PLACEHOLDER.fullmatch(native) and bool(BREAK.search(f"{kind} {native}"))
    # The name includes what is shown, since Angular gives all its interpolations one id.
    return Code((tag, identifier, shown), native, is_break)
