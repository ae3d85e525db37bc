"""The forms of a gettext plural. Each is known by its *count*: a number that takes that form.

English has a text for 1 and one for 5. Czech has a third for 2, and Arabic has six. Catalogues
order their forms in their own ways, but the counts are the same in all.
"""

import re
from dataclasses import dataclass
from gettext import c2py
from typing import Self

# The counts of the singular and of the usual plural. A model needs no hint for these two.
ONE, MANY = 1, 5
# The singular needs a hint too where its English text is that of the plural, as in "%d selected".
HINTED_ONE = -1
# Some catalogues have a form for fractions, which gettext itself never uses.
FRACTION = 1.5
# A form's count is the first of these that takes it.
_COUNTS = (ONE, MANY, *range(2, 1001), 0, 1_000_000)
MAX_FORMS = 9


@dataclass(frozen=True)
class PluralRule:
    form_for: dict[int, int]  # by count
    forms: int

    @classmethod
    def read(cls, header: str) -> Self | None:
        """Return the rule of a Plural-Forms header, or None if it cannot be read."""
        try:
            choose = c2py(header.partition("plural=")[2].partition(";")[0])
            form_for = {count: choose(count) for count in _COUNTS}
        except (ValueError, ArithmeticError):
            return None
        declared = map(int, re.findall(r"nplurals *= *(\d)", header))
        return cls(form_for, min(MAX_FORMS, max(max(form_for.values()) + 1, *declared, 1)))

    def counts_of(self, form: int) -> list[float]:
        """Return the numbers that take a form, starting with the one that it is known by."""
        return [count for count, own in self.form_for.items() if own == form] or [FRACTION]


# As gettext does, a catalogue gets this rule if it has none that can be read.
ENGLISH = PluralRule({count: int(count != ONE) for count in _COUNTS}, forms=2)
