"""Replace, count or group the characters of many texts in one pass."""

from tamis.common.compiling import Array, helper, kernel

FNV_START, FNV_PRIME, LOW_32_BITS = 0x811C9DC5, 0x01000193, 0xFFFFFFFF


@helper
def _decode(utf8: Array, at: int) -> tuple[int, int]:
    """A code point, and where the next one starts."""
    lead = utf8[at] + 0
    if lead < 0x80:
        return lead, at + 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead & (0x7F >> size)
    for following in range(1, size):
        code = code << 6 | utf8[at + following] & 0x3F
    return code, at + size


@kernel
def replace(
    utf8: Array, starts: Array, table: Array, places: Array, out: Array, out_starts: Array
) -> None:
    """A character becomes `table[places[code] : places[code + 1]]`. It writes a byte too many."""
    written = 0
    for row in range(len(starts) - 1):
        at, end = starts[row], starts[row + 1]
        while at < end:
            code, at = _decode(utf8, at)
            first, size = places[code], places[code + 1] - places[code]
            out[written] = table[first]  # with no branch on whether it is dropped
            if size > 1:
                for byte in range(1, size):
                    out[written + byte] = table[first + byte]
            written += size
        out_starts[row + 1] = written


@kernel
def count(utf8: Array, starts: Array, kinds: Array, counts: Array) -> None:
    """Of each row's characters, by kind. There are up to three, with 21 bits of `kinds` each."""
    for row in range(len(starts) - 1):
        at, end, packed = starts[row], starts[row + 1], 0
        while at < end:
            code, at = _decode(utf8, at)
            packed += kinds[code]
        for kind in range(counts.shape[1]):
            counts[row, kind] = packed >> 21 * kind & (1 << 21) - 1


@kernel
def hash_words(
    utf8: Array,
    starts: Array,
    kinds: Array,
    values: Array,
    longest: Array,
    letters: int,
    most: int,
    distinct: bool,
    last_seen: Array,
    out: Array,
    out_starts: Array,
) -> None:
    """The hashes of each row's first words, modulo the size of `last_seen`.

    A word is a run of one kind other than 0, up to that kind's `longest`. Its hash is that of the
    `values` of its first letters, among which those of 0 do not count.
    """
    written = 0
    for row in range(len(starts) - 1):
        at, end, words = starts[row], starts[row + 1], 0
        while at < end and words < most:
            code, after = _decode(utf8, at)
            kind, hashed, length, counted = kinds[code], FNV_START, 0, 0
            if not kind:
                at = after
                continue
            while kinds[code] == kind and length < longest[kind]:
                if values[code] and counted < letters:
                    hashed, counted = (hashed ^ values[code]) * FNV_PRIME & LOW_32_BITS, counted + 1
                at, length = after, length + 1
                if at == end:
                    break
                code, after = _decode(utf8, at)
            words, column = words + 1, (hashed ^ hashed >> 15) & len(last_seen) - 1
            out[written] = column
            if distinct:
                written -= last_seen[column] == row + 1
                last_seen[column] = row + 1
            written += 1
        out_starts[row + 1] = written
