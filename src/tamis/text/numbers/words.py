"""Collect the words that go with numbers in a language, from CLDR: multipliers, units, months."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, cached_property
from itertools import product
from os.path import commonprefix
from typing import Any, Generic, Literal, NamedTuple, TypeVar
from unicodedata import normalize

from babel import Locale
from babel.numbers import get_currency_name, get_currency_symbol, get_territory_currencies
from babel.units import format_unit
from langcodes import Language

from tamis.text.language_labels import locale_of
from tamis.text.languages import base_language
from tamis.text.numbers.units import CURRENCIES, CURRENCY_UNITS, MONEY, UNITS, Unit

Meaning = TypeVar("Meaning")

# CLDR lacks these words for units.
MORE_UNITS = {
    "lbs": "mass-pound",
    "kilo": "mass-kilogram",
    "kilos": "mass-kilogram",
    "milles": "length-mile",
    "metre": "length-meter",
    "kilometre": "length-kilometer",
    "litre": "volume-liter",
}
# These do not say which scale of temperature is meant.
DEGREES = ("degree", "degré", "grad", "grados", "°")
# These multipliers are read in every language. Each is given with its power of ten.
MORE_MULTIPLIERS = {"hundred": 2, "lakh": 5, "lakhs": 5, "crore": 7}
# Chinese, Japanese and Korean join these, as in 3千万.
MORE_MULTIPLIERS |= {"百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "백": 2, "천": 3}
# These abbreviations are read in every language too, as in "5k" and "3 bn". The values are powers
# of ten.
ABBREVIATED = {"k": 3, "m": 6, "mn": 6, "mio": 6, "mln": 6, "mill": 6, "mil": 6}
ABBREVIATED |= {"b": 9, "bn": 9, "md": 9, "mds": 9, "mrd": 9, "mld": 9, "tn": 12}
# Units and currencies are formatted with these numbers, to get each usual plural form of their
# names.
COUNTS = (1, 2, 5)
# A word of at least this many letters also matches with an inflected ending.
MIN_INFLECTED = 5
MONTHS = range(1, 13)
# CLDR has a long and a short name for each unit and multiplier.
LENGTHS: tuple[Literal["long", "short"], ...] = ("long", "short")
NEVER_MATCHES = "(?!)"


@dataclass(frozen=True)
class Words(Generic[Meaning]):
    """This is a set of lower-case words with their meanings, and a pattern that finds them."""

    meanings: dict[str, Meaning]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Return a pattern that matches the longest of the words, after an optional space or dash.

        A word in a script without spaces matches anywhere. Any other word must match as a whole
        word, though a long word may be followed by an ending of up to three letters.
        """
        words = sorted(self.meanings, key=len, reverse=True)
        unspaced = _any_of(word for word in words if _is_unspaced(word))
        long = _any_of(word for word in words if len(word) >= MIN_INFLECTED)
        short = _any_of(word for word in words if len(word) < MIN_INFLECTED)
        whole_word = rf"({long})\w{{0,3}}\b|({short})(?!\w)"
        return re.compile(rf"[\s-]?(?:({unspaced})|(?<![^\W\d])(?:{whole_word}))")

    def meaning(self, match: re.Match[str]) -> Meaning:
        """Return the meaning of the word that `pattern` has matched."""
        return self.meanings[match[match.lastindex or 0]]


def _any_of(words: Iterable[str]) -> str:
    """Return a pattern that matches any of the words, and tries them in this order."""
    return "|".join(re.escape(word) for word in words) or NEVER_MATCHES


def _is_unspaced(word: str) -> bool:
    """Say whether a word ends in an East Asian, Thai or Lao letter, so no space need follow it."""
    return word[-1] >= "\u2e80" or "\u0e00" <= word[-1] <= "\u0eff"


class NumberWords(NamedTuple):
    """These are the words that may stand beside a number in one language."""

    multipliers: Words[Decimal]  # such as "million", with its factor
    abbreviations: Words[Decimal]  # of multipliers, such as "m", which may mean something else
    units: Words[set[Unit]]  # with every unit or currency that the word may stand for
    months: Words[int]
    is_known: bool  # whether CLDR has the language


@cache
def number_words(code: str) -> NumberWords:
    """Return a language's number words. English multipliers and units are always included."""
    locale = locale_of(code)
    locales = [Locale("en"), locale] if locale else [Locale("en")]
    multipliers, abbreviations = _multiplier_words(locales)
    units = _unit_words(locales, locale)
    months = _month_names(locale) if locale else {}
    return NumberWords(multipliers, abbreviations, Words(units), Words(months), bool(locale))


