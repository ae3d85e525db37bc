"""Bring a translated XLIFF file up to date with its template, by the ids of files and units.

Here a *unit* is a `trans-unit` in XLIFF 1.2, and a `unit` in XLIFF 2.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from copy import deepcopy

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.xml import first_attribute, local_name
from tamis.documents.xliff.file import XliffFile, add_after, add_before, new_element, remove
from tamis.documents.xliff.notes import add_note, remove_review_notes
from tamis.errors import UserError

UNITS = ("{*}trans-unit", "{*}unit")
# In XLIFF 2, these children of a unit hold its text.
CONTENTS = ("{*}originalData", "{*}segment", "{*}ignorable")
# A template's copy loses these, which are about its own translation.
OF_A_TRANSLATION = ("approved", "state", "subState", "target-language")


def merge_template(template: XliffFile, existing: XliffFile) -> None:
    """Add the template's new files and units to the tree of `existing`, and its changed sources."""
    template_root, root = template.tree.getroot(), existing.tree.getroot()
    if template_root.tag != root.tag:
        raise UserError(
            f"{existing.name}, line {root.sourceline}: this is another version of XLIFF than "
            f"{template.name}. Export both in the same version."
        )
    template_files, files = template_root.findall("{*}file"), root.findall("{*}file")
    if len(template_files) == len(files) == 1:
        # Some tools name the only file after its language.
        _FileMerger(files[0]).merge(_body_of(template_files[0]), _body_of(files[0]))
        return
    files_by_id = _by_id(files)
    previous = None
    for template_file in template_files:
        if matches := files_by_id.get(_id_of(template_file)):
            previous = matches.popleft()
            _FileMerger(previous).merge(_body_of(template_file), _body_of(previous))
        else:
            previous = _add_copy(template_file, root, previous)


class _FileMerger:
    """This merges the units and groups of a template's `file` element into an existing one."""

    def __init__(self, file: Element) -> None:
        self._units = _by_id(file.iter(*UNITS))
        self._groups = _by_id(group for group in file.iter("{*}group") if _id_of(group))

    def merge(
        self, template: Element, container: Element, previous: Element | None = None
    ) -> Element | None:
        """Merge a body or a group into `container`, after its child `previous`.

        Return the last child of `container` that was matched or added.
        """
        for child in template.iterchildren("{*}group", *UNITS):
            is_group = local_name(child) == "group"
            match = self._group_for(child) if is_group else self._unit_for(child)
            if match is None:
                previous = _add_copy(child, container, previous)
            elif match is container:
                previous = self.merge(child, container, previous)
            else:
                if is_group:
                    self.merge(child, match)
                elif _source_text(match) not in ("", _source_text(child)):
                    _change_source(match, child)
                if match.getparent() is container:
                    previous = match
        return previous

    def _unit_for(self, unit: Element) -> Element | None:
        matches = self._units.get(_id_of(unit))
        return matches.popleft() if matches else None

    def _group_for(self, group: Element) -> Element | None:
        """Return the group with the same id, or else the element that has the group's units."""
        if matches := self._groups.get(_id_of(group)):
            return matches[0]
        for unit in group.iter(*UNITS):
            if matches := self._units.get(_id_of(unit)):
                return matches[0].getparent()
        return None


def _id_of(element: Element) -> str:
    return first_attribute(element, ("id", "original", "resname"))


def _by_id(elements: Iterable[Element]) -> dict[str, deque[Element]]:
    """Group elements by id. Those that share an id are matched in their order."""
    by_id: dict[str, deque[Element]] = defaultdict(deque)
    for element in elements:
        by_id[_id_of(element)].append(element)
    return by_id


def _body_of(file: Element) -> Element:
    return next(file.iterchildren("{*}body"), file)


def _untranslated(element: Element) -> Element:
    """Return a copy of a template's element, without any translation that it has."""
    copy = deepcopy(element)
    for translation in list(copy.iter("{*}target", "{*}alt-trans", "{*}bin-target", "{*}matches")):
        remove(translation)
    for owner in list(copy.iter("{*}file", "{*}segment", *UNITS)):
        remove_review_notes(owner)
        for name in OF_A_TRANSLATION:
            owner.attrib.pop(name, "")
    return copy


