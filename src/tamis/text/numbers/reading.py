"""Find the numbers in a sentence, with every value and unit that each may stand for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import product
from typing import cast

from tamis.text.numbers.units import CURRENCY_UNITS, Unit
from tamis.text.numbers.words import NumberWords, number_words

# A number is one or more groups of digits, with separators between them.
NUMBER = re.compile(r"(?:(?<![\w.])\.)?\d+(?:(?:, ?|[.'’٫٬．]|\s(?=\d{3}(?!\d)))\d+)*")
DIGITS = re.compile(r"\d+")
DECIMAL_MARKS = ".,٫．"
# The groups after the first have these sizes: 1,000,000, or 10,00,000 as India writes it.
GROUPINGS = re.compile(r"3*|2+3")
# This comes before the short year in 1990-91, '98 and FY19.
SHORT_YEAR = re.compile(r"\d[-–/]$|['’]$|[a-z]{2}$")
KOREAN = re.compile(r"\s?[가-힣]")
# This matches the optional "of" between a number and its unit, as in "3 millions de dollars".
OF = re.compile(r"(?: (?:de|of|di)\b| d['’])?")
CURRENCY_BEFORE = re.compile(rf"([{''.join(CURRENCY_UNITS)}]|\busd|\beur|\bgbp)\s?$")


@dataclass
class Number:
    """This is one number of a sentence, with all the ways to read it."""

    written: str  # its digits and separators; empty for a compound such as 1亿2000万
    place: re.Match[str]  # its match in the lower-cased sentence
    values: set[Decimal]  # every value that it may stand for
    # These are its pieces, if it may really be several numbers, as 26.04.13 is.
    parts: list["Number"] = field(default_factory=list)
    factor: Decimal = Decimal(1)  # the product of its multipliers, which `values` include
    units: frozenset[Unit] = frozenset()  # every unit or currency that it may have
    # These are the offsets of the whole quantity, with its currency, multipliers and unit.
    extent: tuple[int, int] = (0, 0)
    unit_word: str = ""  # its unit or currency as it is written, in lower case

    def multiply(self, factor: Decimal) -> None:
        """Apply a multiplier such as "million" to each value."""
        self.values = {value * factor for value in self.values}
        self.factor *= factor


def read_numbers(text: str, code: str) -> list[Number]:
    """Return the numbers of a sentence in the language `code`, with their multipliers and units."""
    text = text.lower()
    words = number_words(code)
    numbers: list[Number] = []
    previous_end = 0
    for match in NUMBER.finditer(text):
        number = _parse(match)
        end = _apply_multipliers(number, words)
        is_adjacent = match.start() - previous_end <= 1
        if numbers and is_adjacent and _continues(numbers[-1], number):
            start = numbers[-1].extent[0]
            number = _compound(numbers.pop(), number)
        else:
            start = match.start()
        number.extent = start, end
        _read_unit(number, words)
        previous_end = end
        if number.written == "00":  # These are the minutes of a full hour.
            continue
        if number.values:
            numbers.append(number)
        else:
            numbers.extend(number.parts)
    return numbers


def _parse(place: re.Match[str]) -> Number:
    """Return a number with every value that its digits and separators allow in any language.

    1,250 has two values, 1250 and 1.25. 26.04.13 has none, but it has three parts.
    """
    written = place[0]
    if written.isdecimal():
        return Number(written, place, {Decimal(written)})
    groups = re.split(r"\D+", written)
    separators = re.findall(r"(\D)\D*", written)

    values = set()
    if _is_whole_number(groups, separators):
        values.add(Decimal("".join(groups)))
    may_end_in_decimals = separators[-1] in DECIMAL_MARKS and separators[-1] not in separators[:-1]
    if may_end_in_decimals and _is_whole_number(groups[:-1], separators[:-1]):
        values.add(Decimal(f"{''.join(groups[:-1])}.{groups[-1]}"))
    parts = [
        Number(group[0], place, {Decimal(group[0])}, extent=group.span())
        for group in DIGITS.finditer(place.string, *place.span())
        if group[0] != "00"
    ]
    return Number(written, place, values, parts)


def _is_whole_number(groups: list[str], separators: list[str]) -> bool:
    """Say whether the groups of digits make up an integer, as in 1250 or 1,250,000."""
    if len(groups) == 1:
        return True
    starts_well = 0 < len(groups[0]) <= 3 and int(groups[0][0]) != 0
    later_sizes = "".join(str(len(group)) for group in groups[1:])
    return starts_well and len(set(separators)) == 1 and bool(GROUPINGS.fullmatch(later_sizes))


def _apply_multipliers(number: Number, words: NumberWords) -> int:
    """Multiply a number by the words such as "million" that follow it.

    Return the offset at which those words end, or the number's own end if there are none.
    """
    text = number.place.string
    end = number.place.end()
    while multiplier := words.multipliers.pattern.match(text, end):
        factor = words.multipliers.meaning(multiplier)
        number.multiply(factor)
        if number.parts:
            # In "3, 5 million" the multiplier may belong to the last part alone.
            number.parts[-1].multiply(factor)
        end = multiplier.end()
    return end


def _continues(head: Number, tail: Number) -> bool:
    """Say whether `tail` may give the lower digits of `head`, as 2000万 does after 1亿."""
    return head.factor > 1 and any(value < head.factor for value in tail.values)


def _compound(head: Number, tail: Number) -> Number:
    """Join two neighbours such as 1亿 and 2000万 into one number, which has them as its parts."""
    sums = {high + low for high, low in product(head.values, tail.values) if low < head.factor}
    return Number("", tail.place, sums, [head, tail], tail.factor)


def _read_unit(number: Number, words: NumberWords) -> None:
    """Give a number the units that it may have, and widen its extent to include their word.

    They come from a currency sign before the number, or else from the word after it.
    """
    text = number.place.string
    start = number.place.start()
    end = number.extent[1]
    unit_after = _unit_at(text, end, words)
    if not unit_after:
        # An abbreviated multiplier may come first, as in "5 mio. euro".
        abbreviation = words.abbreviations.pattern.match(text, end)
        if abbreviation:
            offset = abbreviation.end()
            if text.startswith(".", offset):
                offset += 1
            unit_after = _unit_at(text, offset, words)
    currency_before = CURRENCY_BEFORE.search(text, max(0, start - 5), start)
    # In "5 € 10 km", a sign that stands apart belongs to the number before it.
    if currency_before and not (unit_after and currency_before[0].endswith(" ")):
        number.unit_word = currency_before[1]
        number.extent = currency_before.start(), end
    elif unit_after:
        number.unit_word = unit_after[unit_after.lastindex or 0]
        number.extent = number.extent[0], unit_after.end()
    number.units = frozenset(words.units.meanings.get(number.unit_word, ()))


def _unit_at(text: str, offset: int, words: NumberWords) -> re.Match[str] | None:
    """Match a unit's word at this offset, or after an "of" that stands there."""
    after_of = cast(re.Match[str], OF.match(text, offset)).end()
    return words.units.pattern.match(text, after_of)


