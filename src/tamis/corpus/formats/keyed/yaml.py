"""Parse YAML with one language's texts, from the events of ruamel.yaml's parser."""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver

from tamis.corpus.formats.keyed.tree import KeyedFile, Kind, Node
from tamis.errors import UserError

STRING_TAG = "tag:yaml.org,2002:str"
NULL_TAG = "tag:yaml.org,2002:null"
# Programs read either version, and `no` is a boolean only in the first.
RESOLVERS = (VersionedResolver(version=(1, 1)), VersionedResolver(version=(1, 2)))
BLOCK_STYLES = ("|", ">")
# These are the anchor and the tag before a value.
PROPERTIES = re.compile(r"(?:[&!]\S*(?:\s|#.*)*)*")
COLON = re.compile(r"[ \t]*:")


def parse_yaml(keyed: KeyedFile) -> Node:
    """Return the tree of a YAML file, whose root is the list of the file's documents."""
    if lone := re.search("\r(?!\n)", keyed.text):
        raise UserError(
            f"{keyed.place(lone.start())}: there is a carriage return without a line feed. "
            "Save the file with LF or CRLF line ends."
        )
    root = Node(Kind.LIST, "", 0, 0, len(keyed.text))
    try:
        stream = YAML(typ="safe", pure=True).parse(keyed.text)
        for event in stream:
            if isinstance(event, events.DocumentStartEvent):
                top = _Builder(keyed, stream).node(next(stream), None, None, depth=0)
                top.key = str(len(root.children))
                root.children.append(keyed.below_language(top))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        offset = mark.index if mark else getattr(error, "position", 0)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise _not_yaml(keyed, offset, cause) from None
    return root


def kind_of_unquoted(text: str) -> Kind:
    """Say what a program takes this text for if it has no quotes."""
    tags = {str(resolver.resolve(ScalarNode, text, (True, False))) for resolver in RESOLVERS}
    if NULL_TAG in tags:
        return Kind.NULL
    is_ruby_symbol = text.startswith(":") and " " not in text
    return Kind.TEXT if tags == {STRING_TAG} and not is_ruby_symbol else Kind.VALUE


def block_indentation(written: str, text: str) -> int:
    """Return how far the lines of a block scalar are indented. `written` starts with its header."""
    first_written = next(line for line in written.split("\n")[1:] if line.strip(" \r"))
    first_read = next(line for line in text.split("\n") if line.strip(" "))
    return _leading_spaces(first_written) - _leading_spaces(first_read)


def _leading_spaces(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _not_yaml(keyed: KeyedFile, offset: int, cause: str) -> UserError:
    return UserError(
        f"{keyed.place(offset)}: this is not YAML that can be read ({cause}). Mend it there."
    )


class _Builder:
    """This builds the nodes of one document from the parser's events."""

    def __init__(self, keyed: KeyedFile, stream: Iterator[Any]) -> None:
        self._keyed = keyed
        self._stream = stream

    def node(self, event: Any, start: int | None, flow_start: int | None, depth: int) -> Node:
        """Return the value that starts with `event`. `start` is the offset of its key or dash."""
        value_start = event.start_mark.index
        start = value_start if start is None else start
        node = Node(Kind.VALUE, "", start, value_start, event.end_mark.index)
        node.flow_start = flow_start
        if isinstance(event, events.AliasEvent):
            node.alias_of = self._keyed.anchors.get(event.anchor)
            if not node.alias_of:
                raise _not_yaml(self._keyed, start, f"no anchor {event.anchor} comes before")
            return node
        if event.anchor or event.tag:
            properties = self._keyed.matched(PROPERTIES, value_start)
            node.value_start = min(value_start + len(properties), node.end)
        if isinstance(event, events.ScalarEvent):
            self._read_scalar(node, event)
        else:
            self._read_collection(node, event, depth)
        if event.anchor:
            self._keyed.anchors[event.anchor] = node
        return node

    def _read_scalar(self, node: Node, event: Any) -> None:
        node.style = event.style or ""
        if event.tag:
            node.kind = Kind.TEXT if event.tag in ("!", STRING_TAG) else Kind.VALUE
            properties = self._keyed.text[event.start_mark.index : node.value_start].split()
            node.tag = next(word for word in properties if word.startswith("!"))
        else:
            node.kind = Kind.TEXT if node.style else kind_of_unquoted(event.value)
        if node.kind is not Kind.NULL:
            node.text = self._keyed.whole_characters(event.value, node.start)
        if node.style in BLOCK_STYLES:
            node.end = self._end_of_block(node)

    def _end_of_block(self, node: Node) -> int:
        """Return the end of a block scalar's last line. The parser's end is after blank lines."""
        written = self._keyed.text[node.value_start : node.end]
        lines = written.split("\n")
        width = block_indentation(written, node.text) if node.text.strip(" \n") else len(written)
        while len(lines) > 1 and not lines[-1][width:].strip("\r"):
            lines.pop()
            # After the header `|+`, blank lines are part of the text.
            if "+" in lines[0][:3]:
                break
        return node.value_start + len("\n".join(lines).removesuffix("\r"))

    def _read_collection(self, node: Node, opening: Any, depth: int) -> None:
        self._keyed.check_depth(depth, node.value_start)
        is_list = isinstance(opening, events.SequenceStartEvent)
        node.kind = Kind.LIST if is_list else Kind.MAPPING
        flow_start = node.flow_start
        if opening.flow_style:
            node.style = "[" if is_list else "{"
            flow_start = node.start if flow_start is None else flow_start
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            if is_list:
                item_start = event.start_mark.index
                dash = None if node.style else self._keyed.text.rfind("-", 0, item_start)
                child = self.node(event, dash, flow_start, depth + 1)
                child.key = str(len(node.children))
            else:
                child = self._entry(event, flow_start, depth + 1)
            node.children.append(child)
        node.end = event.end_mark.index if node.style else node.children[-1].end

    def _entry(self, key_event: Any, flow_start: int | None, depth: int) -> Node:
        """Return a mapping's next value, with its key."""
        key = self.node(key_event, None, flow_start, depth)
        event = next(self._stream)
        child = self.node(event, key.start, flow_start, depth)
        child.written_key = self._keyed.text[key.value_start : key.end]
        child.key = key.text or child.written_key
        if child.kind is Kind.NULL and not event.value and not event.anchor:
            # The parser gives an absent value the place of the next token.
            colon = self._keyed.matched(COLON, key.end)
            child.value_start = child.end = key.end + len(colon)
            child.kind = Kind.NULL if colon else Kind.VALUE
        return child
