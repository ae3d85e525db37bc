"""Text to piece ids and back, with nothing lost."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from sentencepiece import SentencePieceProcessor

PAD, UNK, BOS, EOS = range(4)
# In a model's folder. The second is the format of `transformers`.
TOKENIZER, TOKENIZER_JSON = "tokenizer.model", "tokenizer.json"

# SentencePiece writes a space as U+2581, so a real one travels as a Unicode noncharacter.
SPACE_MARK = "\u2581"
ESCAPED_MARK = "\ufdd0"
# So do the stand-ins for spans that a translation must keep. Each is a piece.
VALUES, OPENING_TAGS, CLOSING_TAGS = (
    "\ufdd1\ufdd2\ufdd3\ufdd4",
    "\ufdd5\ufdd6\ufdd7",
    "\ufdd8\ufdd9\ufdda",
)
STAND_INS = {"values": VALUES, "tags": OPENING_TAGS + CLOSING_TAGS}


def escape(text: str) -> str:
    return text.replace(SPACE_MARK, ESCAPED_MARK)


def domain_piece(domain: str) -> str:
    """A control piece, which no text is ever encoded as."""
    return f"<domain:{domain}>"


class Tokenizer:
    default_domain: str | None = None  # the tag of a source that is given none

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._pieces = SentencePieceProcessor()
        self._pieces.load_from_serialized_proto(serialized)

    def __len__(self) -> int:
        return int(self._pieces.get_piece_size())

    def encode(self, sentences: Iterable[str]) -> list[list[int]]:
        """The ids of each sentence, ending in EOS."""
        escaped = [escape(sentence) for sentence in sentences]
        if len(escaped) == 1:  # for a list, it would start threads
            return [self._pieces.encode(escaped[0], add_eos=True)]
        return list(self._pieces.encode(escaped, add_eos=True))

    @property
    def for_targets(self) -> "Tokenizer":
        """An imported model cuts the two languages differently."""
        return self

    def encode_exactly(self, text: str) -> list[int]:
        """With no EOS. The text must not hold SPACE_MARK."""
        return list(self._pieces.encode(text))

    def piece_id(self, piece: str) -> int:
        return int(self._pieces.piece_to_id(piece))

    def is_byte(self, piece: int) -> bool:
        return bool(self._pieces.is_byte(piece))

    def domain_id(self, domain: str) -> int:
        return self.piece_id(domain_piece(domain))

    def has_domain(self, domain: str) -> bool:
        return self.domain_id(domain) != UNK

    @cached_property
    def stand_ins(self) -> list[int]:
        """None in a tokenizer that was fitted before there were any."""
        ids = map(self.piece_id, "".join(STAND_INS.values()))
        return [piece for piece in ids if piece != UNK]

    def is_like_ours(self) -> bool:
        """Whether it has the reserved ids, fits 16 bits, and loses no text."""
        pieces, odd = self._pieces, "Ａ\U0010fffd  b"
        reserved = (pieces.pad_id(), pieces.unk_id(), pieces.bos_id(), pieces.eos_id())
        fits = reserved == (PAD, UNK, BOS, EOS) and len(self) <= 2**16
        return fits and self.decode(self.encode([odd])[0]) == odd

    @cached_property
    def goes_by_words(self) -> bool:
        """Whether a text's pieces are those of its words, one after the other."""
        both, first, second = self.encode(["a b", "a", "b"])
        spans_words = any(SPACE_MARK in self.piece(number)[1:] for number in range(len(self)))
        return both == first[:-1] + second and not spans_words

    def piece(self, number: int) -> str:
        return str(self._pieces.id_to_piece(number))

    def tag(self, ids: list[int], domain: str | None) -> list[int]:
        """A source starts with its domain, if it has one."""
        domain = domain or self.default_domain
        return [self.domain_id(domain), *ids] if domain else ids

    def is_text(self, piece: int) -> bool:
        return not (self._pieces.is_control(piece) or self._pieces.is_unknown(piece))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._pieces.decode(list(ids))).replace(ESCAPED_MARK, SPACE_MARK)
