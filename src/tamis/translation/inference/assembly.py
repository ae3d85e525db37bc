"""Join the drafts of a line's sentences into the text that the user gets.

A *span* is text that must be copied unchanged, such as `%s` or `<b>`. A *mark* is a private-use
character that holds a span's place. A *draft* is the model's output for one sentence, with marks
for its spans. Here every mark is replaced by its text.
"""

import re
from collections import Counter
from collections.abc import Sequence

from tamis.text.accelerators import with_accelerator
from tamis.text.finding import find_all
from tamis.text.languages import UNSPACED, base_language
from tamis.text.protected import MARK, Item, Protected
from tamis.text.spans import KINDS
from tamis.translation.inference.drafts import SIGNS, Draft
from tamis.translation.inference.preparation import Line
from tamis.translation.inference.spelling import in_capitals

# A URL, an email address or a code that touched one of these characters would seem to include it.
GLUING = re.compile(r"[A-Za-z0-9_À-ɏ/]")
# This matches the last few characters before the first word of a sentence.
SENTENCE_START = re.compile(r"(^|[.!?] |\t)$")


def assemble(line: Line, drafts: Sequence[Draft]) -> str:
    """Return the text of a line's translation, from a finished draft for each sentence."""
    protected = line.protected
    marked = _joined(line, drafts)
    if protected.items:
        marked = _with_capitals(marked, line)
        marked = protected.in_valid_order(marked)
        marked = MARK.sub(lambda match: _fitted_to_neighbours(match, line), marked)
    if line.is_in_capitals:
        marked = in_capitals(marked, line.tgt)
    if protected.items and not keeps_spans(line.source, protected.restored(marked)):
        # A new span has formed by accident, from characters such as % that the model wrote, or from
        # two spans side by side.
        marked = _with_spans_apart(marked, protected)
    if line.accelerator:
        marked = with_accelerator(marked, line.accelerator)
    return line.leading_space + protected.restored(marked) + line.trailing_space


def keeps_spans(source: str, translation: str) -> bool:
    """Say whether both texts have the same placeholders, tags and addresses, equally often."""

    def count_spans(text: str) -> Counter[str]:
        return Counter(text[span.start : span.end] for span in find_all(text) if span.kind in KINDS)

    return count_spans(source) == count_spans(translation)


def _joined(line: Line, drafts: Sequence[Draft]) -> str:
    """Return the line with each sentence replaced by its draft, and its spans still as marks.

    A sentence for which the model wrote nothing keeps its source text.
    """
    remaining = iter(drafts)
    texts = []
    for part in line.parts:
        if isinstance(part, str):
            texts.append(part)
        else:
            draft = next(remaining)
            texts.append(draft.text or part.marked)
    if base_language(line.tgt) in UNSPACED:
        # A language without spaces, such as Chinese, keeps a space between sentences only after
        # ASCII text.
        texts = [
            text
            for index, text in enumerate(texts)
            if text != " " or texts[index - 1][-1:].isascii()
        ]
    return "".join(texts)


def _with_capitals(marked: str, line: Line) -> str:
    """Return the text with the words between two marks for capitals in capitals, less the marks."""
    for opening, closing in line.protected.partners.items():
        if line.protected[opening].kind == "capitals" and opening in marked:
            before, words, after = re.split(f"[{opening}{closing}]", marked)
            marked = before + in_capitals(words, line.tgt) + after
    return marked


def _fitted_to_neighbours(match: re.Match[str], line: Line) -> str:
    """Return the replacement for one mark that was matched in the translated line.

    A glossary term or a number becomes its text. A term in lower case is capitalised at the start
    of a sentence, unless the source line starts in lower case. Any other mark stays, and gets a
    space on each side where its span would merge with a word.
    """
    mark = match[0]
    text = match.string
    start, end = match.span()
    item = line.protected[mark]
    if item.kind in ("term", "number"):
        starts_sentence = SENTENCE_START.search(text[max(0, start - 3) : start])
        if starts_sentence and not line.source[:1].islower() and item.text.islower():
            return item.text[0].upper() + item.text[1:]
        return item.text
    if item.kind not in ("code", "address"):
        return mark
    left = " " if _would_merge(text[max(0, start - 1) : start], item, line.source) else ""
    right = " " if _would_merge(text[end : end + 1], item, line.source) else ""
    return left + mark + right


def _would_merge(neighbour: str, item: Item, source: str) -> bool:
    """Say whether a code or an address would merge with a character that touches it.

    An escape such as \\n may touch a word, as it does in the source.
    """
    if not GLUING.match(neighbour):
        return False
    before, _, after = source.partition(item.text)
    return not (GLUING.match(before[-1:]) or GLUING.match(after[:1]))


def _with_spans_apart(marked: str, protected: Protected) -> str:
    """Return the text with spaces around its marks, and without characters such as % or <.

    Those characters could be read as the start of a span.
    """

    def spaced(match: re.Match[str]) -> str:
        mark = match[0]
        return mark if protected[mark].kind == "syntax" or mark in protected.closes else f" {mark} "

    without_signs = re.sub(f"[{re.escape(SIGNS)}]", "", marked)
    return re.sub(" +", " ", MARK.sub(spaced, without_signs)).strip(" ")
