"""A *keyed file* has the texts of one language under keys, as en.json does.

Each parser of such files gives the same tree, whose nodes know their offsets in the file's text. So
two files can be paired by key, and one can be edited in place.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.language_labels import locale_of, same_language
from tamis.text.lines import BYTE_ORDER_MARK

MAX_DEPTH = 100
# Any key of this shape may name a file's language. Longer codes, such as `nav`, are often words.
SHORT_LOCALE = re.compile(r"[a-z]{2}([-_]\w+)*")
INDENTATION = re.compile(r"[ \t]*")

KeyPath = tuple[str, ...]


class Kind(Enum):
    """This says what a node holds."""

    TEXT = auto()
    NULL = auto()
    VALUE = auto()  # such as a number, which is the same in every language
    NOTE = auto()  # such as a description for translators, which a translation does not need
    MAPPING = auto()
    LIST = auto()
    PLURAL = auto()  # a mapping from CLDR's quantities, such as "one" and "few"


@dataclass(eq=False)
class Node:
    """A node is a value with its key. The key of an item in a list is its index."""

    kind: Kind
    key: str
    start: int  # the offset of its key, dash or opening tag
    value_start: int
    end: int
    written_key: str = ""  # the key as the file has it, with any quotes
    text: str = ""
    children: list["Node"] = field(default_factory=list)
    form_count: float | None = None  # for a form of a plural, a number that selects the form
    # The other fields are for YAML.
    style: str = ""  # a quote, `|` or `>` for a text, and a bracket for a collection
    flow_start: int | None = None  # inside brackets, the start of the entry that they belong to
    tag: str = ""  # as it is written before a value that is no text, such as !ruby/regexp
    alias_of: "Node | None" = None

    @cached_property
    def by_key(self) -> dict[str, "Node"]:
        """Return the children by their keys. Of two with the same key, the later one counts."""
        return {child.key: child for child in self.children}

    @property
    def is_collection(self) -> bool:
        return self.kind in (Kind.MAPPING, Kind.LIST, Kind.PLURAL)

    @property
    def is_empty(self) -> bool:
        return self.kind not in (Kind.VALUE, Kind.NOTE) and not self.text and not self.children

    def texts(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, "Node"]]:
        """Yield each text at or below this node, with the keys that lead to it."""
        if self.kind is Kind.TEXT:
            yield path, self
        elif self.is_collection:
            for child in self.children:
                yield from child.texts((*path, child.key))


class Label(NamedTuple):
    """A label is a place at which a file names its own language."""

    language: str
    start: int


@dataclass
class KeyedFile:
    """This is the text of a keyed file, with its line ends as they are."""

    file: InputFile
    text: str
    language: str  # the language that the file is expected to be in
    byte_order_mark: str = ""
    labels: list[Label] = field(default_factory=list)  # The parser adds these.
    anchors: dict[str, Node] = field(default_factory=dict)  # The YAML parser adds these.

    @classmethod
    def read(cls, file: InputFile, language: str, encoding: str = "UTF-8") -> "KeyedFile":
        """Read and decode a whole file."""
        with file.open() as stream:
            content = stream.read()
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise UserError(
                f"{file}, line {line}: byte 0x{content[error.start]:02X} is not {encoding}. "
                "Save the file as UTF-8."
            ) from None
        mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
        return cls(file, text.removeprefix(mark), language, mark)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_at(self, offset: int) -> int:
        """Return the number of the line that an offset is in, counted from 1."""
        return bisect_right(self._line_starts, offset)

    def line_start(self, offset: int) -> int:
        """Return the offset of the start of the line that an offset is in."""
        return self._line_starts[self.line_at(offset) - 1]

    def indentation(self, offset: int) -> str:
        """Return the spaces and tabs at the start of the line that an offset is in."""
        return self.matched(INDENTATION, self.line_start(offset))

    def matched(self, pattern: re.Pattern[str], offset: int) -> str:
        """Return the text that a pattern matches at an offset, or else ""."""
        match = pattern.match(self.text, offset)
        return match[0] if match else ""

    def place(self, offset: int) -> str:
        """Return the file's name and a line, for a message."""
        return f"{self.file}, line {self.line_at(offset)}"

    def check_depth(self, depth: int, offset: int) -> None:
        """Refuse a value that is nested deeper than the limit."""
        if depth > MAX_DEPTH:
            raise UserError(
                f"{self.place(offset)}: this is nested over {MAX_DEPTH} levels deep. Flatten it."
            )

    def whole_characters(self, text: str, offset: int) -> str:
        """Return a text with each escaped surrogate pair as one character. Refuse half of one."""
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise UserError(
                f"{self.place(offset)}: an escape stands for half of a character. Mend it there."
            ) from None

    def below_language(self, top: Node) -> Node:
        """Return the node with a file's keys. Rails has them below one key such as `en`."""
        if top.kind is not Kind.MAPPING or len(top.children) != 1:
            return top
        [only] = top.children
        is_language = same_language(only.key, self.language) or (
            SHORT_LOCALE.fullmatch(only.key) and locale_of(only.key)
        )
        if not is_language or only.kind not in (Kind.MAPPING, Kind.NULL):
            return top
        self.labels.append(Label(only.key, only.start + only.written_key.find(only.key)))
        only.key = top.key
        return only
