"""Fill an XLIFF file of version 1.2 or 2. New targets are marked as a machine's, to be reviewed."""

import re
from copy import deepcopy

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.filling.messages import Filled, Message, Translate, check_language
from tamis.corpus.formats.inline import CODES
from tamis.corpus.formats.xml import LANGUAGE_ATTRIBUTES, UNTRANSLATED, explained_syntax, inherited
from tamis.corpus.settings import Languages
from tamis.corpus.streams import InputFile
from tamis.errors import UserError

MARKS_OF_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
MARKS_OF_SEGMENT = {"state": "initial", "subState": "tamis:machine-translation"}
# Codes that open and close formatting, with what tells that two belong together.
OPENING, CLOSING, PAIRED_BY = {"bpt", "bx", "sc"}, {"ept", "ex", "ec"}, ("rid", "startRef", "id")


def fill_xliff(file: InputFile, languages: Languages, translate: Translate) -> Filled:
    with file.open() as stream, explained_syntax(file):
        tree = etree.parse(stream, etree.XMLParser(resolve_entities="internal", strip_cdata=False))
    if _name(tree.getroot()) != "xliff":
        raise UserError(f"{file}, line 1: this is XML, but not XLIFF. Export it as XLIFF 1.2 or 2.")
    waiting = [segment for segment in tree.iter("{*}trans-unit", "{*}segment") if _waits(segment)]
    for segment in waiting:
        declared = (inherited(segment, *names) for names in LANGUAGE_ATTRIBUTES)
        for role, code, expected in zip(
            ("source", "target"), declared, (languages.src, languages.tgt), strict=True
        ):
            check_language(code, expected, role, f"{file}, line {segment.sourceline}")
    sources = [_Tagged(_source(segment)) for segment in waiting]
    lines = (segment.sourceline or 0 for segment in waiting)
    found = translate(list(map(Message, lines, (source.text for source in sources))))
    for segment, source, text in zip(waiting, sources, found, strict=True):
        source.write(text, _marked_target(segment, languages.tgt))
    written = etree.tostring(tree, encoding="UTF-8", xml_declaration=False)
    return Filled(b'<?xml version="1.0" encoding="UTF-8"?>\n' + written + b"\n", len(waiting))


def _name(element: Element) -> str:
    return etree.QName(element).localname if isinstance(element.tag, str) else ""


def _source(segment: Element) -> Element:
    return [*segment.iterfind("{*}seg-source"), *segment.iterfind("{*}source")][0]


def _waits(segment: Element) -> bool:
    """Some tools put a copy of the source in a new target."""
    source, target = segment.find("{*}source"), segment.find("{*}target")
    if source is None or inherited(segment, "translate") == "no":
        return False
    text, written = (
        "" if side is None else "".join(map(str, side.itertext())).strip()
        for side in (source, target)
    )
    state = inherited(segment if target is None else target, "state")
    is_copy = written == text and state in UNTRANSLATED
    return bool(text) and (is_copy or not written) and state not in ("final", "signed-off")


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
            owner.set(LANGUAGE_ATTRIBUTES[1][not is_old], language)
    return target


class _Tagged:
    """A source as text, in which each inline element is a numbered tag."""

    def __init__(self, source: Element) -> None:
        self._prefix = "t"
        while re.search(f"</?{self._prefix}[0-9]", "".join(map(str, source.itertext()))):
            self._prefix += "t"
        self._elements: dict[str, Element] = {}
        self._opened: dict[str, str] = {}
        self._containers: set[str] = set()
        self.text = self._text_of(source)

    def _text_of(self, element: Element) -> str:
        parts = [element.text or ""]
        for child in element:
            kind, name = _name(child), f"{self._prefix}{len(self._elements)}"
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
            self._elements[tag] = child
            if holds_text:
                self._containers.add(name)
                tag += f"{self._text_of(child)}</{name}>"
            parts += [tag, child.tail or ""]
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
            around[-1].append(child := deepcopy(self._elements[tag]))
            child.tail = following
            if is_container:
                child[:], child.text, child.tail = [], following, None
                around.append(child)
