"""Read the times of day in a sentence, and find them in its translation."""

import re
from collections.abc import Iterator
from datetime import time
from functools import cache
from typing import NamedTuple

from babel.dates import format_time

from tamis.text.language_labels import locale_of

# This matches "6 p.m.", "6.45pm", "14:30" and "14h30". A full stop that ends the text is left.
_TIME = re.compile(
    r"(?<![\w.,:])(?:(?P<hour>1[0-2]|0?[1-9])(?:[:.](?P<minute>[0-5]\d))?\s?(?P<half>[ap])"
    r"(?:m\b|\.\s?m\b(?:\.(?=.))?)|(?P<hour24>[01]?\d|2[0-3])(?::|\s?h\s?)(?P<minute24>[0-5]\d)(?![\w:]))",
    re.IGNORECASE,
)
# These are CLDR's names for the parts of a day that come after noon.
_LATER_PERIODS = ("noon", "afternoon1", "afternoon2", "evening1", "evening2")


class Time(NamedTuple):
    """This is a time of day in a sentence."""

    place: re.Match[str]
    hour: int  # from 0 to 23
    minute: int

    def written_in(self, code: str) -> str:
        """Return the time as the language `code` writes it."""
        locale = locale_of(code)
        if not locale or (":" in self.place[0] and not self.place["half"]):
            return self.place[0]
        return format_time(time(self.hour, self.minute), "short", locale=locale)

    def find_in(self, text: str, code: str) -> re.Match[str] | None:
        """Find the same time in a text of the language `code`, on a clock of 24 hours or 12."""
        minute = rf"(?:[:.]|\s?[^\W\d]{{1,7}}\s?){self.minute:02}"
        if not self.minute:
            minute = rf"(?:{minute}|(?![:.h]\d))"

        def find(hour: int) -> re.Match[str] | None:
            return re.search(rf"(?<![\d:])0?{hour}{minute}(?!\d)", text)

        on_short_clock = find((self.hour - 1) % 12 + 1)
        is_later = bool(on_short_clock and _later_in_the_day(code).search(text))
        if on_short_clock and is_later == (self.hour >= 12) and self.hour:
            return on_short_clock
        return find(self.hour)


def read_times(text: str) -> Iterator[Time]:
    """Yield the times of day in a sentence."""
    for match in _TIME.finditer(text):
        if match["half"]:
            hour = int(match["hour"]) % 12 + (12 if match["half"] in "pP" else 0)
            yield Time(match, hour, int(match["minute"] or 0))
        else:
            yield Time(match, int(match["hour24"]), int(match["minute24"]))


@cache
def _later_in_the_day(code: str) -> re.Pattern[str]:
    """Return a pattern for a language's words that put an hour after noon, such as "evening"."""
    words = {r"(?<![^\W\d])p\.?\s?m\b"}
    if locale := locale_of(code):
        for names in locale.day_periods["stand-alone"].values():
            words |= {re.escape(names[period]) for period in _LATER_PERIODS if period in names}
        words.add(re.escape(format_time(time(15), "a", locale=locale)) + r"(?![a-z])")
    return re.compile("|".join(words), re.IGNORECASE)
