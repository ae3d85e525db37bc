"""This is the interface of every document format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.text.languages import UNKNOWN_LANGUAGE, Languages


class Segment(NamedTuple):
    """A segment is one text of a document that needs a translation."""

    line: int  # where it starts in the file
    text: str
    # For a gettext plural form that the English text alone does not identify, this is a number that
    # selects the form, such as 2 for the second form in Czech.
    form_count: float | None = None


class Suggestion(NamedTuple):
    """A suggestion is the translation of a segment, with what its reviewer should know."""

    text: str
    confidence: float | None = None  # from 0 to 1, if the model gives one
    warnings: Sequence[str] = ()  # each is a message, such as "a number is missing"


class Rendered(NamedTuple):
    """This is the content of a file once its translations are in it."""

    content: bytes
    entries: int  # the number of entries that got a translation
    # These are the line numbers of the entries that stay as they were, because their translation
    # would have broken the format.
    refused: Sequence[int] = ()
    notes: Sequence[str] = ()  # what the user should check in an updated file


class Document(ABC):
    """A document is a parsed file whose text can be replaced by translations.

    A format is a subclass of this, with a line in `documents/registry.py`. Its constructor reads
    the file. It raises `UserError` if the file is damaged, and so does `segments` at the latest if
    the file is in other languages.
    """

    def __init__(self, file: InputFile, languages: Languages) -> None:
        self.file = file
        self.languages = languages

    def keep_translations(self, existing: InputFile) -> None:
        """Build on `existing`, an earlier translation of this file in the same format.

        Call this before `segments`, which then has only what `existing` lacks. `render` then
        returns the new content of `existing`.
        """
        raise cannot_update(self.file)

    @abstractmethod
    def segments(self) -> list[Segment]:
        """Return the texts that need a translation, in the order of the file."""

    @abstractmethod
    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        """Return the same file with one translation for each segment, and nothing else changed."""


def cannot_update(file: InputFile | str) -> UserError:
    """Return the error for a file whose format has no keys to match a translation by."""
    return UserError(
        "--update takes JSON, YAML, Android strings, PO and XLIFF files, whose texts have keys. "
        f"{file} is none of these. Use --output to translate all of it."
    )


def check_language(declared: str, expected: str, role: str, place: str) -> None:
    """Raise if a file declares a language other than `expected`, which is the model's language.

    `role` is "source" or "target", and `place` is the file and the line. Both are for the message.
    """
    from tamis.text.language_labels import same_language

    if declared and expected != UNKNOWN_LANGUAGE and not same_language(declared, expected):
        raise UserError(
            f"{place}: the {role} language is {declared}, and the model's is {expected}. "
            "Name another --model, or correct the file."
        )
