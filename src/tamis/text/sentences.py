"""Cut a line into the parts that a model translates one by one."""

import re
from collections.abc import Callable, Iterator

from tamis.text.languages import base_language
from tamis.text.protected import MARKS

_MIGHT_END = re.compile(rf"""(?<=[.!?…؟।])["'”»)\]{MARKS}]*\s|[。！？](?s:.)""")
# What sentencex takes for an end too: an initial, an ordinal, or a number that starts an item.
_NO_END = re.compile(
    r"(?:^|[\s(])(?:[^\W\d_]|\d{1,2}|Mme|MM|approx|Approx|min|max|Min|Max|vs)\.\s*$"
)
_WITHOUT_DOTTED_ORDINALS = ("en", "fr", "es", "it", "pt", "nl", "ru", "sv")
# It keeps a quotation or an aside whole, and a model might then leave half of it out.
_INNER_END = re.compile(
    rf"(?<=[^\W\d_A-Z]{{4}}[.!?])[{MARKS}]*\s(?=[{MARKS}]*[A-ZÀ-ÞА-Я])|(?<=[^\W\d_]{{2}}[!?])\s(?=\w)"
)
# As in "plan B. He", but not "J. Smith".
_AFTER_A_LETTER = re.compile(r"(?<=\s[A-Z]\.)\s(?=([A-Z][a-z]+))")
# Where to cut a sentence that is still too long, from best to worst.
_WEAKER_BREAKS = (re.compile(r"[,;:] |[，；：、]"), re.compile(" "), re.compile("."))


def sentences_of(
    text: str, language: str, is_common: Callable[[str], bool] = lambda _: False
) -> Iterator[str]:
    """Together they are the text again."""
    if not _MIGHT_END.search(text):
        yield text
        return
    from sentencex import get_sentence_boundaries

    language, start = base_language(language), 0
    ends = {found["end_index"] for found in get_sentence_boundaries(language, text)}
    sure = {found.end() for found in _AFTER_A_LETTER.finditer(text) if is_common(found[1])}
    ends |= sure | {found.end() for found in _INNER_END.finditer(text)}
    for end in sorted(end for end in ends if end < len(text)):
        doubt = None if end in sure else _NO_END.search(text[max(start, end - 10) : end])
        is_a_number = doubt and doubt[0].strip(" (.").isdecimal()
        if not doubt or (is_a_number and language in _WITHOUT_DOTTED_ORDINALS and end - start > 4):
            yield text[start:end]
            start = end
    yield text[start:]


def cut_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Together they are the text again."""
    if len(text.strip()) <= 1 or fits(text.strip()):
        return [text]
    # Only the middle half is searched, which keeps the parts even and the recursion shallow.
    low, high = len(text) // 4, max(1, 3 * len(text) // 4)
    by_kind = ([found.end() for found in kind.finditer(text, low, high)] for kind in _WEAKER_BREAKS)
    cut = min(next(filter(None, by_kind)), key=lambda cut: abs(2 * cut - len(text)))
    return [part for half in (text[:cut], text[cut:]) for part in cut_to_fit(half, fits)]
