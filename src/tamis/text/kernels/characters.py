"""Replace, count or group the characters of many texts in one pass."""

from tamis.common.compiling import Array, helper, kernel

# Words are hashed with 32-bit FNV-1a.
FNV_START, FNV_PRIME, LOW_32_BITS = 0x811C9DC5, 0x01000193, 0xFFFFFFFF


@helper
def _decode(utf8: Array, at: int) -> tuple[int, int]:
    """Return the code point that starts at byte `at`, and the offset of the next one."""
    lead = utf8[at] + 0  # The sum widens the byte to a full integer.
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
    """Write the texts to `out` with each character replaced, and their offsets to `out_starts`.

    A code point becomes the bytes `table[places[code] : places[code + 1]]`. `out` needs one spare
    byte, since a byte is written even for an empty replacement.
    """
    written = 0
    for row in range(len(starts) - 1):
        at, end = starts[row], starts[row + 1]
        while at < end:
            code, at = _decode(utf8, at)
            first, size = places[code], places[code + 1] - places[code]
            out[written] = table[first]  # The first byte is always written, to save a branch.
            if size > 1:
                for byte in range(1, size):
                    out[written + byte] = table[first + byte]
            written += size
        out_starts[row + 1] = written


@kernel
def count(utf8: Array, starts: Array, kinds: Array, counts: Array) -> None:
    """Count each text's characters of each kind, and write that to `counts`: [texts, kinds].

    There are up to three kinds. `kinds` has an integer for each code point, with a 21-bit field for
    each kind. The field holds 1 if the character is of that kind, so one sum counts all three.
    """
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
    max_words: int,
    distinct: bool,
    last_seen: Array,
    out: Array,
    out_starts: Array,
) -> None:
    """Write the hashes of each text's first words to `out`, and their offsets to `out_starts`.

    `kinds` gives each code point's kind, where 0 is for characters between words. A word is a run
    of characters of one kind, and is at most `longest[kind]` long. `values` gives each code point a
    number. A word's hash combines the first `letters` such numbers that are not 0.

    Hashes are taken modulo the size of `last_seen`, which records the last text that had each hash.
    With `distinct`, a text gives each hash only once.
    """
    written = 0
    for row in range(len(starts) - 1):
        at, end, words = starts[row], starts[row + 1], 0
        while at < end and words < max_words:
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
                # If this text has had the hash before, step back so that it is overwritten.
                written -= last_seen[column] == row + 1
                last_seen[column] = row + 1
            written += 1
        out_starts[row + 1] = written
