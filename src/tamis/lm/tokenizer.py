"""These tokenizers are for running text, in which a line end is a character like any other."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from tamis.tokens.arrays import Indices
from tamis.tokens.tokenizer import EOS, SPACE_MARK, TOKENIZER, TOKENIZER_JSON, Tokenizer

GPT2_END = "<|endoftext|>"
# This matches a space that follows a visible character. Neither tokenizer has a token that crosses
# the start of such a space, so a text can safely be cut there.
CUT = re.compile(r"(?<=\S) ")
# Token ids are stored in 16 bits.
MAX_VOCAB_SIZE = 2**16
# SentencePiece and GPT-2's tokenizer encode a long text in chunks of about this many characters.
PIECES_PART_CHARACTERS = 20_000
GPT2_PART_CHARACTERS = 100_000


class TextTokenizer(Protocol):
    """A text tokenizer turns any text into tokens whose bytes spell that text exactly."""

    FILE: str  # the name of its file in a model's folder
    serialized: bytes  # the content of that file
    end: int  # the token that stands before and after each document

    @property
    def token_bytes(self) -> list[bytes]:
        """Return the bytes that each token spells. They are empty for special tokens."""

    def encode(self, text: str) -> Indices:
        """Return the token ids of a text, without an end token."""


def in_parts(text: str, size: int) -> Iterator[str]:
    """Yield a text in parts of `size` to twice `size` characters. The last may be shorter.

    The parts are cut between words where that is possible.
    """
    start = 0
    while start < len(text):
        cut = CUT.search(text, start + size, start + 2 * size)
        end = cut.start() if cut else start + 2 * size
        yield text[start:end]
        start = end


class Pieces:
    """This is the SentencePiece tokenizer that Tamis fits for its own language models."""

    FILE = TOKENIZER

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self.end = EOS
        self._pieces = Tokenizer(serialized)

    @cached_property
    def token_bytes(self) -> list[bytes]:
        """Return the bytes that each token spells. They are empty for special tokens."""
        return [self._bytes_of(token) for token in range(len(self._pieces))]

    def encode(self, text: str) -> Indices:
        """Return the token ids of a text, without an end token."""
        return np.fromiter(self._tokens(text), np.int64)

    def _bytes_of(self, token: int) -> bytes:
        piece = self._pieces.piece(token)
        if self._pieces.is_byte(token):
            return bytes.fromhex(piece[3:5])  # Such a piece is written like <0x0A>.
        if self._pieces.is_text(token):
            return piece.replace(SPACE_MARK, " ").encode()
        return b""

    def _tokens(self, text: str) -> Iterator[int]:
        # SentencePiece would read a literal "▁" in the text as a space, so "▁" is encoded as bytes.
        mark_tokens = [self._pieces.piece_id(f"<0x{byte:02X}>") for byte in SPACE_MARK.encode()]
        for number, stretch in enumerate(text.split(SPACE_MARK)):
            if number > 0:
                yield from mark_tokens
            for part in in_parts(stretch, PIECES_PART_CHARACTERS):
                yield from self._pieces.encode_exactly(part)


class Gpt2Bytes:
    """This is GPT-2's byte-level BPE tokenizer, read from a tokenizer.json."""

    FILE = TOKENIZER_JSON

    def __init__(self, serialized: bytes) -> None:
        import tokenizers

        try:
            self._tokenizer = tokenizers.Tokenizer.from_buffer(serialized)
        except Exception as error:  # The library raises no narrower class.
            raise ValueError from error
        # Otherwise a text that mentions the end token would be taken to end there.
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.serialized = serialized
        self.end = self._tokenizer.get_vocab()[GPT2_END]

    @cached_property
    def token_bytes(self) -> list[bytes]:
        """Return the bytes that each token spells. They are empty for the end token."""
        # GPT-2 spells a visible byte as itself, and the others with the letters from U+0100 on.
        visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
        others = sorted(set(range(256)) - set(visible))
        to_latin = {256 + place: byte for place, byte in enumerate(others)}
        ids_by_piece = self._tokenizer.get_vocab()
        return [
            b"" if piece == GPT2_END else piece.translate(to_latin).encode("latin-1")
            for piece in sorted(ids_by_piece, key=lambda piece: ids_by_piece[piece])
        ]

    def encode(self, text: str) -> Indices:
        """Return the token ids of a text, without an end token."""
        return np.fromiter(self._tokens(text), np.int64)

    def _tokens(self, text: str) -> Iterator[int]:
        for part in in_parts(text, GPT2_PART_CHARACTERS):
            yield from self._tokenizer.encode(part, add_special_tokens=False).ids


def loses_nothing(tokenizer: TextTokenizer) -> bool:
    """Say whether a tokenizer's tokens spell a text exactly, and their ids fit in 16 bits."""
    # A tokenizer that normalises would change this wide letter, rare character or spacing.
    probe = "Ａa\U0010fffd  b\n"
    token_bytes = tokenizer.token_bytes
    is_exact = b"".join(token_bytes[token] for token in tokenizer.encode(probe)) == probe.encode()
    return is_exact and len(token_bytes) <= MAX_VOCAB_SIZE and not token_bytes[tokenizer.end]


def tokenizer_path(folder: Path) -> Path:
    """Return the path of a folder's tokenizer: SentencePiece's file, or else GPT-2's.

    If a folder has both, its tokenizer.json is only a conversion for `transformers`.
    """
    pieces_file = folder / Pieces.FILE
    gpt2_file = folder / Gpt2Bytes.FILE
    if not pieces_file.exists() and gpt2_file.exists():
        return gpt2_file
    return pieces_file


def read_tokenizer(path: Path) -> TextTokenizer:
    """Load a tokenizer from its file, whose name tells its kind."""
    if path.name == Gpt2Bytes.FILE:
        return Gpt2Bytes(path.read_bytes())
    return Pieces(path.read_bytes())


def write_tokenizer(tokenizer: TextTokenizer, folder: Path) -> None:
    """Write a tokenizer's file into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / tokenizer.FILE).write_bytes(tokenizer.serialized)