def _add_copy(element: Element, container: Element, previous: Element | None) -> Element:
    """Add a template's file, group or unit after `previous`, or else as the first of its kind."""
    copy = _untranslated(element)
    first = next(container.iterchildren("{*}file", "{*}group", *UNITS), None)
    if previous is not None:
        add_after(previous, copy)
    elif first is not None:
        add_before(first, copy)
    else:
        container.append(copy)
    return copy


def _source_text(owner: Element) -> str:
    """Return the source of a unit or a segment for comparison, however it is wrapped or divided."""
    parts = [owner, *owner.iterchildren("{*}segment", "{*}ignorable")]
    sources = (source for part in parts for source in part.iterchildren("{*}source"))
    return " ".join(" ".join(map(_with_codes, sources)).split())


def _with_codes(element: Element) -> str:
    """Return an element's text, with the id of each inline code in braces."""
    pieces = [element.text or ""]
    for child in element:
        if local_name(child) == "mrk":
            pieces.append(_with_codes(child))
        elif local_name(child) not in ("", "sm", "em"):
            pieces.append(f"{{{child.get('id', '')}|{_with_codes(child)}}}")
        pieces.append(child.tail or "")
    return "".join(pieces)


def _change_source(unit: Element, template: Element) -> None:
    """Give a unit the template's source and no target. The old pair is kept for the reviewer."""
    remove_review_notes(unit)
    if local_name(unit) == "trans-unit":
        _change_trans_unit(unit, _untranslated(template))
    else:
        _change_segments(unit, _untranslated(template))


def _change_trans_unit(unit: Element, template: Element) -> None:
    old_parts = list(unit.iterchildren("{*}source", "{*}seg-source", "{*}target"))
    if _has_translation(unit):
        previous_version = new_element(unit, "alt-trans", alttranstype="previous-version")
        for part in old_parts:
            previous_version.append(deepcopy(part))
            previous_version[-1].tail = None
        add_after(old_parts[-1], previous_version)
    _replace(old_parts, list(template.iterchildren("{*}source", "{*}seg-source")))
    unit.attrib.pop("approved", "")


def _change_segments(unit: Element, template: Element) -> None:
    """Replace a unit's segments. One whose source and codes are the same keeps its translation."""
    old_segments = unit.findall("{*}segment")
    reusable: dict[str, Element] = {}
    if _original_data(unit) == _original_data(template):
        reusable = {_source_text(segment): segment for segment in old_segments}
    reused = set()
    contents = []
    for content in template.iterchildren(*CONTENTS):
        segment = reusable.pop(_source_text(content), None)
        if segment is not None and segment.get("id") == content.get("id"):
            reused.add(segment)
            content = deepcopy(segment)
        contents.append(content)
    for segment in old_segments:
        if segment not in reused and _has_translation(segment):
            source, target = (_markup(segment.find(side)) for side in ("{*}source", "{*}target"))
            text = f'The source has changed. It was "{source}", with the target "{target}".'
            add_note(unit, text, {"category": "tamis:previous-version"})
    _replace(list(unit.iterchildren(*CONTENTS)), contents)


def _original_data(unit: Element) -> list[tuple[str, str]]:
    return [(_id_of(data), _with_codes(data)) for data in unit.findall("{*}originalData/{*}data")]


def _has_translation(owner: Element) -> bool:
    return any(_with_codes(target).strip() for target in owner.iterchildren("{*}target"))


def _markup(element: Element | None) -> str:
    """Return the content of an element as XML."""
    written = "" if element is None else etree.tostring(element, encoding=str, with_tail=False)
    return re.sub(r"^<[^>]*>|</[^<]*>$", "", written)


def _replace(old: list[Element], new: list[Element]) -> None:
    for element in new:
        add_before(old[0], element)
    for element in old:
        remove(element)
