"""Spell the phrases that a steered search must write, in a tokenizer's pieces."""

import re

import numpy as np

from tamis.decoding.steering import Phrase, Spelling, WordEdges
from tamis.text.languages import UNSPACED_LETTERS
from tamis.tokens.tokenizer import SPACE_MARK, UNK, VALUES, Tokenizer

_SPACED_LETTER = re.compile(rf"[^\W{UNSPACED_LETTERS}]")


def word_edges(tokenizer: Tokenizer) -> WordEdges:
    """Return which pieces start, and which end, with a letter or a digit that needs a space."""
    pieces = [tokenizer.piece(number) for number in range(len(tokenizer))]
    starts = [bool(_SPACED_LETTER.match(piece[0])) for piece in pieces]
    ends = [bool(_SPACED_LETTER.match(piece[-1])) for piece in pieces]
    spaced = [piece.startswith(SPACE_MARK) for piece in pieces]
    return WordEdges(np.array(starts), np.array(ends), np.array(spaced))


def spelled(text: str, tokenizer: Tokenizer) -> Phrase:
    """Return the ways to write a text: after a space, without one, and as a sentence's first word.

    There is none if the tokenizer lacks one of its characters.
    """
    # A character that merges with nothing is put in front, to get the pieces without a space.
    apart = VALUES[0]
    spaced, capitalised, attached, prefix = (
        tuple(ids[:-1])
        for ids in tokenizer.encode([text, text[0].upper() + text[1:], apart + text, apart])
    )
    ends_a_word = bool(_SPACED_LETTER.match(text[-1]))
    spellings = [Spelling(spaced, ends_a_word=ends_a_word)]
    if attached[: len(prefix)] == prefix and attached[len(prefix) :] != spaced:
        starts_a_word = bool(_SPACED_LETTER.match(text[0]))
        spellings.append(Spelling(attached[len(prefix) :], starts_a_word, ends_a_word))
    if text.islower() and capitalised != spaced:
        spellings.append(Spelling(capitalised, ends_a_word=ends_a_word, is_first=True))
    return tuple(spelling for spelling in spellings if spelling.ids and UNK not in spelling.ids)