def _multiplier_words(locales: list[Locale]) -> tuple[Words[Decimal], Words[Decimal]]:
    """Return the locales' multipliers and their abbreviations. A later locale's meaning wins."""
    powers = dict(MORE_MULTIPLIERS)
    abbreviated_powers = dict(ABBREVIATED)
    for locale, length in product(locales, LENGTHS):
        for forms in locale.compact_decimal_formats.get(length, {}).values():
            # For example, the form for the magnitude "10000000" is "00 million".
            for magnitude, form in forms.items():
                word = _word_in(form.prefix[0] + form.suffix[0])
                if not word:
                    continue
                # French has "mille" for exactly 1000, with no digit in its pattern.
                power = len(magnitude) - max(1, form.int_prec[0])
                if length == "long" or _is_unspaced(word):
                    powers[word] = power
                else:
                    abbreviated_powers[word] = power
    return _as_factors(powers), _as_factors(abbreviated_powers)


def _as_factors(powers: dict[str, int]) -> Words[Decimal]:
    """Turn words with their powers of ten into words with their factors."""
    return Words({word: Decimal(10**power) for word, power in powers.items()})


def _unit_words(locales: list[Locale], home: Locale | None) -> dict[str, set[Unit]]:
    """Map each word for a unit or a currency in the `locales` to all the units it may mean.

    If `home` is given, the words for the currency of that locale's country are added.
    """
    units = {word: {UNITS[name]} for word, name in MORE_UNITS.items()}
    for word in DEGREES:
        units[word] = {UNITS["temperature-celsius"], UNITS["temperature-fahrenheit"]}
    for sign, codes in CURRENCIES.items():
        units[sign] = {CURRENCY_UNITS[sign]}
        if codes:
            units[codes[0].lower()] = {CURRENCY_UNITS[sign]}
    if home:
        for word, unit in _local_currency(home):
            units.setdefault(word, set()).add(unit)
    for locale in locales:
        for sign, codes in CURRENCIES.items():
            for word in _currency_words(codes, locale):
                units.setdefault(word, set()).add(CURRENCY_UNITS[sign])
        for length, (name, unit), count in product(LENGTHS, UNITS.items(), COUNTS):
            word = _word_in(format_unit(count, name, length, locale=locale))
            units.setdefault(word, set()).add(unit)
    units.pop("", None)
    return units


def _month_names(locale: Locale) -> dict[str, int]:
    """Return the number of the month for each full or abbreviated name that has only letters."""
    months = {}
    for names_by_width in locale.months.values():
        for width, month in product(("wide", "abbreviated"), MONTHS):
            name = names_by_width[width][month].lower().strip(".")
            if name.isalpha():
                months[name] = month
    return months


def _local_currency(locale: Locale) -> Iterator[tuple[str, Unit]]:
    """Yield the words for the money of the country where the language is mostly spoken."""
    country = locale.territory or Language.get(locale.language).maximize().territory
    # The latest currency in CLDR is used, so that the result does not depend on the date.
    codes = get_territory_currencies(country or "", date.max)
    if not codes:
        return
    code = codes[0]
    symbol = normalize("NFKC", get_currency_symbol(code, locale))
    known_signs = [sign for sign in CURRENCIES if sign in symbol]
    unit = Unit(MONEY, size=0, sign=known_signs[0] if known_signs else code)

    words = {symbol.lower().strip("."), code.lower()}
    for count in COUNTS:
        name = get_currency_name(code, count, locale).lower()
        if _is_unspaced(name):
            words.add(name[-1])
        else:
            words.update(re.findall(r"[^\s-]{4,}", name))
    for word in words:
        # A single ASCII letter may mean too many other things.
        if not word[0].isascii() or len(word) > 1:
            yield word, unit


def _currency_words(codes: tuple[str, ...], locale: Locale) -> Iterator[str]:
    """Yield the words that all these currencies' names share, such as "dollar" and "dollars"."""
    if not codes:
        return
    for count in COUNTS:
        names = [get_currency_name(code, count, locale).lower() for code in codes]
        if _is_unspaced(names[0]):
            # Without spaces, the shared word is the names' common ending.
            yield commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
        else:
            yield from set.intersection(*(set(re.split(r"[\s-]", name)) for name in names))


def _word_in(quantity: str) -> str:
    """Return the word of a formatted quantity in lower case, such as "km" for "5 km"."""
    without_number = re.sub(r"[\d'\u200e\u200f]", "", quantity)
    return " ".join(without_number.lower().split()).strip(".")


@cache
def _speller(language: str) -> Any:
    """Return the engine that spells out numbers in a language, by CLDR's rules."""
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


@cache
def spelled_out(number: int, code: str) -> re.Pattern[str]:
    """Return a pattern that finds a number in words of the language, such as "two" or "second"."""
    from unicode_rbnf import FormatPurpose

    purposes = [FormatPurpose.ORDINAL]
    if number != 1:  # The word for 1 is too often an article, so only "first" counts.
        purposes.append(FormatPurpose.CARDINAL)
    forms: set[str] = set()
    for purpose in purposes:
        with suppress(Exception):  # The library lacks some languages and rules.
            spellings = _speller(base_language(code)).format_number(number, purpose)
            forms.update(spellings.text_by_ruleset.values())
    patterns = [
        re.escape(form) if _is_unspaced(form) else rf"(?<![\w-]){re.escape(form)}(?![\w-])"
        for form in forms
    ]
    return re.compile("|".join(patterns) or NEVER_MATCHES, re.IGNORECASE)
