"""Parse Android's strings.xml. Expat is the parser, since lxml gives no offsets.

A string is decoded twice: as XML, and then by Android's own rules for backslashes, quotes and
spaces.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple
from xml.parsers import expat

from tamis.corpus.formats.keyed.tree import KeyedFile, Kind, Node
from tamis.errors import UserError

KINDS = {"string": Kind.TEXT, "string-array": Kind.LIST, "plurals": Kind.PLURAL}
TAG = re.compile(r"""<(?:[^>"']|"[^"]*"|'[^']*')*+>""")
CONTENT = re.compile(
    r"<!\[CDATA\[(?P<cdata>.*?)]]>|(?P<hidden><!--.*?-->|<\?.*?\?>)"
    rf"|(?P<tag>{TAG.pattern})|(?P<entity>&(?!#|(?:amp|lt|gt|quot|apos);)[^;]+;)"
    r"|(?P<character>&[^;]+;)|[^<&]+",
    re.DOTALL,
)
ESCAPE_QUOTE_OR_SPACE = re.compile(r'\\u[0-9a-fA-F]{4}|\\.?|"|[ \t\r\n]+|[^\\" \t\r\n]+', re.DOTALL)
ESCAPES = {"\\n": "\n", "\\t": "\t"}
REFERENCE = re.compile(r"\s*(@(null|empty)|@[\w+*:.]+/\S+|\?[\w:./]+)\s*")
# This element, mostly written <xliff:g>, goes round what must not be translated.
UNTRANSLATABLE = re.compile(r"</?[\w.-]+:g[\s/>]")


class Role(Enum):
    """This says what a piece of a string is."""

    TEXT = auto()
    OPENING = auto()
    CLOSING = auto()
    WHOLE = auto()  # markup that is copied with all that is in it


class Piece(NamedTuple):
    """A piece is a run of a string's text, or some of its markup."""

    role: Role
    text: str  # as it is in a pair of a corpus
    markup: str = ""  # as it is in the file


@dataclass
class _Element:
    name: str
    attributes: dict[str, str]
    start: int
    content_start: int
    end: int = 0
    children: list["_Element"] = field(default_factory=list)


def parse_android(keyed: KeyedFile) -> Node:
    """Return the tree of a file of Android resources."""
    root = _Reader(keyed).root()
    if root.name != "resources":
        raise UserError(
            f"{keyed.place(root.start)}: this is XML, but not Android's <resources>. "
            "Name a file such as values/strings.xml."
        )
    top = Node(Kind.MAPPING, "", root.start, root.content_start, root.end)
    for element in root.children:
        names = (element.attributes.get(name, "") for name in ("name", "product"))
        node = _node(keyed, element, KINDS.get(element.name, Kind.NOTE))
        node.key = "/".join(filter(None, (element.name, *names)))
        is_locked = any(each.attributes.get("translatable") == "false" for each in (root, element))
        # Android takes whatever a translation lacks from the default file.
        if is_locked or not (node.is_empty or any(node.texts())):
            node.kind = Kind.NOTE
        top.children.append(node)
    return top


def content_of(keyed: KeyedFile, node: Node) -> str:
    """Return what is between an element's tags, as it is written."""
    return keyed.text[node.value_start : node.end].rpartition("</")[0]


def _node(keyed: KeyedFile, element: _Element, kind: Kind) -> Node:
    node = Node(kind, "", element.start, element.content_start, element.end)
    if kind is Kind.TEXT:
        content = content_of(keyed, node)
        if REFERENCE.fullmatch(content) or element.attributes.get("translatable") == "false":
            node.kind = Kind.VALUE
        else:
            text = "".join(piece.text for piece in pieces_of(content))
            node.text = keyed.whole_characters(text, node.start)
    elif node.is_collection:
        for index, item in enumerate(element.children):
            child = _node(keyed, item, Kind.TEXT if item.name == "item" else Kind.NOTE)
            child.key = item.attributes.get("quantity", str(index))
            node.children.append(child)
    return node


def pieces_of(content: str) -> list[Piece]:
    """Return the text and the markup in a string's content, with Android's escapes decoded."""
    pieces: list[Piece] = []
    loose_spaces = set()  # These are the indices of the spaces outside quotes.
    is_quoted = False
    for piece in _xml_pieces(content):
        if piece.role is not Role.TEXT:
            pieces.append(piece)
            continue
        for token in ESCAPE_QUOTE_OR_SPACE.findall(piece.text):
            if token == '"':
                is_quoted = not is_quoted
            elif token[0] not in " \t\r\n" or is_quoted:
                pieces.append(Piece(Role.TEXT, _unescaped(token)))
            elif pieces and len(pieces) - 1 not in loose_spaces:
                loose_spaces.add(len(pieces))
                pieces.append(Piece(Role.TEXT, " "))
    return pieces[:-1] if len(pieces) - 1 in loose_spaces else pieces


def _unescaped(token: str) -> str:
    if token.startswith("\\u") and len(token) > 2:
        return chr(int(token[2:], 16))
    return ESCAPES.get(token, token.removeprefix("\\"))


def _xml_pieces(content: str) -> Iterator[Piece]:
    """Yield the markup in well-formed content, and the text between it with XML's escapes read."""
    texts: list[str] = []
    matches = CONTENT.finditer(content)
    for match in matches:
        if match["tag"] or match["entity"]:
            yield Piece(Role.TEXT, "".join(texts))
            texts = []
            yield _markup(match, matches)
        elif match["character"]:
            texts.append(html.unescape(match[0]))
        elif not match["hidden"]:
            text = match[0] if match["cdata"] is None else match["cdata"]
            texts.append(text.replace("\r\n", "\n"))
    yield Piece(Role.TEXT, "".join(texts))


def _markup(first: re.Match[str], later: Iterator[re.Match[str]]) -> Piece:
    """Return a tag or an entity. For <xliff:g>, take all of its content from `later`."""
    role = _role(first[0])
    if role is not Role.OPENING or not UNTRANSLATABLE.match(first[0]):
        return Piece(role, first[0], first[0])
    depth = 1
    while depth:
        last = next(later)
        if last["tag"]:
            depth += {Role.OPENING: 1, Role.CLOSING: -1}.get(_role(last[0]), 0)
    inner = pieces_of(first.string[first.end() : last.start()])
    text = "".join(piece.text for piece in inner)
    return Piece(Role.WHOLE, text, first.string[first.start() : last.end()])


def _role(markup: str) -> Role:
    if markup.endswith(("/>", ";")):
        return Role.WHOLE
    return Role.CLOSING if markup.startswith("</") else Role.OPENING


class _Reader:
    """This reads the elements of an XML file with their offsets. It expands no entity in text."""

    def __init__(self, keyed: KeyedFile) -> None:
        self._keyed = keyed
        self._content = keyed.text.encode()
        self._bytes_read = 0
        self._characters_read = 0
        self._open = [_Element("", {}, 0, 0)]
        self._parser = expat.ParserCreate("UTF-8")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.DefaultHandler = len  # Any such handler keeps entities from being expanded.

    def root(self) -> _Element:
        """Parse the file, and return its outermost element."""
        try:
            self._parser.Parse(self._content, True)
        except expat.ExpatError as error:
            raise UserError(
                f"{self._keyed.file}, line {error.lineno}: this is not XML that can be read "
                f"({expat.ErrorString(error.code)}). Mend it there."
            ) from None
        return self._open[0].children[0]

    def _offset(self) -> int:
        """Return the offset of the present event in characters. Expat counts bytes."""
        index = self._parser.CurrentByteIndex
        self._characters_read += len(self._content[self._bytes_read : index].decode())
        self._bytes_read = index
        return self._characters_read

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        start = self._offset()
        self._keyed.check_depth(len(self._open), start)
        tag = self._keyed.matched(TAG, start)
        element = _Element(name, attributes, start, start + len(tag))
        if tag.endswith("/>"):
            element.end = element.content_start
        self._open[-1].children.append(element)
        self._open.append(element)

    def _end(self, name: str) -> None:
        element = self._open.pop()
        element.end = element.end or self._keyed.text.index(">", self._offset()) + 1
