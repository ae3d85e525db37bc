"""Put the marks that a draft lacks beside the translations of their neighbours in the source.

These are the marks that were hidden from the model, such as those of emphasis and of emoji, and any
that the model has lost. A pair of tags goes round the words that translate its contents.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.text.protected import MARK
from tamis.text.tidying import tidy
from tamis.translation.inference.alignment import Alignment, align
from tamis.translation.inference.drafts import SPACED_LETTER, Draft
from tamis.translation.inference.stand_ins import as_shown
from tamis.translation.model import TranslationModel

# A word goes inside a pair of tags if more than this share of its links lead into their contents.
MIN_SHARE_INSIDE = 0.5
_WORD_OR_MARK = re.compile(rf"\w|{MARK.pattern}")


class _Insertion(NamedTuple):
    """This is a mark with its place in a draft. Insertions sort in the order of the text."""

    offset: int
    leans_right: bool  # it belongs to the token after it, and not to the one before it
    place_in_source: int
    text: str  # the mark, with any spaces that it needs


class _Pair(NamedTuple):
    """This says which tokens a pair of tags holds in the source, and in the draft."""

    source: range
    target: range


def place_marks(drafts: Sequence[Draft], model: TranslationModel) -> None:
    """Complete each draft's text, so that it has every mark of its source."""
    waiting = []
    for draft in drafts:
        sentence = draft.sentence
        if not sentence.forms or not draft.text:
            continue
        _take_out_broken_pairs(draft)
        if as_shown(draft.text, sentence.forms) == as_shown(sentence.marked, sentence.forms):
            draft.text = sentence.marked
        elif draft.text and _absent_marks(draft):
            waiting.append(draft)
    for draft, alignment in zip(waiting, align(waiting, model), strict=True):
        draft.text = _with_insertions(draft.text, _insertions(draft, alignment))
        draft.was_mended |= bool(draft.missing)


def _absent_marks(draft: Draft) -> list[str]:
    return [mark for mark in draft.sentence.forms if mark not in draft.text]


def _take_out_broken_pairs(draft: Draft) -> None:
    """Remove each pair of tags that the model has left empty, has reversed, or has half lost."""
    for opening in draft.sentence.forms:
        closing = draft.protected.partners.get(opening)
        if closing is None or closing not in draft.sentence.forms:
            continue
        start, end = draft.text.find(opening), draft.text.find(closing)
        contents = draft.text[start + 1 : end] if 0 <= start < end else ""
        if not any(mark not in draft.protected.closes for mark in _WORD_OR_MARK.findall(contents)):
            draft.text = tidy(draft.text.replace(opening, "").replace(closing, ""))


def _insertions(draft: Draft, alignment: Alignment) -> list[_Insertion]:
    """Return the place of each absent mark. An outer pair is placed before what it holds."""
    source = draft.sentence.marked
    absent = _absent_marks(draft)
    starts = [token.start() for token in alignment.source]
    # This has the number of the source's tokens before each mark.
    borders = {mark: int(np.searchsorted(starts, source.index(mark))) for mark in absent}
    pairs: list[_Pair] = []
    insertions = []
    for mark in absent:
        if mark not in borders:
            continue  # It has been placed with its opening tag.
        closing = draft.protected.partners.get(mark, "")
        if closing not in borders:
            insertions.append(_single(draft, mark, borders[mark], alignment, pairs))
            continue
        contents = range(borders[mark], borders.pop(closing))
        chosen = _translation_of(contents, alignment, _free_tokens(contents, alignment, pairs))
        pairs.append(_Pair(contents, chosen))
        end = alignment.target[chosen.stop - 1].end()
        start = alignment.target[chosen.start].start() if chosen else end
        insertions.append(_Insertion(start, bool(chosen), source.index(mark), mark))
        insertions.append(_Insertion(end, False, source.index(closing), closing))
    return insertions


def _free_tokens(contents: range, alignment: Alignment, pairs: list[_Pair]) -> NDArray[np.bool_]:
    """Say which tokens of the draft are inside all pairs that hold `contents`, and in no other."""
    is_free = np.ones(len(alignment.target), bool)
    for pair in pairs:
        is_inside = np.zeros_like(is_free)
        is_inside[pair.target.start : pair.target.stop] = True
        holds_contents = pair.source.start <= contents.start and contents.stop <= pair.source.stop
        is_free &= is_inside if holds_contents else ~is_inside
    return is_free


def _translation_of(contents: range, alignment: Alignment, is_free: NDArray[np.bool_]) -> range:
    """Return the run of free tokens that is most strongly linked to these tokens of the source.

    It starts and ends with a word if the source's tokens do. It is empty if no token is free.
    """
    source, target, links = alignment
    if len(contents) == len(source) and is_free.all():
        return range(len(target))
    gains = links[:, contents.start : contents.stop].sum(1) - MIN_SHARE_INSIDE
    is_word = np.array([bool(_WORD_OR_MARK.match(token[0])) for token in target])
    if contents and (is_word & is_free).any():
        may_start = is_word | (not _WORD_OR_MARK.match(source[contents.start][0]))
        may_end = is_word | (not _WORD_OR_MARK.match(source[contents.stop - 1][0]))
    else:
        may_start = may_end = is_free
    # Each table is [first token, last token].
    before, blocked = (np.cumsum([0, *values]) for values in (gains, ~is_free))
    totals = before[None, 1:] - before[:-1, None]
    is_allowed = np.triu((blocked[None, 1:] == blocked[:-1, None]) & np.outer(may_start, may_end))
    if not is_allowed.any():
        return range(len(target), len(target))
    first, last = divmod(int(np.where(is_allowed, totals, -np.inf).argmax()), len(target))
    return range(first, last + 1)


def _single(
    draft: Draft, mark: str, border: int, alignment: Alignment, pairs: list[_Pair]
) -> _Insertion:
    """Return the place of a mark that goes round no words: where the fewest links cross it."""
    source, target, links = alignment
    gains = links[:, :border].sum(1) - links[:, border + bool(draft.sentence.forms[mark]) :].sum(1)
    totals = np.cumsum([0, *gains])  # for each number of the draft's tokens before the mark
    for pair in pairs:
        if pair.source.start < border < pair.source.stop:
            totals[pair.target.start : pair.target.stop + 1] += len(target)
    tokens_before = len(target) if border == len(source) else int(totals.argmax())

    marked = draft.sentence.marked
    place = marked.index(mark)
    is_word = bool(draft.sentence.forms[mark]) and mark not in draft.protected.closes
    space_before, space_after = (
        marked[place - 1 : place] == " ",
        marked[place + 1 : place + 2] == " ",
    )
    leans_right = tokens_before == 0 or (space_before and not space_after and not is_word)
    leans_right &= tokens_before < len(target)
    offset = target[tokens_before].start() if leans_right else target[tokens_before - 1].end()
    if is_word:
        space_before = bool(
            re.match(SPACED_LETTER + f"|{MARK.pattern}|[,.:;]", draft.text[offset - 1 : offset])
        )
        space_after = bool(
            re.match(SPACED_LETTER + f"|{MARK.pattern}", draft.text[offset : offset + 1])
        )
    text = (" " if space_before else "") + mark + (" " if space_after else "")
    return _Insertion(offset, leans_right, place, text)


def _with_insertions(text: str, insertions: list[_Insertion]) -> str:
    parts = []
    done = 0
    for insertion in sorted(insertions):
        parts += [text[done : insertion.offset], insertion.text]
        done = insertion.offset
    return tidy("".join([*parts, text[done:]]))
