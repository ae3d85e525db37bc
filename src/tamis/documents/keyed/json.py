"""Translate the strings of nested JSON, an ARB file or a browser extension's messages."""

import json
import re
from collections.abc import Iterator

from tamis.corpus.formats.keyed.json import parse_json
from tamis.corpus.formats.keyed.tree import KeyedFile, Kind, Node
from tamis.documents.keyed.document import Edit, KeyedDocument

COMMENT_AFTER_VALUE = re.compile(r"[ \t]*,?[ \t]*//[^\r\n]*")


class JsonDocument(KeyedDocument):
    """This is a JSON file. It has no place for comments on a translation."""

    def parse(self, keyed: KeyedFile) -> Node:
        return parse_json(keyed)

    def replaced(self, old: Node, new: Node) -> Iterator[Edit]:
        if self.needs_writing(old, new):
            is_one_line = self._is_on_one_line(old) and self.target.line_at(old.start) == 1
            # An empty file's `{}` says nothing of its layout.
            indentation = None if is_one_line and old.start else self.target.indentation(old.start)
            yield Edit(old.value_start, old.end, self._value(new, indentation))

    def inserted(self, parent: Node, previous: Node | None, nodes: list[Node]) -> Iterator[Edit]:
        neighbour = previous or parent.children[0]
        indentation = self.target.indentation(neighbour.start)
        is_spread = not self._is_on_one_line(parent)
        gap = f"\n{indentation}" if is_spread else " "
        entries = f",{gap}".join(self._entry(n, indentation if is_spread else None) for n in nodes)
        if not previous:
            start = parent.value_start + 1
            yield Edit(start, start, f"{gap}{entries}," if is_spread else f"{entries},{gap}")
            return
        comment = self.target.matched(COMMENT_AFTER_VALUE, previous.end) if is_spread else ""
        end = previous.end + len(comment)
        if comment.lstrip().startswith(","):
            yield Edit(end, end, f"{gap}{entries},")
        else:
            yield Edit(previous.end, end, f",{comment}{gap}{entries}")

    def relabelled(self, start: int, end: int) -> Edit:
        is_arb = self.file.extension == "arb"
        return Edit(start, end, self.languages.tgt.replace("-", "_" if is_arb else "-"))

    def _is_on_one_line(self, node: Node) -> bool:
        return self.target.line_at(node.value_start) == self.target.line_at(node.end)

    def _entry(self, node: Node, indentation: str | None) -> str:
        value = self._value(node, indentation)
        return f"{node.written_key}: {value}" if node.written_key else value

    def _value(self, node: Node, indentation: str | None) -> str:
        """Return a node of the source with its translations, on one line without `indentation`."""
        if node.kind is Kind.TEXT:
            return json.dumps(self.translation(node), ensure_ascii=False)
        written = self.source.text[node.value_start : node.end]
        if not node.is_collection or not node.children:
            old_line_start = "\n" + self.source.indentation(node.start)
            return written.replace(old_line_start, "\n" + (indentation or ""))
        opening, closing = written[0], written[-1]
        if indentation is None:
            return opening + ", ".join(self._entry(n, None) for n in node.children) + closing
        inner = indentation + self.step
        entries = ",".join(f"\n{inner}{self._entry(child, inner)}" for child in node.children)
        return f"{opening}{entries}\n{indentation}{closing}"
