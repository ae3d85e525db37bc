"""Compare the numbers of two sentences by value, however each language writes them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from itertools import product
from operator import or_
from typing import NamedTuple, cast

from tamis.text.languages import Languages
from tamis.text.numbers.formats import value_in
from tamis.text.numbers.words import (
    CURRENCY_UNITS,
    CUSTOMARY,
    MONEY,
    UNITS,
    NumberWords,
    Unit,
    number_words,
    spelled_out,
)

NUMBER = re.compile(r"(?:(?<![\w.])\.)?\d+(?:(?:, ?|[.'’٫٬．]|\s(?=\d{3}(?!\d)))\d+)*")
DECIMAL_MARKS = ".,٫．"
# The sizes of the groups after the first: thousands, also as India writes them.
GROUPINGS = re.compile(r"3*|2+3")
CLOCK = re.compile(
    r"\d\s?(?:[ap]\.?\s?m\b|h\b|h\d|uhr|uur|heure|hora|o.clock|[時点點시ч])|\d:\d\d|\b(?:kl|ore)\b"
    r"|afternoon|evening|night"
)
# What comes before the year in 1990-91, '98 and FY19.
SHORT_YEAR = re.compile(r"\d[-–/]$|['’]$|[a-z]{2}$")
# As in "am 3.4. um", where a translation may spell out the month.
DAY_AND_MONTH = re.compile(r"[0-3]?\d\.[01]?\d\. [^\d]")
KOREAN = re.compile(r"\s?[가-힣]")
OF = re.compile(r"(?: (?:de|of|di)\b| d['’])?")
CURRENCY_BEFORE = re.compile(rf"([{''.join(CURRENCY_UNITS)}]|\busd|\beur|\bgbp)\s?$")
WORD_AFTER = re.compile(r"[\s-]?[^\W\d]")
CONVERSION_TOLERANCE = 0.1
MAX_SPELLED_DIGITS = 4
# Comparing takes the square of this. The rest is compared as it is written.
MAX_COMPARED = 40


@dataclass
class Number:
    written: str
    place: re.Match[str]
    values: set[Decimal]  # all that it may stand for
    parts: list["Number"] = field(default_factory=list)  # if it may be several numbers
    factor: Decimal = Decimal(1)  # of its multipliers
    units: frozenset[Unit] = frozenset()  # all that its unit or its currency may be


class NumberMismatch(NamedTuple):
    """How many numbers of each side have no partner on the other."""

    src: int
    tgt: int
    fewer: int  # all numbers of the side that has fewer
    guessed: int  # partners only if a word that is not known multiplies one of them
    relabelled: int  # of those with no partner, the ones that keep their value in another unit


def compare_numbers(src: str, tgt: str, languages: Languages) -> NumberMismatch:
    """Compare the sides of a corpus's pair. Whatever may be a fair translation is no mismatch."""
    codes = languages.src, languages.tgt
    one, other = _numbers_of(src, codes[0]), _numbers_of(tgt, codes[1])
    fewer, relabelled = min(len(one), len(other)), _count_relabelled(one, other)
    one, other = _lone_numbers(one, other, codes)
    guessed = 0
    if one and other:
        one, other = _without_conversions(one, other)
        unmultiplied = _unpaired(one, other, _agree_with_unknown_multiplier)
        guessed, (one, other) = len(one) - len(unmultiplied[0]), unmultiplied
    if one and other:
        one, other = _not_in_words(one, tgt, codes[1]), _not_in_words(other, src, codes[0])
    lone = len(one) + relabelled, len(other) + relabelled
    return NumberMismatch(*lone, fewer, guessed, relabelled)


