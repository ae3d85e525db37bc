"""Tokenizers for running text, in which a line end is a character like any other."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from tamis.tokens.arrays import Indices
from tamis.tokens.tokenizer import EOS, SPACE_MARK, TOKENIZER, TOKENIZER_JSON, Tokenizer

GPT2_END = "<|endoftext|>"
# No token of either kind spans the place before a space that follows a visible character.
CUT = re.compile(r"(?<=\S) ")


class TextTokenizer(Protocol):
    FILE: str
    serialized: bytes
    end: int  # stands before and after each document

    @property
    def token_bytes(self) -> list[bytes]:
        """The text of each token. It is empty for those that are no text."""

    def encode(self, text: str) -> Indices: ...


def in_parts(text: str, size: int) -> Iterator[str]:
    """Parts of `size` to twice that, cut between words if the text has any."""
    start = 0
    while start < len(text):
        cut = CUT.search(text, start + size, start + 2 * size)
        end = cut.start() if cut else start + 2 * size
        yield text[start:end]
        start = end


class Pieces:
    """Our own, by SentencePiece."""

    FILE = TOKENIZER

    def __init__(self, serialized: bytes) -> None:
        self.serialized, self.end = serialized, EOS
        self._pieces = Tokenizer(serialized)

    @cached_property
    def token_bytes(self) -> list[bytes]:
        def text_of(number: int) -> bytes:
            piece = self._pieces.piece(number)
            if self._pieces.is_byte(number):
                return bytes.fromhex(piece[3:5])  # <0x0A>
            return piece.replace(SPACE_MARK, " ").encode() if self._pieces.is_text(number) else b""

        return list(map(text_of, range(len(self._pieces))))

    def encode(self, text: str) -> Indices:
        return np.fromiter(self._tokens(text), np.int64)

    def _tokens(self, text: str) -> Iterator[int]:
        # SentencePiece would take its own mark for a space, so that is spelled in bytes.
        mark = [self._pieces.piece_id(f"<0x{byte:02X}>") for byte in SPACE_MARK.encode()]
        for number, stretch in enumerate(text.split(SPACE_MARK)):
            yield from mark if number else ()
            for part in in_parts(stretch, 20_000):
                yield from self._pieces.encode_exactly(part)


class Gpt2Bytes:
    FILE = TOKENIZER_JSON

    def __init__(self, serialized: bytes) -> None:
        import tokenizers

        try:
            self._tokenizer = tokenizers.Tokenizer.from_buffer(serialized)
        except Exception as error:  # the library raises no narrower class
            raise ValueError from error
        self._tokenizer.encode_special_tokens = True  # or a text could spell out its own end
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.serialized, self.end = serialized, self._tokenizer.get_vocab()[GPT2_END]

    @cached_property
    def token_bytes(self) -> list[bytes]:
        # GPT-2 spells a visible byte as itself, and the others with the letters from U+0100 on.
        visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
        others = sorted(set(range(256)) - set(visible))
        to_latin = {256 + place: byte for place, byte in enumerate(others)}
        numbers = self._tokenizer.get_vocab()
        names = sorted(numbers, key=numbers.__getitem__)
        pieces = ("" if piece == GPT2_END else piece for piece in names)
        return [piece.translate(to_latin).encode("latin-1") for piece in pieces]

    def encode(self, text: str) -> Indices:
        encode = self._tokenizer.encode
        parts = (encode(part, add_special_tokens=False).ids for part in in_parts(text, 100_000))
        return np.fromiter((token for part in parts for token in part), np.int64)


def loses_nothing(tokenizer: TextTokenizer) -> bool:
    """Whether its tokens spell a text exactly, and fit 16 bits."""
    odd, spelled = "Ａa\U0010fffd  b\n", tokenizer.token_bytes
    is_exact = b"".join(spelled[token] for token in tokenizer.encode(odd)) == odd.encode()
    return is_exact and len(spelled) <= 2**16 and not spelled[tokenizer.end]


def tokenizer_path(folder: Path) -> Path:
    """A folder with both has the second only for `transformers`."""
    paths = [folder / Pieces.FILE, folder / Gpt2Bytes.FILE]
    return next(filter(Path.exists, paths), paths[0])


def read_tokenizer(path: Path) -> TextTokenizer:
    return (Gpt2Bytes if path.name == Gpt2Bytes.FILE else Pieces)(path.read_bytes())


def write_tokenizer(tokenizer: TextTokenizer, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / tokenizer.FILE).write_bytes(tokenizer.serialized)
