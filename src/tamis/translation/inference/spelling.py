"""Undo the differences in how a text is written that must not change its translation.

These are invisible characters, no-break spaces, the ways to encode an accent, and capitals.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tamis.text.languages import base_language
from tamis.text.tidying import tidy
from tamis.tokens.tokenizer import UNK
from tamis.translation.vocabulary import Vocabulary

ZERO_WIDTH = "\xad\u200b\u200e\u200f\u2060\ufeff"
JOINERS = "\u200c\u200d"
# After these characters a joiner stays: it is a part of Arabic and Indic spelling, and of emoji.
_JOINABLE = "\u0600-\u109f\u1780-\u17ff\u2300-\u2bff\ufe0f\U0001f000-\U0001faff"
_INVISIBLE = re.compile(f"[{ZERO_WIDTH}]|(?<![{_JOINABLE}])[{JOINERS}]")
# This is a quick test for the texts that `normalised` might change. The pattern means the same in
# Python and in Polars.
MIGHT_BE_RESPELLED = f"[{ZERO_WIDTH}{JOINERS}\u0300-\u036f\u0900-\u11ff\u3099\u309a]"
# These are the no-break spaces, and the spaces of other widths.
OTHER_SPACES = "[\xa0\u2000-\u200a\u202f\u205f]"
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
# This matches the end of the text before a sentence's first word. It is searched for in the last
# `_START_CONTEXT` characters.
_SENTENCE_START = re.compile(r"""(?:^|[.!?]\s)[\s"'“«(¿¡*-]*$""")
_START_CONTEXT = 8
# A lone word in capitals with no more letters than this is likely to be an acronym.
_MAX_ACRONYM_LETTERS = 4
# A tokenizer spells an ordinary word with at least this many letters for each token.
_MIN_LETTERS_PER_TOKEN = 3.5


def normalised(text: str) -> str:
    """Return the text in Unicode's composed form (NFC), without needless invisible characters."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def with_plain_spaces(text: str) -> str:
    """Return the text tidied, with an ordinary space for each no-break space."""
    return tidy(text if text.isascii() else re.sub(OTHER_SPACES, " ", text))


@dataclass(frozen=True)
class Capitals:
    """This recognises text in all capitals, and truecases it.

    A word's usual case is taken to be the spelling with the fewest tokens, since BPE merges
    frequent spellings most.
    """

    vocabulary: Vocabulary

    def is_all_capitals(self, text: str) -> bool:
        """Say whether ordinary words are written in capitals throughout. Acronyms do not count."""
        if not text.isupper():
            return False
        words = _WORD.findall(text)
        if len(words) == 1 and len(words[0]) <= _MAX_ACRONYM_LETTERS:
            usual = self._usual_spelling(words[0])
            return not usual.isupper() and self._has_own_token(usual)
        return any(len(word) > 1 and not self._usual_spelling(word).isupper() for word in words)

    def is_common_word(self, word: str) -> bool:
        """Say whether a word is frequent and usually in lower case, so that it is no name."""
        usual = self._usual_spelling(word.upper())
        return usual.islower() and self._has_own_token(usual)

    def is_word(self, word: str) -> bool:
        """Say whether the tokenizer spells this like an ordinary word: in few, long pieces."""
        [ids] = self.vocabulary.encode([self._usual_spelling(word.upper())])
        return _is_one_token(ids) or len(word) >= _MIN_LETTERS_PER_TOKEN * (len(ids) - 1)

    def stressed_words(self, text: str) -> Iterator[tuple[re.Match[str], str]]:
        """Yield each word in capitals that is no acronym, with its usual spelling.

        A word of two letters, such as "US", counts only beside another one, as in "DO NOT".
        """
        words = [word for word in _WORD.finditer(text) if word[0].isupper() and len(word[0]) > 1]
        usual = {word: self._spelling_unless_acronym(word[0]) for word in words}
        long = [word for word in words if usual[word] and len(word[0]) > 2]
        beside_long = {word.start() - 1 for word in long} | {word.end() + 1 for word in long}
        for word in words:
            if usual[word] and (len(word[0]) > 2 or beside_long.intersection(word.span())):
                yield word, usual[word]

    def _spelling_unless_acronym(self, word: str) -> str:
        """Return the usual spelling of a word in capitals, or "" if it is an acronym."""
        usual = self._usual_spelling(word)
        if usual.isupper() or self._has_own_token(word) or not self.is_word(word):
            return ""
        # A word such as "Error" mostly starts a sentence, yet is no name.
        lower, capitalised = self.vocabulary.encode([usual.lower(), usual])
        return usual.lower() if len(lower) <= len(capitalised) else usual

    def in_usual_case(self, text: str) -> str:
        """Truecase a text that is in all capitals, and capitalise each sentence's first word."""

        def recased(word: re.Match[str]) -> str:
            usual = self._usual_spelling(word[0])
            before = text[max(0, word.start() - _START_CONTEXT) : word.start()]
            capital = usual[0].upper()
            # A model that was trained on lower-cased text has no pieces for capitals.
            if _SENTENCE_START.search(before) and self.vocabulary.piece_id(capital) != UNK:
                return capital + usual[1:]
            return usual

        return _WORD.sub(recased, text)

    def _usual_spelling(self, word: str) -> str:
        """Return the usual spelling of an all-capitals word: "word", "Word" or "WORD"."""
        if word == "I" or word.startswith(("I'", "I’")):
            return word.capitalize()
        lower = word.replace("İ", "i").lower()
        spellings = [lower, word[0] + lower[1:], word]
        encoded = self.vocabulary.encode(spellings)
        shortest = min(encoded, key=len)
        if any(_is_one_token(ids) for ids in encoded):
            # The pieces of a BPE model are numbered from the commonest on, which breaks a tie.
            shortest = min(encoded, key=lambda ids: (len(ids), max(ids)))
        return spellings[encoded.index(shortest)]

    def _has_own_token(self, word: str) -> bool:
        [ids] = self.vocabulary.encode([word])
        return _is_one_token(ids)


def _is_one_token(ids: Sequence[int]) -> bool:
    return len(ids) == 2  # the token and EOS


def in_capitals(text: str, language: str) -> str:
    """Return the text in capitals. In Turkish and Azerbaijani, the letter i keeps its dot."""
    if base_language(language) in ("tr", "az"):
        text = text.replace("i", "İ")
    return text.upper()
