"""Read, copy and write translation memories in TMX.

A memory is a list of units (`tu`). Each has a variant (`tuv`) for each of its languages, and the
variant's segment (`seg`) holds the text.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

from lxml import etree
from lxml.etree import _Element as Element

from tamis.corpus.formats.base import Fields, Judged, Outputs, WritableFormat, WriteRecord
from tamis.corpus.formats.inline import CODES, segment_texts
from tamis.corpus.formats.rows import Mend, Reading, Row, several_varieties
from tamis.corpus.formats.xml import XML_LANG, local_name, other_languages, stream_elements
from tamis.corpus.streams import InputFile
from tamis.text.language_labels import find_sides

# Trados and Wordfast give this author to machine output in a memory.
MACHINE_AUTHOR = "MT!"
# XML forbids these two characters, and `tidy` does not remove them.
NOT_IN_XML = re.compile("[\ufffe\uffff]")
# This is the size of the cache from a unit's language labels to its source and target variants.
MAX_REMEMBERED_LABELS = 100


class TmxRecord(NamedTuple):
    """This is one unit of a memory, with the segments of the source and the target in it."""

    unit: Element
    segments: list[Element | None]


class TmxFormat(WritableFormat):
    """This is a TMX file. A record's line is the number of its unit."""

    endings = ("tmx",)
    written_endings = ("tmx",)

    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        chooser = _VariantChooser(file, reading)
        chooser.check_languages()
        for number, unit in enumerate(stream_elements(file, "tu"), 1):
            segments = [_segment_of(variant, unit) for variant in chooser.variants_of(unit)]
            src, tgt = segment_texts(*segments)
            yield Row(src or None, tgt or None, number, record=TmxRecord(unit, segments))

    def copy(
        self, file: InputFile, reading: Reading, records: Iterator[Judged], outputs: Outputs
    ) -> None:
        first = next(records)
        body = first.record.unit.getparent()
        with (
            _open_memory(outputs.kept, body) as write_kept,
            _open_memory(outputs.rejected, body) as write_rejected,
        ):

            def write_to_both(nodes: Iterable[Element]) -> None:
                for node in nodes:
                    write_kept(node)
                    write_rejected(node)

            for judged in chain([first], records):
                unit, segments = judged.record
                for segment in segments:
                    if judged.mend and segment is not None:
                        _mend_element(segment, judged.mend)
                write_to_both(_comments_before(unit))
                write = write_rejected if judged.is_rejected else write_kept
                write(unit)
            write_to_both(unit.itersiblings())

    @contextmanager
    def open_writer(self, path: Path, ending: str, names: Sequence[str]) -> Iterator[WriteRecord]:
        from importlib.metadata import version  # It is slow to import, and reading needs none.

        header = {
            "creationtool": "Tamis",
            "creationtoolversion": version("tamis"),
            "o-tmf": "Tamis",
            "segtype": "sentence",
            "datatype": "plaintext",
            "adminlang": "en",
        }
        root = etree.Element("tmx", version="1.4")
        etree.SubElement(root, "header", header, srclang=names[0].replace("_", "-"))
        body = etree.SubElement(root, "body")
        with _open_memory(path, body) as write:
            yield lambda fields: write(_new_unit(fields, names))


