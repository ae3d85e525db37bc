"""This is a model's lexicon as its file stores it, with the ways in which it reads words.

Whole words are stored as hashes, so that a shared model does not list the names in its corpus.
"""

import json
import re
import unicodedata
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import regex

from tamis.errors import refuse_newer
from tamis.models.folder import LEXICON
from tamis.text.accelerators import without_accelerator
from tamis.text.finding import without_spans
from tamis.text.languages import UNSPACED_LETTERS
from tamis.translation.inference.spelling import normalised

FORMAT_VERSION = 1
# A word's stem is its first letters.
STEM_LETTERS = 5
# A word is a run of letters, or one character of a script without spaces.
_WORD = regex.compile(
    rf"[[\p{{L}}\p{{M}}]--[{UNSPACED_LETTERS}]]+|[\p{{L}}&&[{UNSPACED_LETTERS}]]", regex.VERSION1
)
_ACCENT = re.compile("[\u0300-\u036f]")


def prose_of(text: str) -> str:
    """Return a text without its spans. A word with an accelerator, such as "Fi&chier", stays."""
    label, _ = without_accelerator(normalised(text), is_word=lambda _: False)
    return without_spans(label)


def prose_words(text: str) -> list[str]:
    """Return the words of a text's prose, as they are written."""
    return words_in(prose_of(text))


def words_in(prose: str) -> list[str]:
    """Return the words of a text that has no spans."""
    return _WORD.findall(prose)


def folded(word: str) -> str:
    """Return a word in the one form that it has in lower case and in capitals, even in Turkish."""
    return word.replace("İ", "i").replace("ı", "i").casefold()


def word_hash(word: str) -> int:
    """Return the number by which a lexicon knows a word, whatever its case."""
    return zlib.crc32(folded(word).encode())


def bare(text: str) -> str:
    """Return a text without case and accents."""
    without_accents = _ACCENT.sub("", unicodedata.normalize("NFD", folded(text)))
    return unicodedata.normalize("NFC", without_accents)


@lru_cache(2**16)
def stem_of(word: str) -> str:
    """Return a word's first letters without case and accents, which its inflections share."""
    return bare(word)[:STEM_LETTERS]


class Entry(NamedTuple):
    """An entry has the usual translations of a source stem, and how reliably one is used."""

    translations: tuple[str, ...]  # target stems
    pairs: int  # the training pairs whose source has the stem
    misses: int  # those of them whose target has none of the translations, nor the stem itself
    chance: float  # the share of all targets that have one of the translations


@dataclass(frozen=True)
class Lexicon:
    """A lexicon has the words of a model's targets, and what becomes of its sources' words."""

    # These are the hashes of the targets' words. If the model has learned from other targets too,
    # such as those of a public model, `has_all_words` is false.
    target_words: frozenset[int]
    has_all_words: bool
    # These are the hashes of the source words that real translations seldom keep as they are.
    seldom_kept: frozenset[int]
    entries: Mapping[str, Entry]  # by source stem
    # These warnings are not given, since too many real translations would get them.
    silenced: tuple[str, ...] = ()

    def knows(self, word: str) -> bool:
        """Say whether a training target has this word."""
        return word_hash(word) in self.target_words

    def serialized(self) -> bytes:
        """Return the content of the lexicon's file. Equal lexicons give the same bytes."""
        fields = {
            "format_version": FORMAT_VERSION,
            "silenced": self.silenced,
            "has_all_words": self.has_all_words,
            "target_words": sorted(self.target_words),
            "seldom_kept": sorted(self.seldom_kept),
            "entries": dict(sorted(self.entries.items())),
        }
        return f"{json.dumps(fields, ensure_ascii=False, separators=(',', ':'))}\n".encode()

    @classmethod
    def parse(cls, serialized: bytes) -> Self:
        """Return the lexicon in the content of a file, whose checksum has been verified."""
        fields = json.loads(serialized)
        refuse_newer(f"The model's {LEXICON}", fields["format_version"], FORMAT_VERSION)
        entries = {
            stem: Entry(tuple(translations), *figures)
            for stem, (translations, *figures) in fields["entries"].items()
        }
        return cls(
            target_words=frozenset(fields["target_words"]),
            has_all_words=fields["has_all_words"],
            seldom_kept=frozenset(fields["seldom_kept"]),
            entries=entries,
            silenced=tuple(fields["silenced"]),
        )
