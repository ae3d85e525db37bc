"""What counts as a line of text, for corpora and for input to translate alike."""

import codecs
import re
from collections.abc import Iterator
from io import StringIO, TextIOWrapper
from typing import IO

from tamis.errors import UserError

MAX_LINE_LENGTH = 1_000_000
BLOCK_BYTES = MAX_LINE_LENGTH // 2
# For a text that is held in memory whole. WikiText-103 has about half as much.
MAX_CHARACTERS = 1_000_000_000
BYTE_ORDER_MARK = "\ufeff"


def line_bytes(text: str) -> int:
    """A model predicts the end of a sentence too, which stands for the line feed."""
    return len(text.encode()) + 1


def read_lines(
    stream: IO[bytes], name: str, encoding: str = "UTF-8", hint: str = ""
) -> Iterator[str]:
    """Decode a stream line by line. Only a line feed ends a line."""
    for block in read_blocks(stream, name, encoding, hint):
        yield from StringIO(block, newline="\n")


def read_blocks(stream: IO[bytes], name: str, encoding: str, hint: str) -> Iterator[str]:
    """Whole lines, as many as have arrived. Those before a faulty one still come."""
    # Bad bytes come through as surrogates, so that the line they are on is known.
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    text, lines_before, has_ended = "", 0, False
    while not has_ended:
        has_ended = not (data := stream.read1(BLOCK_BYTES))  # type: ignore[attr-defined]
        text += decoder.decode(data, has_ended)
        first_line = text[: text.find("\n") + 1 or None]
        is_too_long = len(first_line) > MAX_LINE_LENGTH  # no other can be, in one block
        if not lines_before and (has_ended or is_too_long):
            _refuse_carriage_returns(first_line, name)
        if is_too_long:
            raise too_long(name, lines_before + 1)
        end = len(text) if has_ended else text.rfind("\n") + 1
        block, text = text[:end], text[end:]
        try:
            block.encode()
        except UnicodeEncodeError as error:
            sound = block[: block.rfind("\n", 0, error.start) + 1]
            yield from filter(None, [sound])
            line, byte = lines_before + sound.count("\n") + 1, ord(block[error.start]) & 0xFF
            raise UserError(
                f"{name}, line {line}: byte 0x{byte:02X} is not {encoding}. "
                f"Save the text as UTF-8{hint}."
            ) from None
        yield from filter(None, [block])
        lines_before += block.count("\n")


def _refuse_carriage_returns(first_line: str, name: str) -> None:
    if not first_line.endswith("\n") and "\r" in first_line.rstrip():
        raise UserError(
            f"{name}, line 1: there are carriage returns but no line feed, so it is unclear "
            "where lines end. Save it with LF or CRLF line ends."
        )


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
