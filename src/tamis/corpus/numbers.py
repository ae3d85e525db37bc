"""Compare the numbers of two sentences by value, however each language writes them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import product
from typing import NamedTuple, cast

from tamis.corpus.number_formats import value_in
from tamis.corpus.number_words import NumberWords, Unit, number_words, spelled_out
from tamis.corpus.settings import Languages

NUMBER = re.compile(r"(?:(?<![\w.])\.)?\d+(?:(?:, ?|[.'’٫٬．]|\s(?=\d{3}(?!\d)))\d+)*")
DECIMAL_MARKS = ".,٫．"
# The sizes of the groups after the first: thousands, also as India writes them.
GROUPINGS = re.compile(r"3*|2+3")
CLOCK = re.compile(
    r"\d\s?(?:[ap]\.?\s?m\b|h\b|h\d|uhr|uur|heure|hora|o.clock|[時点點시ч])|\d:\d\d|\b(?:kl|ore)\b"
    r"|afternoon|evening|night"
)
# What comes before the year in 1990-91 and '98.
SHORT_YEAR = re.compile(r"\d[-–/]$|['’]$")
# As in "am 3.4. um", where a translation may spell out the month.
DAY_AND_MONTH = re.compile(r"[0-3]?\d\.[01]?\d\. [^\d]")
DECADE = re.compile(r"['’]?s\b")
KOREAN = re.compile(r"\s?[가-힣]")
OF = re.compile(r"(?: (?:de|of|di)\b)?")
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


class NumberMismatch(NamedTuple):
    """The numbers that have no partner, and all those of the side with fewer."""

    src: int
    tgt: int
    fewer: int


def compare_numbers(src: str, tgt: str, languages: Languages) -> NumberMismatch:
    one, other, fewer = _lone_numbers(src, tgt, (languages.src, languages.tgt))
    return NumberMismatch(len(one), len(other), fewer)


def lost_numbers(
    source: str, translation: str, codes: tuple[str, str]
) -> tuple[list[Number], list[Number]]:
    """Those that a translation lacks, even in words, and those that it has besides."""

    def is_in_words(number: Number) -> bool:
        is_small = number.written.isdecimal() and len(number.written) <= MAX_SPELLED_DIGITS
        return is_small and bool(spelled_out(int(number.written), codes[1]).search(translation))

    lost, others, _ = _lone_numbers(source, translation, codes, is_strict=True)
    return [number for number in lost if not is_in_words(number)], others


def _lone_numbers(
    src: str, tgt: str, codes: tuple[str, str], is_strict: bool = False
) -> tuple[list[Number], list[Number], int]:
    """The values as written come first, since they settle most pairs and need no more reading."""
    texts, words = (
        (src.lower(), tgt.lower()),
        list(map(number_words, codes)),
    )
    one, other = map(_numbers, texts, words)
    # A corpus may write 1,250 in either way, but a translation must write it as its language does.
    for numbers, code in zip((one, other), codes, strict=True) if is_strict else ():
        for number in (each for each in numbers if len(each.values) > 1 and each.factor == 1):
            if (value := value_in(number.written, code)) is not None:
                number.values, number.parts = {value}, []
    fewer = min(len(one), len(other))
    one, other = _without_twins(one, other), _without_twins(other, one)
    one, other = _unpaired(one[:MAX_COMPARED], other[:MAX_COMPARED])
    if one and other:
        has_clock = any(map(CLOCK.search, texts))
        for numbers, own, partner in zip((one, other), words, words[::-1], strict=True):
            _widen(numbers, own, has_clock, partner.is_known)
        units = map(_units, texts, words)
        conversions = [(a, b) for a, b in product(*units) if a.dimension == b.dimension and a != b]
        one, other = _unpaired(*_unpaired(one, other), conversions)
        one, other = _unpaired(_taken_apart(one, other), _taken_apart(other, one))
    return one, other, fewer


def _numbers(text: str, words: NumberWords) -> list[Number]:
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
            sums = {min(number.values) + value for value in start.values}
            number = Number("", match, sums, [start, number], number.factor)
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
    text, start, end = place.string, place.start(), place.end()
    is_in_date = number.written != place[0] or SHORT_YEAR.search(text[max(0, start - 2) : start])
    for value in list(number.values):
        if has_clock and value < 13:
            yield from (value + 12, value % 12)
        if has_clock and len(number.written) == 4 and value < 2400:  # 1630 hours
            yield from (value / 100, value // 100)
        if 1900 <= value < 2100 and value % 10 == 0 and value % 100:  # the 60s
            yield value % 100
        if 1000 <= value < 2200 and value % 100 == 0 and DECADE.match(text, end):  # a century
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


def _unpaired(
    one: list[Number], other: list[Number], conversions: Sequence[tuple[Unit, Unit]] = ()
) -> tuple[list[Number], list[Number]]:
    left, free = [], list(other)
    for number in one:
        partners = (n for n, each in enumerate(free) if _agree(number, each, conversions))
        if (partner := next(partners, None)) is None:
            left.append(number)
        else:
            del free[partner]
    return left, free


def _agree(one: Number, other: Number, conversions: Sequence[tuple[Unit, Unit]] = ()) -> bool:
    for (unit, other_unit), a, b in product(conversions, one.values, other.values):
        x, y = (float(a) - unit.zero) * unit.size, (float(b) - other_unit.zero) * other_unit.size
        rounding = min(unit.size, other_unit.size) * 0.6
        if abs(x - y) <= max(CONVERSION_TOLERANCE * max(x, y), rounding):
            return True
    return not one.values.isdisjoint(other.values)


def _taken_apart(numbers: list[Number], others: list[Number]) -> list[Number]:
    """16.30 is 16 and 30 if the other side has both. But 0.5 is not 5."""

    def is_split(number: Number) -> bool:
        found = [
            any(_agree(part, other) for other in others) for part in number.parts[:MAX_COMPARED]
        ]
        is_list = ", " in number.written or DAY_AND_MONTH.match(
            number.place.string, number.place.start()
        )
        return bool(found) and (any(found) if is_list else all(found))

    return [part for number in numbers for part in (number.parts if is_split(number) else [number])]


def _units(text: str, words: NumberWords) -> set[Unit]:
    """Those that follow a number, maybe after its multiplier."""
    ends = [match.end() for match in NUMBER.finditer(text)][:MAX_COMPARED]
    multipliers = (words.multipliers.pattern.match(text, end) for end in ends)
    ends += [
        cast(re.Match[str], OF.match(text, match.end())).end() for match in multipliers if match
    ]
    found = (words.units.pattern.match(text, end) for end in ends)
    return {unit for match in found if match for unit in words.units.meaning(match)}
