"""New files of pairs, in each format. All text is written as UTF-8."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import IO, Any

import polars as pl
import polib
import xlsxwriter
from lxml import etree

from tamis.common.progress import say
from tamis.corpus.formats.records import WrittenNumber, flattened
from tamis.corpus.formats.xml import XML_LANG
from tamis.corpus.tables import BATCH_PAIRS, TableWriter

Fields = Mapping[str, Any]
Write = Callable[[Fields], object]
# From a path and the names of all fields. For TMX and PO, those are the two languages.
Writer = Callable[[Path, Sequence[str]], AbstractContextManager[Write]]

MAX_SHEET_ROWS, MAX_CELL_CHARACTERS = 2**20, 2**15 - 1
NOT_IN_XML = re.compile("[\ufffe\uffff]")


def open_text(path: Path) -> IO[str]:
    # Half a surrogate pair can only have come from an escape in JSON, and becomes that again.
    return path.open("x", encoding="utf-8", errors="backslashreplace", newline="")


def as_json(value: Any, spread: bool = False) -> str:
    """With `spread`, each record of an array gets a line of its own."""
    if isinstance(value, WrittenNumber):
        return value
    if isinstance(value, Mapping):
        fields = (f"{as_json(name)}: {as_json(inner, spread)}" for name, inner in value.items())
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list) and spread and value and isinstance(value[0], dict | list):
        return "[\n" + ",\n".join(map(as_json, value)) + "\n]"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _cells(fields: Fields, names: Sequence[str]) -> list[str]:
    values = map(flattened(dict(fields)).get, names)
    return [
        "" if v is None else as_json(v) if isinstance(v, dict | list | bool) else str(v)
        for v in values
    ]


@contextmanager
def _tsv(path: Path, names: Sequence[str]) -> Iterator[Write]:
    def write(cells: Sequence[str]) -> None:
        stream.write("\t".join(re.sub(r"[\t\r\n]+", " ", cell) for cell in cells) + "\n")

    with open_text(path) as stream:
        write(names)
        yield lambda fields: write(_cells(fields, names))


@contextmanager
def _csv(path: Path, names: Sequence[str]) -> Iterator[Write]:
    with open_text(path) as stream:
        (table := csv.writer(stream)).writerow(names)
        yield lambda fields: table.writerow(_cells(fields, names))


@contextmanager
def _json(path: Path, _: Sequence[str], is_array: bool = False) -> Iterator[Write]:
    def write(fields: Fields) -> None:
        before = ",\n" if stream.tell() > 1 else "\n"
        stream.write(before + as_json(fields) if is_array else as_json(fields) + "\n")

    with open_text(path) as stream:
        stream.write("[" * is_array)
        yield write
        stream.write("\n]\n" * is_array)


@contextmanager
def _parquet(path: Path, names: Sequence[str]) -> Iterator[Write]:
    rows: list[list[str]] = []

    def flush() -> None:
        table.write(pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row"))
        rows.clear()

    def write(fields: Fields) -> None:
        rows.append(_cells(fields, names))
        if len(rows) == BATCH_PAIRS:
            flush()

    with TableWriter(path) as table:
        yield write
        flush()


class Workbook:
    """Every cell is text, so none is ever taken for a formula, a number or a date."""

    def __init__(self, path: Path, header: Sequence[str]) -> None:
        self._book = xlsxwriter.Workbook(path, {"constant_memory": True})
        self._file, self._header = path.name, header
        self._as_text = self._book.add_format({"num_format": "@"})
        self._start_sheet()

    def close(self) -> None:
        self._book.close()

    def _start_sheet(self) -> None:
        self._sheet, self._row = self._book.add_worksheet(), 0
        self.write(self._header)

    def write(self, cells: Sequence[str]) -> None:
        if self._row == MAX_SHEET_ROWS:
            self._start_sheet()
        for column, cell in enumerate(cells):
            if len(cell) > MAX_CELL_CHARACTERS:
                cell = cell[: MAX_CELL_CHARACTERS - 1] + "…"
                say(
                    f"Note: {self._file}, row {self._row + 1}: a cell is cut to Excel's limit of "
                    f"{MAX_CELL_CHARACTERS:,} characters. Any other --format has it whole."
                )
            if cell.startswith("<r>") and cell.endswith("</r>"):  # else it is taken for markup
                self._sheet.write_rich_string(
                    self._row, column, cell[0], cell[1], cell[2:], self._as_text
                )
            elif cell:
                self._sheet.write_string(self._row, column, cell, self._as_text)
        self._row += 1


@contextmanager
def _xlsx(path: Path, names: Sequence[str]) -> Iterator[Write]:
    with closing(Workbook(path, names)) as book:
        yield lambda fields: book.write(_cells(fields, names))


@contextmanager
def open_memory(path: Path, body: Any) -> Iterator[Callable[[Any], object]]:
    """Write a TMX file with all that surrounds this body, and yield what writes into the body."""
    root = body.getroottree().getroot()

    def on_lines(nodes: Iterable[Any]) -> bytes:
        written = (etree.tostring(node, encoding="UTF-8", with_tail=False) for node in nodes)
        return b"".join(each + b"\n" for each in written)

    def before(node: Any) -> bytes:
        return on_lines(reversed(list(node.itersiblings(preceding=True))))

    def ends_of(element: Any) -> list[bytes]:
        empty = etree.Element(element.tag, element.attrib, element.nsmap)
        empty.text = "\n"
        return on_lines([empty]).splitlines(keepends=True)

    doctype = root.getroottree().docinfo.doctype
    around = [body] if body is root else [root, body]
    with path.open("xb") as stream:
        stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{doctype}'.strip().encode() + b"\n")
        for element in around:
            stream.write(before(element) + ends_of(element)[0])
        yield lambda node: stream.write(on_lines([node]))
        for element in reversed(around):
            stream.write(ends_of(element)[1] + on_lines(element.itersiblings()))


@contextmanager
def _tmx(path: Path, codes: Sequence[str]) -> Iterator[Write]:
    def unit(fields: Fields) -> Any:
        element = etree.Element("tu")
        for code in codes:
            variant = etree.SubElement(element, "tuv", {XML_LANG: code.replace("_", "-")})
            etree.SubElement(variant, "seg").text = NOT_IN_XML.sub("\ufffd", fields[code])
        return element

    facts = {"creationtool": "Tamis", "creationtoolversion": version("tamis"), "o-tmf": "Tamis"}
    facts |= {"segtype": "sentence", "datatype": "plaintext", "adminlang": "en"}
    root = etree.Element("tmx", version="1.4")
    etree.SubElement(root, "header", facts, srclang=codes[0].replace("_", "-"))
    with open_memory(path, etree.SubElement(root, "body")) as write:
        yield lambda fields: write(unit(fields))


@contextmanager
def _po(path: Path, codes: Sequence[str]) -> Iterator[Write]:
    def write(fields: Fields) -> None:
        # A context of its own lets a source come twice.
        entry = polib.POEntry(
            msgctxt=str(next(numbers)), msgid=fields[codes[0]], msgstr=fields[codes[1]]
        )
        stream.write(f"\n{entry}")

    catalogue, numbers = polib.POFile(), count(1)
    catalogue.metadata = {"Language": codes[1].replace("-", "_"), "MIME-Version": "1.0"}
    catalogue.metadata |= {
        "Content-Type": "text/plain; charset=UTF-8",
        "Content-Transfer-Encoding": "8bit",
    }
    with open_text(path) as stream:
        stream.write(str(catalogue))
        yield write


TABLE_WRITERS: dict[str, Writer] = {
    "tsv": _tsv,
    "csv": _csv,
    "xlsx": _xlsx,
    "jsonl": _json,
    "json": partial(_json, is_array=True),
    "parquet": _parquet,
}
WRITERS = TABLE_WRITERS | {"tmx": _tmx, "po": _po}