def lost_numbers(
    source: str, translation: str, codes: tuple[str, str]
) -> tuple[list[Number], list[Number]]:
    """Those that a translation lacks, even in words, and those that it has besides."""
    one, other = _numbers_of(source, codes[0]), _numbers_of(translation, codes[1])
    # A corpus may write 1,250 in either way, but a translation must write it as its language does.
    for numbers, code in zip((one, other), codes, strict=True):
        for number in (each for each in numbers if len(each.values) > 1 and each.factor == 1):
            if (value := value_in(number.written, code)) is not None:
                number.values, number.parts = {value}, []
    lost, others = _lone_numbers(one, other, codes)
    return [number for number in lost if not _is_spelled_in(translation, number, codes[1])], others


def _is_spelled_in(text: str, number: Number, code: str) -> bool:
    is_small = number.written.isdecimal() and len(number.written) <= MAX_SPELLED_DIGITS
    return is_small and bool(spelled_out(int(number.written), code).search(text))


def _not_in_words(numbers: list[Number], other_text: str, code: str) -> list[Number]:
    """Leave out the numbers that the other side spells out, or has as the name of a month."""
    months = _months(other_text.lower(), number_words(code))
    return [
        number
        for number in numbers
        if months.isdisjoint(number.values) and not _is_spelled_in(other_text, number, code)
    ]


def _lone_numbers(
    one: list[Number], other: list[Number], codes: tuple[str, str]
) -> tuple[list[Number], list[Number]]:
    """Return each side's numbers that have no partner.

    The values as written come first, since they settle most pairs and need no more reading.
    """
    units = [
        {unit for number in side[:MAX_COMPARED] for unit in number.units} for side in (one, other)
    ]
    one, other = _without_twins(one, other), _without_twins(other, one)
    one, other = _unpaired(one[:MAX_COMPARED], other[:MAX_COMPARED])
    if one and other:
        texts, words = (
            [side[0].place.string for side in (one, other)],
            list(map(number_words, codes)),
        )
        has_clock = any(map(CLOCK.search, texts))
        for numbers, own, partner in zip((one, other), words, words[::-1], strict=True):
            _widen(numbers, own, has_clock, partner.is_known)
        conversions = _conversions(*units)
        one, other = _unpaired(*_unpaired(one, other), partial(_agree_converted, conversions))
        months = list(map(_months, texts, words))
        one, other = _unpaired(
            _taken_apart(one, other, months[1], has_clock),
            _taken_apart(other, one, months[0], has_clock),
        )
    return one, other


def _numbers_of(text: str, code: str) -> list[Number]:
    text, words = text.lower(), number_words(code)
    found: list[Number] = []
    previous_end = 0
    for match in NUMBER.finditer(text):
        number, end = _read(match[0], match), match.end()
        last = number.parts[-1:]  # in "3, 5 million" it may be the last part's alone
        while multiplier := words.multipliers.pattern.match(text, end):
            factor, end = words.multipliers.meaning(multiplier), multiplier.end()
            for each in (number, *last):
                each.values, each.factor = (
                    {value * factor for value in each.values},
                    each.factor * factor,
                )
        is_next = found and found[-1].factor > 1 and match.start() - previous_end <= 1
        if is_next and number.values and min(number.values) < found[-1].factor:
            start = found.pop()  # 1亿2000万 is one number
            sums = {a + b for a, b in product(start.values, number.values) if b < start.factor}
            number = Number("", match, sums, [start, number], number.factor)
        number.units = _units_around(text, match.start(), end, words)
        if number.written != "00":  # minutes
            found += [number] if number.values else number.parts
        previous_end = end
    return found


def _widen(numbers: list[Number], words: NumberWords, has_clock: bool, is_strict: bool) -> None:
    """Add the values that the rest of the sentence allows."""
    text = numbers[0].place.string
    # In "3 to 5 million", and where the word comes first, a multiplier stands apart.
    nearby = set(map(words.multipliers.meaning, words.multipliers.pattern.finditer(text)))
    for number in numbers:
        if number.factor == 1:
            short = words.abbreviations.pattern.match(text, number.place.end())
            factors = nearby | ({words.abbreviations.meaning(short)} if short else set())
            multiples = {value * factor for value, factor in product(number.values, factors)}
            for each in (number, *number.parts):
                each.values |= {*_other_forms(each, has_clock)}
            number.values |= multiples
        elif not is_strict or any(
            p.match(text, number.place.end()) for p in (words.units.pattern, KOREAN)
        ):
            # The other language's multipliers are not known, or this one may be another word.
            number.values |= {value / number.factor for value in number.values}


