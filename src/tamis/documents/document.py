"""What the formats share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tamis.errors import UserError
from tamis.text.language_labels import same_language
from tamis.text.languages import UNKNOWN_LANGUAGE


class Message(NamedTuple):
    line: int
    text: str
    form_count: float | None = None  # a number that takes the wanted form, if it is no usual one


class Suggestion(NamedTuple):
    text: str
    doubt: str = ""  # why a reviewer should check it


Translate = Callable[[Sequence[Message]], list[Suggestion]]


class Filled(NamedTuple):
    content: bytes
    entries: int
    refused: Sequence[int] = ()  # the lines of those whose translation would break the format


def check_language(declared: str, expected: str, role: str, place: str) -> None:
    if declared and expected != UNKNOWN_LANGUAGE and not same_language(declared, expected):
        raise UserError(
            f"{place}: the {role} language is {declared}, and the model's is {expected}. "
            "Name another --model, or correct the file."
        )
