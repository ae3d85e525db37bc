"""Find many texts inside many others in one pass, by the hashes of Karp and Rabin."""

import numpy as np

from tamis.common.compiling import Array, helper, kernel

BASE = np.uint64(0x9E3779B97F4A7C15)


@helper
def _hash_prefixes(utf8: Array, start: int, end: int, prefixes: Array) -> None:
    for place in range(end - start):
        prefixes[place + 1] = prefixes[place] * BASE + np.uint64(utf8[start + place])


@helper
def _bucket(hashed: int, buckets: int) -> int:
    return np.int64(np.uint64(hashed) * BASE >> np.uint64(32)) & buckets - 1  # type: ignore[return-value]


@kernel
def mark_contained(
    needles: Array, haystacks: Array, shortest: int, most_ratio: float, room: Array, out: Array
) -> None:
    """Count in `out` the haystacks that each needle is in, and mark each that has a needle.

    Each of the two is UTF-8 and its offsets. Only needles of at least `shortest` bytes count, and
    only in haystacks up to `most_ratio` times as long. They are looked up by those first bytes.
    `room` has the powers of `BASE`, a zero for each of those, a -1 for each bucket, and for each
    needle a place for the next one of its bucket and for its hash, and a -1.
    """
    (needle_bytes, needle_starts), (hay_bytes, hay_starts) = needles, haystacks
    (powers, prefixes, firsts, nexts, hashes, last_hay), (uses, has_needle) = room, out
    for needle in range(len(needle_starts) - 1):
        start, end = needle_starts[needle], needle_starts[needle + 1]
        if end - start >= shortest:
            _hash_prefixes(needle_bytes, start, end, prefixes)
            bucket = _bucket(prefixes[shortest], len(firsts))
            hashes[needle], nexts[needle] = prefixes[end - start], firsts[bucket]
            firsts[bucket] = needle

    for hay in range(len(hay_starts) - 1):
        size = hay_starts[hay + 1] - hay_starts[hay]
        _hash_prefixes(hay_bytes, hay_starts[hay], hay_starts[hay + 1], prefixes)
        for place in range(size - shortest + 1):
            window = prefixes[place + shortest] - prefixes[place] * powers[shortest]
            needle = firsts[_bucket(window, len(firsts))]
            while needle >= 0:
                length = needle_starts[needle + 1] - needle_starts[needle]
                if place + length <= size and size <= most_ratio * length:
                    found = prefixes[place + length] - prefixes[place] * powers[length]
                    if found == hashes[needle] and last_hay[needle] != hay:
                        last_hay[needle], has_needle[hay] = hay, True
                        uses[needle] += 1
                needle = nexts[needle]
