"""Choose the format that reads a file, by the file's extension."""

from typing import NamedTuple

from tamis.corpus.formats.aligned import read_aligned
from tamis.corpus.formats.base import Format
from tamis.corpus.formats.keyed.pairs import PARSERS, read_keyed
from tamis.corpus.formats.registry import FILE_FORMATS
from tamis.corpus.formats.rows import Reading, Records
from tamis.corpus.streams import ANDROID_ENDINGS, InputFile
from tamis.text.languages import Languages

READERS: dict[str, Format] = {
    ending: file_format for file_format in FILE_FORMATS for ending in file_format.endings
}


class OriginFiles(NamedTuple):
    """This is one *origin* of pairs: a file that holds both sides, or a file for each side."""

    files: tuple[InputFile, ...]
    format: Format | None = None  # Two files have none.

    @property
    def are_keyed(self) -> bool:
        """Say whether these are two files that pair by key, and not line by line."""
        return not self.format and any(file.extension in PARSERS for file in self.files)

    @property
    def has_plurals(self) -> bool:
        """Say whether the rows may have a `form_count`."""
        if self.format:
            return self.format.has_plurals
        return self.files[0].extension in ANDROID_ENDINGS

    def records(self, reading: Reading) -> Records:
        """Read the origin, and return its rows one by one or in batches."""
        if self.format:
            return self.format.read(self.files[0], reading)
        src_file, tgt_file = self.files
        read = read_keyed if self.are_keyed else read_aligned
        return read(src_file, tgt_file, reading)


def format_of(file: InputFile, languages: Languages) -> Format | None:
    """Return the format for the file's extension, or None. A file like `train.en-fr` is TSV."""
    src, tgt = languages.src.lower(), languages.tgt.lower()
    if file.extension in (f"{src}-{tgt}", f"{tgt}-{src}"):
        return READERS["tsv"]
    return READERS.get(file.extension)


def holds_pairs(file: InputFile, reading: Reading) -> bool:
    """Say whether a file is a corpus by itself, with both sides in it."""
    file_format = format_of(file, reading.languages)
    return file_format is not None and file_format.holds_pairs(file, reading)
