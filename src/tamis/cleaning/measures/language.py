"""This rule drops the pairs with a side that is not in its language."""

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
    indistinguishable_from,
    is_identifiable,
    plain_code,
)
from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.measures.scripts import CHINESE_SETS, scripts_of
from tamis.text.language_labels import script_of
from tamis.text.stems import STEM_COLUMNS, bag_words

# In a large corpus, a sentence is accepted if nearly all its words are *familiar*, which means that
# they were seen in sentences of the right language. The language identifiers, which would take a
# third of the time of scoring, then read only the other sentences. The familiar words are learned
# from about this many pairs, if the sample has at least twice as many.
TEACHING_PAIRS = 50_000
# A sentence skips the identifiers if at least this share and this number of its words are familiar.
FAMILIAR_SHARE = 0.88
MIN_FAMILIAR_WORDS = 7
# A familiar word's count on its own side must exceed this share of its count on the other side.
OTHER_SIDE_SHARE = 0.2
# This many sentences show whether the identifiers know a language in an unusual script.
CHECKED_SENTENCES = 500
# A sentence that is too short for the identifiers is judged by whether its words are more usual on
# the other side of the corpus. Its log-odds of being foreign start at `SHORT_SIDE_ODDS`, and each
# word adds at most `MAX_WORD_ODDS`. So it takes three words of the other side to be sure.
SHORT_SIDE_ODDS = -3.0
MAX_WORD_ODDS = 2.5
# This is added to a word's count on each side.
SMOOTHING = 3
# Here a word is a whole run of letters, in every script. Single characters would say too little,
# since many short Japanese words have only Chinese characters.
SPACED_WORDS = {r"[\p{L}\p{M}]": IDENTIFIED_CHARACTERS}
WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class SideLanguage:
    """An instance has what was learned of one side's language, and judges that side's sentences."""

    side: str
    other_side: str
    expected: Collection[str | None]
    # These two are indexed by the hash of a word. The functions `other_side_odds` and
    # `familiar_words` compute them.
    other_side_odds: NDArray[np.float32]
    is_familiar: NDArray[np.bool_] | None

    def doubts(self, pairs: pl.DataFrame) -> pl.Series:
        """Return the confidence, from 0 to 1, that each sentence is not in the side's language."""
        prose = pairs[f"{self.side}_prose"]
        others = pairs[self.other_side]
        texts = identifiable_text(prose)
        doubts = np.zeros(pairs.height, np.float32)

        is_short = texts.is_null()
        short_words, _ = unshared_words(prose.filter(is_short), others.filter(is_short))
        doubts[is_short.to_numpy()] = expit(short_words @ self.other_side_odds + SHORT_SIDE_ODDS)

        is_identified = ~is_short
        if self.is_familiar is not None:
            words = bag_words(texts)
            enough = np.maximum(MIN_FAMILIAR_WORDS, FAMILIAR_SHARE * np.diff(words.indptr))
            is_identified &= pl.Series(words @ self.is_familiar < enough)
        both = zip(texts.filter(is_identified), others.filter(is_identified), strict=True)
        doubts[is_identified.to_numpy()] = [self._doubt(text, other) for text, other in both]
        return pl.Series(doubts)

    def _doubt(self, text: str, other: str) -> float:
        """Return the confidence, from 0 to 1, that one sentence is in a wrong language.

        `other` is the pair's other side. Names that both sides have are not held against the
        sentence.
        """
        if identify(text) in self.expected:
            return 0.0
        # A name is not translated, so it says nothing about the sentence's language.
        names = {word for word in WORD.findall(other) if not word.islower()}
        without_names = WORD.sub(lambda word: "" if word[0] in names else word[0], text)
        rest = " ".join(without_names.split())
        if rest != text and (len(rest.encode()) < MIN_LENGTH or identify(rest) in self.expected):
            return 0.0
        return doubt(rest, self.expected)


def unshared_words(texts: pl.Series, others: pl.Series) -> tuple[csr_array, csr_array]:
    """Return, for each side, the bags of the words that the pair's other side lacks.

    That leaves out names and untranslated pairs.
    """
    own = bag_words(texts.str.head(IDENTIFIED_CHARACTERS), SPACED_WORDS)
    other = bag_words(others.str.head(IDENTIFIED_CHARACTERS), SPACED_WORDS)
    return (own - other).maximum(0), (other - own).maximum(0)


def other_side_odds(texts: pl.Series, others: pl.Series) -> NDArray[np.float32]:
    """Return each word's log-odds of belonging to `others` rather than to `texts`.

    The array is indexed by the word's hash.
    """
    own_words, other_words = unshared_words(texts, others)
    own_counts = own_words.sum(0) + SMOOTHING
    other_counts = other_words.sum(0) + SMOOTHING
    return np.log(other_counts / own_counts).clip(max=MAX_WORD_ODDS)


def familiar_words(
    texts: pl.Series, others: pl.Series, expected: Collection[str | None]
) -> NDArray[np.bool_]:
    """Say of each word, by its hash, whether it is known to belong to the expected language.

    The word must occur in at least two sentences that were identified as that language. It must not
    be typical of the sentences that were identified as another language, nor of the other side.
    """

    def word_counts(sentences: pl.Series) -> NDArray[np.int64]:
        return np.bincount(bag_words(sentences).indices, minlength=STEM_COLUMNS)

    texts = identifiable_text(texts).drop_nulls()
    is_right = pl.Series([identify(text) in expected for text in texts.to_list()], dtype=pl.Boolean)
    right = word_counts(texts.filter(is_right))
    wrong = word_counts(texts.filter(~is_right))
    other_side = word_counts(others.str.head(IDENTIFIED_CHARACTERS))
    return (right >= 2) & (right > wrong) & (right > OTHER_SIDE_SHARE * other_side)


def _is_in_unknown_script(context: Context) -> bool:
    """Say whether the side is in an unusual script in which CLD2 mostly misses its language.

    The identifiers know most languages in their usual script only.
    """
    known_scripts = {script_of(plain_code(context.language) or ""), *CHINESE_SETS}
    if known_scripts.issuperset(scripts_of(context)):
        return False
    texts = identifiable_text(context.sample[context.side].head(CHECKED_SENTENCES)).drop_nulls()
    recognised = sum(identify(text) in indistinguishable_from(context.language) for text in texts)
    return 2 * recognised < len(texts)


def _learn(context: Context) -> SideLanguage | None:
    """Learn one side's words from the sample. Return None if the identifiers cannot judge it."""
    if not is_identifiable(context.language) or _is_in_unknown_script(context):
        context.tell(f"The language rule does not know '{context.language}', and skips it.")
        return None
    expected = indistinguishable_from(context.language)
    step = context.sample.height // TEACHING_PAIRS
    sample = context.sample[:: max(1, step)]
    texts, others = sample[context.side], sample[context.other_side]
    is_familiar = familiar_words(texts, others, expected) if step >= 2 else None
    odds = other_side_odds(texts, others)
    return SideLanguage(context.side, context.other_side, expected, odds, is_familiar)


LANGUAGE = Rule(
    "language",
    rank=150,
    measure=Measure("other_language", lambda pairs, side: side.doubts(pairs), _learn, by_side=True),
    setting="max_other_language",
    advice="check corpus.src and corpus.tgt",
    held_out=SURE,
)
