"""Say which characters a model has learned. A word with any other is copied, not translated."""

from functools import cache

import regex

from tamis.text.prose import Alphabet
from tamis.tokens.tokenizer import UNK
from tamis.translation.vocabulary import Vocabulary

# These scripts have thousands of characters, so a vocabulary always lacks the rare ones.
_LARGE_SCRIPTS = regex.compile(r"[\p{Han}\p{Hangul}\p{Ethiopic}]")


def learned_alphabet(vocabulary: Vocabulary, src: str) -> Alphabet:
    """Return the characters that have a piece of their own, in upper or in lower case.

    A to Z count as one letter, since a small corpus may lack one of them by chance. A rare
    character of a large script counts too, if the source language uses that script.
    """

    @cache
    def is_learned(character: str) -> bool:
        if character.isascii() and character.isalpha():
            character = "e"
        spellings = {character, character.lower(), character.upper()}
        if any(vocabulary.piece_id(spelling) != UNK for spelling in spellings):
            return True
        if not _LARGE_SCRIPTS.match(character):
            return False
        from tamis.text.scripts import alphabet_of

        return alphabet_of(src)(character)

    return is_learned
