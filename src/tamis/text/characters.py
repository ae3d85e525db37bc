"""Work on each character of many texts, several times as fast as a regular expression would.

What happens to a character is still said in Polars' terms. That is worked out once for every
character, and kept as a table.
"""

import math
import zlib
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Change = Callable[[pl.Expr], pl.Expr]

# By the highest byte of some UTF-8, a bound on its code points.
CODE_POINTS_BELOW = {0xDF: 0x800, 0xE2: 0x3000, 0xEF: 0x10000, 0xF0: 0x40000, 0xFF: 0x110000}
SURROGATES = slice(0xD800, 0xE000)
BUCKETS_A_NEEDLE = 16


def each_changed(text: pl.Expr, change: Change) -> pl.Expr:
    """Every character is replaced by what `change` makes of it alone, which may be nothing."""

    def of_batch(texts: pl.Series) -> pl.Series:
        from tamis.text.kernels.characters import replace

        utf8, starts = _buffers(texts)
        table, places, growth = _replacements(change, _bound(utf8))
        out, out_starts = np.empty(len(utf8) * growth + 1, np.uint8), np.zeros(len(starts), "i8")
        replace(utf8, starts, table, places, out, out_starts)
        buffers = pa.py_buffer(out_starts), pa.py_buffer(out[: out_starts[-1]].copy())
        return pl.Series(pa.LargeStringArray.from_buffers(len(texts), *buffers))

    return text.map_batches(of_batch, pl.String, is_elementwise=True)


def counts_of(texts: pl.Series, patterns: tuple[str, ...]) -> NDArray[np.uint32]:
    """[texts, patterns]: the characters that match each of up to three patterns."""
    from tamis.text.kernels.characters import count

    utf8, starts = _buffers(texts)
    counts = np.empty((len(texts), len(patterns)), np.uint32)
    count(utf8, starts, _packed_matches(patterns, _bound(utf8)), counts)
    return counts


def word_hashes(
    texts: pl.Series,
    kinds: Mapping[str, int],
    fold: Change,
    letters: int,
    most: int,
    size: int,
    distinct: bool = True,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The hashes of each text's first words, end to end, and where each text's start.

    A word is a run of the characters of one pattern of `kinds`, up to the length that it gives.
    Its first letters are folded and hashed, to a number below `size`, which is a power of 2.
    """
    from tamis.text.kernels.characters import hash_words

    utf8, starts = _buffers(texts)
    tables = *_word_tables(tuple(kinds), fold, _bound(utf8)), np.array([0, *kinds.values()])
    out = np.empty(min(len(utf8), most * len(texts)) + 1, np.int32)
    out_starts = np.zeros(len(starts), np.int32)
    limits = letters, most, distinct
    hash_words(utf8, starts, *tables, *limits, np.zeros(size, np.int32), out, out_starts)
    return out[: out_starts[-1]].copy(), out_starts


def containment(
    needles: pl.Series, haystacks: pl.Series, shortest: int, most_ratio: float = math.inf
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Return in how many haystacks each needle is, and which haystacks have some needle.

    A needle counts if it has at least `shortest` bytes, in haystacks up to `most_ratio` times that.
    """
    from tamis.text.kernels.substrings import BASE, mark_contained

    texts = _buffers(needles), _buffers(haystacks)
    longest = max(shortest, *(np.diff(starts).max(initial=0) for _, starts in texts))
    powers = np.cumprod(np.r_[np.uint64(1), np.full(longest, BASE)])
    buckets = np.full(2 ** (BUCKETS_A_NEEDLE * len(needles)).bit_length(), -1, np.int32)
    of_needles = np.empty(len(needles), np.int32), np.empty(len(needles), np.uint64)
    out = np.zeros(len(needles), np.int32), np.zeros(len(haystacks), bool)
    room = powers, np.zeros_like(powers), buckets, *of_needles, np.full(len(needles), -1)
    mark_contained(*texts, shortest, float(most_ratio), room, out)
    return out


def _buffers(texts: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    array = texts.fill_null("").rechunk().to_arrow()
    _, starts, utf8 = array.buffers()
    found = np.frombuffer(utf8 or b"", np.uint8), np.frombuffer(starts, np.int64)[array.offset :]
    for part in found:
        part.flags.writeable = False  # or there would be a kernel for either kind
    return found[0], found[1][: len(array) + 1]


def _bound(utf8: NDArray[np.uint8]) -> int:
    highest = utf8.max(initial=0)
    return next(bound for byte, bound in CODE_POINTS_BELOW.items() if highest <= byte)


@cache
def _alphabet(bound: int) -> pl.DataFrame:
    codes = np.arange(bound, dtype="<u4")
    codes[SURROGATES] = 0
    return pl.DataFrame({"character": list(codes.tobytes().decode("utf-32-le"))})


@cache
def _replacements(change: Change, bound: int) -> tuple[NDArray[np.uint8], NDArray[np.int32], int]:
    """With the most by which a text's bytes can be multiplied."""
    sizes = change(pl.first()).str.len_bytes() / pl.first().str.len_bytes()
    both = _alphabet(bound).select(changed=change(pl.first()), growth=sizes.ceil().max())
    table, places = _buffers(both["changed"])
    return np.append(table, np.uint8(0)), places.astype(np.int32), int(both["growth"][0])


@cache
def _packed_matches(patterns: tuple[str, ...], bound: int) -> NDArray[np.int64]:
    matches = (_alphabet(bound).to_series().str.contains(p).to_numpy() for p in patterns)
    return np.sum([found.astype(np.int64) << 21 * n for n, found in enumerate(matches)], axis=0)


@cache
def _word_tables(
    patterns: tuple[str, ...], fold: Change, bound: int
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    kinds = (pl.when(pl.first().str.contains(p)).then(n) for n, p in enumerate(patterns, 1))
    table = _alphabet(bound).select(kind=pl.coalesce(*kinds, 0), folded=fold(pl.first()))
    return table["kind"].to_numpy().astype(np.uint8), checksums(table["folded"])


def checksums(texts: pl.Series) -> NDArray[np.int64]:
    """A quick hash of 32 bits that, unlike Polars' own, is the same in every release."""
    return np.fromiter(map(zlib.crc32, texts.cast(pl.Binary).to_list()), np.int64, len(texts))