def add_looser_values(
    numbers: list[Number], words: NumberWords, has_clock: bool, is_other_language_known: bool
) -> None:
    """Give the numbers of one sentence the further values that their context allows.

    `has_clock` says whether the sentence or its translation mentions a time of day.
    """
    text = numbers[0].place.string
    # A multiplier may stand apart from its number, as for the 3 in "3 to 5 million", or in a
    # language that puts the multiplier first. So every multiplier in the sentence is tried.
    factors_in_sentence = {
        words.multipliers.meaning(match) for match in words.multipliers.pattern.finditer(text)
    }
    for number in numbers:
        end = number.place.end()
        if number.factor == 1:
            factors = set(factors_in_sentence)
            if abbreviation := words.abbreviations.pattern.match(text, end):
                factors.add(words.abbreviations.meaning(abbreviation))
            multiples = {value * factor for value, factor in product(number.values, factors)}
            for whole_or_part in (number, *number.parts):
                whole_or_part.values |= set(_as_time_or_year(whole_or_part, has_clock))
            number.values |= multiples
        elif (
            not is_other_language_known
            or words.units.pattern.match(text, end)
            or KOREAN.match(text, end)
        ):
            # The value without the multiplier is allowed too. Either the other language's
            # multipliers are not known, or what looks like a multiplier here may be another word.
            number.values |= {value / number.factor for value in number.values}


def _as_time_or_year(number: Number, has_clock: bool) -> Iterator[Decimal]:
    """Yield the other values that a translation may write if the number is a time or a year."""
    text = number.place.string
    start = number.place.start()
    is_part = number.written != number.place[0]
    is_in_date = is_part or SHORT_YEAR.search(text[max(0, start - 2) : start])
    for value in number.values:
        if has_clock and value < 13:  # 4 p.m. is 16:00.
            yield from (value + 12, value % 12)
        if has_clock and len(number.written) == 4 and value < 2400:  # 1630 hours is 16.30.
            yield from (value / 100, value // 100)
        if 1900 <= value < 2100 and value % 10 == 0 and value % 100:  # The 1960s are the 60s.
            yield value % 100
        if 1000 <= value < 2200 and value % 100 == 0:  # The 1700s are the 18th century.
            yield value / 100 + 1
        if is_in_date and len(number.written) == 2:  # '98 is 1998.
            yield from (value + 1900, value + 2000)


def months_named_in(text: str, words: NumberWords) -> set[Decimal]:
    """Return the numbers of the months that a lower-case text names."""
    return {Decimal(words.months.meaning(name)) for name in words.months.pattern.finditer(text)}
