"""TMX and XLIFF share these helpers for reading XML."""

from collections.abc import Iterator
from contextlib import contextmanager

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.rows import OtherLanguages, Reading, listed
from tamis.corpus.streams import InputFile
from tamis.errors import UserError

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def stream_elements(file: InputFile, *names: str) -> Iterator[Element]:
    """Yield the elements with these names, in any namespace. Each is cleared after it is used.

    The parser limits nesting and entities, and fetches nothing.
    """
    with file.open() as stream, explained_syntax(file):
        tags = [f"{{*}}{name}" for name in names]
        for _, element in etree.iterparse(stream, tag=tags, resolve_entities="internal"):
            yield element
            element.clear()
            parent = element.getparent()
            if parent is not None:
                del parent[: parent.index(element)]


@contextmanager
def explained_syntax(file: InputFile) -> Iterator[None]:
    """Turn an XML syntax error inside the block into a `UserError` that names the line."""
    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = error.msg.partition(", line")[0].partition(", use XML_PARSE")[0]
        raise UserError(
            f"{file}, line {error.lineno or 1}: this is not XML that can be read ({cause}). "
            "Mend it there, or export the file again."
        ) from None


def local_name(node: Element) -> str:
    """Return an element's name without its namespace, or "" for a comment and the like."""
    return node.tag.rpartition("}")[2] if isinstance(node.tag, str) else ""


def first_attribute(element: Element, names: tuple[str, ...]) -> str:
    """Return the value of the first of these attributes that an element has, or else ""."""
    for name in names:
        if value := element.get(name):
            return value
    return ""


def inherited(element: Element, *names: str) -> str:
    """Return the value of any of these attributes on the element or its nearest ancestor, or ""."""
    for owner in (element, *element.iterancestors()):
        if value := first_attribute(owner, names):
            return value
    return ""


def other_languages(file: InputFile, reading: Reading, labels: list[str]) -> OtherLanguages:
    """Return the error for a file that has these languages, and not the wanted pair."""
    return OtherLanguages(
        f"{file} has no {reading.languages.src}-{reading.languages.tgt} pairs. Its languages are "
        f"{listed(labels)}: set corpus.src and corpus.tgt to two of them."
    )
