"""Compare the signs and digits of a line with those of its finished translation.

This is the last check. It counts characters, and shares no pattern with the code that protects
spans and numbers, so that a fault there cannot hide a loss here.
"""

from collections import Counter
from functools import cache
from itertools import groupby
from unicodedata import category, digit

# These count as signs beside Unicode's symbols. Other punctuation differs between languages.
PUNCTUATION = "#%&*@\\_[]{}§"
# Where no letter follows, a translation may have a word for these, and for any currency sign.
SAYABLE = "%&°"
# A number with at most this many digits may be spelled out, or be an hour on another clock.
MAX_SAYABLE_DIGITS = 2


def has_lost_signs(source: str, translation: str) -> bool:
    """Say whether the translation lacks a sign or a digit that only a copy can render."""
    if set(map(_kind_of, set(source))).isdisjoint(("digit", "sign")):
        return False
    kept = Counter[str]()
    for character, count in Counter(translation).items():
        kept[str(digit(character, character))] += count
    return bool(_signs_to_keep(source) - kept)


def _signs_to_keep(text: str) -> Counter[str]:
    """Count a text's signs and digits. Final zeros are left out, since "million" may say them."""
    groups = ["".join(characters) for _, characters in groupby(text, key=_kind_of)]
    signs = Counter[str]()
    for before, group, after in zip(["", *groups], groups, [*groups[1:], ""], strict=False):
        if group.isdecimal():
            if len(group) > MAX_SAYABLE_DIGITS or before.isalpha():
                signs.update("".join(str(int(character)) for character in group).rstrip("0"))
        elif _kind_of(group[0]) == "sign":
            is_sayable = group in SAYABLE or (len(group) == 1 and category(group) == "Sc")
            if not is_sayable or (after.isalpha() and not before.isdecimal()):
                signs.update(group)
    return signs


@cache
def _kind_of(character: str) -> str:
    if character.isalpha():
        return "letter"
    if character.isdecimal():
        return "digit"
    is_symbol = category(character).startswith("S") and character != "´"
    return "sign" if is_symbol or character in PUNCTUATION else "other"
