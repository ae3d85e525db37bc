"""This is what the preparation of text needs to know about a model's tokenizer."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from tamis.tokens.tokenizer import EOS


class Vocabulary(Protocol):
    """A vocabulary says how long a text is for a model, and which words the model knows well."""

    @property
    def stand_ins(self) -> Sequence[int]:
        """These are the ids of the pieces that stand in for spans, if there are any."""

    def encode(self, sentences: Iterable[str]) -> list[list[int]]:
        """Return the ids of each sentence, ending in EOS. Commoner pieces have lower ids."""

    def piece_id(self, piece: str) -> int:
        """Return the id of a piece, or UNK if there is no such piece."""

    def is_byte(self, piece: int) -> bool:
        """Say whether an id is a byte piece, which spells a character that has no piece."""


class CharacterVocabulary:
    """This is the vocabulary of a model that gives no tokenizer. Each character is one piece."""

    stand_ins: Sequence[int] = ()

    def encode(self, sentences: Iterable[str]) -> list[list[int]]:
        return [[*map(self.piece_id, sentence), EOS] for sentence in sentences]

    def piece_id(self, piece: str) -> int:
        return EOS + 1 + ord(piece[0])  # the ids up to EOS are reserved

    def is_byte(self, piece: int) -> bool:
        return False
