"""The words that go with numbers in each language, from CLDR: multipliers, units and months."""

import re
from collections.abc import Iterator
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

Meaning = TypeVar("Meaning")


class Unit(NamedTuple):
    dimension: str
    size: float
    zero: float = 0.0
    sign: str = ""  # of a currency


# By CLDR's names, in metres, kilograms, litres, seconds and so on.
SIZES = {
    "length": {
        **{"millimeter": 0.001, "centimeter": 0.01, "meter": 1, "kilometer": 1000},
        **{"inch": 0.0254, "foot": 0.3048, "yard": 0.9144, "mile": 1609.3},
    },
    "area": {
        **{"square-meter": 1, "hectare": 1e4, "square-kilometer": 1e6},
        **{"square-foot": 0.0929, "acre": 4047, "square-mile": 2.59e6},
    },
    "mass": {"gram": 0.001, "kilogram": 1, "tonne": 1000}
    | {"milligram": 1e-6, "ounce": 0.02835, "pound": 0.4536, "stone": 6.35},
    "volume": {"milliliter": 0.001, "centiliter": 0.01, "liter": 1}
    | {"fluid-ounce": 0.0296, "cup": 0.24, "pint": 0.52, "gallon": 4.15},
    "speed": {"kilometer-per-hour": 1, "mile-per-hour": 1.609, "knot": 1.852}
    | {"meter-per-second": 3.6},
    "duration": {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
    | {"week": 604_800, "month": 2.63e6, "year": 3.156e7},
}
UNITS = {f"{kind}-{name}": Unit(kind, n) for kind in SIZES for name, n in SIZES[kind].items()}
UNITS["temperature-celsius"] = Unit("temperature", 1)
UNITS["temperature-fahrenheit"] = Unit("temperature", 5 / 9, zero=32)
# A translator may convert these into metric units.
CUSTOMARY = {
    unit
    for name, unit in UNITS.items()
    if re.search("inch|foot|yard|mile|acre|ounce|pound|stone|cup|pint|gallon|knot|fahr", name)
}
# A currency is a unit with no size. Its word is the one that the names of all its codes share.
MONEY = "money"
CURRENCIES = {"$": ("USD", "CAD", "AUD"), "€": ("EUR",), "£": ("GBP", "EGP"), "¥": (), "₹": ()}
CURRENCY_UNITS = {sign: Unit(MONEY, size=0, sign=sign) for sign in CURRENCIES}
# What CLDR lacks.
MORE_UNITS = {"lbs": "mass-pound", "kilo": "mass-kilogram", "kilos": "mass-kilogram"}
MORE_UNITS |= {"milles": "length-mile"}
MORE_UNITS |= {"metre": "length-meter", "kilometre": "length-kilometer", "litre": "volume-liter"}
# These do not say which scale is meant.
DEGREES = ("degree", "degré", "grad", "grados", "°")
MORE_MULTIPLIERS = {"hundred": 2, "lakh": 5, "lakhs": 5, "crore": 7}
# Chinese, Japanese and Korean join these, as in 3千万.
MORE_MULTIPLIERS |= {"百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "백": 2, "천": 3}
ABBREVIATED = {"k": 3, "m": 6, "mn": 6, "mio": 6, "mln": 6, "mill": 6, "mil": 6}
ABBREVIATED |= {"b": 9, "bn": 9, "md": 9, "mds": 9, "mrd": 9, "mld": 9, "tn": 12}
# These choose each of the usual plural forms.
COUNTS = (1, 2, 5)
# From this length on, a word may have an ending of its own.
MIN_INFLECTED = 5
MONTHS = range(1, 13)
LENGTHS: tuple[Literal["long", "short"], ...] = ("long", "short")


@dataclass(frozen=True)
class Words(Generic[Meaning]):
    """Finds the longest of its words at a place in a text in lower case."""

    meanings: dict[str, Meaning]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        words = sorted(self.meanings, key=len, reverse=True)
        unspaced = "|".join(re.escape(word) for word in words if _is_unspaced(word))
        long, short = (
            "|".join(re.escape(w) for w in words if (len(w) >= MIN_INFLECTED) == is_long)
            for is_long in (True, False)
        )
        choices = rf"({long or '(?!)'})\w{{0,3}}\b|({short or '(?!)'})(?!\w)"
        return re.compile(rf"[\s-]?(?:({unspaced or '(?!)'})|(?<![^\W\d])(?:{choices}))")

    def meaning(self, match: re.Match[str]) -> Meaning:
        return self.meanings[match[match.lastindex or 0]]


def _is_unspaced(word: str) -> bool:
    return word[-1] >= "\u2e80" or "\u0e00" <= word[-1] <= "\u0eff"


class NumberWords(NamedTuple):
    multipliers: Words[Decimal]
    abbreviations: Words[Decimal]  # of multipliers, which may as well mean something else
    units: Words[set[Unit]]
    months: Words[int]
    is_known: bool


@cache
def number_words(code: str) -> NumberWords:
    """Those of the language, and English ones where it has no such word."""
    powers, short = dict(MORE_MULTIPLIERS), dict(ABBREVIATED)
    units = {word: {UNITS[name]} for word, name in MORE_UNITS.items()}
    units |= {
        word: {UNITS["temperature-celsius"], UNITS["temperature-fahrenheit"]} for word in DEGREES
    }
    for sign, unit in CURRENCY_UNITS.items():
        units |= {word.lower(): {unit} for word in (sign, *CURRENCIES[sign][:1])}
    own = locale_of(code)
    for word, unit in _local_currency(own) if own else ():
        units.setdefault(word, set()).add(unit)
    for locale in filter(None, (Locale("en"), own)):
        for sign, codes in CURRENCIES.items():
            for word in _currency_words(codes, locale):
                units.setdefault(word, set()).add(CURRENCY_UNITS[sign])
        for length in LENGTHS:
            for by_size in locale.compact_decimal_formats.get(length, {}).values():
                for size, form in by_size.items():  # such as "00 million" for 10000000
                    if word := _word_in(form.prefix[0] + form.suffix[0]):
                        is_sure = length == "long" or _is_unspaced(word)
                        (powers if is_sure else short)[word] = len(size) - form.int_prec[0]
            for (name, unit), count in product(UNITS.items(), COUNTS):
                word = _word_in(format_unit(count, name, length, locale=locale))
                units.setdefault(word, set()).add(unit)
    units.pop("", None)
    sure, unsure = (
        Words({word: Decimal(10**n) for word, n in found.items()}) for found in (powers, short)
    )
    months = {
        by_width[width][month].lower().strip("."): month
        for by_width in (own.months.values() if own else ())
        for width, month in product(("wide", "abbreviated"), MONTHS)
    }
    months = {name: month for name, month in months.items() if name.isalpha()}
    return NumberWords(sure, unsure, Words(units), Words(months), bool(own))


def _local_currency(locale: Locale) -> Iterator[tuple[str, Unit]]:
    """Yield the words for the money of the country where the language is mostly spoken."""
    country = locale.territory or Language.get(locale.language).maximize().territory
    # It is the latest that CLDR lists, so that the result does not depend on today's date.
    for code in get_territory_currencies(country or "", date.max)[:1]:
        symbol = normalize("NFKC", get_currency_symbol(code, locale))
        sign = next((sign for sign in CURRENCIES if sign in symbol), code)
        words = {symbol.lower().strip("."), code.lower()}
        for name in (get_currency_name(code, count, locale).lower() for count in COUNTS):
            words |= {name[-1]} if _is_unspaced(name) else set(re.findall(r"[^\s-]{4,}", name))
        yield from (
            (word, Unit(MONEY, size=0, sign=sign))
            for word in words
            if not word[0].isascii() or len(word) > 1
        )


def _currency_words(codes: tuple[str, ...], locale: Locale) -> Iterator[str]:
    """Yield the word for "dollar" from the names of several dollars, in each plural form."""
    for count in COUNTS if codes else ():
        names = [get_currency_name(code, count, locale).lower() for code in codes]
        if _is_unspaced(names[0]):
            yield commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
        else:
            yield from set.intersection(*(set(re.split(r"[\s-]", name)) for name in names))


def _word_in(quantity: str) -> str:
    return " ".join(re.sub(r"[\d'\u200e\u200f]", "", quantity).lower().split()).strip(".")


@cache
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


@cache
def spelled_out(number: int, code: str) -> re.Pattern[str]:
    """Finds it in words. The word for 1 is too often an article, so only "first" counts."""
    from unicode_rbnf import FormatPurpose

    forms = set[str]()
    for purpose in (FormatPurpose.ORDINAL, FormatPurpose.CARDINAL)[: 1 + (number != 1)]:
        with suppress(Exception):  # for the languages and rules that it lacks
            found = _speller(base_language(code)).format_number(number, purpose)
            forms.update(found.text_by_ruleset.values())
    patterns = (
        re.escape(form) if _is_unspaced(form) else rf"(?<![\w-]){re.escape(form)}(?![\w-])"
        for form in forms
    )
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)
