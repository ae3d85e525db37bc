"""Sides that are in another language."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from tamis.cleaning.identifiers import (
    IDENTIFIED_CHARACTERS,
    MIN_LENGTH,
    SURE,
    doubt,
    identifiable_text,
    identify,
    is_identifiable,
    plain_code,
    with_alike,
)
from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.measures.scripts import CHINESE_SETS, scripts_of
from tamis.text.language_labels import script_of
from tamis.text.stems import STEM_COLUMNS, bag_words

# In a large corpus, a sentence is in its language if nearly all its words have been seen in that.
# The identifiers, which would take a third of the time of scoring, then read only the rest.
TEACHING_PAIRS = 50_000
FAMILIAR_SHARE, MIN_FAMILIAR_WORDS = 0.88, 7
OTHER_SIDE_SHARE = 0.2
CHECKED_SENTENCES = 500
# A side that is too short for the identifiers is judged by the side on which its words are usual.
# In these log-odds, it takes three words of the other side to be sure.
MAX_WORD_ODDS, SHORT_SIDE_ODDS, SMOOTHING = 2.5, -3.0, 3
# Single characters would say too little: Japanese has many short words of Chinese ones alone.
SPACED_WORDS = {r"[\p{L}\p{M}]": IDENTIFIED_CHARACTERS}
WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class SideLanguage:
    side: str
    other_side: str
    expected: Collection[str | None]
    # By the hash of a word.
    other_side_odds: NDArray[np.float32]
    is_familiar: NDArray[np.bool_] | None

    def doubts(self, pairs: pl.DataFrame) -> pl.Series:
        """How sure it is, from 0 to 1, that each sentence of the side is not in its language."""
        texts = identifiable_text(pairs[f"{self.side}_prose"])
        is_read = texts.is_not_null()
        doubts = np.zeros(pairs.height, np.float32)
        short = pairs.select(f"{self.side}_prose", self.other_side).filter(~is_read)
        odds = unshared_words(*short)[0] @ self.other_side_odds
        doubts[(~is_read).to_numpy()] = expit(odds + SHORT_SIDE_ODDS)
        if self.is_familiar is not None:
            words = bag_words(texts)
            counts, familiar = np.diff(words.indptr), words @ self.is_familiar
            is_read &= pl.Series(familiar < np.maximum(MIN_FAMILIAR_WORDS, FAMILIAR_SHARE * counts))
        both = zip(texts.filter(is_read), pairs[self.other_side].filter(is_read), strict=True)
        doubts[is_read.to_numpy()] = [self._doubt(text, other) for text, other in both]
        return pl.Series(doubts)

    def _doubt(self, text: str, other: str) -> float:
        if identify(text) in self.expected:
            return 0.0
        # A name is in its own language on both sides.
        names = {word for word in WORD.findall(other) if not word.islower()}
        rest = " ".join(WORD.sub(lambda word: "" if word[0] in names else word[0], text).split())
        if rest != text and (len(rest.encode()) < MIN_LENGTH or identify(rest) in self.expected):
            return 0.0
        return doubt(rest, self.expected)


def unshared_words(texts: pl.Series, others: pl.Series) -> tuple[csr_array, csr_array]:
    """Of each side. Names and untranslated pairs are left out that way."""
    own, other = (
        bag_words(side.str.head(IDENTIFIED_CHARACTERS), SPACED_WORDS) for side in (texts, others)
    )
    return (own - other).maximum(0), (other - own).maximum(0)


def other_side_odds(texts: pl.Series, others: pl.Series) -> NDArray[np.float32]:
    own, other = (words.sum(0) + SMOOTHING for words in unshared_words(texts, others))
    return np.log(other / own).clip(max=MAX_WORD_ODDS)


def familiar_words(
    texts: pl.Series, others: pl.Series, expected: Collection[str | None]
) -> NDArray[np.bool_]:
    """Those of sentences in the right language, unless they rather belong to the other side."""
    texts = identifiable_text(texts).drop_nulls()
    is_right = pl.Series([identify(text) in expected for text in texts.to_list()], dtype=pl.Boolean)
    right, wrong, other_side = (
        np.bincount(bag_words(some).indices, minlength=STEM_COLUMNS)
        for some in (
            texts.filter(is_right),
            texts.filter(~is_right),
            others.str.head(IDENTIFIED_CHARACTERS),
        )
    )
    return (right >= 2) & (right > wrong) & (right > OTHER_SIDE_SHARE * other_side)


def _is_in_unknown_script(context: Context) -> bool:
    """The identifiers know most languages in their usual script only."""
    known = {script_of(plain_code(context.language) or ""), *CHINESE_SETS}
    if known.issuperset(scripts_of(context)):
        return False
    texts = identifiable_text(context.sample[context.side].head(CHECKED_SENTENCES)).drop_nulls()
    return 2 * sum(identify(text) in with_alike(context.language) for text in texts) < len(texts)


def _learn(context: Context) -> SideLanguage | None:
    if not is_identifiable(context.language) or _is_in_unknown_script(context):
        context.tell(f"The language rule does not know '{context.language}', and skips it.")
        return None
    sides, expected = (context.side, context.other_side), with_alike(context.language)
    step = context.sample.height // TEACHING_PAIRS
    texts, others = context.sample[:: max(1, step)].select(sides)
    is_familiar = familiar_words(texts, others, expected) if step >= 2 else None
    return SideLanguage(*sides, expected, other_side_odds(texts, others), is_familiar)


LANGUAGE = Rule(
    "language",
    150,
    Measure("other_language", lambda pairs, side: side.doubts(pairs), _learn, by_side=True),
    "max_other_language",
    advice="check corpus.src and corpus.tgt",
    held_out=SURE,
)
