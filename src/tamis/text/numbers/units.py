"""This module lists the units and currencies that a number may have, and converts between units."""

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import product
from typing import NamedTuple


class Unit(NamedTuple):
    """A unit measures one dimension, such as length. A currency is a unit with no size."""

    dimension: str
    size: float  # in the dimension's base unit
    zero: float = 0.0  # the value that stands for 0 of the base unit, as 32 does in Fahrenheit
    sign: str = ""  # a currency's sign, or its code


# The units have CLDR's names. Their sizes are in metres, kilograms, litres, seconds and so on.
SIZES = {
    "length": {
        "millimeter": 0.001,
        "centimeter": 0.01,
        "meter": 1,
        "kilometer": 1000,
        "inch": 0.0254,
        "foot": 0.3048,
        "yard": 0.9144,
        "mile": 1609.3,
    },
    "area": {
        "square-meter": 1,
        "hectare": 1e4,
        "square-kilometer": 1e6,
        "square-foot": 0.0929,
        "acre": 4047,
        "square-mile": 2.59e6,
    },
    "mass": {
        "gram": 0.001,
        "kilogram": 1,
        "tonne": 1000,
        "milligram": 1e-6,
        "ounce": 0.02835,
        "pound": 0.4536,
        "stone": 6.35,
    },
    "volume": {
        "milliliter": 0.001,
        "centiliter": 0.01,
        "liter": 1,
        "fluid-ounce": 0.0296,
        "cup": 0.24,
        "pint": 0.52,
        "gallon": 4.15,
    },
    "speed": {
        "kilometer-per-hour": 1,
        "mile-per-hour": 1.609,
        "knot": 1.852,
        "meter-per-second": 3.6,
    },
    "duration": {
        "second": 1,
        "minute": 60,
        "hour": 3600,
        "day": 86_400,
        "week": 604_800,
        "month": 2.63e6,
        "year": 3.156e7,
    },
}
UNITS = {
    f"{dimension}-{name}": Unit(dimension, size)
    for dimension, sizes in SIZES.items()
    for name, size in sizes.items()
} | {
    "temperature-celsius": Unit("temperature", 1),
    "temperature-fahrenheit": Unit("temperature", 5 / 9, zero=32),
}
# A translator may convert these into metric units.
CUSTOMARY = {
    unit
    for name, unit in UNITS.items()
    if re.search("inch|foot|yard|mile|acre|ounce|pound|stone|cup|pint|gallon|knot|fahr", name)
}
METRIC = set(UNITS.values()) - CUSTOMARY

# This is the dimension of every currency.
MONEY = "money"
# This maps each currency sign to currency codes. The word for the sign, such as "dollar", is found
# as the word that the names of all those currencies share.
CURRENCIES = {"$": ("USD", "CAD", "AUD"), "€": ("EUR",), "£": ("GBP", "EGP"), "¥": (), "₹": ()}
CURRENCY_UNITS = {sign: Unit(MONEY, size=0, sign=sign) for sign in CURRENCIES}

# A converted amount may be off by this share of itself.
CONVERSION_TOLERANCE = 0.1
# Because of rounding, a converted amount may also be off by this share of the smaller unit.
ROUNDING_TOLERANCE = 0.6

Conversion = tuple[Unit, Unit]


def conversions_between(units: Iterable[Unit], other_units: Iterable[Unit]) -> list[Conversion]:
    """Return each pair of different units of one dimension. Currencies have no fixed rates."""
    return [
        (unit, other_unit)
        for unit, other_unit in product(units, other_units)
        if unit.dimension == other_unit.dimension and unit.dimension != MONEY and unit != other_unit
    ]


def is_same_amount(value: Decimal, unit: Unit, other_value: Decimal, other_unit: Unit) -> bool:
    """Say whether two values in units of one dimension are about the same amount."""
    amount = (float(value) - unit.zero) * unit.size
    other_amount = (float(other_value) - other_unit.zero) * other_unit.size
    rounding = min(unit.size, other_unit.size) * ROUNDING_TOLERANCE
    tolerance = max(CONVERSION_TOLERANCE * max(amount, other_amount), rounding)
    return abs(amount - other_amount) <= tolerance
