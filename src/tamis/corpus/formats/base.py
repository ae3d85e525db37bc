"""These base classes say how a file format is read, copied and written.

To *copy* a file is to divide its records into a kept and a rejected file of the same format, and
preserve everything else in it, such as other columns. To *write* is to make a new file from pairs
that may have come in any format.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

from tamis.corpus.formats.rows import Mend, Reading, Row
from tamis.corpus.streams import InputFile

# If Tamis can only read a file's format, the cleaned pairs are written with this extension.
FALLBACK_ENDING = "tsv"

Fields = Mapping[str, Any]  # one record's values, by their names
WriteRecord = Callable[[Fields], object]


class Judged(NamedTuple):
    """This is one record of a file, with what the cleaning decided about it."""

    record: Any  # as the reader gave it in `Row.record`
    line: int
    is_rejected: bool
    is_copy: bool  # This is true if the pair was rejected only because it is a duplicate.
    mend: Mend | None  # This applies the pair's repairs to a text. It is None if there were none.


class Outputs(NamedTuple):
    """These are the paths for the kept records and for the rejected ones."""

    kept: Path
    rejected: Path


class Format(ABC):
    """A format is a kind of file that holds both sides of its pairs.

    To add a format, subclass this class or one below it, and add a line to `registry.py`.
    """

    # These are the format's file extensions, in lower case and without the dot.
    endings: ClassVar[tuple[str, ...]]
    # If this is true, the format has gettext plurals. Its rows may then have a `form_count`, which
    # goes into the table's column `COUNT`.
    has_plurals: ClassVar[bool] = False

    @abstractmethod
    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        """Yield a row for each record of the file. Raise `UserError` if the file is damaged."""

    def holds_pairs(self, file: InputFile, reading: Reading) -> bool:
        """Say whether a file with one of this format's extensions really is a corpus.

        A format overrides this if many files with its extension, such as .txt, are something else.
        """
        return True

    def output_ending(self, file: InputFile) -> str:
        """Return the extension for this file's cleaned pairs, if the user asks for no format."""
        return file.extension


class WritableFormat(Format):
    """This is a format that Tamis can also copy and write, to output cleaned pairs."""

    # These are the extensions that `open_writer` takes. Each is a choice of `tamis clean --format`.
    written_endings: ClassVar[tuple[str, ...]]

    @abstractmethod
    def copy(
        self, file: InputFile, reading: Reading, records: Iterator[Judged], outputs: Outputs
    ) -> None:
        """Divide a file into kept and rejected records, each unchanged except for its repairs.

        `records` has an item for each row that `read` yields. Content that is not a record, such as
        a title, another sheet or a comment, goes into both files.
        """

    @abstractmethod
    def open_writer(
        self, path: Path, ending: str, names: Sequence[str]
    ) -> AbstractContextManager[WriteRecord]:
        """Create a UTF-8 file, and yield a function that adds one record to the file.

        `names` are the names of all fields. Unless this is a `TableFormat`, the only fields are the
        source and the target, and their names are the language codes.
        """

    def is_as_named(self, file: InputFile, reading: Reading) -> bool:
        """Say whether a file's content matches its extension. A .csv file with tabs does not."""
        return True


class TableFormat(WritableFormat):
    """This is a format whose records may have any named fields beside the two sides.

    Each record has a method `fields(mend, languages)`, which returns all its fields. So the other
    columns are kept when one table format is converted into another.
    """


def create_text_file(path: Path) -> IO[str]:
    """Open a new UTF-8 file for writing. Line endings are written as they are given."""
    # A lone surrogate can only have come from an escape in JSON, and is written as that escape
    # again.
    return path.open("x", encoding="utf-8", errors="backslashreplace", newline="")
