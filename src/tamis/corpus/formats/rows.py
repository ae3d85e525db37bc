"""What every reader is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tamis.corpus.settings import ReadingSettings
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.language_labels import find_sides, script_of
from tamis.text.languages import Languages

Columns = tuple[int, int]
Mend = Callable[[str], str]
ENCODING_HINT = ", or name its encoding (corpus.files.encoding; --encoding for a command)"


class OtherLanguages(UserError):
    """The file has no pair in the languages that are wanted. Raised before its first row."""


class Row(NamedTuple):
    """A record that holds something, but neither side, has None for both. It is counted."""

    src: str | None
    tgt: str | None
    line: int
    score: str | None = None
    record: Any = None  # all that the file has of it, for writing it back
    form_count: float | None = None  # a number that takes this form, if it is one of a plural


class Rows(NamedTuple):
    """A batch, from a reader that need not look at each record."""

    src: Iterable[str | None]
    tgt: Iterable[str | None]
    lines: Sequence[int]
    scores: Sequence[str | None] | None = None
    unread: Sequence[int] = ()  # the lines of records with neither side
    counts: Sequence[float | None] | None = None


Records = Iterator[Row] | Iterator[Rows]


@dataclass(frozen=True)
class Reading:
    languages: Languages
    settings: ReadingSettings
    varieties: dict[str, str] = field(default_factory=dict)  # the first label of each language

    def lines(self, file: InputFile) -> Iterator[str]:
        return file.lines(self.settings.encoding, ENCODING_HINT)

    def keep_to_one_script(self, code: str, label: str, place: str) -> None:
        """A corpus may mix en-US and en-GB, but not zh-CN and zh-TW."""
        first = self.varieties.setdefault(code, label)
        if label != first and script_of(label) != script_of(first):
            raise several_varieties(code, [first, label], place)

    def candidates(self, labels: Sequence[str]) -> tuple[list[int], list[int]]:
        """The columns that might be the source, and those that might be the target."""
        src, tgt = find_sides(labels, self.languages)
        named = (self.settings.src_column, self.settings.tgt_column)
        src = src if named[0] is None else columns_called(named[0], labels)
        tgt = tgt if named[1] is None else columns_called(named[1], labels)
        return src, tgt

    def columns(self, labels: Sequence[str], place: str) -> Columns:
        src, tgt = self.candidates(labels)
        for side, found in (("src", src), ("tgt", tgt)):
            wanted = getattr(self.settings, f"{side}_column") or getattr(self.languages, side)
            if len(found) != 1:
                problem = "several columns" if found else "no column"
                raise UserError(
                    f"{place}: there {'are' if found else 'is'} {problem} for {wanted} among "
                    f"{listed(labels)}. Check corpus.{side}, or give the column's name or number "
                    f"in corpus.files.{side}_column."
                )
        if src == tgt:
            raise UserError(f"{place}: both sides are the column {labels[src[0]]}. Name another.")
        return src[0], tgt[0]

    def score_column(self, labels: Sequence[str]) -> int | None:
        if (name := self.settings.score_column) is None:
            return None
        return next(iter(columns_called(name, labels)), None)


def several_varieties(code: str, labels: Iterable[str], place: str) -> UserError:
    return UserError(
        f"{place}: {code} could mean {listed(labels)}. Which one do you want? Give its full code, "
        "with the region or the script, as corpus.src or corpus.tgt (--src or --tgt)."
    )


def columns_called(name: str | int, labels: Sequence[str]) -> list[int]:
    if isinstance(name, int):
        return [name - 1] if name <= len(labels) else []
    return [n for n, label in enumerate(labels) if label.strip().casefold() == name.casefold()]


def listed(labels: Iterable[str]) -> str:
    return ", ".join(repr(label[:30]) for label in labels if label)[:300]
