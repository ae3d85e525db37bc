"""Which reader a file gets."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tamis.corpus.archives import NOTICES
from tamis.corpus.formats.aligned import read_aligned
from tamis.corpus.formats.delimited import is_clearly_a_table, read_delimited
from tamis.corpus.formats.gettext import read_catalogue
from tamis.corpus.formats.records import has_records_of_pairs, read_json_records, read_parquet
from tamis.corpus.formats.rows import Reading, Records, Row
from tamis.corpus.formats.spreadsheet import read_workbook
from tamis.corpus.formats.xml import read_tmx, read_xliff
from tamis.corpus.streams import XLIFF_ENDINGS, InputFile
from tamis.text.languages import Languages

Reader = Callable[[InputFile, Reading], Iterator[Row]]

READERS: dict[str, Reader] = {
    **dict.fromkeys(("tsv", "csv", "txt", "tab"), read_delimited),
    **dict.fromkeys(("jsonl", "ndjson", "json"), read_json_records),
    **dict.fromkeys(XLIFF_ENDINGS, read_xliff),
    **dict.fromkeys(("po", "mo"), read_catalogue),
    "xlsx": read_workbook,
    "parquet": read_parquet,
    "tmx": read_tmx,
}
# Many files with these endings are something else, so their content decides.
GENERAL_ENDINGS = {"txt": is_clearly_a_table, "json": has_records_of_pairs}


class OriginFiles(NamedTuple):
    """The file behind one origin, or its two line-aligned files."""

    files: tuple[InputFile, ...]
    reader: Reader | None = None

    def records(self, reading: Reading) -> Records:
        first, last = self.files[0], self.files[-1]
        return self.reader(first, reading) if self.reader else read_aligned(first, last, reading)


def reader_for(file: InputFile, languages: Languages) -> Reader | None:
    src, tgt = languages.src.lower(), languages.tgt.lower()
    is_pair = file.extension in (f"{src}-{tgt}", f"{tgt}-{src}")
    return read_delimited if is_pair else READERS.get(file.extension)


def holds_pairs(file: InputFile, reading: Reading) -> bool:
    if file.extension in GENERAL_ENDINGS:
        is_notice = file.unpacked_name.stem.lower() in NOTICES
        return not is_notice and GENERAL_ENDINGS[file.extension](file, reading)
    return reader_for(file, reading.languages) is not None
