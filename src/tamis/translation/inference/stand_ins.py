"""What a model is shown in the place of each span."""

from collections.abc import Collection
from itertools import cycle

from tamis.text.protected import MARK, Protected
from tamis.tokens.tokenizer import CLOSING_TAGS, OPENING_TAGS, STAND_INS, VALUES
from tamis.translation.inference.spelling import Capitals, normalised
from tamis.translation.model import ModelFacts
from tamis.translation.vocabulary import Vocabulary

# A model that knows no stand-ins is shown a span if it is this short, and otherwise a letter.
MAX_SHOWN_PIECES, LETTER = 8, "X"
# A noncharacter, so that no text is taken for a request for a plural's form.
COUNT_MARK = "\ufde0"


def shown_forms(
    marked: str, protected: Protected, known: Collection[str], tokenizer: Vocabulary | None = None
) -> dict[str, str]:
    """For each mark. An empty form is hidden from the model, and put back by its place.

    The few stand-ins of a kind are used in turn, so that the model knows each of them well.
    """
    values, numbers, opened = cycle(VALUES), cycle(range(len(OPENING_TAGS))), list[int]()
    forms = {}
    for mark in MARK.findall(marked):
        item = protected[mark]
        if item.kind == "emoji" or (
            item.kind == "tag" and "tags" not in known and not _is_a_word(mark, protected)
        ):
            forms[mark] = ""
        elif protected.closes.get(mark):
            forms[mark] = CLOSING_TAGS[opened.pop() if opened else next(numbers)]
        elif mark in protected.closes:
            opened.append(next(numbers))
            forms[mark] = OPENING_TAGS[opened[-1]]
        elif "values" in known or not tokenizer:
            forms[mark] = next(values)
        else:
            [ids] = tokenizer.encode([item.text])
            is_plain = len(ids) <= MAX_SHOWN_PIECES and not any(map(tokenizer.is_byte, ids))
            forms[mark] = item.text if is_plain else LETTER
    return forms


def _is_a_word(tag: str, protected: Protected) -> bool:
    """As <file> and XLIFF's <x/> may be, but not a line break."""
    return tag not in protected.closes and not protected[tag].text.lower().startswith(
        ("<br", "<hr")
    )


def as_shown(marked: str, forms: dict[str, str]) -> str:
    if not forms:
        return marked
    return " ".join(filter(None, MARK.sub(lambda mark: forms[mark[0]], marked).split(" ")))


def with_count(source: str, count: float | None) -> str:
    """Return a source that asks for the form of a plural that this number takes."""
    return source if count is None else f"{COUNT_MARK}{count_name(count)} {source}"


def form_examples(facts: ModelFacts, count: float) -> int:
    """Return how many of a model's training pairs had the plural form that this number takes."""
    return facts.plural_forms.get(count_name(count), 0)


def with_known_count(source: str, count: float | None, facts: ModelFacts) -> str:
    """Return a source that asks for a plural form, unless the model has never seen that request."""
    if count is None or not form_examples(facts, count):
        return source
    return with_count(source, count)


def count_name(count: float) -> str:
    return f"{count:.1f}".removesuffix(".0")


def prepared_pair(src: str, tgt: str, tokenizer: Vocabulary | None) -> tuple[str, str]:
    """As a model learns it and is scored on it. Without a tokenizer, capitals stay.

    A span that the target lacks is text like any other.
    """
    protected, src = Protected.of(normalised(src))
    if not protected.items and not src.isupper():
        return src, normalised(tgt)
    others, tgt = Protected.of(normalised(tgt))
    waiting: dict[str, list[str]] = {}
    for mark in MARK.findall(src):
        waiting.setdefault(protected[mark].text, []).append(mark)
    twins = {
        m: waiting[others[m].text].pop(0) for m in MARK.findall(tgt) if waiting.get(others[m].text)
    }
    if tokenizer and (capitals := Capitals(tokenizer)).are_all(src) and tgt.isupper():
        src, tgt = capitals.as_usual(src), capitals.as_usual(tgt)
    shared = set(twins.values())
    forms = shown_forms("".join(sorted(shared)), protected, STAND_INS)
    forms |= {mark: protected[mark].text for mark in MARK.findall(src) if mark not in shared}
    of_target = {m: forms[twins[m]] if m in twins else others[m].text for m in MARK.findall(tgt)}
    return as_shown(src, forms), as_shown(tgt, of_target)
