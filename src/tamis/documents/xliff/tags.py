"""Show an XLIFF source's inline elements to a model as tags, and put them back into a target."""

import re
from collections.abc import Iterator
from copy import deepcopy

from lxml.etree import _Element as Element

from tamis.corpus.formats.inline import CODES
from tamis.corpus.formats.xml import first_attribute, local_name
from tamis.documents.inline_tags import unused_prefix

# These inline elements (*codes*) open a formatted span, and those in CLOSING close it.
OPENING = {"bpt", "bx", "sc"}
CLOSING = {"ept", "ex", "ec"}
# A code's id is the first of these attributes that it has. An opening and a closing code with the
# same id are a pair.
PAIRED_BY = ("rid", "startRef", "id")


class TaggedSource:
    """This turns a source element into `text`, with a tag such as <t0/> for each inline element.

    Text that must not be translated is hidden behind a single tag too. In XLIFF 2, such a
    *protected run* goes from an `sm` marker with translate="no" to its `em` marker.
    """

    def __init__(self, source: Element) -> None:
        self._prefix = unused_prefix("".join(map(str, source.itertext())))
        # Each tag stands for an element, or for the texts and the elements of a protected run.
        self._content_by_tag: dict[str, list[Element | str]] = {}
        # These are the ids of the `sm` markers whose protected runs have not ended yet.
        self._protections = _protections_before(source)
        # This maps the id of each opening code that is not closed yet to the name of its tag.
        self._open_codes: dict[str, str] = {}
        # These are the names of the tags whose elements have text to translate inside them.
        self._containers: set[str] = set()
        self.text = self._tagged_text(source)

    def write_translation(self, translation: str, target: Element) -> None:
        """Fill `target` with a translation of `text`, and turn its tags back into elements."""
        target[:] = []
        target.text, *pieces = re.split(f"(</?{self._prefix}[0-9]+/?>)", translation)
        open_elements = [target]
        for tag, following_text in zip(pieces[::2], pieces[1::2], strict=True):
            is_container = tag.strip("</>") in self._containers
            if is_container and tag.startswith("</"):
                open_elements.pop().tail = following_text
                continue
            parent = open_elements[-1]
            for original in self._content_by_tag[tag]:
                _append(parent, original)
            if is_container:
                # The copy still has the source's content, which the translation replaces.
                container = parent[-1]
                container[:] = []
                container.text = None
                open_elements.append(container)
            _append(open_elements[-1], following_text)

    def _next_name(self) -> str:
        return f"{self._prefix}{len(self._content_by_tag)}"

    def _tagged_text(self, element: Element) -> str:
        """Return an element's content as text with tags, and record what each tag stands for."""
        parts: list[str] = []
        protected_run: list[Element | str] | None = None
        for content in _contents(element):
            was_protected = bool(self._protections)
            if not isinstance(content, str):
                _follow_protection(content, self._protections)
            if was_protected or self._protections:
                if protected_run is None:
                    tag = f"<{self._next_name()}/>"
                    protected_run = self._content_by_tag[tag] = []
                    parts.append(tag)
                protected_run.append(content)
            else:
                protected_run = None
                parts.append(content if isinstance(content, str) else self._tag_for(content))
        return "".join(parts)

    def _tag_for(self, node: Element) -> str:
        """Return the tag for an inline element, or "<t0>text</t0>" if it has text to translate."""
        kind = local_name(node)  # It is empty for a comment.
        name = self._next_name()
        if _holds_text(node):
            self._content_by_tag[f"<{name}>"] = [node]
            self._containers.add(name)
            return f"<{name}>{self._tagged_text(node)}</{name}>"

        pair_id = first_attribute(node, PAIRED_BY) if kind else ""
        if kind in CLOSING and pair_id in self._open_codes:
            tag = f"</{self._open_codes.pop(pair_id)}>"
        elif kind in OPENING:
            tag = f"<{name}>"
            self._open_codes[pair_id] = name
        else:
            tag = f"<{name}/>"
        self._content_by_tag[tag] = [node]
        return tag


def _contents(element: Element) -> Iterator[Element | str]:
    """Yield an element's texts and its children in turn. The texts may be empty."""
    yield element.text or ""
    for child in element:
        yield child
        yield child.tail or ""


def _holds_text(node: Element) -> bool:
    """Say whether an inline element has content that is to be translated."""
    kind = local_name(node)
    if not kind or kind in CODES:
        return False
    is_protected = node.get("translate") == "no" or node.get("mtype") == "protected"
    return bool(node.text or len(node)) and not is_protected


def _protections_before(source: Element) -> set[str]:
    """Return the ids of the protected runs that earlier segments of the unit have left open.

    A protected run goes from an `sm` marker with translate="no" to its `em` marker.
    """
    protections: set[str] = set()
    for unit in source.iterancestors("{*}unit"):
        for earlier in unit.iter("{*}source"):
            if earlier is source:
                break
            for marker in earlier.iter("{*}sm", "{*}em"):
                _follow_protection(marker, protections)
    return protections


def _follow_protection(node: Element, protections: set[str]) -> None:
    """Update the ids of the open protected runs, if this node starts or ends one."""
    kind = local_name(node)
    if kind == "sm" and node.get("translate") == "no":
        protections.add(node.get("id"))
    elif kind == "em":
        protections.discard(node.get("startRef"))


def _append(parent: Element, content: Element | str) -> None:
    """Add text, or a copy of an element, at the end of an element."""
    if not isinstance(content, str):
        parent.append(deepcopy(content))
        parent[-1].tail = None
    elif len(parent):
        parent[-1].tail = (parent[-1].tail or "") + content
    else:
        parent.text = (parent.text or "") + content
