"""Translate a keyed file, such as en.json, or add to a translation what it lacks.

Both are done by edits to the text of a *target*, so all else in it stays as it is. The target is
the earlier translation or, if there is none, the source itself.
"""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tamis.corpus.formats.keyed.tree import KeyedFile, Kind, Node
from tamis.corpus.streams import InputFile
from tamis.documents.document import Document, Rendered, Segment, Suggestion, check_language
from tamis.errors import UserError
from tamis.text.languages import UNKNOWN_LANGUAGE, Languages
from tamis.text.plurals import MANY, ONE

DEFAULT_STEP = "  "


class Edit(NamedTuple):
    """An edit puts `text`, whose lines end in line feeds, in the place of a part of the target."""

    start: int
    end: int
    text: str


class Replacement(NamedTuple):
    """This says that a node of the target gets the translated value of a node of the source."""

    old: Node
    new: Node


class Insertion(NamedTuple):
    """This says that nodes of the source are added to a collection of the target."""

    parent: Node
    previous: Node | None  # This is None if they come first.
    nodes: list[Node]


class KeyedDocument(Document):
    """This is a keyed file, of which each text is a segment. A subclass knows one syntax."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        self.source = KeyedFile.read(file, languages.src)
        self.source_root = self._checked_tree(self.source, "source")
        self.target = self.source
        self.target_root = self.source_root
        self.suggestions: dict[Node, Suggestion] = {}  # by the source's node; `render` sets them
        self._plan()

    @abstractmethod
    def parse(self, keyed: KeyedFile) -> Node:
        """Return the tree of a file in this format."""

    @abstractmethod
    def replaced(self, old: Node, new: Node) -> Iterable[Edit]:
        """Return the edits for a `Replacement`."""

    @abstractmethod
    def inserted(self, parent: Node, previous: Node | None, nodes: list[Node]) -> Iterable[Edit]:
        """Return the edits for an `Insertion`."""

    def shown_text(self, node: Node) -> str:
        """Return a text of the source as the model gets it."""
        return node.text

    def wanted_children(self, source: Node, target: Node) -> list[Node]:
        """Return the children of `source` that the collection `target` should have."""
        return list(source.by_key.values()) if self.is_update else source.children

    def to_add(self, node: Node, offset: int) -> Node:
        """Return a node of the source in the form that it takes at this offset of the target."""
        return node

    def other_edits(self, edits: list[Edit]) -> Iterable[Edit]:
        """Return the further edits that the target needs once it has these."""
        return ()

    @property
    def is_update(self) -> bool:
        return self.target is not self.source

    def keep_translations(self, existing: InputFile) -> None:
        target = KeyedFile.read(existing, self.languages.tgt)
        if target.text.strip():
            self.target = target
            self.target_root = self._checked_tree(target, "target")
            self._plan()

    def segments(self) -> list[Segment]:
        return [
            Segment(
                self.source.line_at(node.start),
                self.shown_text(node),
                None if node.form_count in (ONE, MANY) else node.form_count,
            )
            for node in self._texts
        ]

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        self.suggestions = dict(zip(self._texts, translations, strict=True))
        edits: list[Edit] = []
        # A file in which no text changes is still in its own language, with that one's plurals.
        if self.is_update or any(self.is_changed(n) or self.doubts(n) for n in self._texts):
            for change in self._changes:
                is_insertion = isinstance(change, Insertion)
                edits += self.inserted(*change) if is_insertion else self.replaced(*change)
            edits += [*self.other_edits(edits), *self._language_edits()]
        text = _edited(self.target.text, edits)
        if self.is_update and edits:
            self._check_nothing_is_lost(text)
        content = (self.target.byte_order_mark + text).encode()
        return Rendered(content, len(self._texts), notes=self._notes)

    def is_changed(self, node: Node) -> bool:
        """Say whether a node of the source has a translation that differs from its text."""
        return node in self.suggestions and self.suggestions[node].text != self.shown_text(node)

    def needs_writing(self, old: Node, new: Node) -> bool:
        """Say whether a replacement changes a value. If not, it stays just as it is written."""
        return self.is_update or old.start != new.start or self.is_changed(new)

    def translation(self, node: Node) -> str:
        """Return the translation of a text. A blank text is its own."""
        return self.suggestions[node].text if node in self.suggestions else node.text

    def doubts(self, node: Node) -> str:
        """Return the one line for a comment on a translation that has warnings, or else ""."""
        suggestion = self.suggestions.get(node)
        if not suggestion or not suggestion.warnings:
            return ""
        confidence = suggestion.confidence
        rating = "" if confidence is None else f" (confidence {confidence:.2f})"
        warnings = " ".join("; ".join(suggestion.warnings).split())
        return f"Check this machine translation{rating}: {warnings}."

    def _checked_tree(self, keyed: KeyedFile, role: str) -> Node:
        root = self.parse(keyed)
        for label in keyed.labels:
            check_language(label.language, keyed.language, role, keyed.place(label.start))
        return root

    def _plan(self) -> None:
        """Find the changes that the target needs, and the texts to translate for them."""
        self._notes: list[str] = []
        self._changes = list(self._changes_for(self.source_root, self.target_root))
        texts = (
            text
            for change in self._changes
            for node in (change.nodes if isinstance(change, Insertion) else [change.new])
            for _, text in node.texts()
        )
        self._texts = list(dict.fromkeys(text for text in texts if text.text.strip()))
        # New collections are indented by this much for each level.
        self.step = _indentation_step(self.target) or _indentation_step(self.source) or DEFAULT_STEP

    def _changes_for(self, source: Node, target: Node) -> Iterator[Replacement | Insertion]:
        """Yield the changes that give `target` all that `source` has."""
        if self.is_update:
            source = source.alias_of or source
        if source.is_collection and source.kind is target.kind and target.children:
            yield from self._changes_inside(source, target)
        elif not self.is_update:
            if source.kind is Kind.TEXT:
                yield Replacement(target, source)
        elif target.is_empty:
            new = self.to_add(source, target.start)
            # A text without letters, such as a separator, may be empty on purpose.
            if any(map(str.isalpha, new.text)) if new.kind is Kind.TEXT else any(new.texts()):
                yield Replacement(target, new)
        elif source.children and target.kind not in (Kind.VALUE, Kind.NOTE):
            self._note(target, source, "this is kept, but its shape differs from")

    def _changes_inside(self, source: Node, target: Node) -> Iterator[Replacement | Insertion]:
        """Yield the changes to a collection. What it lacks comes after the key before it."""
        if source.kind is Kind.LIST and len(source.children) > len(target.children):
            self._note(target, source, "check the order, since items were added at the end from")
        previous = None
        missing: list[Node] = []
        for child in self.wanted_children(source, target):
            is_itself = not self.is_update and child.form_count is None
            partner = child if is_itself else target.by_key.get(child.key)
            if partner:
                if missing:
                    yield Insertion(target, previous, missing)
                previous, missing = partner, []
                if child.kind is not Kind.NOTE:
                    yield from self._changes_for(child, partner)
            elif child.kind is not Kind.NOTE:
                missing.append(self.to_add(child, previous.end if previous else target.start))
        if missing:
            yield Insertion(target, previous, missing)

    def _note(self, target: Node, source: Node, message: str) -> None:
        self._notes.append(
            f"{self.target.place(target.start)}: {message} {self.source.place(source.start)}."
        )

    def _language_edits(self) -> Iterator[Edit]:
        """Yield the edits that make a translated file name its new language."""
        if self.is_update or self.languages.tgt == UNKNOWN_LANGUAGE:
            return
        if any(map(self.is_changed, self._texts)):
            for label in self.source.labels:
                yield self.relabelled(label.start, label.start + len(label.language))

    def relabelled(self, start: int, end: int) -> Edit:
        """Return the edit that puts the target language's code in the place of the source's."""
        return Edit(start, end, self.languages.tgt)

    def _check_nothing_is_lost(self, text: str) -> None:
        """Read the new text of an updated file, and refuse it unless it has all the old texts."""
        try:
            root = self.parse(KeyedFile(self.target.file, text, self.languages.tgt))
        except UserError:
            pass
        else:
            if _filled_texts(self.target_root) <= _filled_texts(root):
                return
        raise UserError(
            f"{self.target.file} is left as it is, since the new entries of {self.file} cannot be "
            "added to it safely. Translate with --output, and copy them by hand."
        )


def _filled_texts(root: Node) -> set[tuple[tuple[str, ...], str]]:
    # A block at the very end of a YAML file gains a line feed when an entry comes after it.
    return {(path, node.text.rstrip("\n")) for path, node in root.texts() if node.text}


def _indentation_step(keyed: KeyedFile) -> str:
    """Return the indentation of the first indented key or tag in a file, or "" if it has none."""
    match = re.search(r"""^[ \t]+(?=["'\w]|<\w)""", keyed.text, re.MULTILINE)
    return match[0] if match else ""


def _edited(text: str, edits: list[Edit]) -> str:
    """Return a text with its edits made. Those at the same place keep their order."""
    line_end = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
    pieces = []
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [text[done : edit.start], re.sub(r"\r?\n", line_end, edit.text)]
        done = edit.end
    return "".join(pieces) + text[done:]
