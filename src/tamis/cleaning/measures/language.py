"""Sides that are in another language."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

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
from tamis.cleaning.stems import STEM_COLUMNS, bag_words
from tamis.corpus.languages import script_of

# In a large corpus, a sentence is in its language if nearly all its words have been seen in that.
# The identifiers, which would take a third of the time of scoring, then read only the rest.
TEACHING_PAIRS = 50_000
FAMILIAR_SHARE, MIN_FAMILIAR_WORDS = 0.88, 7
OTHER_SIDE_SHARE = 0.2
CHECKED_SENTENCES = 500
WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class SideLanguage:
    side: str
    other_side: str
    expected: Collection[str | None]
    is_familiar: NDArray[np.bool_] | None  # by the hash of a word

    def doubts(self, pairs: pl.DataFrame) -> pl.Series:
        """How sure it is, from 0 to 1, that each sentence of the side is not in its language."""
        texts = identifiable_text(pairs[f"{self.side}_prose"])
        is_read = texts.is_not_null()
        doubts = pl.select(pl.when(is_read).then(0.0).cast(pl.Float32)).to_series()
        if self.is_familiar is not None:
            words = bag_words(texts)
            counts, familiar = np.diff(words.indptr), words @ self.is_familiar
            is_read &= pl.Series(familiar < np.maximum(MIN_FAMILIAR_WORDS, FAMILIAR_SHARE * counts))
        both = zip(texts.filter(is_read), pairs[self.other_side].filter(is_read), strict=True)
        found = [self._doubt(text, other) for text, other in both]
        return doubts.scatter(is_read.arg_true(), pl.Series(found, dtype=pl.Float32))

    def _doubt(self, text: str, other: str) -> float:
        if identify(text) in self.expected:
            return 0.0
        # A name is in its own language on both sides.
        names = {word for word in WORD.findall(other) if not word.islower()}
        rest = " ".join(WORD.sub(lambda word: "" if word[0] in names else word[0], text).split())
        if rest != text and (len(rest.encode()) < MIN_LENGTH or identify(rest) in self.expected):
            return 0.0
        return doubt(rest, self.expected)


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
    if (step := context.sample.height // TEACHING_PAIRS) < 2:
        return SideLanguage(*sides, expected, None)
    texts, others = context.sample[::step].select(sides)
    return SideLanguage(*sides, expected, familiar_words(texts, others, expected))


LANGUAGE = Rule(
    "language",
    150,
    Measure("other_language", lambda pairs, side: side.doubts(pairs), _learn, by_side=True),
    "max_other_language",
    advice="check corpus.src and corpus.tgt",
    held_out=SURE,
)
