"""New files of pairs, in each format. All text is written as UTF-8."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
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

MAX_SHEET_ROWS, MAX_CELL_CHARACTERS, MAX_SHEET_NAME = 2**20, 2**15 - 1, 31
NOT_IN_XML = re.compile("[\ufffe\uffff]")


def open_text(path: Path) -> IO[str]:
    # Half a surrogate pair can only have come from an escape in JSON, and becomes that again.
    return path.open("x", encoding="utf-8", errors="backslashreplace", newline="")


def as_json(value: Any) -> str:
    if isinstance(value, WrittenNumber):
        return value
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_json(k)}: {as_json(v)}" for k, v in value.items()) + "}"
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

    def __init__(self, path: Path) -> None:
        self._book = xlsxwriter.Workbook(path, {"constant_memory": True})
        self._file = path.name
        self._as_text = self._book.add_format({"num_format": "@"})
        self._name: str | None = None
        self._top: Sequence[Sequence[str]] = ()

    def close(self) -> None:
        self._book.close()

    def start(self, name: str, top: Sequence[Sequence[str]]) -> None:
        """A title and a header, on a new sheet unless it is the one that is being written."""
        if name != self._name:
            self._sheet, self._row = self._book.add_worksheet(name[:MAX_SHEET_NAME] or None), 0
        self._name, self._top = name, top
        for cells in top:
            self.write(cells)

    def write(self, cells: Sequence[str]) -> None:
        if self._row == MAX_SHEET_ROWS:
            self._sheet, self._row = self._book.add_worksheet(), 0
            self.start(self._name or "", self._top)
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
    with closing(Workbook(path)) as book:
        book.start("", [names])
        yield lambda fields: book.write(_cells(fields, names))


@contextmanager
def open_memory(path: Path, root: Any, header: Any) -> Iterator[Callable[[Any], None]]:
    """A TMX file, for its units."""
    with path.open("xb") as stream:
        with etree.xmlfile(stream, encoding="UTF-8") as xml:
            xml.write_declaration()
            body = etree.QName(etree.QName(root).namespace, "body")
            with xml.element(root.tag, root.attrib, root.nsmap):
                xml.write("\n", *([] if header is None else [header, "\n"]), with_tail=False)
                with xml.element(body):
                    xml.write("\n")
                    yield lambda unit: xml.write(unit, "\n", with_tail=False)
                xml.write("\n")
        stream.write(b"\n")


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
    header = etree.Element("header", facts, srclang=codes[0].replace("_", "-"))
    with open_memory(path, etree.Element("tmx", version="1.4"), header) as write:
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
