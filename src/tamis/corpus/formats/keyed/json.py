"""Parse nested JSON with one language's texts, including Flutter's ARB and Chrome's messages.

Python's parser checks the file and decodes its strings. It gives no offsets, so those come from a
walk over the tokens of the checked text.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from tamis.corpus.formats.keyed.tree import KeyedFile, Kind, Label, Node
from tamis.errors import UserError
from tamis.text.language_labels import same_language

STRING = r'"(?:[^"\\]++|\\.)*+"'
# Chrome and many editors allow comments. An unclosed string or comment takes the rest of the text.
STRING_OR_COMMENT = re.compile(rf"{STRING}?|(?P<comment>//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
# Commas and colons are passed over.
TOKEN = re.compile(rf'{STRING}|[\[\]{{}}]|[^\s\[\]{{}},:"]+')
DECODER = json.JSONDecoder(strict=False, parse_int=str)
COLLECTIONS = {"{": Kind.MAPPING, "[": Kind.LIST}


def parse_json(keyed: KeyedFile) -> Node:
    """Return the tree of a JSON file."""
    bare = STRING_OR_COMMENT.sub(_blanked_comment, keyed.text)
    try:
        # The walk below reports deep nesting, with its line.
        with suppress(RecursionError):
            DECODER.decode(bare)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{keyed.place(error.pos)}: this is not JSON that can be read "
            f"({error.msg.removesuffix(' at')}). Mend it there."
        ) from None
    tokens = TOKEN.finditer(bare)
    top = _node(keyed, next(tokens), tokens, depth=0)
    if keyed.file.extension == "arb" or "@@locale" in top.by_key:
        _mark_arb_notes(keyed, top)
    elif _is_chrome_messages(keyed, top):
        _mark_chrome_notes(top)
    # Unlike YAML, JSON seldom names its language, so a lone key such as "hi" or "id" is just a key.
    is_labelled = any(same_language(child.key, keyed.language) for child in top.children[:1])
    return keyed.below_language(top) if is_labelled else top


def _blanked_comment(match: re.Match[str]) -> str:
    return " " * len(match[0]) if match["comment"] else match[0]


def _node(
    keyed: KeyedFile, first: re.Match[str], tokens: Iterator[re.Match[str]], depth: int
) -> Node:
    """Return the value that starts with the token `first`, and take its other tokens."""
    node = Node(Kind.VALUE, "", first.start(), first.start(), first.end())
    if first[0] == "null":
        node.kind = Kind.NULL
    elif first[0].startswith('"'):
        node.kind = Kind.TEXT
        node.text = keyed.whole_characters(DECODER.decode(first[0]), node.start)
    elif first[0] in COLLECTIONS:
        keyed.check_depth(depth, node.start)
        node.kind = COLLECTIONS[first[0]]
        while (token := next(tokens))[0] not in ("}", "]"):
            if node.kind is Kind.LIST:
                child = _node(keyed, token, tokens, depth + 1)
                child.key = str(len(node.children))
            else:
                child = _node(keyed, next(tokens), tokens, depth + 1)
                child.key = DECODER.decode(token[0])
                child.written_key = token[0]
                child.start = token.start()
            node.children.append(child)
        node.end = token.end()
    return node


def _mark_arb_notes(keyed: KeyedFile, top: Node) -> None:
    """Mark the keys that start with @, which describe a message or the file."""
    for child in top.children:
        if child.key == "@@locale" and child.text:
            keyed.labels.append(Label(child.text, child.value_start + 1))
        if child.key.startswith("@"):
            child.kind = Kind.NOTE


def _is_chrome_messages(keyed: KeyedFile, top: Node) -> bool:
    """Say whether this is a browser extension's file, in which each key has a `message`."""
    has_sign = keyed.file.unpacked_name.name.lower() == "messages.json" or any(
        "placeholders" in entry.by_key for entry in top.children
    )
    return has_sign and all("message" in entry.by_key for entry in top.children)


def _mark_chrome_notes(top: Node) -> None:
    for entry in top.children:
        for part in entry.children:
            if part.key != "message":
                # A message does not work without its placeholders.
                part.kind = Kind.VALUE if part.key == "placeholders" else Kind.NOTE
