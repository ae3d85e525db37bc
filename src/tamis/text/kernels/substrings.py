"""Find many texts inside many others in one pass, with Rabin-Karp rolling hashes."""

import numpy as np

from tamis.common.compiling import Array, helper, kernel

# A text's hash is a polynomial in this number, modulo 2**64.
BASE = np.uint64(0x9E3779B97F4A7C15)


@helper
def _hash_prefixes(utf8: Array, start: int, end: int, prefixes: Array) -> None:
    """Set each `prefixes[n]`, from n = 1 on, to the hash of the n bytes that begin at `start`."""
    for place in range(end - start):
        prefixes[place + 1] = prefixes[place] * BASE + np.uint64(utf8[start + place])


@helper
def _bucket(hashed: int, buckets: int) -> int:
    """Return the bucket for a hash. The number of buckets is a power of 2."""
    return np.int64(np.uint64(hashed) * BASE >> np.uint64(32)) & buckets - 1  # type: ignore[return-value]


@kernel
def mark_contained(
    needles: Array, haystacks: Array, shortest: int, most_ratio: float, scratch: Array, out: Array
) -> None:
    """Count the haystacks that contain each needle, and flag each haystack that contains any.

    `needles` and `haystacks` are each a tuple of UTF-8 bytes and offsets. `out` is the tuple of the
    counts and the flags. Only needles of at least `shortest` bytes count, and only in haystacks up
    to `most_ratio` times as long. `scratch` is the working memory that `containment` prepares.
    """
    (needle_bytes, needle_starts), (hay_bytes, hay_starts) = needles, haystacks
    (powers, prefixes, firsts, nexts, hashes, last_hay), (uses, has_needle) = scratch, out
    # Each needle goes into a bucket by its first `shortest` bytes. A bucket is a linked list,
    # which starts at `firsts`, goes on by `nexts`, and ends in -1.
    for needle in range(len(needle_starts) - 1):
        start, end = needle_starts[needle], needle_starts[needle + 1]
        if end - start >= shortest:
            _hash_prefixes(needle_bytes, start, end, prefixes)
            bucket = _bucket(prefixes[shortest], len(firsts))
            hashes[needle], nexts[needle] = prefixes[end - start], firsts[bucket]
            firsts[bucket] = needle

    # Each window of `shortest` bytes in a haystack is looked up in those buckets. `last_hay` keeps
    # a needle from being counted twice in one haystack.
    for hay in range(len(hay_starts) - 1):
        size = hay_starts[hay + 1] - hay_starts[hay]
        _hash_prefixes(hay_bytes, hay_starts[hay], hay_starts[hay + 1], prefixes)
        for place in range(size - shortest + 1):
            window = prefixes[place + shortest] - prefixes[place] * powers[shortest]
            needle = firsts[_bucket(window, len(firsts))]
            while needle >= 0:
                length = needle_starts[needle + 1] - needle_starts[needle]
                if place + length <= size and size <= most_ratio * length:
                    substring_hash = prefixes[place + length] - prefixes[place] * powers[length]
                    if substring_hash == hashes[needle] and last_hay[needle] != hay:
                        last_hay[needle], has_needle[hay] = hay, True
                        uses[needle] += 1
                needle = nexts[needle]
