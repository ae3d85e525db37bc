"""Take the accelerator out of a label such as "&File", and put it into the translation.

An accelerator is a *marker* before the letter whose key chooses a menu item. Windows and Qt use &,
GTK uses _, and LibreOffice uses ~.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.spans import SPAN, compiled

MARKERS = "&_~"
# A longer text is no label.
MAX_LABEL_LENGTH = 300
_LETTERS = r"[^\W\d_]"
_MARKED_WORD = re.compile(
    rf"""(?<![^\s(\["'’«“>/-])(?P<before>{_LETTERS}*)(?P<marker>[{MARKERS}])(?P<after>{_LETTERS}+)"""
    r"(?![\w(\\=@$%#^|+*~&]|[.:/]\w)"
)
# Chinese, Japanese and Korean labels end in a Latin letter in brackets, as in "文件(&F)".
_APPENDED = re.compile(rf"\s?\((?P<marker>[{MARKERS}])(?P<letter>[A-Za-z0-9])\)")
_SPANS = compiled(SPAN)
_ENDS_A_SENTENCE = re.compile(r"(?<!\.)\.$|[.!?] \w")
_HAS_NO_KEYS = re.compile(f"[{UNSPACED_LETTERS}가-힣]")


class Accelerator(NamedTuple):
    """An accelerator is a marker, and the letter that it stands before."""

    marker: str
    letter: str
    word: str = ""  # the word that has the letter
    position: int = 0  # of the letter in that word


def without_accelerator(
    text: str, is_word: Callable[[str], bool]
) -> tuple[str, Accelerator | None]:
    """Return a label without its accelerator, and that accelerator. Other text is unchanged.

    `is_word` tells an ordinary word. It decides between "o_ff" and a name such as "max_size".
    """
    if len(text) > MAX_LABEL_LENGTH or not any(marker in text for marker in MARKERS):
        return text, None
    if appended := _APPENDED.search(text):
        bare = text[: appended.start()] + text[appended.end() :]
        return bare, Accelerator(appended["marker"], appended["letter"])
    matches = [match for match in _marked_words(text) if _is_accelerator(match, is_word)]
    if len(matches) != 1:
        return text, None
    before, marker, after = matches[0].groups()
    return _without_marker(text, matches[0]), Accelerator(
        marker, after[0], before + after, len(before)
    )


def without_marker_of(translation: str, accelerator: Accelerator) -> str:
    """Return a person's translation of a label without its accelerator, if it has one."""
    translation = _APPENDED.sub("", translation, count=1)
    matches = [
        match for match in _marked_words(translation) if match["marker"] == accelerator.marker
    ]
    return _without_marker(translation, matches[0]) if len(matches) == 1 else translation


def _marked_words(text: str) -> list[re.Match[str]]:
    """Return the words with a marker that are no part of a placeholder, a tag or an address."""
    return list(_MARKED_WORD.finditer(_SPANS.sub(lambda span: " " * len(span[0]), text)))


def _without_marker(text: str, word: re.Match[str]) -> str:
    return text[: word.start("marker")] + text[word.end("marker") :]


def _is_accelerator(word: re.Match[str], is_word: Callable[[str], bool]) -> bool:
    """Say whether the marker in a word is an accelerator, and not a part of a name or of markup."""
    before, marker, after = word.groups()
    text = word.string
    if marker == "_" and re.search(r"\w_(?!\w)", text[word.end() :]):
        return False  # This is the start of Markdown's emphasis.
    if before and after[0].isupper() and (marker == "_" or len(after) < 3 or before[1:].islower()):
        return False  # as in R&D, Barnes&Noble and MAX_SIZE
    is_label = not _ENDS_A_SENTENCE.search(text)
    if not before:
        return after.istitle() or (is_label and (marker != "_" or is_word(after)))
    if marker != "_" or (is_label and (before + after).istitle()):
        return True
    has_two_words = len(before) > 1 and len(after) > 1 and is_word(before) and is_word(after)
    return is_word(before + after) and not has_two_words


def with_accelerator(translation: str, accelerator: Accelerator) -> str:
    """Return a translation with the marker before one of its letters.

    The source's letter is preferred, so that the key stays the same. The translation's spans must
    be marks, so that the marker cannot land in one.
    """
    marker, letter, word, position = accelerator
    same_letter = f"(?i:{re.escape(letter)})"
    choices = [rf"\b{same_letter}", same_letter, "[A-Za-z]", _LETTERS]
    if word:
        choices.insert(0, rf"(?<=\b{word[:position]}){word[position:]}\b")
    if not (letter.isascii() and _HAS_NO_KEYS.search(translation)):
        for choice in choices:
            if found := re.search(choice, translation):
                return translation[: found.start()] + marker + translation[found.start() :]
    label = translation.rstrip(".…:： ")
    return f"{label}({marker}{letter.upper()}){translation[len(label) :]}"
