"""TMX, XLIFF 1.2 and XLIFF 2. A pair's line is the number of its unit or segment."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.inline import segment_texts
from tamis.corpus.formats.rows import OtherLanguages, Reading, Row, listed, several_varieties
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides, same_language

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# The author that Trados and Wordfast give to machine output in a memory.
MACHINE = "MT!"
# In XLIFF 1.2, XLIFF 2 and memoQ's files. Such a target is a copy of the source, or a tool's guess.
UNTRANSLATED = {"new", "needs-translation", "initial", "NotStarted", "MachineTranslated"}
REVIEWED = {"translated", "reviewed", "signed-off", "final"}
SUGGESTED = {"fuzzy-match", "mt-suggestion", "tm-suggestion", "leveraged-mt", "leveraged-glossary"}
# Of the source and the target, in XLIFF 1.2 and 2.
LANGUAGE_ATTRIBUTES = (("source-language", "srcLang"), ("target-language", "trgLang"))

Segment = tuple[Element | None, Element | None]


def read_tmx(file: InputFile, reading: Reading) -> Iterator[Row]:
    codes = reading.languages.src, reading.languages.tgt
    seen: set[str] = set()
    sides_found = [False, False]

    @lru_cache(maxsize=100)
    def sides_among(labels: tuple[str, ...]) -> list[int | None]:
        seen.update(labels)
        sides, place = find_sides(labels, reading.languages), f"{file}, line {unit.sourceline}"
        for side, (code, found) in enumerate(zip(codes, sides, strict=True)):
            sides_found[side] |= bool(found)
            if len(varieties := sorted({labels[n].lower() for n in found})) > 1:
                raise several_varieties(code, varieties, place)
            for n in found:
                reading.keep_to_one_script(code, labels[n], place)
        return [next(iter(found), None) for found in sides]

    def variants(unit: Element) -> list[Element | None]:
        found = unit.findall("{*}tuv")
        labels = tuple(variant.get(XML_LANG) or variant.get("lang", "") for variant in found)
        return [None if n is None else found[n] for n in sides_among(labels)]

    # This mostly ends at the first unit.
    for unit in _elements(file, "tu"):
        variants(unit)
        if all(sides_found):
            break
    if seen and not all(sides_found):
        raise _lacks_languages(file, reading, sorted(seen))
    for number, unit in enumerate(_elements(file, "tu"), 1):
        segments = [_tmx_segment(variant, unit) for variant in variants(unit)]
        src, tgt = segment_texts(*segments)
        yield Row(src or None, tgt or None, number, record=(unit, segments))


def _tmx_segment(variant: Element | None, unit: Element) -> Element | None:
    if variant is None:
        return None
    authors = (owner.get(role) for role in ("changeid", "creationid") for owner in (variant, unit))
    is_first = variant is unit.find("{*}tuv")
    if next(filter(None, authors), None) == MACHINE and not is_first:
        return None
    return variant.find("{*}seg")


def read_xliff(file: InputFile, reading: Reading) -> Iterator[Row]:
    """A file may hold several pairs of languages. The units of the others are only counted."""
    number, others, passed_over = 0, set[str](), list[int]()
    for unit in _elements(file, "trans-unit", "unit"):
        declared = [inherited(unit, *names) for names in LANGUAGE_ATTRIBUTES]
        if not declared[1] and (target := unit.find("{*}target")) is not None:
            declared[1] = target.get(XML_LANG, "")
        is_reversed = _is_reversed(declared, reading, f"{file}, line {unit.sourceline}")
        others.update(declared if is_reversed is None else ())
        if is_reversed is None or inherited(unit, "translate") == "no":
            passed_over.append(number + 1)
            continue
        for segment in _segments(unit):
            number += 1
            source, target = segment_texts(*segment)
            sides = (target, source) if is_reversed else (source, target)
            yield Row(sides[0] or None, sides[1] or None, number)
    if others and not number:
        raise _lacks_languages(file, reading, sorted(others, reverse=True))
    yield from (Row(None, None, line) for line in passed_over)


def _is_reversed(declared: list[str], reading: Reading, place: str) -> bool | None:
    """None for other languages."""
    src, tgt = reading.languages.src, reading.languages.tgt
    for is_reversed, wanted in ((False, (src, tgt)), (True, (tgt, src))):
        labelled = [(code, label) for code, label in zip(wanted, declared, strict=True) if label]
        if all(same_language(label, code) for code, label in labelled):
            for code, label in labelled:
                reading.keep_to_one_script(code, label, place)
            return is_reversed
    return None


def _segments(unit: Element) -> Iterator[Segment]:
    for segment in unit.findall("{*}segment") or [unit]:
        source, target = segment.find("{*}source"), segment.find("{*}target")
        if target is not None and _is_unreviewed(segment, target):
            target = None
        sources, targets = marked_segments(segment.find("{*}seg-source")), marked_segments(target)
        if sources and targets:
            drafts = {seg.get("id") for seg in unit.iter("{*}seg") if _is_trados_suggestion(seg)}
            for mark, text in sources.items():
                yield text, None if mark in drafts else targets.get(mark)
        else:
            yield source, target


def _is_unreviewed(segment: Element, target: Element) -> bool:
    # Tools put their own attributes in namespaces of their own.
    attributes = [*segment.items(), *target.items()]
    facts = {etree.QName(name).localname: value for name, value in attributes}
    state = facts.get("state") or facts.get("status")
    if state in UNTRANSLATED:
        return facts.get("approved") != "yes"
    is_suggested = (
        facts.get("state-qualifier") in SUGGESTED
        or (state == "PreTranslated" and _is_inexact(facts.get("percent")))
        or (facts.get("confirmed") == "0" and facts.get("trans-origin") in ("mt", "tm"))
    )
    return is_suggested and state not in REVIEWED and facts.get("approved") != "yes"


def _is_trados_suggestion(facts: Element) -> bool:
    status, origin = facts.get("conf", "Draft"), facts.get("origin")
    is_fuzzy = origin == "tm" and _is_inexact(facts.get("percent"))
    is_guess = is_fuzzy or origin in ("mt", "nmt", "amt", "source")
    return status.startswith("Rejected") or (status in ("Draft", "Unspecified") and is_guess)


def _is_inexact(percent: str | None) -> bool:
    return not (percent or "").isdecimal() or int(percent or 0) < 100


def marked_segments(element: Element | None) -> dict[str | None, Element]:
    marks = [] if element is None else element.iter("{*}mrk")
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}


def _elements(file: InputFile, *names: str) -> Iterator[Element]:
    """Stream these elements. The parser limits nesting and entities, and fetches nothing."""
    with file.open() as stream, explained_syntax(file):
        tags = [f"{{*}}{name}" for name in names]
        for _, element in etree.iterparse(stream, tag=tags, resolve_entities="internal"):
            yield element
            element.clear()
            if (parent := element.getparent()) is not None:
                del parent[: parent.index(element)]


@contextmanager
def explained_syntax(file: InputFile) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = error.msg.partition(", line")[0].partition(", use XML_PARSE")[0]
        raise UserError(
            f"{file}, line {error.lineno or 1}: this is not XML that can be read ({cause}). "
            "Mend it there, or export the file again."
        ) from None


def inherited(unit: Element, *names: str) -> str:
    """The nearest of these attributes, on a unit or around it."""
    values = (element.get(name) for element in (unit, *unit.iterancestors()) for name in names)
    return next(filter(None, values), "")


def _lacks_languages(file: InputFile, reading: Reading, found: list[str]) -> UserError:
    return OtherLanguages(
        f"{file} has no {reading.languages.src}-{reading.languages.tgt} pairs. Its languages are "
        f"{listed(found)}: set corpus.src and corpus.tgt to two of them."
    )