def _read(written: str, place: re.Match[str]) -> Number:
    """1,250 has two values. 26.04.13 has none, but it has parts."""
    if written.isdecimal():
        return Number(written, place, {Decimal(written)})
    groups, marks = re.split(r"\D+", written), re.findall(r"(\D)\D*", written)

    def is_grouped(count: int) -> bool:
        sizes = "".join(str(len(group)) for group in groups[1:count])
        starts_well = 0 < len(groups[0]) <= 3 and int(groups[0][0])
        is_even = len(set(marks[: count - 1])) == 1 and GROUPINGS.fullmatch(sizes)
        return count == 1 or bool(starts_well and is_even)

    values = {Decimal("".join(groups))} if is_grouped(len(groups)) else set()
    if marks[-1] in DECIMAL_MARKS and marks[-1] not in marks[:-1] and is_grouped(len(groups) - 1):
        values.add(Decimal(f"{''.join(groups[:-1])}.{groups[-1]}"))
    return Number(
        written, place, values, [_read(group, place) for group in groups if group not in ("", "00")]
    )


def _other_forms(number: Number, has_clock: bool) -> Iterator[Decimal]:
    place = number.place
    text, start = place.string, place.start()
    is_in_date = number.written != place[0] or SHORT_YEAR.search(text[max(0, start - 2) : start])
    for value in list(number.values):
        if has_clock and value < 13:
            yield from (value + 12, value % 12)
        if has_clock and len(number.written) == 4 and value < 2400:  # 1630 hours
            yield from (value / 100, value // 100)
        if 1900 <= value < 2100 and value % 10 == 0 and value % 100:  # the 60s
            yield value % 100
        if 1000 <= value < 2200 and value % 100 == 0:  # the 1700s are the 18th century
            yield value / 100 + 1
        if is_in_date and len(number.written) == 2:
            yield from (value + 1900, value + 2000)


def _without_twins(numbers: list[Number], others: list[Number]) -> list[Number]:
    """Without those that the other side writes just so."""
    twins = Counter((n.written, frozenset(n.values)) for n in others if n.written and n.factor == 1)
    left = []
    for number in numbers:
        if twins[key := (number.written, frozenset(number.values))] and number.factor == 1:
            twins[key] -= 1
        else:
            left.append(number)
    return left


def _agree(one: Number, other: Number) -> bool:
    return not one.values.isdisjoint(other.values)


def _unpaired(
    one: list[Number], other: list[Number], agree: Callable[[Number, Number], bool] = _agree
) -> tuple[list[Number], list[Number]]:
    left, free = [], list(other)
    for number in one:
        partners = (n for n, each in enumerate(free) if agree(number, each))
        if (partner := next(partners, None)) is None:
            left.append(number)
        else:
            del free[partner]
    return left, free


def _conversions(units: Iterable[Unit], others: Iterable[Unit]) -> list[tuple[Unit, Unit]]:
    pairs = product(units, others)
    return [(a, b) for a, b in pairs if a.dimension == b.dimension != MONEY and a != b]


def _agree_converted(conversions: Iterable[tuple[Unit, Unit]], one: Number, other: Number) -> bool:
    for (unit, other_unit), a, b in product(conversions, one.values, other.values):
        x, y = (float(a) - unit.zero) * unit.size, (float(b) - other_unit.zero) * other_unit.size
        rounding = min(unit.size, other_unit.size) * 0.6
        if abs(x - y) <= max(CONVERSION_TOLERANCE * max(x, y), rounding):
            return True
    return False


def _without_conversions(
    one: list[Number], other: list[Number]
) -> tuple[list[Number], list[Number]]:
    """Leave out amounts in two currencies, and measures in a metric unit that was not read."""

    def is_converted(number: Number, partner: Number) -> bool:
        if partner.units:
            return MONEY in _differing_dimensions(number, partner)
        metric = set(UNITS.values()) - CUSTOMARY
        return _agree_converted(_conversions(number.units & CUSTOMARY, metric), number, partner)

    return _unpaired(one, other, lambda a, b: is_converted(a, b) or is_converted(b, a))


def _agree_with_unknown_multiplier(one: Number, other: Number) -> bool:
    """Say whether "4 million" is matched by a 4 before a word that may be a loan or a slip."""
    bare, multiplied = sorted((one, other), key=lambda number: number.factor)
    is_before_a_word = WORD_AFTER.match(bare.place.string, bare.place.end())
    if bare.factor != 1 or multiplied.factor == 1 or not is_before_a_word:
        return False
    if not all(unit.sign and unit.sign in bare.place.string for unit in bare.units):
        return False  # that word is its unit
    ratios = (a / b for a, b in product(multiplied.values, bare.values) if b)
    return any(ratio >= 100 and ratio.normalize().as_tuple().digits == (1,) for ratio in ratios)


def _differing_dimensions(one: Number, other: Number) -> set[str]:
    """Return the dimensions in which the two surely have different units."""
    if one.units & other.units:
        return set()
    return {unit.dimension for unit in one.units} & {unit.dimension for unit in other.units}


def _count_relabelled(one: list[Number], other: list[Number]) -> int:
    """Count the values that are kept with another unit or currency, as 12 miles in "12 km"."""

    def is_relabelled(number: Number) -> bool:
        partners = [each for each in other[:MAX_COMPARED] if _agree(number, each)]
        dimensions = [_differing_dimensions(number, each) - {"duration"} for each in partners]
        # Roughly, 30 yards are 30 metres.
        is_near = any(
            _agree_converted(_conversions(number.units, each.units), number, each)
            for each in partners
        )
        return bool(partners) and all(dimensions) and not is_near

    return sum(is_relabelled(number) for number in one[:MAX_COMPARED] if number.units)


def _taken_apart(
    numbers: list[Number], others: list[Number], months: Collection[Decimal], has_clock: bool
) -> list[Number]:
    """16.30 is 16 and 30 if the other side has both, and 14.8 is 14 August. But 0.5 is not 5."""

    def is_split(number: Number) -> bool:
        parts = number.parts[:MAX_COMPARED]
        found = [any(_agree(part, other) for other in others) for part in parts]
        is_list = ", " in number.written or DAY_AND_MONTH.match(
            number.place.string, number.place.start()
        )
        # Another language may have a word for the half or the quarter.
        is_time = has_clock and number.written.endswith((".15", ".30", ".45")) and found[0]
        if is_list or is_time:
            return any(found)
        is_named = [any(value in months for value in part.values) for part in parts]
        return any(found) and all(map(or_, found, is_named))

    return [part for number in numbers for part in (number.parts if is_split(number) else [number])]


def _months(text: str, words: NumberWords) -> set[Decimal]:
    return {Decimal(words.months.meaning(name)) for name in words.months.pattern.finditer(text)}


def _units_around(text: str, start: int, end: int, words: NumberWords) -> frozenset[Unit]:
    """Return what the currency before a number, or else the unit after it, may stand for."""

    def unit_at(place: int) -> re.Match[str] | None:
        return words.units.pattern.match(text, cast(re.Match[str], OF.match(text, place)).end())

    if not (after := unit_at(end)) and (short := words.abbreviations.pattern.match(text, end)):
        after = unit_at(short.end() + text.startswith(".", short.end()))
    before = CURRENCY_BEFORE.search(text, max(0, start - 5), start)
    # In "5 € 10 km", a sign that stands apart belongs to the number before it.
    if before and not (after and before[0].endswith(" ")):
        return frozenset(words.units.meanings[before[1]])
    return frozenset(words.units.meaning(after) if after else ())
