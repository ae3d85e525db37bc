"""Read the tokenizer of a public Marian model: two SentencePiece models and one vocabulary.

Its pieces are renumbered, so that PAD, UNK, BOS and EOS have the same ids as in every Tamis model.
The three files are stored as one zip file, which is called a *bundle* here.
"""

import copy
import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile, ZipInfo, is_zipfile

from sentencepiece import SentencePieceProcessor

from tamis.common.files import read_json
from tamis.errors import UserError
from tamis.tokens.tokenizer import BOS, EOS, MAX_VOCAB_SIZE, PAD, SPACE_MARK, UNK, Tokenizer

VOCABULARY = "vocab.json"
SOURCE_PIECES = "source.spm"
TARGET_PIECES = "target.spm"
FILES = (VOCABULARY, SOURCE_PIECES, TARGET_PIECES)
# These are Marian's names for the reserved ids. Marian starts a translation with `<pad>`, so that
# piece serves as BOS.
RESERVED = {PAD: "<unused>", UNK: "<unk>", BOS: "<pad>", EOS: "</s>"}
# A multilingual model is told the target language by a piece such as `>>fra<<` before the source.
LANGUAGE_PIECE = re.compile(r">>(.+)<<")
# In a bundle, this file names the default target language.
TARGET_LANGUAGE = "target-language.txt"
# Older models were trained on ASCII punctuation, and have no pieces for typographic quotes and
# dashes. Each key replaces the characters of its value.
PLAIN_SIGNS = {"'": "‘’‚‛′ʼ‹›", '"': "“”„‟″«»", "-": "‐‑‒–—―−", "...": "…"}


def bundled(folder: Path, tgt: str) -> bytes:
    """Return a Marian tokenizer's three files as one zip file, which serves as tokenizer.model.

    If the model has several target languages, the zip file also records the model's code for `tgt`
    as the default language.
    """
    from tamis.text.language_labels import closest_label

    languages = _languages_among(read_json(folder / VOCABULARY))
    chosen = languages[0] if len(languages) == 1 else closest_label(tgt, languages)
    stream = BytesIO()
    with ZipFile(stream, "w") as archive:
        for name in FILES:
            archive.writestr(ZipInfo(name), (folder / name).read_bytes())
        if languages:
            archive.writestr(ZipInfo(TARGET_LANGUAGE), chosen or "")
    return stream.getvalue()


def _languages_among(pieces: Iterable[str]) -> list[str]:
    """Return the sorted language codes of the pieces that have the form `>>fra<<`."""
    matches = (LANGUAGE_PIECE.fullmatch(piece) for piece in pieces)
    return sorted(match[1] for match in matches if match)


def load_tokenizer(serialized: bytes) -> Tokenizer:
    """Return the tokenizer in a tokenizer.model, which is a SentencePiece model or a bundle."""
    if serialized.startswith(b"PK") and is_zipfile(BytesIO(serialized)):
        return ImportedTokenizer(serialized)
    return Tokenizer(serialized)


class ImportedTokenizer(Tokenizer):
    """This is a Marian model's tokenizer, read from a bundle.

    It treats the model's target languages as domains, since both are chosen by a tag before the
    source.
    """

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        with ZipFile(BytesIO(serialized)) as archive:
            # These are the ids that the pieces have in the public model.
            self.their_ids: dict[str, int] = json.loads(archive.read(VOCABULARY))
            self._pieces = SentencePieceProcessor(model_proto=archive.read(SOURCE_PIECES))
            self._target_pieces = SentencePieceProcessor(model_proto=archive.read(TARGET_PIECES))
            self.needs_tag = TARGET_LANGUAGE in archive.namelist()
            if self.needs_tag:
                self.default_domain = archive.read(TARGET_LANGUAGE).decode() or None

        known_characters = set("".join(self.their_ids))
        self._plain_signs = {
            ord(sign): plain
            for plain, signs in PLAIN_SIGNS.items()
            for sign in signs
            if sign not in known_characters
        }

        # The reserved pieces come first, and the others keep their order.
        other_pieces = self.their_ids.keys() - RESERVED.values()
        self._names = [
            *RESERVED.values(),
            *sorted(other_pieces, key=lambda piece: self.their_ids[piece]),
        ]
        self._ids = {piece: number for number, piece in enumerate(self._names)}

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def for_targets(self) -> Tokenizer:
        tokenizer = copy.copy(self)
        tokenizer._pieces = self._target_pieces
        return tokenizer

    @property
    def domains(self) -> list[str]:
        """Return the codes of the target languages that the vocabulary has a piece for."""
        return _languages_among(self._names)

    def tag(self, ids: list[int], domain: str | None) -> list[int]:
        if self.needs_tag and not (domain or self.default_domain):
            raise UserError(
                "This model translates into several languages, and must be told which. "
                f"Choose one with --domain: {', '.join(self.domains)}."
            )
        return super().tag(ids, domain)

    def encode(self, sentences: Iterable[str]) -> list[list[int]]:
        plain = [sentence.translate(self._plain_signs) for sentence in sentences]
        segmented = self._pieces.encode(plain, out_type=str)
        return [[*map(self.piece_id, pieces), EOS] for pieces in segmented]

    def piece_id(self, piece: str) -> int:
        return self._ids.get(piece, UNK)

    def domain_id(self, domain: str) -> int:
        return self.piece_id(f">>{domain}<<")

    def is_byte(self, piece: int) -> bool:
        return piece == UNK  # Marian has no byte fallback, and writes UNK instead.

    def is_trainable(self) -> bool:
        return len(self) <= MAX_VOCAB_SIZE

    @cached_property
    def encodes_word_by_word(self) -> bool:
        return False

    def piece(self, number: int) -> str:
        return self._names[number]

    def is_text(self, piece: int) -> bool:
        return piece not in (PAD, BOS, EOS)

    def decode(self, ids: Sequence[int]) -> str:
        pieces = [self._names[number] for number in ids if number > EOS]
        return str(self._target_pieces.decode_pieces(pieces)).replace(SPACE_MARK, " ").strip()
