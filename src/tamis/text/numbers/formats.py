"""Read and write numbers as a language does.

English 1,250 is 1 250 in French, where 1,250 is 1.25.
"""

from contextlib import suppress
from decimal import Decimal

from babel.numbers import format_decimal, get_decimal_symbol, parse_decimal

from tamis.text.language_labels import locale_of


def value_in(written: str, code: str) -> Decimal | None:
    """Return a number's value in the language `code`, or None if it is not valid there."""
    if locale := locale_of(code):
        with suppress(ValueError):
            return parse_decimal(written, locale, strict=True)
    return None


def localised(written: str, src: str, tgt: str) -> str:
    """Return a source number with the target language's separators, and every digit as it was."""
    locale = locale_of(tgt)
    if written.isdecimal() or not locale:
        return written
    value = value_in(written, src)
    if value is None:
        return written
    whole, _, fraction = f"{value:f}".partition(".")
    grouped = format_decimal(int(whole), locale=locale)
    return grouped + get_decimal_symbol(locale) + fraction if fraction else grouped
