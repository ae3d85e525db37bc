"""Compare the numbers of two sentences by value, however each language writes them.

A number's *partner* is the number on the other side that it is matched with.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from tamis.text.languages import Languages
from tamis.text.numbers.formats import value_in
from tamis.text.numbers.reading import Number, add_looser_values, months_named_in, read_numbers
from tamis.text.numbers.units import (
    CUSTOMARY,
    METRIC,
    MONEY,
    Conversion,
    conversions_between,
    is_same_amount,
)
from tamis.text.numbers.words import number_words, spelled_out

# This shows that a sentence mentions a time of day.
CLOCK = re.compile(
    r"\d\s?(?:[ap]\.?\s?m\b|h\b|h\d|uhr|uur|heure|hora|o.clock|[時点點시ч])|\d:\d\d|\b(?:kl|ore)\b"
    r"|afternoon|evening|night"
)
# This matches the date in "am 3.4. um", where a translation may spell out the month.
DAY_AND_MONTH = re.compile(r"[0-3]?\d\.[01]?\d\. [^\d]")
WORD_AFTER = re.compile(r"[\s-]?[^\W\d]")
# A number with more digits is not looked for in words.
MAX_SPELLED_DIGITS = 4
# Numbers that both sides write identically are matched first. Of a side's other numbers, only this
# many are compared and the rest are ignored, since the work grows with the square of their count.
MAX_COMPARED = 40


class NumberMismatch(NamedTuple):
    """A mismatch counts the numbers on each side of a pair that have no partner on the other."""

    src: int
    tgt: int
    fewer: int  # all numbers of the side that has fewer
    guessed: int  # the matches that assume an unknown word to be a multiplier
    # This counts the numbers that keep their value but change their unit, as when 12 miles becomes
    # 12 km. They are included in `src` and `tgt`.
    relabelled: int


def compare_numbers(src: str, tgt: str, languages: Languages) -> NumberMismatch:
    """Count the numbers on each side of a sentence pair that have no partner.

    The comparison is lenient: whatever may be a fair translation does not count as a mismatch.
    """
    src_numbers = read_numbers(src, languages.src)
    tgt_numbers = read_numbers(tgt, languages.tgt)
    fewer = min(len(src_numbers), len(tgt_numbers))
    relabelled = _count_relabelled(src_numbers, tgt_numbers)

    lone_src, lone_tgt = _lone_numbers(src_numbers, tgt_numbers, languages.src, languages.tgt)
    guessed = 0
    if lone_src and lone_tgt:
        lone_src, lone_tgt = _unpaired(lone_src, lone_tgt, _may_be_converted)
        before_guessing = len(lone_src)
        lone_src, lone_tgt = _unpaired(lone_src, lone_tgt, _agree_with_unknown_multiplier)
        guessed = before_guessing - len(lone_src)
    if lone_src and lone_tgt:
        lone_src = _not_in_words(lone_src, tgt, languages.tgt)
        lone_tgt = _not_in_words(lone_tgt, src, languages.src)
    return NumberMismatch(
        len(lone_src) + relabelled, len(lone_tgt) + relabelled, fewer, guessed, relabelled
    )


def lost_numbers(
    source: str, translation: str, codes: tuple[str, str]
) -> tuple[list[Number], list[Number]]:
    """Return the source's numbers that a translation lacks, and the numbers that it has added.

    A number that the translation spells out is not lost. `codes` are the two languages.
    """
    src_code, tgt_code = codes
    src_numbers = read_numbers(source, src_code)
    tgt_numbers = read_numbers(translation, tgt_code)
    # In a corpus, 1,250 may mean either 1250 or 1.25. A model's translation must follow the
    # convention of its language, so here only that language's reading counts.
    _settle_ambiguous_values(src_numbers, src_code)
    _settle_ambiguous_values(tgt_numbers, tgt_code)
    lone_src, added = _lone_numbers(src_numbers, tgt_numbers, src_code, tgt_code)
    lost = [number for number in lone_src if not _is_spelled_in(translation, number, tgt_code)]
    return lost, added


def _settle_ambiguous_values(numbers: list[Number], code: str) -> None:
    """Leave each number such as 1,250 with only the value that it has in this language."""
    for number in numbers:
        if len(number.values) > 1 and number.factor == 1:
            value = value_in(number.written, code)
            if value is not None:
                number.values = {value}
                number.parts = []


def _is_spelled_in(text: str, number: Number, code: str) -> bool:
    """Say whether a text in the language `code` has this number in words."""
    is_small = number.written.isdecimal() and len(number.written) <= MAX_SPELLED_DIGITS
    return is_small and bool(spelled_out(int(number.written), code).search(text))


def _not_in_words(numbers: list[Number], other_text: str, code: str) -> list[Number]:
    """Leave out the numbers that the other side spells out, or has as the name of a month."""
    months = months_named_in(other_text.lower(), number_words(code))
    return [
        number
        for number in numbers
        if months.isdisjoint(number.values) and not _is_spelled_in(other_text, number, code)
    ]


def _lone_numbers(
    src_numbers: list[Number], tgt_numbers: list[Number], src_code: str, tgt_code: str
) -> tuple[list[Number], list[Number]]:
    """Return each side's numbers that have no partner.

    Numbers are paired in rounds, each more lenient than the last. The first round compares them as
    they are written, which settles most sentence pairs without looking at the context.
    """
    lone_src = _without_identical(src_numbers, tgt_numbers)
    lone_tgt = _without_identical(tgt_numbers, src_numbers)
    lone_src, lone_tgt = _unpaired(lone_src[:MAX_COMPARED], lone_tgt[:MAX_COMPARED])
    if not (lone_src and lone_tgt):
        return lone_src, lone_tgt

    # The context may allow more values: 4 p.m. is 16, and '98 is 1998.
    src_text, tgt_text = lone_src[0].place.string, lone_tgt[0].place.string
    src_words, tgt_words = number_words(src_code), number_words(tgt_code)
    has_clock = bool(CLOCK.search(src_text) or CLOCK.search(tgt_text))
    add_looser_values(lone_src, src_words, has_clock, tgt_words.is_known)
    add_looser_values(lone_tgt, tgt_words, has_clock, src_words.is_known)
    lone_src, lone_tgt = _unpaired(lone_src, lone_tgt)

    # A number may be converted between any units that the two sentences have.
    src_units = {unit for number in src_numbers[:MAX_COMPARED] for unit in number.units}
    tgt_units = {unit for number in tgt_numbers[:MAX_COMPARED] for unit in number.units}
    conversions = conversions_between(src_units, tgt_units)
    lone_src, lone_tgt = _unpaired(
        lone_src, lone_tgt, lambda one, other: _agree_converted(one, other, conversions)
    )

    # What looks like one number may be several, as in a date, a time or a list.
    return _unpaired(
        _taken_apart(lone_src, lone_tgt, months_named_in(tgt_text, tgt_words), has_clock),
        _taken_apart(lone_tgt, lone_src, months_named_in(src_text, src_words), has_clock),
    )


def _without_identical(numbers: list[Number], others: list[Number]) -> list[Number]:
    """Leave out each number that the other side writes in the same way, with no multiplier."""
    available = Counter(
        (other.written, frozenset(other.values))
        for other in others
        if other.written and other.factor == 1
    )
    remaining = []
    for number in numbers:
        key = number.written, frozenset(number.values)
        if available[key] and number.factor == 1:
            available[key] -= 1
        else:
            remaining.append(number)
    return remaining


def _agree(one: Number, other: Number) -> bool:
    """Say whether two numbers may have the same value."""
    return not one.values.isdisjoint(other.values)


def _unpaired(
    src_numbers: list[Number],
    tgt_numbers: list[Number],
    agree: Callable[[Number, Number], bool] = _agree,
) -> tuple[list[Number], list[Number]]:
    """Pair each source number with the first free target number that agrees with it.

    Return the source numbers and the target numbers that are left over.
    """
    lone_src = []
    free_tgt = list(tgt_numbers)
    for number in src_numbers:
        for index, candidate in enumerate(free_tgt):
            if agree(number, candidate):
                del free_tgt[index]
                break
        else:
            lone_src.append(number)
    return lone_src, free_tgt


def _agree_converted(one: Number, other: Number, conversions: Iterable[Conversion]) -> bool:
    """Say whether two numbers are about the same amount in any of these pairs of units."""
    combinations = product(conversions, one.values, other.values)
    return any(
        is_same_amount(value, unit, other_value, other_unit)
        for (unit, other_unit), value, other_value in combinations
    )


def _may_be_converted(one: Number, other: Number) -> bool:
    """Say whether either number may be the other one in another currency, or in a metric unit."""
    return _may_be_converted_to(one, other) or _may_be_converted_to(other, one)


def _may_be_converted_to(number: Number, partner: Number) -> bool:
    """Say whether `partner` may be a conversion of `number` that cannot be checked exactly.

    That is so if the two have different currencies. It is also so if `number` has a unit such as
    miles, no unit was recognised for `partner`, and its value would be right in a metric unit.
    """
    if partner.units:
        return MONEY in _differing_dimensions(number, partner)
    return _agree_converted(number, partner, conversions_between(number.units & CUSTOMARY, METRIC))


def _agree_with_unknown_multiplier(one: Number, other: Number) -> bool:
    """Say whether a number such as "4 million" is matched by a 4 before an unknown word.

    That word may be a multiplier that is borrowed from another language, or misspelled.
    """
    bare, multiplied = sorted((one, other), key=lambda number: number.factor)
    text = bare.place.string
    if bare.factor != 1 or multiplied.factor == 1 or not WORD_AFTER.match(text, bare.place.end()):
        return False
    # If the number has a unit that does not come from a currency sign, the word after the number is
    # that unit, and so it is no multiplier.
    if not all(unit.sign and unit.sign in text for unit in bare.units):
        return False
    ratios = (large / small for large, small in product(multiplied.values, bare.values) if small)
    return any(ratio >= 100 and _is_power_of_ten(ratio) for ratio in ratios)


def _is_power_of_ten(value: Decimal) -> bool:
    return value.normalize().as_tuple().digits == (1,)


def _differing_dimensions(one: Number, other: Number) -> set[str]:
    """Return what both numbers measure in different units: length, for 5 km and 5 miles.

    The set is empty if the numbers may have the same unit.
    """
    if one.units & other.units:
        return set()
    return {unit.dimension for unit in one.units} & {unit.dimension for unit in other.units}


def _count_relabelled(src_numbers: list[Number], tgt_numbers: list[Number]) -> int:
    """Count the numbers that keep their value but change unit or currency: 12 miles to 12 km."""
    candidates = tgt_numbers[:MAX_COMPARED]
    count = 0
    for number in src_numbers[:MAX_COMPARED]:
        if not number.units:
            continue
        partners = [candidate for candidate in candidates if _agree(number, candidate)]
        if partners and all(_is_relabelled(number, partner) for partner in partners):
            count += 1
    return count


def _is_relabelled(number: Number, partner: Number) -> bool:
    """Say whether two numbers of the same value are different amounts. Durations are exempt."""
    if not _differing_dimensions(number, partner) - {"duration"}:
        return False
    # Roughly, 30 yards are 30 metres.
    return not _agree_converted(number, partner, conversions_between(number.units, partner.units))


def _taken_apart(
    numbers: list[Number], others: list[Number], months: Collection[Decimal], has_clock: bool
) -> list[Number]:
    """Replace each number by its parts, if the other side shows that it is several numbers."""
    result = []
    for number in numbers:
        if _is_several_numbers(number, others, months, has_clock):
            result.extend(number.parts)
        else:
            result.append(number)
    return result


def _is_several_numbers(
    number: Number, others: list[Number], months: Collection[Decimal], has_clock: bool
) -> bool:
    """Say whether the other side shows that a number is really several numbers.

    `others` are the other side's numbers, and `months` are the months that it names. 16.30 is 16
    and 30 if the other side has both, and 14.8 is split if it has "14 August". But 0.5 is not split
    just because the other side has a 5.
    """
    parts = number.parts[:MAX_COMPARED]
    has_partner = [any(_agree(part, other) for other in others) for part in parts]
    if not any(has_partner):
        return False
    is_list = ", " in number.written
    is_date = DAY_AND_MONTH.match(number.place.string, number.place.start())
    # Another language may have a word for the half or the quarter, so the hour is enough.
    is_time = has_clock and number.written.endswith((".15", ".30", ".45")) and has_partner[0]
    if is_list or is_date or is_time:
        return True
    return all(
        is_paired or any(value in months for value in part.values)
        for part, is_paired in zip(parts, has_partner, strict=True)
    )
