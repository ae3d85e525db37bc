"""These base classes say how a file format is read, copied and written.

To *copy* a file is to divide its records between two files of its own format, with all else that
they hold. To *write* is to make a new file from pairs that may have come in any format.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

from tamis.corpus.formats.rows import Mend, Reading, Row
from tamis.corpus.streams import InputFile

# A file that can be neither copied nor written in its own format comes back with this ending.
FALLBACK_ENDING = "tsv"

Fields = Mapping[str, Any]  # one record's values, by their names
WriteRecord = Callable[[Fields], object]


class Judged(NamedTuple):
    """This is one record of a file, with what the cleaning decided about it."""

    record: Any  # as the reader gave it in `Row.record`
    line: int
    is_rejected: bool
    is_copy: bool  # It was rejected as a duplicate, and for nothing else.
    mend: Mend | None  # This repeats the pair's repairs on a text, if it had any.


class Outputs(NamedTuple):
    """These are the paths for the kept records and for the rejected ones."""

    kept: Path
    rejected: Path


class Format(ABC):
    """A format is a kind of file that holds both sides of its pairs.

    A new one is a subclass of this, or of a class below, with a line in `registry.py`.
    """

    # These are the endings of its files' names, in lower case and without the dot.
    endings: ClassVar[tuple[str, ...]]
    # If this is true, its rows may have a `form_count`, and a table of them has that column.
    has_plurals: ClassVar[bool] = False

    @abstractmethod
    def read(self, file: InputFile, reading: Reading) -> Iterator[Row]:
        """Yield a row for each record of the file. Raise `UserError` if the file is damaged."""

    def holds_pairs(self, file: InputFile, reading: Reading) -> bool:
        """Say whether a file with one of these endings is a corpus.

        A format overrides this if many files with its ending are something else.
        """
        return True

    def output_ending(self, file: InputFile) -> str:
        """Return the ending that this file's pairs should come back with, if none is asked for."""
        return file.extension


class WritableFormat(Format):
    """This is a format that pairs can also be handed back in."""

    # These are the endings that `open_writer` takes. Each is a choice of `tamis clean --format`.
    written_endings: ClassVar[tuple[str, ...]]

    @abstractmethod
    def copy(
        self, file: InputFile, reading: Reading, records: Iterator[Judged], outputs: Outputs
    ) -> None:
        """Divide a file in two, and leave each record as it was, apart from its repairs.

        `records` has an item for each row that `read` yields. What is no record, such as a title,
        another sheet or a comment, goes into both files.
        """

    @abstractmethod
    def open_writer(
        self, path: Path, ending: str, names: Sequence[str]
    ) -> AbstractContextManager[WriteRecord]:
        """Create a file, and give the function that adds one record to it. Text is UTF-8.

        `names` are those of all fields. Unless this is a `TableFormat`, they are the codes of the
        source and the target language.
        """

    def is_as_named(self, file: InputFile, reading: Reading) -> bool:
        """Say whether a file with one of the `written_endings` is what that ending promises."""
        return True


class TableFormat(WritableFormat):
    """This is a format whose records may have any named fields beside the two sides.

    Each of its records has a method `fields(mend, languages)`, which returns them. So the other
    columns are kept when one table format is converted into another.
    """


def create_text_file(path: Path) -> IO[str]:
    """Open a new UTF-8 file for writing. Line endings are written as they are given."""
    # Half a surrogate pair can only have come from an escape in JSON, and becomes that again.
    return path.open("x", encoding="utf-8", errors="backslashreplace", newline="")
