"""Replace, count and hash the characters of many texts, several times as fast as a regex would.

The caller says what happens to one character, as a Polars expression. That expression is evaluated
once for every code point, and a Numba kernel applies the resulting table to the texts' bytes.
"""

import math
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

# A change maps an expression of strings to another one.
Change = Callable[[pl.Expr], pl.Expr]

# This maps the highest byte in a UTF-8 text to a bound on its code points: with no byte above 0xDF,
# all are below 0x800. Most texts therefore need only a small table.
CODE_POINTS_BELOW = {0xDF: 0x800, 0xE2: 0x3000, 0xEF: 0x10000, 0xF0: 0x40000, 0xFF: 0x110000}
# These code points are not characters, and cannot be decoded.
SURROGATES = slice(0xD800, 0xE000)
# The kernel `count` adds up three counters of this size in one 64-bit integer.
BITS_PER_COUNT = 21
# The hash table of needles is kept sparse, so that most look-ups find an empty bucket.
BUCKETS_PER_NEEDLE = 16


class _Replacements(NamedTuple):
    """In this table, the code point `c` is replaced by `utf8[starts[c] : starts[c + 1]]`."""

    utf8: NDArray[np.uint8]
    starts: NDArray[np.int32]
    growth: int  # the largest factor by which a replacement multiplies the number of bytes


def each_changed(text: pl.Expr, change: Change) -> pl.Expr:
    """Apply `change` to each character on its own, and join the results, which may be empty."""

    def change_batch(texts: pl.Series) -> pl.Series:
        from tamis.text.kernels.characters import replace

        utf8, starts = _bytes_and_offsets(texts)
        table = _replacements(change, _code_point_bound(utf8))
        new_utf8 = np.empty(len(utf8) * table.growth + 1, np.uint8)
        new_starts = np.zeros(len(starts), np.int64)
        replace(utf8, starts, table.utf8, table.starts, new_utf8, new_starts)
        written = new_utf8[: new_starts[-1]].copy()
        buffers = pa.py_buffer(new_starts), pa.py_buffer(written)
        return pl.Series(pa.LargeStringArray.from_buffers(len(texts), *buffers))

    return text.map_batches(change_batch, pl.String, is_elementwise=True)


def count_matching_characters(texts: pl.Series, patterns: tuple[str, ...]) -> NDArray[np.uint32]:
    """Count each text's characters that match each of up to three patterns: [texts, patterns]."""
    from tamis.text.kernels.characters import count

    utf8, starts = _bytes_and_offsets(texts)
    counts = np.empty((len(texts), len(patterns)), np.uint32)
    count(utf8, starts, _packed_matches(patterns, _code_point_bound(utf8)), counts)
    return counts


