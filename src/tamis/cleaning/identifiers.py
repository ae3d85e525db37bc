"""Identify a sentence's language with CLD2. If that is unexpected, py3langid is asked too."""

from collections.abc import Collection
from functools import cache
from threading import Lock
from typing import Any

import polars as pl
import pycld2
from babel import Locale

from tamis.cleaning.measures.lengths import length
from tamis.text.language_labels import parse_language
from tamis.text.spans import SPAN

# A string shorter than this is mostly names and loanwords, and no identifier is reliable on it.
MIN_LENGTH = 25
# An identifier reads only this many characters of a sentence.
IDENTIFIED_CHARACTERS = 120
# With a `doubt` above this, a sentence is taken to be in another language.
SURE = 0.9
# This is removed before identification: spans, which are in no language, and the characters that
# CLD2 refuses. Those are noncharacters, and control characters such as mojibake has.
NOT_LANGUAGE = rf"{SPAN}|[\p{{Noncharacter_Code_Point}}\p{{Cc}}]"
# No identifier tells these apart in Latin letters.
ALIKE = ({"bs", "hr", "sr"},)
# A sentence that is too short to identify is read together with this many that follow it.
FOLLOWING_SENTENCES = 3
_LOADING = Lock()


@cache
def plain_code(code: str) -> str | None:
    """Return a language's standard code without script or region, or None for an invalid code.

    Users and the two identifiers have different codes for some languages, such as Norwegian.
    """
    tag = parse_language(code)
    language = tag.language if tag else None
    return "no" if language == "nb" else language


def _langid() -> Any:
    """Return py3langid's model. It is loaded once, even if several threads ask at the same time."""
    with _LOADING:
        return _load_langid()


@cache
def _load_langid() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def is_identifiable(code: str) -> bool:
    """Say whether both identifiers know the language."""
    known_to_cld2 = {
        plain_code(tag) for name, tag in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES
    }
    known_to_langid = {plain_code(label) for label in _langid().labels}
    return plain_code(code) in (known_to_cld2 & known_to_langid) - {None}


def identifiable_text(sentences: pl.Series, min_length: int = MIN_LENGTH) -> pl.Series:
    """Return the part of each sentence that an identifier reads, or null if that is too short."""
    text = sentences.str.head(IDENTIFIED_CHARACTERS).str.replace_all(NOT_LANGUAGE, " ")
    long_enough = pl.when(length("text") >= min_length).then("text")
    return text.to_frame("text").select(long_enough).to_series()


def identify(text: str) -> str | None:
    """Return the `plain_code` of the language that CLD2 finds likeliest for the text."""
    _, _, guesses = pycld2.detect(text, isPlainText=True, bestEffort=True)
    _, code, _, _ = guesses[0]
    return plain_code(code)


def doubt(text: str, expected: Collection[str | None]) -> float:
    """Return how sure py3langid is, from 0 to 1, that the text is in no expected language.

    The result is 1 minus the ratio of two probabilities: that of the likeliest expected language,
    and that of the likeliest language of all. So it is 0 if an expected language comes first.
    """
    ranking = _langid().rank(text)
    _, best = ranking[0]
    best_expected = next(chance for label, chance in ranking if plain_code(label) in expected)
    return float(1 - best_expected / best)


def foreign_languages(sentences: pl.Series, code: str) -> list[str | None]:
    """Return each sentence's language if both identifiers rule out `code` for it, and else None.

    A sentence that is too short to identify is read together with the next ones.
    """
    if not is_identifiable(code):
        return [None] * len(sentences)
    neighbours = [pl.first().shift(-distance) for distance in range(1 + FOLLOWING_SENTENCES)]
    joined = pl.concat_str(neighbours, separator=" ", ignore_nulls=True)
    longer_texts = identifiable_text(sentences.to_frame().select(joined).to_series())
    texts = identifiable_text(sentences).fill_null(longer_texts)
    expected = indistinguishable_from(code)

    def foreign_language(text: str | None) -> str | None:
        if not text:
            return None
        language = identify(text)
        if language and language not in expected and doubt(text, expected) > SURE:
            return language
        return None

    return [foreign_language(text) for text in texts]


def language_name(code: str) -> str:
    """Return a language's English name, or its code if it has none."""
    return Locale("en").languages.get(plain_code(code) or code, code)


def indistinguishable_from(code: str) -> Collection[str | None]:
    """Return the `plain_code` of a language and of all that no identifier can tell from it."""
    language = plain_code(code)
    for group in ALIKE:
        if language in group:
            return group
    return {language}
