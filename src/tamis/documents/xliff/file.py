"""Read an XLIFF file as a tree, add elements to it, and write it with as few changes as can be."""

import re
from collections import defaultdict, deque
from io import BytesIO
from itertools import pairwise

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.xml import explained_syntax, local_name
from tamis.corpus.streams import InputFile
from tamis.errors import UserError

# A file is cut into *chunks* before and after these elements. Comments and CDATA are skipped.
_NAME = rb"(?:[\w.-]+:)?(?:file|group|trans-unit|unit)"
_CHUNK_BORDER = re.compile(
    rb"<!--.*?-->|<!\[CDATA\[.*?\]\]>|(?P<start><%b[\s>])|(?P<end></%b\s*>)" % (_NAME, _NAME),
    re.DOTALL,
)


class XliffFile:
    """This has a file's `tree`, and remembers how the file spells each unit."""

    def __init__(self, file: InputFile) -> None:
        self.name = str(file)
        parser = etree.XMLParser(resolve_entities="internal", strip_cdata=False)
        with file.open() as stream, explained_syntax(file):
            self._content = stream.read()
            self.tree = etree.parse(BytesIO(self._content), parser)
        if local_name(self.tree.getroot()) != "xliff":
            raise UserError(
                f"{file}, line 1: this is XML, but not XLIFF. Export it as XLIFF 1.2 or 2."
            )
        self._is_utf8 = self.tree.docinfo.encoding.upper() == "UTF-8" and b"\0" not in self._content
        self._serialised = _serialised(self.tree)

    def place_of(self, element: Element) -> str:
        """Return the file and the line of an element, for a message."""
        return f"{self.name}, line {element.sourceline}"

    def written(self, tree: etree._ElementTree) -> bytes:
        """Return a changed copy of the tree in UTF-8. Its unchanged chunks keep their bytes.

        lxml would write its own quotes, entities, empty tags and line ends.
        """
        spellings: dict[bytes, deque[bytes]] = defaultdict(deque)
        before, original = _chunks(self._serialised), _chunks(self._content)
        if self._is_utf8 and len(before) == len(original):
            for chunk, spelling in zip(before, original, strict=True):
                spellings[chunk].append(spelling)
        line_end = b"\r\n" if b"\r\n" in self._content else b"\n"
        return b"".join(
            spellings[chunk].popleft() if spellings[chunk] else chunk.replace(b"\n", line_end)
            for chunk in _chunks(_serialised(tree))
        )


def new_element(relative: Element, name: str, **attributes: str) -> Element:
    """Return a new element in the namespace of `relative`."""
    return relative.makeelement(etree.QName(etree.QName(relative).namespace, name).text, attributes)


def add_after(sibling: Element, element: Element) -> None:
    """Add an element after another, with the same indentation."""
    element.tail, sibling.tail = sibling.tail, _indentation(sibling)
    sibling.addnext(element)


def add_before(sibling: Element, element: Element) -> None:
    """Add an element before another, with the same indentation."""
    element.tail = _indentation(sibling)
    sibling.addprevious(element)


def remove(element: Element) -> None:
    """Remove an element and its indentation."""
    parent, previous = element.getparent(), element.getprevious()
    assert parent is not None
    if previous is None:
        parent.text = element.tail
    else:
        previous.tail = element.tail
    parent.remove(element)
    element.tail = None


def _indentation(element: Element) -> str:
    """Return the last line break before an element, and the spaces after it."""
    parent, previous = element.getparent(), element.getprevious()
    assert parent is not None
    before = (parent.text if previous is None else previous.tail) or ""
    return "" if before.strip() else before[max(0, before.rfind("\n")) :]


def _serialised(tree: etree._ElementTree) -> bytes:
    written = etree.tostring(tree, encoding="UTF-8", xml_declaration=False)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + written + b"\n"


def _chunks(content: bytes) -> list[bytes]:
    borders = [
        match.start() if match["start"] else match.end()
        for match in _CHUNK_BORDER.finditer(content)
        if match.lastgroup
    ]
    return [content[start:end] for start, end in pairwise([0, *borders, len(content)])]