class _VariantChooser:
    """This picks the source and the target among a unit's variants, by their language labels."""

    def __init__(self, file: InputFile, reading: Reading) -> None:
        self._file = file
        self._reading = reading
        self._labels_seen: set[str] = set()
        self._sides_seen: set[int] = set()  # 0 is the source, and 1 is the target.
        # Matching labels is slow, and most units have the same ones.
        self._indices_by_labels: dict[tuple[str, ...], list[int | None]] = {}

    def check_languages(self) -> None:
        """Raise if the memory lacks either language. Usually only its first unit has to be read."""
        for unit in stream_elements(self._file, "tu"):
            self.variants_of(unit)
            if len(self._sides_seen) == 2:
                return
        if self._labels_seen:
            raise other_languages(self._file, self._reading, sorted(self._labels_seen))

    def variants_of(self, unit: Element) -> list[Element | None]:
        """Return the unit's source variant and its target variant. A missing one is None."""
        variants = unit.findall("{*}tuv")
        labels = tuple(variant.get(XML_LANG) or variant.get("lang", "") for variant in variants)
        indices = self._indices_by_labels.get(labels)
        if indices is None:
            indices = self._find_indices(labels, f"{self._file}, line {unit.sourceline}")
            if len(self._indices_by_labels) == MAX_REMEMBERED_LABELS:
                self._indices_by_labels.clear()
            self._indices_by_labels[labels] = indices
        return [None if index is None else variants[index] for index in indices]

    def _find_indices(self, labels: tuple[str, ...], place: str) -> list[int | None]:
        """Return the indices of the source's and the target's label, with None for a missing one.

        Raise if different labels match the same language, as pt-BR and pt-PT both match pt.
        """
        self._labels_seen.update(labels)
        languages = self._reading.languages
        matches_by_side = find_sides(labels, languages)
        for side, code in enumerate((languages.src, languages.tgt)):
            matching = [labels[index] for index in matches_by_side[side]]
            varieties = sorted({label.lower() for label in matching})
            if len(varieties) > 1:
                raise several_varieties(code, varieties, place)
            for label in matching:
                self._sides_seen.add(side)
                self._reading.keep_to_one_script(code, label, place)
        return [matches[0] if matches else None for matches in matches_by_side]


def _segment_of(variant: Element | None, unit: Element) -> Element | None:
    """Return a variant's segment, or None if there is no variant or a machine translated it."""
    if variant is None:
        return None
    author = (
        variant.get("changeid")
        or unit.get("changeid")
        or variant.get("creationid")
        or unit.get("creationid")
    )
    # The first variant is the machine's input, not its output, so it is kept.
    if author == MACHINE_AUTHOR and variant is not unit.find("{*}tuv"):
        return None
    return variant.find("{*}seg")


def _comments_before(unit: Element) -> list[Element]:
    """Return the comments and other nodes between a unit and the one before it, in order."""
    backwards = takewhile(lambda node: local_name(node) != "tu", unit.itersiblings(preceding=True))
    return list(backwards)[::-1]


def _mend_element(element: Element, mend: Mend) -> None:
    """Repair the text inside an element in place. What its inline codes hold stays as it is."""
    if element.text:
        element.text = mend(element.text)
    for child in element:
        name = local_name(child)
        if name and name not in CODES:
            _mend_element(child, mend)
        if child.tail:
            child.tail = mend(child.tail)


def _new_unit(texts: Fields, codes: Sequence[str]) -> Element:
    """Return a unit with a variant for each language. `texts` maps language codes to texts."""
    unit = etree.Element("tu")
    for code in codes:
        variant = etree.SubElement(unit, "tuv", {XML_LANG: code.replace("_", "-")})
        etree.SubElement(variant, "seg").text = NOT_IN_XML.sub("\ufffd", texts[code])
    return unit


@contextmanager
def _open_memory(path: Path, body: Element) -> Iterator[Callable[[Element], object]]:
    """Create a TMX file, and yield a function that writes a node into the file's body.

    Everything outside the body, such as the header, is copied from the document that `body` is in.
    """
    tree = body.getroottree()
    root = tree.getroot()
    enclosing = [body] if body is root else [root, body]
    prolog = f'<?xml version="1.0" encoding="UTF-8"?>\n{tree.docinfo.doctype}'.strip()
    with path.open("xb") as stream:
        stream.write(prolog.encode() + b"\n")
        for element in enclosing:
            earlier = list(element.itersiblings(preceding=True))[::-1]
            stream.write(_serialised(earlier) + _tag_lines(element)[0])
        yield lambda node: stream.write(_serialised([node]))
        for element in reversed(enclosing):
            stream.write(_tag_lines(element)[1] + _serialised(element.itersiblings()))


def _serialised(nodes: Iterable[Element]) -> bytes:
    """Return the nodes as UTF-8, with a line break after each."""
    return b"".join(
        etree.tostring(node, encoding="UTF-8", with_tail=False) + b"\n" for node in nodes
    )


def _tag_lines(element: Element) -> list[bytes]:
    """Return an element's start tag and its end tag, each as a line."""
    empty = etree.Element(element.tag, element.attrib, element.nsmap)
    empty.text = "\n"
    return _serialised([empty]).splitlines(keepends=True)
