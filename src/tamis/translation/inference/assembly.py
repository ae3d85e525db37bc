"""Join the model's outputs for a line's sentences into the text that the user gets.

A *span* is text that must be copied unchanged, such as `%s` or `<b>`. A *mark* is a private-use
character that holds a span's place. A *draft* is the model's output for one sentence, with marks
for its spans. Some spans, such as emoji, were *hidden*: left out of the model's input. Here their
marks are inserted, and then every mark is replaced by its text.
"""

import re
from collections import Counter
from collections.abc import Sequence

from tamis.text.languages import UNSPACED, base_language
from tamis.text.protected import MARK, Item, Protected, find_protected
from tamis.text.spans import KINDS
from tamis.text.tidying import tidy
from tamis.translation.inference.drafts import SIGNS, WORD_OR_MARK, Draft
from tamis.translation.inference.preparation import Line
from tamis.translation.inference.spelling import in_capitals

# A URL, an email address or a code that touched one of these characters would seem to include it.
GLUING = re.compile(r"[A-Za-z0-9_À-ɏ/]")
# This matches the last few characters before the first word of a sentence.
SENTENCE_START = re.compile(r"(^|[.!?] )$")


def assemble(line: Line, drafts: Sequence[Draft]) -> str:
    """Return the text of a line's translation, from one mended draft for each of its sentences."""
    protected = line.protected
    marked = protected.in_valid_order(_joined(line, drafts))
    marked = MARK.sub(lambda match: _fitted_to_neighbours(match, line), marked)
    if line.is_in_capitals:
        marked = in_capitals(marked, line.tgt)
    text = protected.restored(marked)
    if protected.items and not keeps_spans(line.source, text):
        # A new span has formed by accident, from characters such as % that the model wrote, or from
        # two spans side by side.
        text = protected.restored(_with_spans_apart(marked, protected))
    return line.leading_space + text + line.trailing_space


def keeps_spans(source: str, translation: str) -> bool:
    """Say whether both texts have the same placeholders, tags and addresses, equally often."""

    def count_spans(text: str) -> Counter[str]:
        return Counter(item.text for _, item in find_protected(text) if item.kind in KINDS)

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
            texts.append(_with_hidden_marks(draft) if draft.text else part.marked)
    if base_language(line.tgt) in UNSPACED:
        # A language without spaces, such as Chinese, keeps a space between sentences only after
        # ASCII text.
        texts = [
            text
            for index, text in enumerate(texts)
            if text != " " or texts[index - 1][-1:].isascii()
        ]
    return "".join(texts)


def _with_hidden_marks(draft: Draft) -> str:
    """Return the draft's text with the hidden spans' marks inserted, in the source's order."""
    texts = []
    done = 0  # this much of the draft's text has been copied
    for mark, form in draft.forms.items():
        if form:
            continue
        position, inserted = _place_hidden_mark(draft, mark)
        position = max(done, position)
        texts += [draft.text[done:position], inserted]
        done = position
    texts.append(draft.text[done:])
    return tidy("".join(texts))


def _place_hidden_mark(draft: Draft, mark: str) -> tuple[int, str]:
    """Return the offset in the draft's text for a hidden span's mark, and the text to insert.

    That text is the mark with any spaces that it needs. The mark goes beside the same word as in
    the source, if the draft has that word. Otherwise it goes to the word boundary nearest to its
    relative position in the source.
    """
    source = draft.sentence.marked
    text = draft.text
    before, after = (_without_hidden_marks(side, draft.forms) for side in source.split(mark))
    is_paired_tag = mark in draft.protected.closes
    if is_paired_tag:
        is_before_its_word = not draft.protected.closes[mark]
    else:
        is_before_its_word = before.endswith(" ") and not after.startswith(" ")
    if is_before_its_word:
        neighbour = WORD_OR_MARK.findall(after)[:1]
    else:
        neighbour = WORD_OR_MARK.findall(before)[-1:]
    words = list(WORD_OR_MARK.finditer(text))
    same_words = [word for word in words if word[0] in neighbour]

    # A mark at the start or the end of the source stays there. The exception is a paired tag whose
    # neighbouring word is also in the draft, unless hidden marks enclose the whole sentence.
    is_at_edge = not before.strip() or not after.strip()
    is_all_enclosed = draft.forms.get(source[0]) == "" and draft.forms.get(source[-1]) == ""
    can_follow_its_word = is_paired_tag and bool(same_words) and not is_all_enclosed
    if is_at_edge and not can_follow_its_word:
        position = len(text) if before.strip() else 0
        return position, _spaced_as_in(source, mark)

    inserted = mark if is_paired_tag else _spaced_as_in(source, mark)
    if not words:
        return 0, inserted
    if not same_words and not WORD_OR_MARK.search(after):
        return words[-1].end(), inserted  # only punctuation follows it in the source
    edges = [word.start() if is_before_its_word else word.end() for word in same_words or words]
    expected = len(before) / len(before + after) * len(text)
    return min(edges, key=lambda edge: abs(edge - expected)), inserted


def _without_hidden_marks(marked: str, forms: dict[str, str]) -> str:
    return MARK.sub(lambda match: match[0] if forms[match[0]] else "", marked)


def _spaced_as_in(source: str, mark: str) -> str:
    """Return the mark with a space on each side on which it has one in the source."""
    before, _, after = source.partition(mark)
    left = " " if before.endswith(" ") else ""
    right = " " if after.startswith(" ") else ""
    return left + mark + right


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
    if not _must_stand_apart(item):
        return mark
    left = " " if GLUING.match(text[max(0, start - 1) : start]) else ""
    right = " " if GLUING.match(text[end : end + 1]) else ""
    return left + mark + right


def _must_stand_apart(item: Item) -> bool:
    """Say whether a span would merge with a word that it touches, as an address would."""
    if item.kind == "code":
        # An escape such as %Y or \n ends by itself.
        return bool(GLUING.match(item.text[-1])) and item.text[0] not in "%\\"
    return item.kind == "address"


def _with_spans_apart(marked: str, protected: Protected) -> str:
    """Return the text with spaces around its marks, and without characters such as % or <.

    Those characters could be read as the start of a span.
    """

    def spaced(match: re.Match[str]) -> str:
        mark = match[0]
        return mark if protected[mark].kind == "syntax" else f" {mark} "

    without_signs = re.sub(f"[{re.escape(SIGNS)}&]", "", marked)
    return tidy(MARK.sub(spaced, without_signs))
