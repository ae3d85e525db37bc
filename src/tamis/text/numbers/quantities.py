"""Find the quantities of a sentence that its translation has lost or changed.

A *quantity* is a time of day, or a number with its sign, its multiplier and its unit or currency. A
translation may write each in its own language's way. It must keep what each says.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from unicodedata import normalize

from babel.numbers import format_compact_decimal
from babel.units import format_unit

from tamis.text.language_labels import locale_of
from tamis.text.numbers.formats import localised, value_in
from tamis.text.numbers.reading import Number, read_numbers
from tamis.text.numbers.times import read_times
from tamis.text.numbers.units import MONEY, UNITS
from tamis.text.numbers.values import MAX_COMPARED, lost_numbers
from tamis.text.numbers.words import LENGTHS, number_words

# These are the codes of the source's language and the translation's.
Codes = tuple[str, str]

_MINUS = re.compile(r"(?:(?<![^\s(=])[-−]|(?<=[$€£¥₹])-)$")
_MINUS_IN_TRANSLATION = re.compile(r"(?<!\d)[-−–]\s?[$€£¥₹]?$")
# This may be the symbol of a unit, such as "GB", "km/h" or "%".
_SYMBOL = re.compile(r"\s?(%|°?[A-Za-zμ]{1,4}(?:/[a-z]+)?[²³]?)(?![\w'’])")
# CLDR has these symbols too, but they are far more often words or endings: "3 in 10", "1st", "5m".
_NO_SYMBOL = re.compile(r"[a-z]|[a-z ]*[aeiouy][a-z ]*|st|rd|pm")
# The number in "Python 3.10" or "version 2.1" keeps its point in every language.
_VERSION = re.compile(r"(?:[A-Z]\w*|version) \d+\.\d{1,2}$")
# The name before a version is looked for in this many characters.
_VERSION_CONTEXT = 30
# A unit's name is looked for within this many characters of its number. Its last letters may
# change with its case.
_UNIT_REACH = 30
_MAX_ENDING = 2
_MIN_STEM = 3
_NO_BREAK_SPACE = "\xa0"


class Quantity(NamedTuple):
    """This is where a text has a quantity, and how a translation should write it."""

    start: int
    end: int
    wording: str


def lost_quantities(source: str, translation: str, codes: Codes) -> list[Quantity]:
    """Return the source's quantities that the translation lacks or has changed, in order."""
    lost, source, translation = _compare_times(source, translation, codes[1])
    lacking, _ = lost_numbers(source, translation, codes)
    lost += [_quantity(number, source, codes) for number in lacking]
    in_translation = read_numbers(translation, codes[1])[:MAX_COMPARED]
    for number in read_numbers(source, codes[0])[:MAX_COMPARED]:
        partners = [other for other in in_translation if not number.values.isdisjoint(other.values)]
        keeps_unit = _keeps_unit(number, partners, source, codes)
        if not (keeps_unit and _keeps_sign(number, partners)):
            lost.append(_quantity(number, source, codes))

    # A number may be lost in two ways, and one currency sign may touch two numbers.
    apart: list[Quantity] = []
    for quantity in sorted(lost):
        if not apart or quantity.start >= apart[-1].end:
            apart.append(quantity)
    return apart


def added_quantities(source: str, translation: str, codes: Codes) -> list[Quantity]:
    """Return the translation's quantities whose numbers the source lacks, as they are written."""
    _, source, rest = _compare_times(source, translation, codes[1])
    added, _ = lost_numbers(rest, source, (codes[1], codes[0]))
    # "One" may well become 1, and a date may get its month as a number.
    added = [number for number in added if number.written != "1" and not _is_date(number)]
    extents: list[tuple[int, int]] = []
    for start, end in sorted(_signed_extent(number) for number in added):
        if extents and translation[extents[-1][1] : start] in ("", ":", "h"):
            start = extents.pop()[0]  # These are the parts of a time.
        extents.append((start, end))
    return [Quantity(start, end, translation[start:end]) for start, end in extents]


def _is_date(number: Number) -> bool:
    return bool(number.parts) and number.place.string.startswith(".", number.place.end())


def _compare_times(source: str, translation: str, tgt: str) -> tuple[list[Quantity], str, str]:
    """Return the times that are lost, and both texts with the times that were compared blanked."""
    # Offsets are found in lower-case text, and only İ changes its length there.
    source, translation = source.replace("İ", "I"), translation.replace("İ", "I")
    lost = []
    for time in list(read_times(source)):
        source = _blanked(source, *time.place.span())
        if found := time.find_in(translation, tgt):
            translation = _blanked(translation, *found.span())
        else:
            lost.append(Quantity(*time.place.span(), time.written_in(tgt)))
    return lost, source, translation


def _blanked(text: str, start: int, end: int) -> str:
    return text[:start] + "_" * (end - start) + text[end:]


def _signed_extent(number: Number) -> tuple[int, int]:
    """Return the offsets of a number's quantity, with its minus sign if it has one."""
    start, end = number.extent
    minus = _MINUS.search(number.place.string, max(0, start - 1), start)
    return (minus.start() if minus else start), end


def _is_negative(number: Number, minus: re.Pattern[str] = _MINUS) -> bool:
    starts = {number.extent[0], number.place.start()}
    return any(minus.search(number.place.string, max(0, start - 3), start) for start in starts)


def _keeps_sign(number: Number, partners: list[Number]) -> bool:
    return not _is_negative(number) or any(
        _is_negative(partner, _MINUS_IN_TRANSLATION) for partner in partners
    )


