"""Identify each form of a gettext plural by its *count*, which is a number that takes that form.

English has one form for the count 1 and another for 5. Czech has a third form for 2, and Arabic has
six forms. Each catalogue orders its forms in its own way, but a count means the same in every
catalogue.
"""

import re
from dataclasses import dataclass
from gettext import c2py
from typing import Self

# These are the counts of the singular and of the usual plural. The English text shows which of the
# two is meant. For any other form, the model gets the count as a hint before the source.
ONE = 1
MANY = 5
# This is the count of a singular whose English text is the same as the plural's, as in "%d
# selected". Such a singular needs a hint too.
HINTED_ONE = -1
# Some catalogues have a form for fractions, which gettext itself never uses.
FRACTION = 1.5
# A form's count is the first of these numbers that takes the form.
_COUNTS = (ONE, MANY, *range(2, 1001), 0, 1_000_000)
MAX_FORMS = 9


@dataclass(frozen=True)
class PluralRule:
    """A plural rule says which of a catalogue's plural forms each number takes."""

    form_for: dict[int, int]  # the index of the form that each count takes
    forms: int  # how many forms there are

    @classmethod
    def read(cls, header: str) -> Self | None:
        """Return the rule of a Plural-Forms header, or None if it cannot be read."""
        try:
            choose = c2py(header.partition("plural=")[2].partition(";")[0])
            form_for = {count: choose(count) for count in _COUNTS}
        except (ValueError, ArithmeticError):
            return None
        declared_forms = [int(digit) for digit in re.findall(r"nplurals *= *(\d)", header)]
        used_forms = max(form_for.values()) + 1
        return cls(form_for, min(MAX_FORMS, max(used_forms, *declared_forms, 1)))

    def counts_of(self, form: int) -> list[float]:
        """Return the numbers that take a form, starting with the count that identifies it.

        A form that no whole number takes is assumed to be the one for fractions.
        """
        return [count for count, taken in self.form_for.items() if taken == form] or [FRACTION]


# As in gettext, this rule is used for a catalogue with no valid Plural-Forms header.
ENGLISH = PluralRule({count: 0 if count == ONE else 1 for count in _COUNTS}, forms=2)
