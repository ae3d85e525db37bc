"""These types say what every reader is given (`Reading`) and what it yields (`Row` or `Rows`)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tamis.corpus.settings import ReadingSettings
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides, script_of
from tamis.text.languages import Languages

Columns = tuple[int, int]  # the indices of the source column and the target column
Mend = Callable[[str], str]  # returns a text with one pair's repairs made
# This is appended to the advice in an error about bytes that cannot be decoded.
ENCODING_HINT = ", or name its encoding (corpus.files.encoding; --encoding for a command)"


class OtherLanguages(UserError):
    """The file has no pair in the wanted languages. A reader raises this before its first row."""


class Row(NamedTuple):
    """A row is one record of a file, as a reader yields it.

    If a record is not blank but has neither a source nor a target, both are None, and the record is
    counted as skipped.
    """

    src: str | None
    tgt: str | None
    line: int
    score: str | None = None  # the user's own score, as it is written
    record: Any = None  # the whole original record, for writing it back
    form_count: float | None = None  # for a form of a plural, a number that selects the form


class Rows(NamedTuple):
    """This is a batch of rows, stored by column. It has no original records to write back."""

    src: Iterable[str | None]
    tgt: Iterable[str | None]
    lines: Sequence[int]
    scores: Sequence[str | None] | None = None
    unread: Sequence[int] = ()  # the line numbers of records with neither source nor target
    counts: Sequence[float | None] | None = None  # each row's `form_count`


Records = Iterator[Row] | Iterator[Rows]


@dataclass(frozen=True)
class Reading:
    """A reading says how one corpus is read: in which languages, encoding and columns."""

    languages: Languages
    settings: ReadingSettings
    # This maps each language code to the first label that a file used for it, such as zh to zh-CN.
    varieties: dict[str, str] = field(default_factory=dict)

    def lines(self, file: InputFile) -> Iterator[str]:
        """Return the lines of a text file, decoded with the corpus's encoding."""
        return file.lines(self.settings.encoding, ENCODING_HINT)

    def keep_to_one_script(self, code: str, label: str, place: str) -> None:
        """Raise if `label` implies another script than the first label seen for the same `code`.

        So a corpus may mix en-US and en-GB, but not zh-CN and zh-TW.
        """
        first = self.varieties.setdefault(code, label)
        if label != first and script_of(label) != script_of(first):
            raise several_varieties(code, [first, label], place)

    def candidates(self, labels: Sequence[str]) -> tuple[list[int], list[int]]:
        """Return the columns that might be the source, and those that might be the target."""
        src, tgt = find_sides(labels, self.languages)
        if self.settings.src_column is not None:
            src = columns_called(self.settings.src_column, labels)
        if self.settings.tgt_column is not None:
            tgt = columns_called(self.settings.tgt_column, labels)
        return src, tgt

    def columns(self, labels: Sequence[str], place: str) -> Columns:
        """Return the source and target columns' indices. Raise if one is missing or ambiguous."""
        src, tgt = self.candidates(labels)
        for side, matches in (("src", src), ("tgt", tgt)):
            if len(matches) != 1:
                wanted = getattr(self.settings, f"{side}_column") or getattr(self.languages, side)
                problem = "are several columns" if matches else "is no column"
                raise UserError(
                    f"{place}: there {problem} for {wanted} among {listed(labels)}. Check "
                    f"corpus.{side}, or give the column's name or number in "
                    f"corpus.files.{side}_column."
                )
        if src == tgt:
            raise UserError(f"{place}: both sides are the column {labels[src[0]]}. Name another.")
        return src[0], tgt[0]

    def score_column(self, labels: Sequence[str]) -> int | None:
        """Return the column of the user's own scores, if one is set and the file has it."""
        if self.settings.score_column is None:
            return None
        matches = columns_called(self.settings.score_column, labels)
        return matches[0] if matches else None


def several_varieties(code: str, labels: Iterable[str], place: str) -> UserError:
    """Return the error for a language code that matches several of a corpus's labels."""
    return UserError(
        f"{place}: {code} could mean {listed(labels)}. Which one do you want? Give its full code, "
        "with the region or the script, as corpus.src or corpus.tgt (--src or --tgt)."
    )


def columns_called(name: str | int, labels: Sequence[str]) -> list[int]:
    """Return the indices of the columns with this name, or with this 1-based number."""
    if isinstance(name, int):
        return [name - 1] if name <= len(labels) else []
    return [n for n, label in enumerate(labels) if label.strip().casefold() == name.casefold()]


def listed(labels: Iterable[str]) -> str:
    """Return the labels in quotes and with commas between them, cut short for a message."""
    return ", ".join(repr(label[:30]) for label in labels if label)[:300]
