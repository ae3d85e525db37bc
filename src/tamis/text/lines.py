"""Read text by lines. Corpora and the input to translate follow the same rules and limits."""

import codecs
import re
from collections.abc import Iterator
from io import StringIO, TextIOWrapper
from typing import IO

from tamis.errors import UserError

MAX_LINE_LENGTH = 1_000_000  # in characters
# A block is shorter than that limit, so only a line that spans blocks can be too long.
BLOCK_BYTES = MAX_LINE_LENGTH // 2
# This limits a text that is held in memory whole. WikiText-103 has about half as much.
MAX_CHARACTERS = 1_000_000_000
BYTE_ORDER_MARK = "\ufeff"


def line_bytes(text: str) -> int:
    """Return a line's size in UTF-8 bytes, plus one for its line feed.

    The line feed counts because a model predicts the end of a sentence too.
    """
    return len(text.encode()) + 1


def read_lines(
    stream: IO[bytes], name: str, encoding: str = "UTF-8", hint: str = ""
) -> Iterator[str]:
    """Yield a stream's lines with their line ends. Only a line feed ends a line.

    `name` is what error messages call the stream. `hint` is appended to the message about a wrong
    encoding.
    """
    for block in read_blocks(stream, name, encoding, hint):
        yield from StringIO(block, newline="\n")


def read_blocks(stream: IO[bytes], name: str, encoding: str, hint: str) -> Iterator[str]:
    """Yield a stream's text in blocks of whole lines, as soon as they have arrived.

    A line that is too long or wrongly encoded raises a `UserError`, but only after all the lines
    before it have been yielded.
    """
    # Bad bytes come through as surrogates, so that the line they are on is known.
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    pending = ""
    lines_before = 0
    has_ended = False
    while not has_ended:
        data = stream.read1(BLOCK_BYTES)  # type: ignore[attr-defined]
        has_ended = not data
        pending += decoder.decode(data, has_ended)

        # Only the first line is checked. Every later one lies within one block, so it cannot be too
        # long.
        first_line = _first_line(pending)
        is_too_long = len(first_line) > MAX_LINE_LENGTH
        if lines_before == 0 and (has_ended or is_too_long):
            _refuse_carriage_returns(first_line, name)
        if is_too_long:
            raise too_long(name, lines_before + 1)

        end = len(pending) if has_ended else pending.rfind("\n") + 1
        block, pending = pending[:end], pending[end:]
        try:
            block.encode()
        except UnicodeEncodeError as error:
            valid_lines = block[: block.rfind("\n", 0, error.start) + 1]
            if valid_lines:
                yield valid_lines
            line = lines_before + valid_lines.count("\n") + 1
            byte = _original_byte(block[error.start])
            raise UserError(
                f"{name}, line {line}: byte 0x{byte:02X} is not {encoding}. "
                f"Save the text as UTF-8{hint}."
            ) from None
        if block:
            yield block
        lines_before += block.count("\n")


def _first_line(text: str) -> str:
    """Return the text up to and including its first line feed, or all of it if it has none."""
    line_feed = text.find("\n")
    return text if line_feed < 0 else text[: line_feed + 1]


def _original_byte(character: str) -> int:
    """Return the byte that the error handler `surrogateescape` decoded as this character."""
    return ord(character) & 0xFF


def _refuse_carriage_returns(first_line: str, name: str) -> None:
    """Raise a `UserError` if a text's lines seem to end in carriage returns alone."""
    if not first_line.endswith("\n") and "\r" in first_line.rstrip():
        raise UserError(
            f"{name}, line 1: there are carriage returns but no line feed, so it is unclear "
            "where lines end. Save it with LF or CRLF line ends."
        )


def read_text(stream: IO[bytes], name: str, encoding: str = "UTF-8", hint: str = "") -> str:
    """Return a stream's whole text, with every line end turned into a line feed.

    A line may be of any length. A NUL or a wrongly encoded byte raises a `UserError`.
    """
    text = TextIOWrapper(stream, encoding, errors="surrogateescape").read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{name} has more than {MAX_CHARACTERS:,} characters. Use a part of it.")
    if bad := re.search("[\0\udc80-\udcff]", text):
        line = text.count("\n", 0, bad.start()) + 1
        byte = _original_byte(bad[0])
        raise UserError(
            f"{name}, line {line}: byte 0x{byte:02X} is not {encoding} text. "
            f"Save it as plain text in UTF-8{hint}."
        )
    return text.removeprefix(BYTE_ORDER_MARK)


def too_long(name: str, line: int) -> UserError:
    """Return the error for a line that has more than `MAX_LINE_LENGTH` characters."""
    return UserError(
        f"{name}, line {line}: longer than the limit of {MAX_LINE_LENGTH:,} characters. "
        "Split the text into sentences."
    )
