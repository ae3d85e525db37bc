"""What counts as a line of text, for corpora and for input to translate alike."""

import re
from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper
from typing import IO

from tamis.errors import UserError

MAX_LINE_LENGTH = 1_000_000
# For a text that is held in memory whole. WikiText-103 has about half as much.
MAX_CHARACTERS = 1_000_000_000
BYTE_ORDER_MARK = "\ufeff"
# A byte order mark and a terminal's colour codes take up no room.
INVISIBLE = r"\ufeff|\x1b\[[0-9;]*m"
# Runs of spaces, control characters and whatever else some program takes for a line end.
# Python and Polars read both patterns alike. No-break spaces are text and stay.
# A lone space is not matched, which makes tidying several times as fast.
_BREAKS = r"\x00-\x1f\x7f-\x9f\u2028\u2029"
GAPS = rf"[ {_BREAKS}]{{2,}}|[{_BREAKS}]"

CHINESE = frozenset({"zh", "zho", "cmn", "yue", "wuu"})
UNSPACED = CHINESE | {"ja", "jpn", "th", "tha", "lo", "lao", "km", "khm", "my", "mya", "bo", "bod"}
UNSPACED_LETTERS = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"


def tidy(text: str) -> str:
    """Turn each gap into one space, and change nothing that is visible."""
    return re.sub(GAPS, " ", re.sub(INVISIBLE, "", text)).strip()


def line_bytes(text: str) -> int:
    """A model predicts the end of a sentence too, which stands for the line feed."""
    return len(text.encode()) + 1


def base_language(code: str) -> str:
    """`zh` for `zh-Hans`, `ZH` or `zh_CN`."""
    return re.split("[-_]", code)[0].lower()


def read_lines(
    stream: IO[bytes], name: str, encoding: str = "UTF-8", hint: str = ""
) -> Iterator[str]:
    """Decode a stream line by line. Only a line feed ends a line."""
    # Bad bytes come through as surrogates, so that the line they are on is known.
    text = TextIOWrapper(stream, encoding, errors="surrogateescape", newline="\n")
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
        if number == 1 and not line.endswith("\n") and "\r" in line.rstrip():
            raise UserError(
                f"{name}, line 1: there are carriage returns but no line feed, so it is unclear "
                "where lines end. Save it with LF or CRLF line ends."
            )
        if len(line) > MAX_LINE_LENGTH:
            raise too_long(name, number)
        try:
            line.encode()
        except UnicodeEncodeError as error:
            raise UserError(
                f"{name}, line {number}: byte 0x{ord(line[error.start]) & 0xFF:02X} is not "
                f"{encoding}. Save the text as UTF-8{hint}."
            ) from None
        yield line


def read_text(stream: IO[bytes], name: str, encoding: str = "UTF-8", hint: str = "") -> str:
    """The whole text, with line feeds for line ends. It may be one long line."""
    text = TextIOWrapper(stream, encoding, errors="surrogateescape").read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{name} has more than {MAX_CHARACTERS:,} characters. Use a part of it.")
    if bad := re.search("[\0\udc80-\udcff]", text):
        line, byte = text.count("\n", 0, bad.start()) + 1, ord(bad[0]) & 0xFF
        raise UserError(
            f"{name}, line {line}: byte 0x{byte:02X} is not {encoding} text. "
            f"Save it as plain text in UTF-8{hint}."
        )
    return text.removeprefix(BYTE_ORDER_MARK)


def too_long(name: str, line: int) -> UserError:
    return UserError(
        f"{name}, line {line}: longer than the limit of {MAX_LINE_LENGTH:,} characters. "
        "Split the text into sentences."
    )
