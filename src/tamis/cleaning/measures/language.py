"""Which language a sentence is in. CLD2 reads it, and py3langid checks its complaints."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import pycld2
from babel import Locale
from numpy.typing import NDArray

from tamis.cleaning.measure import SIDES, Context, Measure, Rule
from tamis.cleaning.measures.lengths import length
from tamis.cleaning.stems import STEM_COLUMNS, bag_words
from tamis.corpus.languages import parse_language
from tamis.corpus.matching import PLACEHOLDER

# Shorter strings are mostly names and loanwords, and no identifier is right about them.
MIN_LENGTH = 25
IDENTIFIED_CHARACTERS = 120
SURE = 0.9
# In a large corpus, a sentence is in its language if nearly all its words have been seen in that.
# The identifiers, which would take a third of the time of scoring, then read only the rest.
TEACHING_PAIRS = 50_000
FAMILIAR_SHARE, MIN_FAMILIAR_WORDS = 0.88, 7
OTHER_SIDE_SHARE = 0.2
# CLD2 refuses text with a noncharacter in it.
NOT_LANGUAGE = rf"{PLACEHOLDER}|https?://\S+|\p{{Noncharacter_Code_Point}}"


@cache
def plain_code(code: str) -> str | None:
    """One code for a language, whichever identifier or user names it."""
    tag = parse_language(code)
    language = tag.language if tag else None
    return "no" if language == "nb" else language


@cache
def _second_opinion() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def is_identifiable(code: str) -> bool:
    first = {plain_code(tag) for name, tag in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES}
    second = set(map(plain_code, _second_opinion().labels))
    return plain_code(code) in (first & second) - {None}


def identifiable_text(sentences: pl.Series) -> pl.Series:
    """What an identifier is shown of each sentence, or null if that is too short to tell."""
    text = sentences.str.head(IDENTIFIED_CHARACTERS).str.replace_all(NOT_LANGUAGE, " ")
    long_enough = pl.when(length("text") >= MIN_LENGTH).then("text")
    return text.to_frame("text").select(long_enough).to_series()


def identify(text: str) -> str | None:
    return plain_code(pycld2.detect(text, isPlainText=True, bestEffort=True)[2][0][1])


@dataclass(frozen=True)
class SideLanguage:
    side: str
    expected: str | None
    is_familiar: NDArray[np.bool_] | None  # by the hash of a word

    def doubts(self, pairs: pl.DataFrame) -> pl.Series:
        """How sure it is, from 0 to 1, that each sentence of the side is not in its language."""
        texts, expected = identifiable_text(pairs[self.side]), self.expected
        is_read = texts.is_not_null()
        doubts = pl.select(pl.when(is_read).then(0.0).cast(pl.Float32)).to_series()
        if self.is_familiar is not None:
            words = bag_words(texts)
            counts, familiar = np.diff(words.indptr), words @ self.is_familiar
            is_read &= pl.Series(familiar < np.maximum(MIN_FAMILIAR_WORDS, FAMILIAR_SHARE * counts))
        found = [
            0.0 if identify(text) == expected else _doubt(text, expected)
            for text in texts.filter(is_read).to_list()
        ]
        return doubts.scatter(is_read.arg_true(), pl.Series(found, dtype=pl.Float32))


def familiar_words(sample: pl.DataFrame, side: str, expected: str | None) -> NDArray[np.bool_]:
    """Those of sentences in the right language, unless they rather belong to others."""
    texts, others = (
        identifiable_text(sample[s]).drop_nulls() for s in sorted(SIDES, key=side.__ne__)
    )
    is_right = pl.Series([identify(text) == expected for text in texts.to_list()], dtype=pl.Boolean)
    right, wrong, other_side = (
        np.bincount(bag_words(some).indices, minlength=STEM_COLUMNS)
        for some in (texts.filter(is_right), texts.filter(~is_right), others)
    )
    return (right >= 2) & (right > wrong) & (right > OTHER_SIDE_SHARE * other_side)


def foreign_languages(sentences: pl.Series, code: str) -> list[str | None]:
    """For each sentence, the other language that it surely is in. A short one gets the next too."""
    if not is_identifiable(code):
        return [None] * len(sentences)
    neighbours = (pl.first().shift(-n) for n in range(4))
    following = pl.concat_str(neighbours, separator=" ", ignore_nulls=True)
    longer = identifiable_text(sentences.to_frame().select(following).to_series())
    texts, expected = identifiable_text(sentences).fill_null(longer), plain_code(code)
    found = ((text, text and identify(text)) for text in texts)
    return [
        language if language and language != expected and _doubt(text, expected) > SURE else None
        for text, language in found
    ]


def language_name(code: str) -> str:
    return Locale("en").languages.get(plain_code(code) or code, code)


def _doubt(text: str, expected: str | None) -> float:
    ranking = _second_opinion().rank(text)
    of_expected = next(chance for label, chance in ranking if plain_code(label) == expected)
    return float(1 - of_expected / ranking[0][1])


def _learn(context: Context) -> SideLanguage | None:
    if not is_identifiable(context.language):
        context.tell(f"The language rule does not know '{context.language}', and skips it.")
        return None
    side, expected = context.side, plain_code(context.language)
    if (step := context.sample.height // TEACHING_PAIRS) < 2:
        return SideLanguage(side, expected, None)
    return SideLanguage(side, expected, familiar_words(context.sample[::step], side, expected))


LANGUAGE = Rule(
    "language",
    150,
    Measure("other_language", lambda pairs, side: side.doubts(pairs), _learn, by_side=True),
    "max_other_language",
    advice="check corpus.src and corpus.tgt",
    held_out=SURE,
)
