"""Split a line into sentences, and split a sentence that is too long for a model."""

import re
from collections.abc import Callable, Iterator

from tamis.text.languages import base_language
from tamis.text.protected import MARKS

# A line without a match is one sentence, so sentencex need not be loaded for it.
_MIGHT_END = re.compile(rf"""(?<=[.!?…؟।])["'”»)\]{MARKS}]*\s|[。！？](?s:.)""")
# sentencex wrongly ends a sentence after these: an initial, an abbreviation, an ordinal, or the
# number of a list's item.
_NO_END = re.compile(
    r"(?:^|[\s(])(?:[^\W\d_]|\d{1,2}|Mme|MM|approx|Approx|min|max|Min|Max|vs)\.\s*$"
)
# `_NO_END` is searched for in this many characters before a boundary.
_LOOK_BEHIND = 10
# A "sentence" of at most this many characters, such as "12. ", is the number of a list's item.
_MAX_ITEM_NUMBER_LENGTH = 4
# These languages do not write "3." for "third", so a number with a full stop can end a sentence.
_WITHOUT_DOTTED_ORDINALS = ("en", "fr", "es", "it", "pt", "nl", "ru", "sv")
# This finds the ends of sentences inside quotation marks or brackets. sentencex does not split
# there, and a model that gets two sentences at once may leave one of them out.
_INNER_END = re.compile(
    rf"(?<=[^\W\d_A-Z]{{4}}[.!?])[{MARKS}]*\s(?=[{MARKS}]*[A-ZÀ-ÞА-Я])|(?<=[^\W\d_]{{2}}[!?])\s(?=\w)"
)
# This finds a possible end of a sentence after a single capital. "plan B. He" has such an end, and
# "J. Smith" has none. It counts if the next word is an ordinary word rather than a name.
_AFTER_A_LETTER = re.compile(r"(?<=\s[A-Z]\.)\s(?=([A-Z][a-z]+))")
# A sentence that is still too long is cut at a comma or the like, or else at a space, or else
# anywhere. A number is parted from its unit only if there is no other space.
_WEAKER_BREAKS = tuple(map(re.compile, [r"[,;:] |[，；：、]", r"(?<!\d) ", " ", "."]))


def sentences_of(
    text: str, language: str, is_common: Callable[[str], bool] = lambda _: False
) -> Iterator[str]:
    """Yield the sentences of a line, with their spaces, so that joining them gives the line.

    `is_common` says whether a capitalised word is an ordinary word rather than a name.
    """
    if not _MIGHT_END.search(text):
        yield text
        return
    from sentencex import get_sentence_boundaries

    language = base_language(language)
    ends = {boundary["end_index"] for boundary in get_sentence_boundaries(language, text)}
    sure_ends = {match.end() for match in _AFTER_A_LETTER.finditer(text) if is_common(match[1])}
    ends |= sure_ends | {match.end() for match in _INNER_END.finditer(text)}
    start = 0
    for end in sorted(ends):
        if end < len(text) and (end in sure_ends or _is_real_end(text, start, end, language)):
            yield text[start:end]
            start = end
    yield text[start:]


def has_dotted_ordinals(language: str) -> bool:
    """Say whether a language may write "3." for "third"."""
    return base_language(language) not in _WITHOUT_DOTTED_ORDINALS


def _is_real_end(text: str, start: int, end: int, language: str) -> bool:
    """Say whether `text[start:end]` is a whole sentence, not cut at an abbreviation or ordinal."""
    doubtful = _NO_END.search(text[max(start, end - _LOOK_BEHIND) : end])
    if not doubtful:
        return True
    is_a_number = doubtful[0].strip(" (.").isdecimal()
    is_list_item = end - start <= _MAX_ITEM_NUMBER_LENGTH
    return is_a_number and not has_dotted_ordinals(language) and not is_list_item


def cut_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve a text until `fits` is true of each part, and return the parts.

    Joining the parts gives the text.
    """
    if len(text.strip()) <= 1 or fits(text.strip()):
        return [text]
    # Only the middle half is searched, which keeps the parts even and the recursion shallow.
    low = len(text) // 4
    high = max(1, 3 * len(text) // 4)
    for pattern in _WEAKER_BREAKS:
        breaks = [match.end() for match in pattern.finditer(text, low, high)]
        if breaks:
            break
    cut = min(breaks, key=lambda offset: abs(2 * offset - len(text)))  # nearest to the middle
    return cut_to_fit(text[:cut], fits) + cut_to_fit(text[cut:], fits)
