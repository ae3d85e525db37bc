"""Differences in how text is written that must not change its translation."""

import re
import unicodedata
from dataclasses import dataclass

from tamis.text.languages import base_language
from tamis.tokens.tokenizer import UNK
from tamis.translation.vocabulary import Vocabulary

ZERO_WIDTH = "\xad\u200b\u200e\u200f\u2060\ufeff"
JOINERS = "\u200c\u200d"
# Joiners are a part of Arabic and Indic spelling, and of emoji.
_IDLE = re.compile(
    f"[{ZERO_WIDTH}]|(?<![\u0600-\u109f\u1780-\u17ff\u2300-\u2bff\ufe0f\U0001f000-\U0001faff])[{JOINERS}]"
)
# Any text that this module changes has one of these. Python and Polars read it alike.
MIGHT_BE_RESPELLED = f"[{ZERO_WIDTH}{JOINERS}\u0300-\u036f\u0900-\u11ff\u3099\u309a]"
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_SENTENCE_START = re.compile(r"""(?:^|[.!?]\s)[\s"'“«(¿¡*-]*$""")


def normalised(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", _IDLE.sub("", text))


@dataclass(frozen=True)
class Capitals:
    """A word's usual case is the one that the tokenizer spells best, since it saw that most."""

    tokenizer: Vocabulary

    def are_all(self, text: str) -> bool:
        """An acronym alone is not a line in capitals."""
        if not text.isupper():
            return False
        words = _WORD.findall(text)
        if len(words) == 1 and len(words[0]) <= 4:
            usual = self._usual(words[0])
            return not usual.isupper() and len(self.tokenizer.encode([usual])[0]) == 2
        return any(len(word) > 1 and not self._usual(word).isupper() for word in words)

    def is_common(self, word: str) -> bool:
        """And so no name."""
        usual = self._usual(word.upper())
        return usual.islower() and len(self.tokenizer.encode([usual])[0]) == 2

    def as_usual(self, text: str) -> str:
        def recased(word: re.Match[str]) -> str:
            usual = self._usual(word[0])
            starts = _SENTENCE_START.search(text[max(0, word.start() - 8) : word.start()])
            # A model of text in lower case knows no capital.
            is_known = self.tokenizer.piece_id(usual[0].upper()) != UNK
            return usual[0].upper() + usual[1:] if starts and is_known else usual

        return _WORD.sub(recased, text)

    def _usual(self, word: str) -> str:
        if word == "I" or word.startswith(("I'", "I’")):
            return word.capitalize()
        lower = word.replace("İ", "i").lower()
        forms = [lower, word[0] + lower[1:], word]
        # The pieces of a BPE model are numbered from the commonest on.
        costs = [(len(ids), max(ids)) for ids in self.tokenizer.encode(forms)]
        is_known = [pieces == 2 for pieces, _ in costs]
        if any(is_known):
            return forms[costs.index(min(costs))]
        return forms[min(range(3), key=lambda n: costs[n][0])]


def in_capitals(text: str, language: str) -> str:
    return (text.replace("i", "İ") if base_language(language) in ("tr", "az") else text).upper()
