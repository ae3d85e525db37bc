"""Words that come again at once."""

from tamis.common.compiling import Array, kernel


@kernel
def find_repeats(starts: Array, words: Array, last_place: Array, out: Array) -> None:
    """For each row: the most words in a run that repeats a phrase, and how often it does that.

    A word was last seen one phrase earlier. `last_place` has a zero for each word.
    """
    for row in range(len(out)):
        first, end, run_end = starts[row], starts[row + 1], 0
        for place in range(first, end):
            before, last_place[words[place]] = last_place[words[place]] - 1, place + 1
            if before < first or place < run_end:
                continue
            phrase, low, high = place - before, place, place + 1
            while low - phrase > first and words[low - 1] == words[low - 1 - phrase]:
                low -= 1
            while high < end and words[high] == words[high - phrase]:
                high += 1
            times = (high - low) // phrase
            if times > 0:
                out[row, 0], out[row, 1] = max(out[row, 0], times * phrase), max(out[row, 1], times)
                run_end = high
