"""Read and write numbers as a language does.

English 1,250 is 1 250 in French, where 1,250 is 1.25.
"""

import re
from contextlib import suppress
from decimal import Decimal

from babel.numbers import format_decimal, get_decimal_symbol, parse_decimal

from tamis.text.language_labels import locale_of

NEGATIVE = re.compile(r"(?<![^\s(=])[-−](\d+)")
# At most this many negative numbers of a line are checked, since each takes a search.
MOST_SIGNS = 40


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


def restore_minus_signs(source: str, translation: str) -> str:
    """Return the translation with a minus put back before each negative number that has lost it."""
    for digits in NEGATIVE.findall(source)[:MOST_SIGNS]:
        if not re.search(rf"[-−–]\s?{digits}", translation):
            translation = re.sub(rf"(?<![\w.,]){digits}(?!\d)", r"-\g<0>", translation, count=1)
    return translation
