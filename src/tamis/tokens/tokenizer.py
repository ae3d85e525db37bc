"""Text to piece ids and back, with nothing lost."""

from collections.abc import Iterable, Sequence

from sentencepiece import SentencePieceProcessor

PAD, UNK, BOS, EOS = range(4)

# SentencePiece writes a space as U+2581, so a real one travels as a Unicode noncharacter.
SPACE_MARK = "\u2581"
STAND_IN = "\ufdd0"


def escape(text: str) -> str:
    return text.replace(SPACE_MARK, STAND_IN)


class Tokenizer:
    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._pieces = SentencePieceProcessor()
        self._pieces.load_from_serialized_proto(serialized)

    def __len__(self) -> int:
        return int(self._pieces.get_piece_size())

    def encode(self, sentences: Iterable[str]) -> list[list[int]]:
        """The ids of each sentence, ending in EOS."""
        escaped = [escape(sentence) for sentence in sentences]
        return list(self._pieces.encode(escaped, add_eos=True))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._pieces.decode(list(ids))).replace(STAND_IN, SPACE_MARK)
