"""What counts as a line of text, for corpora and for input to translate alike."""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO

from tamis.errors import UserError

MAX_LINE_BYTES = 1_000_000
BYTE_ORDER_MARK = "\ufeff"
# Runs of spaces, control characters and whatever else some program takes for a line end.
# Python and Polars read this pattern alike. No-break spaces are text and stay.
GAPS = r"[\x00-\x20\x7f-\x9f\u2028\u2029]+"

CHINESE = frozenset({"zh", "zho", "cmn", "yue", "wuu"})
UNSPACED = CHINESE | {"ja", "jpn", "th", "tha", "lo", "lao", "km", "khm", "my", "mya", "bo", "bod"}


def tidy(text: str) -> str:
    """Turn each gap into one space, and change nothing that is visible."""
    return re.sub(GAPS, " ", text.replace(BYTE_ORDER_MARK, "")).strip()


def base_language(code: str) -> str:
    """`zh` for `zh-Hans`, `ZH` or `zh_CN`."""
    return re.split("[-_]", code)[0].lower()


def read_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """Decode a stream line by line. Only a line feed ends a line."""
    for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), 1):
        if number == 1 and not line.endswith(b"\n") and b"\r" in line.rstrip():
            raise UserError(
                f"{name}, line 1: there are carriage returns but no line feed, so it is unclear "
                "where lines end. Save it with LF or CRLF line ends."
            )
        if len(line) > MAX_LINE_BYTES:
            raise UserError(
                f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                "Put one sentence on each line."
            )
        try:
            yield line.decode("utf-8")
        except UnicodeDecodeError as error:
            raise UserError(
                f"{name}, line {number}: byte 0x{line[error.start]:02X} is not UTF-8. "
                "Save the text as UTF-8, or convert it with iconv."
            ) from None
