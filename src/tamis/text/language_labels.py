"""Which label in a file stands for which language."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import langcodes
from babel import Locale, UnknownLocaleError
from langcodes.data_dicts import LIKELY_SUBTAGS

from tamis.text.languages import Languages

ROLES = (
    {"source", "src", "original", "msgid", "sourcetext"},
    {"target", "tgt", "trg", "translation", "translated", "msgstr", "targettext"},
)
# Words that a column's name may add to a language or a role, as in `text_en`.
FILLERS = {"text", "sentence", "segment", "string"}
# The codes of Indonesian and Norwegian, which more often head a column of row numbers.
ROW_NUMBERS = {"id", "no"}
# In the units of `langcodes`. Regions of one language are this close, and its scripts are not.
MAX_VARIETY_DISTANCE = 9


@cache
def parse_language(code: str) -> langcodes.Language | None:
    """`cmn`, `zho` and `ZH` all give Chinese. None if the code names no language."""
    # These file endings happen to be the codes of real languages.
    if code.lower() in {"src", "tgt", "trg"} or not code.isascii():
        return None
    if not langcodes.tag_is_valid(code):
        return None
    return langcodes.Language.get(code).prefer_macrolanguage()


@cache
def same_language(label: str, code: str) -> bool:
    """`en-US` is `en`, but it is not `en-GB`, and `zh-TW` is not `zh-Hans`."""
    found, wanted = parse_language(label), parse_language(code)
    if found is None or wanted is None:
        return label.lower() == code.lower()
    if found.territory and wanted.territory and found.territory != wanted.territory:
        return False
    both_specific = all(tag.script or tag.territory for tag in (found, wanted))
    same_script = not both_specific or found.maximize().script == wanted.maximize().script
    return found.language == wanted.language and same_script


def single_language(code: str) -> str | None:
    """Return a language's usual code, such as `zh` for `zho`, or None for a group such as `roa`."""
    tag = parse_language(code)
    return str(tag) if tag and tag.language in LIKELY_SUBTAGS else None


def closest_label(code: str, labels: Sequence[str]) -> str | None:
    """Return the label that best names this language, if any does."""
    wanted = single_language(code)
    by_code = {usual: label for label in reversed(labels) if (usual := single_language(label))}
    if not wanted:
        return None
    match, _ = langcodes.closest_match(wanted, sorted(by_code), MAX_VARIETY_DISTANCE)
    return by_code.get(match)


@cache
def locale_of(code: str) -> Locale | None:
    """Return CLDR's facts about a language, however its code is written."""
    tag = parse_language(code)
    for name in (str(tag), f"{tag.language}-{tag.maximize().script}") if tag else ():
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(name, sep="-")
    return None


def script_of(label: str) -> str | None:
    return tag.maximize().script if (tag := parse_language(label)) else None


def is_right_to_left(code: str) -> bool:
    return script_of(code) in ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg")


def is_exactly(label: str, code: str) -> bool:
    return label.strip().lower().replace("_", "-") == code.lower().replace("_", "-")


def find_sides(labels: Sequence[str], languages: Languages) -> tuple[list[int], list[int]]:
    """The labels that best name the source and the target. More than one is ambiguous."""
    src = _best_matches(labels, languages.src, languages.tgt)
    tgt = _best_matches(labels, languages.tgt, languages.src)
    bare = list(map(_bare, labels))
    sources, targets = ([n for n, label in enumerate(bare) if label in role] for role in ROLES)
    # Beside a column called `text`, `source` may well be where the text came from.
    sources += [n for n, label in enumerate(labels) if sources and label.casefold() in FILLERS]

    def choose(by_language: list[int], by_role: list[int], taken: list[int]) -> list[int]:
        sure = [n for n in by_language if labels[n].casefold() not in ROW_NUMBERS]
        return sure or [n for n in by_role if n not in taken] or by_language

    return choose(src, sources, tgt), choose(tgt, targets, src)


def _best_matches(labels: Sequence[str], code: str, other_code: str) -> list[int]:
    exact = [n for n, label in enumerate(labels) if is_exactly(label, code)]
    return (exact if code.lower() not in ROW_NUMBERS else []) or [
        n
        for n, label in enumerate(labels)
        if not is_exactly(label, other_code) and _names_language(label, code, other_code)
    ]


def _names_language(label: str, code: str, other_code: str) -> bool:
    if len(label) > 40:
        return False
    without_role = [word for word in _words(label) if word not in FILLERS.union(*ROLES)]
    if same_language("-".join(without_role), code):
        return True
    # A name may have a variety in brackets after it: English (US).
    return _bare(label.partition("(")[0]) in _names(code, other_code)


def _words(label: str) -> list[str]:
    return re.findall(r"[^\s_()\[\]:-]+", label.casefold())


def _bare(label: str) -> str:
    return " ".join(word for word in _words(label) if word not in FILLERS)


@cache
def _names(code: str, other_code: str) -> set[str]:
    """What a language is called in English, in itself and in the other side's language."""
    tags = [parse_language(each) for each in (code, other_code, "en")]
    if tags[0] is None:
        return set()
    names = set()
    for speaker in filter(None, tags):
        try:
            names.add(_bare(Locale(speaker.language or "").languages[tags[0].language]))
        except (UnknownLocaleError, KeyError):
            continue
    return names
