"""TMX, XLIFF 1.2 and XLIFF 2. A pair's line is the number of its unit or segment."""

import re
from collections.abc import Iterator
from functools import lru_cache

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.rows import Reading, Row, listed
from tamis.corpus.languages import find_sides, same_language
from tamis.corpus.streams import InputFile
from tamis.errors import UserError

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the original document's codes. Other inline elements only wrap text.
CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
# A code for a line break or a tab still parts two words.
BREAK = re.compile(r"\b(lb|br|pb|tab)\b", re.IGNORECASE)
UNTRANSLATED_STATES = {"new", "needs-translation"}


def read_tmx(file: InputFile, reading: Reading) -> Iterator[Row]:
    languages = reading.languages
    seen: set[str] = set()
    sides_found = [False, False]

    @lru_cache(maxsize=100)
    def sides_among(labels: tuple[str, ...]) -> list[int | None]:
        seen.update(labels)
        sides = find_sides(labels, languages)
        for side, (code, found) in enumerate(
            zip((languages.src, languages.tgt), sides, strict=True)
        ):
            sides_found[side] |= bool(found)
            if len(varieties := sorted({labels[n].lower() for n in found})) > 1:
                raise UserError(
                    f"{file}, line {unit.sourceline}: {code} could mean {listed(varieties)}. "
                    "Set corpus.src and corpus.tgt to the full codes."
                )
        return [next(iter(found), None) for found in sides]

    for number, unit in enumerate(_elements(file, "tu"), 1):
        variants = unit.findall("{*}tuv")
        labels = tuple(variant.get(XML_LANG) or variant.get("lang", "") for variant in variants)
        src, tgt = (
            None if n is None else _text(variants[n].find("{*}seg")) for n in sides_among(labels)
        )
        yield Row(src, tgt, number)
    if seen and not all(sides_found):
        raise _lacks_languages(file, reading, sorted(seen))


def read_xliff(file: InputFile, reading: Reading) -> Iterator[Row]:
    number = 0
    for unit in _elements(file, "trans-unit", "unit"):
        around = [unit, *unit.iterancestors()]
        if next(filter(None, (element.get("translate") for element in around)), None) == "no":
            continue
        declared = tuple(
            next(filter(None, (element.get(name) for element in around for name in names)), "")
            for names in (("source-language", "srcLang"), ("target-language", "trgLang"))
        )
        is_reversed = _is_reversed(declared, file, reading)
        for source, target in _segments(unit):
            number += 1
            yield Row(*((target, source) if is_reversed else (source, target)), number)


def _is_reversed(declared: tuple[str, ...], file: InputFile, reading: Reading) -> bool:
    src, tgt = reading.languages.src, reading.languages.tgt
    for is_reversed, wanted in ((False, (src, tgt)), (True, (tgt, src))):
        if all(
            not label or same_language(label, code)
            for label, code in zip(declared, wanted, strict=True)
        ):
            return is_reversed
    raise _lacks_languages(file, reading, list(declared))


def _segments(unit: Element) -> Iterator[tuple[str, str]]:
    for segment in unit.findall("{*}segment") or [unit]:
        source, target = segment.find("{*}source"), segment.find("{*}target")
        # Such a target is a copy of the source, put there by the tool.
        if target is not None and target.get("state") in UNTRANSLATED_STATES:
            target = None
        sources, targets = _marked_segments(segment.find("{*}seg-source")), _marked_segments(target)
        if sources and targets:
            yield from ((text, targets.get(mark, "")) for mark, text in sources.items())
        else:
            yield _text(source), _text(target)


def _marked_segments(element: Element | None) -> dict[str | None, str]:
    marks = [] if element is None else element.iter("{*}mrk")
    return {mark.get("mid"): _text(mark) for mark in marks if mark.get("mtype") == "seg"}


def _text(element: Element | None) -> str:
    if element is None:
        return ""
    parts = [element.text or ""]
    for child in element:
        if not isinstance(child.tag, str):  # a comment
            pass
        elif etree.QName(child).localname in CODES:
            kind = " ".join(child.get(name, "") for name in ("type", "ctype", "subType"))
            parts.append(" " if BREAK.search(f"{kind} {child.text}") else "")
        elif child.get("mtype") != "x-sdl-deleted":
            parts.append(_text(child))
        parts.append(child.tail or "")
    return "".join(parts)


def _elements(file: InputFile, *names: str) -> Iterator[Element]:
    """Stream these elements. The parser limits nesting and entities, and fetches nothing."""
    with file.open() as stream:
        tags = [f"{{*}}{name}" for name in names]
        try:
            for _, element in etree.iterparse(stream, tag=tags, resolve_entities="internal"):
                yield element
                element.clear()
                if (parent := element.getparent()) is not None:
                    del parent[: parent.index(element)]
        except etree.XMLSyntaxError as error:
            cause = error.msg.partition(", line")[0].partition(", use XML_PARSE")[0]
            raise UserError(
                f"{file}, line {error.lineno or 1}: this is not XML that can be read ({cause}). "
                "Mend it there, or export the file again."
            ) from None


def _lacks_languages(file: InputFile, reading: Reading, found: list[str]) -> UserError:
    return UserError(
        f"{file} has no {reading.languages.src}-{reading.languages.tgt} pairs. Its languages are "
        f"{listed(found)}: set corpus.src and corpus.tgt to two of them."
    )
