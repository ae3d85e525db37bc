"""Which language a sentence is in. CLD2 reads it, and py3langid checks its complaints."""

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

# Shorter strings are mostly names and loanwords, and no identifier is right about them.
MIN_LENGTH = 25
IDENTIFIED_CHARACTERS = 120
SURE = 0.9
# CLD2 refuses text with a noncharacter in it, or with a control, such as mojibake has.
NOT_LANGUAGE = rf"{SPAN}|[\p{{Noncharacter_Code_Point}}\p{{Cc}}]"
_LOADING = Lock()
# No identifier tells these apart in Latin letters.
ALIKE = ({"bs", "hr", "sr"},)


@cache
def plain_code(code: str) -> str | None:
    """One code for a language, whichever identifier or user names it."""
    tag = parse_language(code)
    language = tag.language if tag else None
    return "no" if language == "nb" else language


def _second_opinion() -> Any:
    with _LOADING:
        return _loaded_model()


@cache
def _loaded_model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def is_identifiable(code: str) -> bool:
    first = {plain_code(tag) for name, tag in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES}
    second = set(map(plain_code, _second_opinion().labels))
    return plain_code(code) in (first & second) - {None}


def identifiable_text(sentences: pl.Series, min_length: int = MIN_LENGTH) -> pl.Series:
    """What an identifier is shown of each sentence, or null if that is too short to tell."""
    text = sentences.str.head(IDENTIFIED_CHARACTERS).str.replace_all(NOT_LANGUAGE, " ")
    long_enough = pl.when(length("text") >= min_length).then("text")
    return text.to_frame("text").select(long_enough).to_series()


def identify(text: str) -> str | None:
    return plain_code(pycld2.detect(text, isPlainText=True, bestEffort=True)[2][0][1])


def foreign_languages(sentences: pl.Series, code: str) -> list[str | None]:
    """For each sentence, the other language that it surely is in. A short one gets the next too."""
    if not is_identifiable(code):
        return [None] * len(sentences)
    neighbours = (pl.first().shift(-n) for n in range(4))
    following = pl.concat_str(neighbours, separator=" ", ignore_nulls=True)
    longer = identifiable_text(sentences.to_frame().select(following).to_series())
    texts, expected = identifiable_text(sentences).fill_null(longer), with_alike(code)
    found = ((text, text and identify(text)) for text in texts)
    return [
        language if language and language not in expected and doubt(text, expected) > SURE else None
        for text, language in found
    ]


def language_name(code: str) -> str:
    return Locale("en").languages.get(plain_code(code) or code, code)


def with_alike(code: str) -> Collection[str | None]:
    return next((group for group in ALIKE if plain_code(code) in group), {plain_code(code)})


def doubt(text: str, expected: Collection[str | None]) -> float:
    ranking = _second_opinion().rank(text)
    of_expected = next(chance for label, chance in ranking if plain_code(label) in expected)
    return float(1 - of_expected / ranking[0][1])
