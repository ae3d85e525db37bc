"""Work out which words of a translation stand for which words of its source.

The model's attention is the main evidence. Words that are spelled alike, and words at about the
same relative position, are linked too, which is all that is known of a model without attention.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.protected import MARK
from tamis.translation.inference.drafts import Draft
from tamis.translation.inference.stand_ins import as_shown
from tamis.translation.model import TranslationModel

_WORD = rf"(?:[^\W{UNSPACED_LETTERS}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+"
# A token is a word, or any other visible character. "don't" is one token, and "l'eau" is two.
TOKEN = re.compile(rf"{_WORD}(?:['’](?:[a-z]{{1,2}}\b)?(?<=[a-z])|['’](?=\w))?|\S")
# Beside the attention of a target token, which adds up to 1, the same spelling has this weight,
SAME_SPELLING = 1.0
# and the same relative position has this one, which falls to a third at a distance of `NEARNESS`.
SAME_POSITION = 0.05
NEARNESS = 0.15


class Alignment(NamedTuple):
    """An alignment links the tokens of a draft's source and text. Hidden marks are no tokens."""

    source: list[re.Match[str]]
    target: list[re.Match[str]]
    links: NDArray[np.float64]  # [target, source], and each row adds up to 1


def align(drafts: Sequence[Draft], model: TranslationModel) -> list[Alignment]:
    """Return an alignment for each draft."""
    requests = [draft.sentence.request for draft in drafts]
    targets = [as_shown(draft.text, draft.sentence.forms) for draft in drafts]
    by_characters = model.attend(requests, targets)
    return [
        _alignment(draft, target, attention)
        for draft, target, attention in zip(drafts, targets, by_characters, strict=True)
    ]


def _alignment(draft: Draft, shown_target: str, attention: NDArray[np.float32] | None) -> Alignment:
    """Link a draft's tokens. `attention` is by characters: [target, source]."""
    sentence = draft.sentence
    forms = sentence.forms
    source = [token for token in TOKEN.finditer(sentence.marked) if forms.get(token[0]) != ""]
    target = list(TOKEN.finditer(draft.text))
    source_places = (np.arange(len(source)) + 0.5) / len(source)
    target_places = (np.arange(len(target)) + 0.5) / len(target)
    nearness = np.exp(-abs(target_places[:, None] - source_places) / NEARNESS)
    is_same = np.equal.outer(_spellings(target), _spellings(source))
    # Of several tokens with the same spelling, the nearest gets most of the weight.
    links = SAME_POSITION * _as_shares(nearness) + SAME_SPELLING * _as_shares(is_same * nearness)
    if attention is not None:
        in_source = _characters_of(source, sentence.request.text, forms)
        in_target = _characters_of(target, shown_target, forms)
        links += _as_shares(in_target @ attention @ in_source.T)
    return Alignment(source, target, _as_shares(links))


def _spellings(tokens: list[re.Match[str]]) -> NDArray[np.str_]:
    return np.array([token[0].casefold() for token in tokens])


def _as_shares(weights: NDArray[np.floating]) -> NDArray[np.float64]:
    """Scale each row to add up to 1. A row of zeros stays."""
    return weights / weights.sum(1, keepdims=True).clip(1e-12)


def _characters_of(
    tokens: list[re.Match[str]], shown: str, forms: dict[str, str]
) -> NDArray[np.float32]:
    """Return where each token is in the text that the model sees: [tokens, characters]."""
    table = np.zeros((len(tokens), len(shown)), np.float32)
    end = len(shown)
    # The search goes backwards, since a source may start with a plural's count that is no token.
    for row, token in reversed(list(enumerate(tokens))):
        written = MARK.sub(lambda mark: forms[mark[0]], token[0])
        start = shown.rfind(written, 0, end)
        if start >= 0:
            table[row, start : start + len(written)] = 1
            end = start
    return table
