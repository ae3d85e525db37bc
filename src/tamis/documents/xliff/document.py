"""Translate an XLIFF 1.2 or 2 file. New targets are flagged as machine output, for review.

Here a *unit* is the element that holds a source and its target: a `trans-unit` in XLIFF 1.2, and a
`segment` in XLIFF 2.
"""

from collections.abc import Sequence
from copy import deepcopy

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.xliff import (
    SOURCE_LANGUAGE,
    TARGET_LANGUAGE,
    UNTRANSLATED,
    marked_segments,
)
from tamis.corpus.formats.xml import inherited, local_name
from tamis.corpus.streams import InputFile
from tamis.documents.document import Document, Rendered, Segment, Suggestion, check_language
from tamis.documents.xliff.file import XliffFile, add_after, new_element
from tamis.documents.xliff.merging import merge_template
from tamis.documents.xliff.notes import set_review_note
from tamis.documents.xliff.tags import TaggedSource
from tamis.text.languages import Languages

# These attributes mark a machine's translation: on a target in XLIFF 1.2, and on a segment in 2.
MARKS_OF_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
MARKS_OF_SEGMENT = {"state": "initial", "subState": "tamis:machine-translation"}


class XliffDocument(Document):
    """This is an XLIFF file. Each source that has no translation yet is a segment."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        self._xliff = XliffFile(file)

    def keep_translations(self, existing: InputFile) -> None:
        template, self._xliff = self._xliff, XliffFile(existing)
        for owner in template.tree.iter("{*}file"):
            source_language = inherited(owner, *SOURCE_LANGUAGE)
            check_language(source_language, self.languages.src, "source", template.place_of(owner))
        for owner in self._xliff.tree.iter("{*}file"):
            self._check_languages(owner)
        merge_template(template, self._xliff)

    def segments(self) -> list[Segment]:
        segments = []
        for unit, source in _unfilled_sources(self._xliff.tree):
            self._check_languages(unit)
            segments.append(Segment(unit.sourceline or 0, TaggedSource(source).text))
        return segments

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        tree = deepcopy(self._xliff.tree)
        unfilled = _unfilled_sources(tree)
        for (unit, source), suggestion in zip(unfilled, translations, strict=True):
            target = _target_of(unit)
            set_review_note(unit, source, suggestion)
            _mark_for_review(unit, target)
            _declare_target_language(unit, self.languages.tgt)
            if local_name(source) == "mrk":
                target = _counterpart(source, target)
            TaggedSource(source).write_translation(suggestion.text, target)
        return Rendered(self._xliff.written(tree), entries=len({unit for unit, _ in unfilled}))

    def _check_languages(self, element: Element) -> None:
        place = self._xliff.place_of(element)
        check_language(inherited(element, *SOURCE_LANGUAGE), self.languages.src, "source", place)
        check_language(inherited(element, *TARGET_LANGUAGE), self.languages.tgt, "target", place)


def _unfilled_sources(tree: etree._ElementTree) -> list[tuple[Element, Element]]:
    """Return (unit, source) for each source that needs a translation."""
    units = tree.iter("{*}trans-unit", "{*}segment")
    return [(unit, source) for unit in units for source in _untranslated(unit)]


def _source_of(unit: Element) -> Element:
    """Return a unit's `seg-source` (its source divided into segments), or else its `source`."""
    segmented = unit.find("{*}seg-source")
    return unit.findall("{*}source")[0] if segmented is None else segmented


def _text_in(element: Element | None) -> str:
    """Return all the text inside an element, stripped. Return "" if `element` is None."""
    return "" if element is None else "".join(map(str, element.itertext())).strip()


def _untranslated(unit: Element) -> list[Element]:
    """Return the source elements of a unit that need a translation.

    That is the whole source, or, if the target is partly filled, the `mrk` segments that it lacks.
    """
    source = unit.find("{*}source")
    target = unit.find("{*}target")
    state = inherited(unit if target is None else target, "state")
    is_locked = inherited(unit, "translate") == "no" or state in ("final", "signed-off")
    if is_locked or not _text_in(source):
        return []
    # Some tools put a copy of the source in a new target.
    if not _text_in(target) or (_text_in(target) == _text_in(source) and state in UNTRANSLATED):
        return [_source_of(unit)]
    target_marks = marked_segments(target)
    if not target_marks:
        return []
    return [
        mark
        for mark_id, mark in marked_segments(_source_of(unit)).items()
        if _text_in(mark) and not _text_in(target_marks.get(mark_id))
    ]


def _target_of(unit: Element) -> Element:
    """Return a unit's target. If it has none, an empty one is added after its source."""
    target = unit.find("{*}target")
    if target is None:
        target = new_element(unit, "target")
        add_after(_source_of(unit), target)
    return target


def _is_version_1(unit: Element) -> bool:
    return local_name(unit) == "trans-unit"


def _mark_for_review(unit: Element, target: Element) -> None:
    """Set the attributes which say that a machine wrote this target."""
    if _is_version_1(unit):
        target.attrib.update(MARKS_OF_TARGET)
        if unit.get("approved") == "yes":
            unit.set("approved", "no")
    else:
        unit.attrib.update(MARKS_OF_SEGMENT)


def _declare_target_language(unit: Element, language: str) -> None:
    """Set the target language of the file that a unit is in, unless the file declares one."""
    if inherited(unit, *TARGET_LANGUAGE):
        return
    if _is_version_1(unit):
        owner_tag, attribute = "{*}file", "target-language"
    else:
        owner_tag, attribute = "{*}xliff", "trgLang"
    for owner in unit.iterancestors(owner_tag):
        owner.set(attribute, language.replace("_", "-"))


def _counterpart(element: Element, target: Element) -> Element:
    """Return the element of `target` that matches a `mrk` of the source, or a `g` round one.

    If it is missing, an empty one is added at the same place as in the source.
    """
    source_parent = element.getparent()
    if source_parent is None or local_name(element) in ("source", "seg-source"):
        return target
    in_target = {_identity(inline): inline for inline in target.iterdescendants("{*}*")}
    if _identity(element) in in_target:
        return in_target[_identity(element)]

    parent = _counterpart(source_parent, target)
    added = target.makeelement(element.tag, element.attrib)
    children = {_identity(child): child for child in parent.iterchildren("{*}*")}
    later = (children.get(_identity(sibling)) for sibling in element.itersiblings("{*}*"))
    following = next((child for child in later if child is not None), None)
    if following is not None:
        added.tail = element.tail
        following.addprevious(added)
    else:
        if len(parent):
            parent[-1].tail = parent[-1].tail or " "
        parent.append(added)
    return added


def _identity(inline: Element) -> tuple[str, str | None]:
    """Return what an inline element has in common with its counterpart in the other language."""
    return local_name(inline), inline.get("mid", inline.get("id"))
