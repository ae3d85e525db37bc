"""How a language writes numbers: 1,250 in English is 1 250 in French, where 1,250 is 1.25."""

import re
from contextlib import suppress
from decimal import Decimal

from babel import UnknownLocaleError
from babel.numbers import format_decimal, get_decimal_symbol, parse_decimal

NEGATIVE = re.compile(r"(?<![^\s(=])[-−](\d+)")
MOST_SIGNS = 40


def value_in(written: str, code: str) -> Decimal | None:
    """None if the language does not write a number so."""
    with suppress(ValueError, UnknownLocaleError):
        return parse_decimal(written, code.replace("-", "_"), strict=True)
    return None


def localised(written: str, src: str, tgt: str) -> str:
    """With every digit as it was."""
    if not written.isdecimal() and (value := value_in(written, src)) is not None:
        with suppress(ValueError, UnknownLocaleError):
            whole, _, fraction = f"{value:f}".partition(".")
            locale = tgt.replace("-", "_")
            return format_decimal(int(whole), locale=locale) + (
                get_decimal_symbol(locale) + fraction
            ) * bool(fraction)
    return written


def with_signs(source: str, translation: str) -> str:
    """With the minus of each negative number that has lost it."""
    for digits in NEGATIVE.findall(source)[:MOST_SIGNS]:
        if not re.search(rf"[-−–]\s?{digits}", translation):
            translation = re.sub(rf"(?<![\w.,]){digits}(?!\d)", r"-\g<0>", translation, count=1)
    return translation
