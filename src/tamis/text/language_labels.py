"""Work out which language a label stands for, such as a column's name or a file's ending."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import langcodes
from babel import Locale, UnknownLocaleError
from langcodes.data_dicts import LIKELY_SUBTAGS

from tamis.text.languages import Languages

# A label may say "source" or "target" instead of naming a language. That is called a role here.
SOURCE_LABELS = {"source", "src", "original", "msgid", "sourcetext"}
TARGET_LABELS = {"target", "tgt", "trg", "translation", "translated", "msgstr", "targettext"}
# A column's name may add these words to a language or a role, as in `text_en`.
FILLERS = {"text", "sentence", "segment", "string"}
# These are the codes of Indonesian and Norwegian, but more often head a column of row numbers.
ROW_NUMBERS = {"id", "no"}
# Two codes name the same language if their `langcodes` distance is at most this. Two regions of one
# language are that close, but two scripts of one language are not.
MAX_VARIETY_DISTANCE = 9
# A longer label is taken for text, and not for the name of a language.
MAX_LABEL_LENGTH = 40
RIGHT_TO_LEFT_SCRIPTS = ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg")


@cache
def parse_language(code: str) -> langcodes.Language | None:
    """Return the language that a code names, or None. `cmn`, `zho` and `ZH` all give Chinese."""
    # The file endings src, tgt and trg happen to be the codes of real languages.
    if code.lower() in {"src", "tgt", "trg"} or not code.isascii():
        return None
    if not langcodes.tag_is_valid(code):
        return None
    return langcodes.Language.get(code).prefer_macrolanguage()


@cache
def same_language(label: str, code: str) -> bool:
    """Say whether two codes name the same language, with no conflict of region or script.

    `en-US` matches `en`, but not `en-GB`, and `zh-TW` does not match `zh-Hans`.
    """
    labelled, wanted = parse_language(label), parse_language(code)
    if labelled is None or wanted is None:
        return label.lower() == code.lower()
    if labelled.territory and wanted.territory and labelled.territory != wanted.territory:
        return False
    are_both_specific = all(tag.script or tag.territory for tag in (labelled, wanted))
    if are_both_specific and labelled.maximize().script != wanted.maximize().script:
        return False
    return labelled.language == wanted.language


def single_language(code: str) -> str | None:
    """Return a language's usual code, such as `zh` for `zho`, or None for a group such as `roa`."""
    tag = parse_language(code)
    return str(tag) if tag and tag.language in LIKELY_SUBTAGS else None


def closest_label(code: str, labels: Sequence[str]) -> str | None:
    """Return the label that best names the language `code`, or None if no label names it."""
    wanted = single_language(code)
    if not wanted:
        return None
    label_by_code: dict[str, str] = {}
    for label in labels:
        if usual_code := single_language(label):
            label_by_code.setdefault(usual_code, label)
    closest, _ = langcodes.closest_match(wanted, sorted(label_by_code), MAX_VARIETY_DISTANCE)
    return label_by_code.get(closest)


@cache
def locale_of(code: str) -> Locale | None:
    """Return the CLDR locale of a language however its code is written, or None if it has none."""
    tag = parse_language(code)
    if not tag:
        return None
    for name in (str(tag), f"{tag.language}-{tag.maximize().script}"):
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(name, sep="-")
    return None


def script_of(label: str) -> str | None:
    """Return the script that a language is written in, such as `Latn`, or None if it is unknown."""
    tag = parse_language(label)
    return tag.maximize().script if tag else None


def is_right_to_left(code: str) -> bool:
    """Say whether a language is written from right to left."""
    return script_of(code) in RIGHT_TO_LEFT_SCRIPTS


def is_exactly(label: str, code: str) -> bool:
    """Say whether a label is this very code, apart from case, outer spaces and `_` for `-`."""
    return label.strip().lower().replace("_", "-") == code.lower().replace("_", "-")


def find_sides(labels: Sequence[str], languages: Languages) -> tuple[list[int], list[int]]:
    """Return the indices of the labels that best name the source, and those for the target.

    If either list has more than one index, that side is ambiguous. If it is empty, that side was
    not found.
    """
    src_by_language = _indices_of_language(labels, languages.src, languages.tgt)
    tgt_by_language = _indices_of_language(labels, languages.tgt, languages.src)
    bare_labels = [_without_fillers(label) for label in labels]
    src_by_role = [index for index, label in enumerate(bare_labels) if label in SOURCE_LABELS]
    tgt_by_role = [index for index, label in enumerate(bare_labels) if label in TARGET_LABELS]
    if src_by_role:
        # Beside a column called `text`, a column `source` may just say where the text came from. So
        # both become candidates, which makes the source ambiguous.
        src_by_role += [index for index, label in enumerate(labels) if label.casefold() in FILLERS]

    def choose(by_language: list[int], by_role: list[int], other_side: list[int]) -> list[int]:
        """Return the indices of the labels that best name one side.

        A language wins over a role such as "source". A role wins over `id` and `no`, which may be
        the headers of row numbers.
        """
        sure = [index for index in by_language if labels[index].casefold() not in ROW_NUMBERS]
        free_by_role = [index for index in by_role if index not in other_side]
        return sure or free_by_role or by_language

    return (
        choose(src_by_language, src_by_role, other_side=tgt_by_language),
        choose(tgt_by_language, tgt_by_role, other_side=src_by_language),
    )


def _indices_of_language(labels: Sequence[str], code: str, other_code: str) -> list[int]:
    """Return the indices of the labels that name the language `code`. Exact matches win.

    The codes `id` and `no` are exceptions, since a label that equals them may head row numbers.
    """
    exact = [index for index, label in enumerate(labels) if is_exactly(label, code)]
    if exact and code.lower() not in ROW_NUMBERS:
        return exact
    return [
        index
        for index, label in enumerate(labels)
        if not is_exactly(label, other_code) and _names_language(label, code, other_code)
    ]


def _names_language(label: str, code: str, other_code: str) -> bool:
    """Say whether a label names the language `code`, by a code (`source_en`) or by a name."""
    if len(label) > MAX_LABEL_LENGTH:
        return False
    ignored = FILLERS | SOURCE_LABELS | TARGET_LABELS
    without_role = [word for word in _words(label) if word not in ignored]
    if same_language("-".join(without_role), code):
        return True
    # A name may have a variety in brackets after it: English (US).
    return _without_fillers(label.partition("(")[0]) in _language_names(code, other_code)


def _words(label: str) -> list[str]:
    return re.findall(r"[^\s_()\[\]:-]+", label.casefold())


def _without_fillers(label: str) -> str:
    return " ".join(word for word in _words(label) if word not in FILLERS)


@cache
def _language_names(code: str, other_code: str) -> set[str]:
    """Return what a language is called in itself, in the other side's language and in English."""
    language = parse_language(code)
    if language is None:
        return set()
    names = set()
    for speaker in (language, parse_language(other_code), parse_language("en")):
        if speaker:
            with suppress(UnknownLocaleError, KeyError):
                name = Locale(speaker.language or "").languages[language.language]
                names.add(_without_fillers(name))
    return names
