"""Translate Android's strings.xml: its strings, arrays and plurals."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.sax.saxutils import escape

from tamis.corpus.formats.keyed.android import CONTENT, Role, content_of, parse_android, pieces_of
from tamis.corpus.formats.keyed.plurals import counts_by_quantity, target_forms
from tamis.corpus.formats.keyed.tree import KeyedFile, Kind, Node
from tamis.documents.inline_tags import InlineTags
from tamis.documents.keyed.document import Edit, KeyedDocument
from tamis.errors import UserError
from tamis.text.plurals import FRACTION

ESCAPES = {"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t"}
# Android would drop these spaces, and would take the first sign for the start of a reference.
LOST_AT_EDGES = re.compile(r"(?:\A|(?<=\A<!\[CDATA\[))[ @?]| (?=(?:]]>)?\Z)")
COMMENT_AFTER_ELEMENT = re.compile(r"[ \t]*<!--(?:(?!-->).)*-->(?=[ \t]*\r?\n)")
NAMESPACE = re.compile(r"""\sxmlns:([\w.-]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
OTHER_ENCODING = re.compile(r"""<\?xml[^>]*encoding\s*=\s*["'](?!utf-?8["'])""", re.IGNORECASE)
# A translation's plural counts as whole without the forms that only these numbers take, as Android
# then uses "other".
RARE_COUNTS = {FRACTION, 1_000_000}


class AndroidDocument(KeyedDocument):
    """This is a file of Android resources. A plural gets the target language's quantities."""

    def parse(self, keyed: KeyedFile) -> Node:
        if keyed.matched(OTHER_ENCODING, 0):
            raise UserError(f"{keyed.place(0)}: the encoding is not UTF-8. Save the file as UTF-8.")
        return parse_android(keyed)

    def shown_text(self, node: Node) -> str:
        return self._tagged(node)[0]

    def wanted_children(self, source: Node, target: Node) -> list[Node]:
        if source.kind is not Kind.PLURAL:
            return super().wanted_children(source, target)
        forms = self.to_add(source, target.start).children
        if not self.is_update:
            return forms
        counts = counts_by_quantity(self.languages.tgt)
        rare = {name for name, numbers in counts.items() if RARE_COUNTS.issuperset(numbers)}
        return [form for form in forms if form.key not in rare - {"other", *target.by_key}]

    def to_add(self, node: Node, offset: int) -> Node:
        if node.kind is Kind.PLURAL:
            forms = target_forms(node, self.languages.src, self.languages.tgt)
            return replace(node, children=forms)
        children = [self.to_add(n, offset) for n in node.children if n.kind is not Kind.NOTE]
        return replace(node, children=children)

    def replaced(self, old: Node, new: Node) -> Iterator[Edit]:
        indentation = self.target.indentation(old.start)
        if comment := self._comment(new, indentation):
            yield Edit(old.start, old.start, comment)
        if self.needs_writing(old, new):
            content = self._content(new, indentation)
            if old.value_start == old.end:
                opening = self.target.text[old.start : old.end]
                yield Edit(old.end - len("/>"), old.end, f">{content}</{_name(opening)}>")
                return
            old_content = content_of(self.target, old)
            kept = old_content.rstrip() if old.is_collection else _comments_in(old_content)
            yield Edit(old.value_start, old.value_start + len(old_content), kept + content)

    def inserted(self, parent: Node, previous: Node | None, nodes: list[Node]) -> Iterator[Edit]:
        indentation = self.target.indentation((previous or parent.children[0]).start)
        offset = previous.end if previous else parent.value_start
        offset += len(self.target.matched(COMMENT_AFTER_ELEMENT, offset))
        yield Edit(offset, offset, self._elements(nodes, indentation))

    def other_edits(self, edits: list[Edit]) -> Iterator[Edit]:
        if self.is_update:
            yield from self._declared_namespaces(edits)
        else:
            yield from self._removed_forms()

    def _declared_namespaces(self, edits: list[Edit]) -> Iterator[Edit]:
        """Yield an edit for each prefix, such as `xliff`, that only the source declares."""
        source, target = self.source_root, self.target_root
        declared = NAMESPACE.findall(self.target.text[target.start : target.value_start])
        offset = target.start + len("<resources")
        for match in NAMESPACE.finditer(self.source.text[source.start : source.value_start]):
            if match[1] not in declared and any(f"{match[1]}:" in edit.text for edit in edits):
                yield Edit(offset, offset, f" {match[0].lstrip()}")

    def _removed_forms(self) -> Iterator[Edit]:
        """Yield an edit for each form of a plural that the target language does not have."""
        for plural in self.source_root.children:
            if plural.kind is Kind.PLURAL:
                wanted = self.to_add(plural, plural.start).by_key
                for form in plural.children:
                    if form.key not in wanted:
                        before = self.source.text[plural.start : form.start].rstrip()
                        yield Edit(plural.start + len(before), form.end, "")

    def _elements(self, nodes: list[Node], indentation: str) -> str:
        """Return new elements with their translations, each on a line of its own."""
        elements = []
        for node in nodes:
            opening = self.source.text[node.start : node.value_start]
            if node.form_count is not None:
                opening = f'<item quantity="{node.key}">'
            element = opening
            if not opening.endswith("/>"):
                element += f"{self._content(node, indentation)}</{_name(opening)}>"
            elements.append(f"\n{indentation}{self._comment(node, indentation)}{element}")
        return "".join(elements)

    def _comment(self, node: Node, indentation: str) -> str:
        doubts = re.sub("-+", "-", self.doubts(node))
        return f"<!-- {doubts} -->\n{indentation}" if doubts else ""

    def _content(self, node: Node, indentation: str) -> str:
        """Return what goes between the tags of a node's translation."""
        if node.is_collection:
            return f"{self._elements(node.children, indentation + self.step)}\n{indentation}"
        written = content_of(self.source, node)
        if not self.is_changed(node):
            return written
        _, tags = self._tagged(node)
        text = self.suggestions[node].text
        is_cdata = "<![CDATA[" in written
        content = tags.restored(text, _in_cdata if is_cdata else _in_xml)
        is_quoted = re.fullmatch(r'\s*".*(?<!\\)"\s*', written, re.DOTALL)
        return f'"{content}"' if is_quoted else _with_edges_kept(content)

    def _tagged(self, node: Node) -> tuple[str, InlineTags]:
        """Return a text with numbered tags for its markup, and what those tags stand for."""
        pieces = pieces_of(content_of(self.source, node))
        tags = InlineTags(node.text)
        shown = [piece.text for piece in pieces]
        open_indices = []
        for index, piece in enumerate(pieces):
            if piece.role is Role.WHOLE:
                shown[index] = tags.single(piece.markup)
            elif piece.role is Role.OPENING:
                open_indices.append(index)
            elif piece.role is Role.CLOSING:
                opening = open_indices.pop()
                shown[opening], shown[index] = tags.pair(pieces[opening].markup, piece.markup)
        return self.source.whole_characters("".join(shown), node.start), tags


def _name(opening_tag: str) -> str:
    return re.split(r"[\s/>]", opening_tag[1:], maxsplit=1)[0]


def _comments_in(content: str) -> str:
    return "".join(match["hidden"] or "" for match in CONTENT.finditer(content))


def _escaped(text: str) -> str:
    """Return a text with Android's escapes. These keep runs of spaces, and invisible characters."""
    escaped = "".join(
        ESCAPES.get(sign, sign if sign.isprintable() or sign > "\uffff" else _by_number(sign))
        for sign in text
    )
    return re.sub("(?<= ) ", lambda space: _by_number(space[0]), escaped)


def _by_number(sign: str) -> str:
    return f"\\u{ord(sign):04X}"


def _in_xml(text: str) -> str:
    return escape(_escaped(text))


def _in_cdata(text: str) -> str:
    return "<![CDATA[" + _escaped(text).replace("]]>", "]]]]><![CDATA[>") + "]]>" if text else ""


def _with_edges_kept(content: str) -> str:
    """Escape the signs at the edges of a string that Android would not take for text."""
    return LOST_AT_EDGES.sub(
        lambda match: _by_number(" ") if match[0] == " " else f"\\{match[0]}", content
    )
