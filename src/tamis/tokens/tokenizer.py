"""Encode text as the ids of SentencePiece pieces and decode it again, with nothing lost."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from sentencepiece import SentencePieceProcessor

# These ids are reserved in every vocabulary.
PAD, UNK, BOS, EOS = range(4)
# Ids are stored in 16 bits.
MAX_VOCAB_SIZE = 2**16
# Given a list, SentencePiece starts threads, which fewer sentences than this do not repay.
MIN_THREADED_SENTENCES = 100
# These are the tokenizer's files in a model folder. The second is in the format of `transformers`.
TOKENIZER = "tokenizer.model"
TOKENIZER_JSON = "tokenizer.json"

# SentencePiece writes a space as U+2581, so a real U+2581 is escaped as a Unicode noncharacter.
SPACE_MARK = "\u2581"
ESCAPED_MARK = "\ufdd0"
# A stand-in is a noncharacter that a model sees in place of a span that it must copy, such as a
# placeholder or a tag. Each is a piece of its own.
VALUES = "\ufdd1\ufdd2\ufdd3\ufdd4"
OPENING_TAGS = "\ufdd5\ufdd6\ufdd7"
CLOSING_TAGS = "\ufdd8\ufdd9\ufdda"
STAND_INS = {"values": VALUES, "tags": OPENING_TAGS + CLOSING_TAGS}


def escape(text: str) -> str:
    """Replace each U+2581, which SentencePiece would decode as a space, by `ESCAPED_MARK`."""
    return text.replace(SPACE_MARK, ESCAPED_MARK)


def domain_piece(domain: str) -> str:
    """Return the control piece that tags a source with a domain. Encoding text never yields it."""
    return f"<domain:{domain}>"


class Tokenizer:
    """A tokenizer wraps a SentencePiece model that serves both languages."""

    default_domain: str | None = None  # for a source that is given no domain

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._pieces = SentencePieceProcessor()
        self._pieces.load_from_serialized_proto(serialized)

    def __len__(self) -> int:
        return int(self._pieces.get_piece_size())

    def encode(self, sentences: Iterable[str]) -> list[list[int]]:
        """Return the ids of each sentence, ending in EOS."""
        escaped = [escape(sentence) for sentence in sentences]
        if len(escaped) < MIN_THREADED_SENTENCES:
            return [self._pieces.encode(sentence, add_eos=True) for sentence in escaped]
        return list(self._pieces.encode(escaped, add_eos=True))

    @property
    def for_targets(self) -> "Tokenizer":
        """Return the tokenizer for targets. It is this one, except in a public Marian model."""
        return self

    def encode_exactly(self, text: str) -> list[int]:
        """Return a text's ids without EOS. The text is not escaped, so it must have no U+2581."""
        return list(self._pieces.encode(text))

    def piece_id(self, piece: str) -> int:
        """Return the id of a piece, or UNK if the vocabulary lacks it."""
        return int(self._pieces.piece_to_id(piece))

    def is_byte(self, piece: int) -> bool:
        """Say whether an id is a byte piece, which spells a character that has no piece."""
        return bool(self._pieces.is_byte(piece))

    def domain_id(self, domain: str) -> int:
        """Return the id of a domain's tag, or UNK if the vocabulary lacks it."""
        return self.piece_id(domain_piece(domain))

    def has_domain(self, domain: str) -> bool:
        """Say whether the vocabulary has a tag for this domain."""
        return self.domain_id(domain) != UNK

    @cached_property
    def stand_ins(self) -> list[int]:
        """Return the ids of the stand-ins, or [] if the tokenizer was fitted without them."""
        ids = map(self.piece_id, "".join(STAND_INS.values()))
        return [piece for piece in ids if piece != UNK]

    def is_trainable(self) -> bool:
        """Say whether Tamis can train with this tokenizer.

        It must have the usual reserved ids, fit 16 bits, and lose no text.
        """
        pieces = self._pieces
        reserved = (pieces.pad_id(), pieces.unk_id(), pieces.bos_id(), pieces.eos_id())
        if reserved != (PAD, UNK, BOS, EOS) or len(self) > MAX_VOCAB_SIZE:
            return False
        # This text would be changed by normalising, by an unknown piece, or by collapsing spaces.
        probe = "Ａ\U0010fffd  b"
        return self.decode(self.encode([probe])[0]) == probe

    @cached_property
    def encodes_word_by_word(self) -> bool:
        """Say whether encoding a text word by word gives the same ids as encoding it whole."""
        both, first, second = self.encode(["a b", "a", "b"])
        spans_words = any(SPACE_MARK in self.piece(number)[1:] for number in range(len(self)))
        return both == first[:-1] + second and not spans_words

    def piece(self, number: int) -> str:
        """Return the piece that has this id, as the vocabulary spells it."""
        return str(self._pieces.id_to_piece(number))

    def tag(self, ids: list[int], domain: str | None) -> list[int]:
        """Return a source's ids with a domain's tag in front.

        If `domain` is None, `default_domain` is used. If that is None too, no tag is added.
        """
        domain = domain or self.default_domain
        return [self.domain_id(domain), *ids] if domain else ids

    def is_text(self, piece: int) -> bool:
        """Say whether an id stands for text, unlike a control piece such as EOS."""
        return not (self._pieces.is_control(piece) or self._pieces.is_unknown(piece))

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text that these ids stand for."""
        return str(self._pieces.decode(list(ids))).replace(ESCAPED_MARK, SPACE_MARK)
