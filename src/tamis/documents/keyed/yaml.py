"""Translate the strings of a YAML file, such as a locale of Rails."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tamis.corpus.formats.keyed.tree import KeyedFile, Kind, Node
from tamis.corpus.formats.keyed.yaml import BLOCK_STYLES, parse_yaml
from tamis.documents.keyed.document import Edit, KeyedDocument
from tamis.documents.keyed.yaml_scalars import block_scalar, scalar
from tamis.errors import UserError

# A mapping with this key inherits the entries of other mappings.
MERGE = "<<"
REST_OF_LINE = re.compile(r"[^\r\n]*")


class YamlDocument(KeyedDocument):
    """This is a YAML file with any number of documents. An anchored text is translated once."""

    _nodes_added = 0

    def parse(self, keyed: KeyedFile) -> Node:
        return parse_yaml(keyed)

    def wanted_children(self, source: Node, target: Node) -> list[Node]:
        children = super().wanted_children(source, target)
        if MERGE in target.by_key and MERGE not in source.by_key:
            inherited = _inherited_keys(target) - target.by_key.keys()
            return [child for child in children if child.key not in inherited]
        if MERGE not in target.by_key and _inherited_keys(source) <= target.by_key.keys():
            return [child for child in children if child.key != MERGE]
        return children

    def to_add(self, node: Node, offset: int) -> Node:
        """Write out each alias whose anchor the target does not have before this offset."""
        return self._without_loose_aliases(node, offset, depth=0)

    def _without_loose_aliases(self, node: Node, offset: int, depth: int) -> Node:
        self.source.check_depth(depth, node.start)
        self._nodes_added += 1
        if self._nodes_added > 10 * len(self.source.text):
            raise UserError(
                f"{self.source.place(node.start)}: the aliases stand for too much text to write "
                "out. Translate the file with --output."
            )
        if node.alias_of:
            anchored = self.target.anchors.get(self.source.text[node.value_start + 1 : node.end])
            if anchored and anchored.end <= offset:
                return node
            node = replace(node.alias_of, key=node.key, written_key=node.written_key)
        children = [self._without_loose_aliases(n, offset, depth + 1) for n in node.children]
        return replace(node, children=children)

    def replaced(self, old: Node, new: Node) -> Iterator[Edit]:
        is_in_flow = old.flow_start is not None
        if old is self.target_root:
            yield self._added_documents(new.children, is_first=True)
        elif new.is_collection and not is_in_flow:
            yield from self._filled_collection(old, new)
        else:
            yield from self._comments_above(old, [new])
            if self.needs_writing(old, new):
                space = " " if old.value_start == old.end else ""
                yield Edit(old.value_start, old.end, space + self._new_value(old, new))

    def inserted(self, parent: Node, previous: Node | None, nodes: list[Node]) -> Iterator[Edit]:
        first = parent.children[0]
        if parent.style:
            yield from self._comments_above(first, nodes)
            entries = ", ".join(map(self._flow_entry, nodes))
            if previous:
                yield Edit(previous.end, previous.end, f", {entries}")
            else:
                yield Edit(first.start, first.start, f"{entries}, ")
        elif parent is self.target_root:
            yield self._added_documents(nodes, is_first=False)
        else:
            indentation = self._column(first)
            lines = list(self._lines(nodes, indentation))
            if previous:
                yield self._after_line(previous.end, lines)
            else:
                start = self._start_with_comments(first)
                yield Edit(start, start, "\n".join([*lines, indentation]).lstrip(" "))

    def relabelled(self, start: int, end: int) -> Edit:
        # Without quotes, Norwegian's `no` would be a boolean.
        is_quoted = self.source.text[end] in "\"'"
        code = self.languages.tgt
        return Edit(start, end, code if is_quoted else scalar(code, "", is_in_flow=False))

    def _new_value(self, old: Node, new: Node) -> str:
        """Return what takes the place of a scalar, in that scalar's style."""
        if new.kind is not Kind.TEXT:
            return self._inline(new, is_in_flow=True)
        text = self.translation(new)
        if old.style in BLOCK_STYLES:
            return block_scalar(text, self.target.text[old.value_start : old.end], old.text)
        style = old.style if old.kind is Kind.TEXT else new.style
        return scalar(text, style, is_in_flow=old.flow_start is not None)

    def _filled_collection(self, old: Node, new: Node) -> Iterator[Edit]:
        """Yield the edits that put a collection in the place of an empty value."""
        start = old.value_start
        while start > old.start and self.target.text[start - 1] == " ":
            start -= 1
        is_document = old.start == old.value_start
        indentation = "" if is_document else self._column(old) + self.step
        yield Edit(start, old.end, "")
        yield self._after_line(old.end, self._lines(new.children, indentation))

    def _added_documents(self, documents: list[Node], is_first: bool) -> Edit:
        """Return the edit that adds whole documents at the end of the file."""
        lines = [] if self.target.text.endswith("\n") else [""]
        for number, document in enumerate(documents):
            if number or not is_first:
                lines.append("---")
            if document.written_key:
                language = scalar(self.languages.tgt, "", is_in_flow=False)
                lines += self._lines([replace(document, written_key=language)], "")
            elif document.children:
                lines += self._lines(document.children, "")
            else:
                lines.append(self._inline(document, is_in_flow=False))
        end = len(self.target.text)
        return Edit(end, end, "\n".join([*lines, ""]))

    def _lines(self, nodes: list[Node], indentation: str) -> Iterator[str]:
        """Yield the lines of new entries, with their translations and comments."""
        for node in nodes:
            head = f"{indentation}{node.written_key}:" if node.written_key else f"{indentation}-"
            if node.children and not node.style:
                yield head
                yield from self._lines(node.children, indentation + self.step)
            else:
                yield from (indentation + comment for comment in self._comments([node]))
                yield f"{head} {self._inline(node, is_in_flow=False)}".rstrip(" ")

    def _inline(self, node: Node, is_in_flow: bool) -> str:
        """Return a node of the source on one line, with its translations."""
        if node.kind is Kind.TEXT:
            return scalar(self.translation(node), node.style, is_in_flow)
        if node.is_collection:
            entries = ", ".join(map(self._flow_entry, node.children))
            return f"[{entries}]" if node.kind is Kind.LIST else f"{{{entries}}}"
        if node.kind is Kind.NULL and is_in_flow:
            return "null"
        if node.tag:
            return f"{node.tag} {scalar(node.text, node.style, is_in_flow)}"
        return self.source.text[node.value_start : node.end]

    def _flow_entry(self, node: Node) -> str:
        value = self._inline(node, is_in_flow=True)
        return f"{node.written_key}: {value}" if node.written_key else value

    def _comments(self, nodes: list[Node]) -> list[str]:
        doubts = (self.doubts(text) for node in nodes for _, text in node.texts())
        return [f"# {doubt}" for doubt in doubts if doubt]

    def _comments_above(self, place: Node, nodes: list[Node]) -> Iterator[Edit]:
        """Yield an edit for each comment on `nodes`. Inside brackets, they go above the whole."""
        offset = place.start if place.flow_start is None else place.flow_start
        for comment in self._comments(nodes):
            indentation = self.target.indentation(offset)
            start = self.target.line_start(offset) + len(indentation)
            yield Edit(start, start, f"{comment}\n{indentation}")

    def _column(self, node: Node) -> str:
        """Return the indentation that lines up with a node's key or dash."""
        return " " * (node.start - self.target.line_start(node.start))

    def _after_line(self, offset: int, lines: Iterable[str]) -> Edit:
        end = offset + len(self.target.matched(REST_OF_LINE, offset))
        return Edit(end, end, "".join(f"\n{line}" for line in lines))

    def _start_with_comments(self, node: Node) -> int:
        """Return where the comments right above a node start. A file's heading is not one."""
        indentation = self._column(node)
        line_start = self.target.line_start(node.start)
        if self.target.indentation(node.start) != indentation:
            return node.start
        while line_start:
            above = self.target.line_start(line_start - 1)
            if not self.target.text.startswith(f"{indentation}#", above):
                return line_start + len(indentation)
            line_start = above
        return node.start


def _inherited_keys(mapping: Node) -> set[str]:
    """Return the keys of the mappings that are merged into this one."""
    merged = mapping.by_key.get(MERGE)
    if not merged:
        return set()
    parents = merged.children if merged.kind is Kind.LIST else [merged]
    return {key for parent in parents for key in (parent.alias_of or parent).by_key}
