"""Read XLIFF 1.2 and XLIFF 2 as a corpus. `documents/xliff/` translates such files."""

from collections.abc import Iterator

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.base import Format
from tamis.corpus.formats.inline import segment_texts
from tamis.corpus.formats.rows import Reading, Row
from tamis.corpus.formats.xml import XML_LANG, inherited, other_languages, stream_elements
from tamis.corpus.streams import XLIFF_ENDINGS, InputFile
from tamis.text.language_labels import same_language

# In these states, a target is a copy of the source or a tool's guess. The names of the states come
# from XLIFF 1.2, XLIFF 2 and memoQ.
UNTRANSLATED = {"new", "needs-translation", "initial", "NotStarted", "MachineTranslated"}
# In these states, a person has accepted the target.
REVIEWED = {"translated", "reviewed", "signed-off", "final"}
# These values of `state-qualifier` say that a tool proposed the target.
SUGGESTED = {"fuzzy-match", "mt-suggestion", "tm-suggestion", "leveraged-mt", "leveraged-glossary"}
# These attributes declare the languages, in XLIFF 1.2 and in XLIFF 2.
SOURCE_LANGUAGE = ("source-language", "srcLang")
TARGET_LANGUAGE = ("target-language", "trgLang")


class XliffFormat(Format):
    """This is an XLIFF file, which is only read. A pair's `line` is the number of its segment.

    A file may hold several language pairs. Units in other languages are counted as skipped.
    """

    endings = XLIFF_ENDINGS

    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        number = 0
        other_labels: set[str] = set()
        skipped_lines: list[int] = []
        for unit in stream_elements(file, "trans-unit", "unit"):
            declared = _declared_languages(unit)
            is_reversed = _is_reversed(declared, reading, f"{file}, line {unit.sourceline}")
            if is_reversed is None:
                other_labels.update(declared)
            if is_reversed is None or inherited(unit, "translate") == "no":
                skipped_lines.append(number + 1)
                continue
            for source, target in _sources_and_targets(unit):
                number += 1
                src, tgt = segment_texts(source, target)
                if is_reversed:
                    src, tgt = tgt, src
                yield Row(src or None, tgt or None, number)
        if other_labels and not number:
            raise other_languages(file, reading, sorted(other_labels, reverse=True))
        for line in skipped_lines:
            yield Row(None, None, line)


def marked_segments(element: Element | None) -> dict[str | None, Element]:
    """Return the `mrk` elements that divide a source or a target into segments, by their ids."""
    if element is None:
        return {}
    return {mark.get("mid"): mark for mark in element.iter("{*}mrk") if mark.get("mtype") == "seg"}


def _declared_languages(unit: Element) -> tuple[str, str]:
    """Return the source and target language that a unit declares, with "" for an undeclared one."""
    source_label = inherited(unit, *SOURCE_LANGUAGE)
    target_label = inherited(unit, *TARGET_LANGUAGE)
    if not target_label and (target := unit.find("{*}target")) is not None:
        target_label = target.get(XML_LANG, "")
    return source_label, target_label


def _is_reversed(declared: tuple[str, str], reading: Reading, place: str) -> bool | None:
    """Say whether a unit goes from the corpus's target language into its source language.

    Return None if the unit is in other languages. A label that is empty matches any language.
    """
    src, tgt = reading.languages.src, reading.languages.tgt
    for is_reversed, codes in ((False, (src, tgt)), (True, (tgt, src))):
        labelled = [(code, label) for code, label in zip(codes, declared, strict=True) if label]
        if all(same_language(label, code) for code, label in labelled):
            for code, label in labelled:
                reading.keep_to_one_script(code, label, place)
            return is_reversed
    return None


def _sources_and_targets(unit: Element) -> Iterator[tuple[Element | None, Element | None]]:
    """Yield the source and the target of each segment. An unreviewed target counts as missing."""
    # XLIFF 2 has `segment` elements. In XLIFF 1.2, the unit itself holds the source and the target.
    for segment in unit.findall("{*}segment") or [unit]:
        target = segment.find("{*}target")
        if target is not None and _is_unreviewed(segment, target):
            target = None
        source_marks = marked_segments(segment.find("{*}seg-source"))
        target_marks = marked_segments(target)
        if source_marks and target_marks:
            drafts = {seg.get("id") for seg in unit.iter("{*}seg") if _is_trados_suggestion(seg)}
            for mark_id, source in source_marks.items():
                yield source, None if mark_id in drafts else target_marks.get(mark_id)
        else:
            yield segment.find("{*}source"), target


def _is_unreviewed(segment: Element, target: Element) -> bool:
    """Say whether a target is a copy or a tool's suggestion that no person has accepted."""
    # Tools put their own attributes in namespaces of their own.
    attributes = {
        etree.QName(name).localname: value for name, value in [*segment.items(), *target.items()]
    }
    state = attributes.get("state") or attributes.get("status")
    if attributes.get("approved") == "yes" or state in REVIEWED:
        return False
    return (
        state in UNTRANSLATED
        or attributes.get("state-qualifier") in SUGGESTED
        or (state == "PreTranslated" and _is_inexact(attributes.get("percent")))
        or (attributes.get("confirmed") == "0" and attributes.get("trans-origin") in ("mt", "tm"))
    )


def _is_trados_suggestion(seg: Element) -> bool:
    """Say whether Trados's `seg` element marks its segment as rejected, or as a tool's draft."""
    status = seg.get("conf", "Draft")
    origin = seg.get("origin")
    is_fuzzy = origin == "tm" and _is_inexact(seg.get("percent"))
    is_guess = is_fuzzy or origin in ("mt", "nmt", "amt", "source")
    return status.startswith("Rejected") or (status in ("Draft", "Unspecified") and is_guess)


def _is_inexact(percent: str | None) -> bool:
    """Say whether a match from a translation memory is below 100%, or has no known percentage."""
    return percent is None or not percent.isdecimal() or int(percent) < 100