def _keeps_unit(number: Number, partners: list[Number], source: str, codes: Codes) -> bool:
    """Say whether a number that the translation has is still in the same unit or currency.

    `partners` are the translation's numbers of the same value. If there are none, the number is
    converted or spelled out.
    """
    if not partners or any(partner.units & number.units for partner in partners):
        return True
    words = number_words(codes[1]).units.meanings
    names = {word for word, units in words.items() if units & number.units}
    if symbol := _symbol_after(number, source, codes[0]):
        names |= {symbol[1], *_names_of_unit(_symbols(codes[0])[symbol[1]], codes[1])}
    elif not _has_sure_unit(number):
        return True
    elif all(partner.units for partner in partners):
        return False
    # The unit's word may be inflected, and may stand a little apart from its number.
    stems = "|".join(_stem_pattern(name) for name in names if name)
    return any(re.search(stems, normalize("NFKC", _surroundings(partner))) for partner in partners)


def _has_sure_unit(number: Number) -> bool:
    """Say whether a number has a currency, or a word for one unit of measure other than time."""
    if any(unit.dimension == MONEY for unit in number.units):
        return len(number.unit_word) > 2 or not number.unit_word.isalpha()
    is_measure = [unit.dimension != "duration" for unit in number.units]
    return is_measure == [True] and len(number.unit_word) > 2


def _stem_pattern(name: str) -> str:
    """Return a pattern for a unit's name with any ending. A short symbol must be whole."""
    name = normalize("NFKC", name.lower())
    if (not name.isascii() and len(name) <= _MIN_STEM) or not name[0].isalpha():
        return re.escape(name)
    if len(name) <= _MIN_STEM:
        return rf"(?<![a-z]){re.escape(name)}(?![a-zà-ÿ'’])"
    return re.escape(name[: max(_MIN_STEM, len(name) - _MAX_ENDING)])


def _surroundings(number: Number) -> str:
    start, end = number.place.span()
    return number.place.string[max(0, start - _UNIT_REACH) : end + _UNIT_REACH]


def _symbol_after(number: Number, source: str, code: str) -> re.Match[str] | None:
    """Match the symbol of a unit directly after a number."""
    symbol = _SYMBOL.match(source, number.place.end())
    return symbol if symbol and symbol[1] in _symbols(code) else None


@cache
def _symbols(code: str) -> dict[str, str]:
    """Map a language's symbols for units to CLDR's names of those units."""
    locale = locale_of(code)
    if not locale:
        return {}
    symbols = {
        format_unit(2, unit, "short", locale=locale).replace("2", "", 1).strip(): unit
        for unit in map(str, locale.unit_display_names)
    }
    return {symbol: unit for symbol, unit in symbols.items() if not _NO_SYMBOL.fullmatch(symbol)}


def _names_of_unit(unit: str, code: str) -> Iterator[str]:
    """Yield a unit's symbol and its name in a language."""
    if locale := locale_of(code):
        for length in LENGTHS:
            for count in (1, 2):
                yield (
                    format_unit(count, unit, length, locale=locale).replace(str(count), "").strip()
                )


def _quantity(number: Number, source: str, codes: Codes) -> Quantity:
    """Return a number's quantity, written as the translation's language writes it."""
    start, end = _signed_extent(number)
    locale = locale_of(codes[1])
    value = value_in(number.written, codes[0]) if number.written else None
    digits_start, digits_end = number.place.span()
    is_version = _VERSION.search(source, max(0, digits_start - _VERSION_CONTEXT), digits_end)
    if not locale or value is None or is_version or number.written != number.place[0]:
        return Quantity(start, end, source[start:end])

    digits = localised(number.written, *codes)
    if number.factor > 1:
        amount = value * number.factor
        digits = format_compact_decimal(
            amount, format_type="long", locale=locale, fraction_digits=9
        )
    sign = "-" if _is_negative(number) else ""
    if symbol := _symbol_after(number, source, codes[0]):
        return Quantity(start, symbol.end(), f"{sign}{digits}{symbol[0]}")
    if not _has_sure_unit(number):  # What follows the number is left to the model.
        has_multiplier = number.factor > 1 and not number.units
        return Quantity(start, end if has_multiplier else digits_end, sign + digits)

    unit, *other_units = number.units
    if other_units or any(map(_is_ascii_letter, source[start - 1 : start] + source[end : end + 1])):
        return _as_written(source, start, end)  # as in "5 pounds", "US$5" and "$5m"
    if unit.dimension != MONEY:
        [name] = [name for name, other in UNITS.items() if other == unit]
        pattern = format_unit(abs(value) * number.factor, name, "long", format="0", locale=locale)
        return Quantity(start, end, sign + re.sub(r"\d+", digits, pattern, count=1))
    if "¤" in locale.currency_formats["standard"].prefix[0]:
        return Quantity(start, end, f"{sign}{unit.sign}{digits}")
    return Quantity(start, end, f"{sign}{digits}{_NO_BREAK_SPACE}{unit.sign}")


def _as_written(source: str, start: int, end: int) -> Quantity:
    """Return a quantity unchanged, with the letters that touch it on either side."""
    while start and _is_ascii_letter(source[start - 1]):
        start -= 1
    while _is_ascii_letter(source[end : end + 1]):
        end += 1
    return Quantity(start, end, source[start:end])


def _is_ascii_letter(character: str) -> bool:
    return character.isascii() and character.isalpha()
