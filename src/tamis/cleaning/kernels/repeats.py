"""Words that come again at once."""

from tamis.common.compiling import Array, kernel


@kernel
def find_repeats(starts: Array, words: Array, longest_phrase: int, out: Array) -> None:
    """For each row: the most words in a run that repeats a phrase, and how often it does that."""
    for row in range(len(out)):
        sentence = words[starts[row] : starts[row + 1]]
        for phrase in range(1, min(longest_phrase, len(sentence) // 2) + 1):
            run = 0
            for place in range(phrase, len(sentence)):
                run = (run + 1) * (sentence[place] == sentence[place - phrase])
                if run >= phrase:
                    out[row, 0] = max(out[row, 0], run - run % phrase)
                    out[row, 1] = max(out[row, 1], run // phrase)
