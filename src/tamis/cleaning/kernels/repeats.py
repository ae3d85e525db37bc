"""This kernel finds phrases that are repeated right after themselves."""

from tamis.common.compiling import Array, kernel


@kernel
def find_repeats(starts: Array, words: Array, last_place: Array, out: Array) -> None:
    """Write two counts of each sentence's immediate repetition to `out`: [sentences, 2].

    The first is the greatest number of consecutive words that repeat the words before them. The
    second is the greatest number of repeats of one phrase. "a b a b a b" gets 4 and 2.

    A phrase's length is taken to be the distance back to where a word was last seen. `last_place`
    records those positions by the word's hash, and must start as zeros.
    """
    for row in range(len(out)):
        first, end = starts[row], starts[row + 1]
        run_end = 0
        for place in range(first, end):
            previous = last_place[words[place]] - 1
            last_place[words[place]] = place + 1
            if previous < first or place < run_end:
                continue
            # The run `low:high` grows while each word equals the one a phrase earlier.
            phrase_length = place - previous
            low, high = place, place + 1
            while low - phrase_length > first and words[low - 1] == words[low - 1 - phrase_length]:
                low -= 1
            while high < end and words[high] == words[high - phrase_length]:
                high += 1
            repeats = (high - low) // phrase_length
            if repeats > 0:
                out[row, 0] = max(out[row, 0], repeats * phrase_length)
                out[row, 1] = max(out[row, 1], repeats)
                run_end = high
