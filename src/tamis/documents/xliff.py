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
from tamis.corpus.formats.xml import explained_syntax, inherited, local_name
from tamis.corpus.streams import InputFile
from tamis.documents.document import Document, Rendered, Segment, Suggestion, check_language
from tamis.documents.xliff_tags import TaggedSource
from tamis.errors import UserError
from tamis.text.languages import Languages

# These attributes mark a machine's translation: on a target in XLIFF 1.2, and on a segment in 2.
MARKS_OF_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
MARKS_OF_SEGMENT = {"state": "initial", "subState": "tamis:machine-translation"}


class XliffDocument(Document):
    """This is an XLIFF file. Each source that has no translation yet is a segment."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        parser = etree.XMLParser(resolve_entities="internal", strip_cdata=False)
        with file.open() as stream, explained_syntax(file):
            self._tree = etree.parse(stream, parser)
        if local_name(self._tree.getroot()) != "xliff":
            raise UserError(
                f"{file}, line 1: this is XML, but not XLIFF. Export it as XLIFF 1.2 or 2."
            )
        self._unfilled = _unfilled_sources(self._tree)
        for unit, _ in self._unfilled:
            place = f"{file}, line {unit.sourceline}"
            check_language(inherited(unit, *SOURCE_LANGUAGE), languages.src, "source", place)
            check_language(inherited(unit, *TARGET_LANGUAGE), languages.tgt, "target", place)

    def segments(self) -> list[Segment]:
        return [
            Segment(unit.sourceline or 0, TaggedSource(source).text)
            for unit, source in self._unfilled
        ]

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        tree = deepcopy(self._tree)
        unfilled = _unfilled_sources(tree)
        for (unit, source), suggestion in zip(unfilled, translations, strict=True):
            target = _target_of(unit)
            _mark_for_review(unit, target)
            _declare_target_language(unit, self.languages.tgt)
            if local_name(source) == "mrk":
                target = _matching_mark(target, source)
            TaggedSource(source).write_translation(suggestion.text, target)
        written = etree.tostring(tree, encoding="UTF-8", xml_declaration=False)
        content = b'<?xml version="1.0" encoding="UTF-8"?>\n' + written + b"\n"
        return Rendered(content, entries=len({unit for unit, _ in unfilled}))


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
        source = _source_of(unit)
        target = unit.makeelement(etree.QName(etree.QName(source).namespace, "target").text)
        # The target is indented like the unit's first child.
        target.tail = source.tail
        source.tail = unit.text
        source.addnext(target)
    return target


def _is_version_1(unit: Element) -> bool:
    return local_name(unit) == "trans-unit"


def _mark_for_review(unit: Element, target: Element) -> None:
    """Set the attributes which say that a machine wrote this target."""
    if _is_version_1(unit):
        target.attrib.update(MARKS_OF_TARGET)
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


def _matching_mark(target: Element, source_mark: Element) -> Element:
    """Return the `mrk` element in `target` with the id of `source_mark`. Add it if missing."""
    target_marks = marked_segments(target)
    mark_id = source_mark.get("mid")
    if mark_id in target_marks:
        return target_marks[mark_id]
    new_mark = target.makeelement(source_mark.tag, source_mark.attrib)
    source_ids = list(marked_segments(source_mark.getparent()))
    later_ids = source_ids[source_ids.index(mark_id) :]
    later_marks = [target_marks[later_id] for later_id in later_ids if later_id in target_marks]
    if later_marks:
        new_mark.tail = source_mark.tail
        later_marks[0].addprevious(new_mark)
    else:
        target[-1].tail = target[-1].tail or " "
        target.append(new_mark)
    return new_mark
