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
from tamis.text.spans import PLACEHOLDER, compiled

# Each of these elements is one code. Its content is markup, not text to translate.
CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
# Each of these elements wraps text, and stands for a code on either side of it.
CODE_PAIRS = {"g", "pc"}
# The first of these attributes that a code has identifies it, so that it can be matched between the
# source and the target. A code with none of them is identified by its content.
IDENTIFIERS = ("x", "id", "startRef", "rid")
# These attributes hold the text that a translator is shown for a code.
SHOWN_AS = ("equiv-text", "equiv", "disp")
# This matches a code for a line break or a tab, which must still separate the words around it.
BREAK = re.compile(r"\b(lb|br|pb|tab)\b", re.IGNORECASE)
IS_PLACEHOLDER = compiled(PLACEHOLDER)


class Code(NamedTuple):
    """This is one inline code. A source and a target code match if `name` and `occurrence` do."""

    name: tuple[str, ...]
    native: str  # the code's text in the original document, such as <b> or %s
    is_break: bool
    occurrence: int = 0  # This counts from 1 among its segment's codes of the same name.


Part = str | Code
CodeKey = tuple[tuple[str, ...], int]  # a code's name and occurrence


def segment_texts(source: Element | None, target: Element | None) -> tuple[str, str]:
    """Return the texts of a source and its target. A code that only one side has is dropped.

    A code that both sides have is replaced by its original text if that text is a placeholder, such
    as %s. The other shared codes become {1}, {2} and so on.
    """
    source_parts = _numbered_parts(source)
    target_parts = _numbered_parts(target)
    placeholders = _placeholders(source_parts, target_parts)
    return _joined(source_parts, placeholders), _joined(target_parts, placeholders)


def _placeholders(source: list[Part], target: list[Part]) -> dict[CodeKey, str]:
    """Return the placeholder of each code that both sides have.

    A numbered placeholder such as {1} is skipped if the text already contains it.
    """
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
    """Return the `Code` for an element.

    `pair_names` maps the attribute `i` of TMX's paired codes to their ids, and is updated here.
    """
    shown = first_attribute(element, SHOWN_AS)
    native = shown or element.text or ""
    identifier = first_attribute(element, IDENTIFIERS) or native
    # In TMX, only the opening code of a pair has the id. The closing code shares its attribute `i`.
    if pair := element.get("i"):
        identifier = pair_names.setdefault(pair, identifier)
    kind = " ".join(element.get(attribute, "") for attribute in ("type", "ctype", "subType"))
    is_break = not IS_PLACEHOLDER.fullmatch(native) and bool(BREAK.search(f"{kind} {native}"))
    # The name includes the displayed text, since Angular gives all its interpolations the same id.
    return Code((tag, identifier, shown), native, is_break)
