"""Fill an XLIFF file of version 1.2 or 2. New targets are marked as a machine's, to be reviewed."""

import re
from collections.abc import Sequence
from copy import deepcopy
from itertools import takewhile

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.inline import CODES
from tamis.corpus.formats.xml import (
    LANGUAGE_ATTRIBUTES,
    UNTRANSLATED,
    explained_syntax,
    inherited,
    marked_segments,
)
from tamis.corpus.streams import InputFile
from tamis.documents.document import Document, Rendered, Segment, Suggestion, check_language
from tamis.errors import UserError
from tamis.text.languages import Languages

MARKS_OF_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
MARKS_OF_SEGMENT = {"state": "initial", "subState": "tamis:machine-translation"}
# Codes that open and close formatting, with what tells that two belong together.
OPENING, CLOSING, PAIRED_BY = {"bpt", "bx", "sc"}, {"ept", "ex", "ec"}, ("rid", "startRef", "id")


class XliffDocument(Document):
    """This is an XLIFF file. Each source that has no translation yet is a segment."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        parser = etree.XMLParser(resolve_entities="internal", strip_cdata=False)
        with file.open() as stream, explained_syntax(file):
            self._tree = etree.parse(stream, parser)
        if _name(self._tree.getroot()) != "xliff":
            raise UserError(
                f"{file}, line 1: this is XML, but not XLIFF. Export it as XLIFF 1.2 or 2."
            )
        for unit, _ in _unfilled_sources(self._tree):
            place = f"{file}, line {unit.sourceline}"
            source, target = (inherited(unit, *names) for names in LANGUAGE_ATTRIBUTES)
            check_language(source, languages.src, "source", place)
            check_language(target, languages.tgt, "target", place)

    def segments(self) -> list[Segment]:
        return [
            Segment(unit.sourceline or 0, _Tagged(source).text)
            for unit, source in _unfilled_sources(self._tree)
        ]

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        tree = deepcopy(self._tree)
        unfilled = _unfilled_sources(tree)
        for (unit, source), suggestion in zip(unfilled, translations, strict=True):
            target = _marked_target(unit, self.languages.tgt)
            if _name(source) == "mrk":
                target = _twin_in(target, source)
            _Tagged(source).write(suggestion.text, target)
        written = etree.tostring(tree, encoding="UTF-8", xml_declaration=False)
        content = b'<?xml version="1.0" encoding="UTF-8"?>\n' + written + b"\n"
        return Rendered(content, entries=len({unit for unit, _ in unfilled}))


def _unfilled_sources(tree: etree._ElementTree) -> list[tuple[Element, Element]]:
    """Return each source that needs a translation, with the unit or segment that holds it."""
    units = tree.iter("{*}trans-unit", "{*}segment")
    return [(unit, source) for unit in units for source in _untranslated(unit)]


def _name(element: Element) -> str:
    return etree.QName(element).localname if isinstance(element.tag, str) else ""


def _source(segment: Element) -> Element:
    return [*segment.iterfind("{*}seg-source"), *segment.iterfind("{*}source")][0]


def _text(element: Element | None) -> str:
    return "" if element is None else "".join(map(str, element.itertext())).strip()


def _untranslated(segment: Element) -> list[Element]:
    """Return the source if it needs translating, or those of its `mrk` segments that do."""
    source, target = segment.find("{*}source"), segment.find("{*}target")
    state = inherited(segment if target is None else target, "state")
    is_locked = inherited(segment, "translate") == "no" or state in ("final", "signed-off")
    if is_locked or not _text(source):
        return []
    # Some tools put a copy of the source in a new target.
    if not _text(target) or (_text(target) == _text(source) and state in UNTRANSLATED):
        return [_source(segment)]
    sources, targets = marked_segments(_source(segment)), marked_segments(target)
    return [
        mark
        for name, mark in sources.items()
        if targets and _text(mark) and not _text(targets.get(name))
    ]


def _twin_in(target: Element, mark: Element) -> Element:
    """Return the target's `mrk` segment for one of the source's. It is added if it is missing."""
    twins = marked_segments(target)
    if (twin := twins.get(mark.get("mid"))) is not None:
        return twin
    twin, names = target.makeelement(mark.tag, mark.attrib), list(marked_segments(mark.getparent()))
    later = [twins[name] for name in names[names.index(mark.get("mid")) :] if name in twins]
    if later:
        twin.tail = mark.tail
        later[0].addprevious(twin)
    else:
        target[-1].tail = target[-1].tail or " "
        target.append(twin)
    return twin


def _open_protections(source: Element) -> set[str]:
    """Return the ids of the `sm` markers that protect text from before this source on."""
    opened: set[str] = set()
    for unit in source.iterancestors("{*}unit"):
        for earlier in takewhile(lambda each: each is not source, unit.iter("{*}source")):
            for marker in earlier.iter("{*}sm", "{*}em"):
                _follow_protection(marker, opened)
    return opened


def _follow_protection(marker: Element, opened: set[str]) -> None:
    if _name(marker) == "sm" and marker.get("translate") == "no":
        opened.add(marker.get("id"))
    elif _name(marker) == "em":
        opened.discard(marker.get("startRef"))


def _marked_target(segment: Element, language: str) -> Element:
    source, target = _source(segment), segment.find("{*}target")
    if target is None:
        target = segment.makeelement(etree.QName(etree.QName(source).namespace, "target").text)
        target.tail, source.tail = source.tail, segment.text
        source.addnext(target)
    is_old = _name(segment) == "trans-unit"
    (target if is_old else segment).attrib.update(MARKS_OF_TARGET if is_old else MARKS_OF_SEGMENT)
    if not inherited(segment, *LANGUAGE_ATTRIBUTES[1]):
        for owner in segment.iterancestors("{*}file" if is_old else "{*}xliff"):
            owner.set(LANGUAGE_ATTRIBUTES[1][not is_old], language.replace("_", "-"))
    return target


class _Tagged:
    """A source as text, in which each inline element is a numbered tag."""

    def __init__(self, source: Element) -> None:
        self._prefix = "t"
        while re.search(f"</?{self._prefix}[0-9]", "".join(map(str, source.itertext()))):
            self._prefix += "t"
        # What each tag stands for: an element, or the text and the elements of a protected run.
        self._elements: dict[str, list[Element | str]] = {}
        self._protections = _open_protections(source)
        self._opened: dict[str, str] = {}
        self._containers: set[str] = set()
        self.text = self._text_of(source)

    def _text_of(self, element: Element) -> str:
        parts: list[str] = []
        run: list[Element | str] | None = None  # protected, from an `sm` marker to its `em`
        for child in [
            element.text or "",
            *(c for each in element for c in (each, each.tail or "")),
        ]:
            kind, name = (
                "" if isinstance(child, str) else _name(child),
                f"{self._prefix}{len(self._elements)}",
            )
            was_protected = bool(self._protections)
            if kind:
                _follow_protection(child, self._protections)
            if was_protected or self._protections:
                if run is None:
                    run = self._elements[f"<{name}/>"] = []
                    parts.append(f"<{name}/>")
                run.append(child)
                continue
            run = None
            if isinstance(child, str):
                parts.append(child)
                continue
            pair = next(filter(None, map(child.get, PAIRED_BY)), "") if kind else ""
            is_protected = kind and (
                child.get("translate") == "no" or child.get("mtype") == "protected"
            )
            holds_text = (
                kind not in CODES and kind and (child.text or len(child)) and not is_protected
            )
            if kind in CLOSING and pair in self._opened:
                tag = f"</{self._opened.pop(pair)}>"
            elif kind in OPENING or holds_text:
                tag = f"<{name}>"
                self._opened |= {} if holds_text else {pair: name}
            else:
                tag = f"<{name}/>"
            self._elements[tag] = [child]
            if holds_text:
                self._containers.add(name)
                tag += f"{self._text_of(child)}</{name}>"
            parts.append(tag)
        return "".join(parts)

    def write(self, text: str, target: Element) -> None:
        target[:] = []
        target.text, *pieces = re.split(f"(</?{self._prefix}[0-9]+/?>)", text)
        around = [target]
        for tag, following in zip(pieces[::2], pieces[1::2], strict=True):
            is_container = tag.strip("</>") in self._containers
            if is_container and tag.startswith("</"):
                around.pop().tail = following
                continue
            for original in self._elements[tag]:
                _append(around[-1], original)
            if is_container:
                around.append(child := around[-1][-1])
                child[:], child.text = [], None
            _append(around[-1], following)


def _append(parent: Element, content: Element | str) -> None:
    """Add text, or a copy of an element, at the end of an element."""
    if not isinstance(content, str):
        parent.append(deepcopy(content))
        parent[-1].tail = None
    elif len(parent):
        parent[-1].tail = (parent[-1].tail or "") + content
    else:
        parent.text = (parent.text or "") + content