def word_hashes(
    texts: pl.Series,
    kinds: Mapping[str, int],
    fold: Change,
    hashed_letters: int,
    max_words: int,
    hash_range: int,
    distinct: bool = True,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the hashes of all texts' words in one array, and the offset of each text in it.

    `kinds` maps a character pattern to a length. A word is a run of characters that match one
    pattern, cut at that length. Only a text's first `max_words` words are read.

    `fold` normalises a character, for example to lower case. A word's first `hashed_letters`
    letters are normalised and hashed to a number below `hash_range`, which must be a power of 2.
    With `distinct`, a text gives each hash only once.
    """
    from tamis.text.kernels.characters import hash_words

    utf8, starts = _bytes_and_offsets(texts)
    character_kinds, character_hashes = _word_tables(tuple(kinds), fold, _code_point_bound(utf8))
    max_lengths = np.array([0, *kinds.values()])  # Kind 0 is for characters between words.
    last_seen = np.zeros(hash_range, np.int32)
    hashes = np.empty(min(len(utf8), max_words * len(texts)) + 1, np.int32)
    hash_starts = np.zeros(len(starts), np.int32)
    hash_words(
        utf8,
        starts,
        character_kinds,
        character_hashes,
        max_lengths,
        hashed_letters,
        max_words,
        distinct,
        last_seen,
        hashes,
        hash_starts,
    )
    return hashes[: hash_starts[-1]].copy(), hash_starts


def containment(
    needles: pl.Series, haystacks: pl.Series, shortest: int, most_ratio: float = math.inf
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Return how many haystacks contain each needle, and whether each haystack contains any.

    A needle counts only if it has at least `shortest` bytes, and only in a haystack that is at
    most `most_ratio` times as long as the needle.
    """
    from tamis.text.kernels.substrings import BASE, mark_contained

    buffers = _bytes_and_offsets(needles), _bytes_and_offsets(haystacks)
    longest = max(shortest, *(np.diff(starts).max(initial=0) for _, starts in buffers))

    # The kernel cannot allocate, so its working memory is made here.
    powers = np.cumprod(np.r_[np.uint64(1), np.full(longest, BASE)])
    prefix_hashes = np.zeros_like(powers)
    bucket_count = 2 ** (BUCKETS_PER_NEEDLE * len(needles)).bit_length()
    first_in_bucket = np.full(bucket_count, -1, np.int32)
    next_in_bucket = np.empty(len(needles), np.int32)
    needle_hashes = np.empty(len(needles), np.uint64)
    last_haystack = np.full(len(needles), -1)
    scratch = powers, prefix_hashes, first_in_bucket, next_in_bucket, needle_hashes, last_haystack

    haystack_counts = np.zeros(len(needles), np.int32)
    has_needle = np.zeros(len(haystacks), bool)
    mark_contained(*buffers, shortest, float(most_ratio), scratch, (haystack_counts, has_needle))
    return haystack_counts, has_needle


def checksums(texts: pl.Series) -> NDArray[np.int64]:
    """Return each text's CRC-32. Unlike Polars' own hash, it is the same in every release."""
    return np.fromiter(map(zlib.crc32, texts.cast(pl.Binary).to_list()), np.int64, len(texts))


def _bytes_and_offsets(texts: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return the texts' UTF-8 bytes, and the offset of each text and of the last one's end."""
    array = texts.fill_null("").rechunk().to_arrow()
    _, offset_buffer, data_buffer = array.buffers()
    utf8 = np.frombuffer(data_buffer or b"", np.uint8)
    starts = np.frombuffer(offset_buffer, np.int64)[array.offset :]
    # Numba would compile a kernel twice if it got both writable and read-only arrays.
    utf8.flags.writeable = False
    starts.flags.writeable = False
    return utf8, starts[: len(array) + 1]


def _code_point_bound(utf8: NDArray[np.uint8]) -> int:
    """Return a number that is above every code point in these bytes."""
    highest_byte = utf8.max(initial=0)
    return min(bound for byte, bound in CODE_POINTS_BELOW.items() if highest_byte <= byte)


@cache
def _alphabet(bound: int) -> pl.DataFrame:
    """Return a column with the character of each code point below `bound`, in order."""
    codes = np.arange(bound, dtype="<u4")
    codes[SURROGATES] = 0
    return pl.DataFrame({"character": list(codes.tobytes().decode("utf-32-le"))})


@cache
def _replacements(change: Change, bound: int) -> _Replacements:
    """Return the table of what `change` makes of each code point below `bound`."""
    character = pl.first()
    growth = change(character).str.len_bytes() / character.str.len_bytes()
    table = _alphabet(bound).select(changed=change(character), growth=growth.ceil().max())
    utf8, starts = _bytes_and_offsets(table["changed"])
    # The kernel reads one byte even of an empty replacement, so a spare byte ends the table.
    padded = np.append(utf8, np.uint8(0))
    return _Replacements(padded, starts.astype(np.int32), int(table["growth"][0]))


@cache
def _packed_matches(patterns: tuple[str, ...], bound: int) -> NDArray[np.int64]:
    """Return an integer for each code point, with a bit field for each pattern: 1 if it matches."""
    characters = _alphabet(bound).to_series()
    packed = np.zeros(len(characters), np.int64)
    for index, pattern in enumerate(patterns):
        matches = characters.str.contains(pattern).to_numpy().astype(np.int64)
        packed += matches << (BITS_PER_COUNT * index)
    return packed


@cache
def _word_tables(
    patterns: tuple[str, ...], fold: Change, bound: int
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return each code point's kind, and the checksum of what `fold` makes of the character.

    The kind is the number of the first pattern that the character matches, counted from 1. It is 0
    if no pattern matches.
    """
    character = pl.first()
    kinds = [
        pl.when(character.str.contains(pattern)).then(kind)
        for kind, pattern in enumerate(patterns, 1)
    ]
    table = _alphabet(bound).select(kind=pl.coalesce(*kinds, 0), folded=fold(character))
    return table["kind"].to_numpy().astype(np.uint8), checksums(table["folded"])
