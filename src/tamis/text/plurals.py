"""Identify each form of a gettext plural by its *count*, which is a number that takes that form.

English has a text for 1 and one for 5. Czech has a third for 2, and Arabic has six. Catalogues
order their forms in their own ways, but the counts are the same in all.
"""

import re
from dataclasses import dataclass
from gettext import c2py
from typing import Self

# These are the counts of the singular and of the usual plural. A model needs no hint for them.
ONE = 1
MANY = 5
# The singular needs a hint too where its English text is that of the plural, as in "%d selected".
HINTED_ONE = -1
# Some catalogues have a form for fractions, which gettext itself never uses.
FRACTION = 1.5
# A form's count is the first of these that takes it.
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


# As gettext does, a catalogue gets this rule if it has none that can be read.
ENGLISH = PluralRule({count: 0 if count == ONE else 1 for count in _COUNTS}, forms=2)
