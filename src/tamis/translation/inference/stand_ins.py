"""Choose what a model is shown in the place of each span, in training and in translation.

A *span* is text that must be copied unchanged, such as `%s` or `<b>`. In a *marked* text, a
private-use character (a *mark*) holds each span's place. A mark's *form* is the text that replaces
it in the model's input. The best form is a *stand-in*: a reserved token that the model has learned
to copy. There are two kinds of stand-ins: "tags" for opening and closing tags, and "values" for all
other spans. If a model has not learned a kind, it is shown the span itself, the letter X, or
nothing.

A source may also start with a *count*, such as 5, to ask for the plural form that this number
takes.
"""

from collections.abc import Callable, Collection
from itertools import cycle

from tamis.text.accelerators import without_accelerator, without_marker_of
from tamis.text.protected import MARK, Protected
from tamis.tokens.tokenizer import CLOSING_TAGS, OPENING_TAGS, STAND_INS, VALUES
from tamis.translation.inference.spelling import Capitals, normalised, with_plain_spaces
from tamis.translation.model import ModelFacts
from tamis.translation.vocabulary import Vocabulary

# A model without stand-ins is shown the span itself if that has at most this many tokens.
MAX_SHOWN_TOKENS = 8
# Such a model is shown this in the place of a longer span, since any model can copy a capital
# letter.
LONG_SPAN_FORM = "X"
# This character comes before the count at the start of a source. It is a Unicode noncharacter, so
# real text is never mistaken for a count.
COUNT_MARK = "\ufde0"


def shown_forms(
    marked: str,
    protected: Protected,
    learned_kinds: Collection[str],
    vocabulary: Vocabulary | None = None,
) -> dict[str, str]:
    """Map each mark in a text to its form, which replaces it in the model's input.

    `learned_kinds` are the kinds of stand-ins that the model has learned. An empty form leaves the
    span out of the input, and the span is later put beside the translation of its neighbours. Each
    kind has only a few stand-ins, so that the model sees each one often. They are used in turn, and
    reused if a text has more spans.
    """
    value_stand_ins = cycle(VALUES)
    tag_numbers = cycle(range(len(OPENING_TAGS)))
    open_tags: list[int] = []  # a closing tag gets the number of the last open one
    forms = {}
    for mark in MARK.findall(marked):
        if _is_hidden(mark, protected, learned_kinds):
            forms[mark] = ""
        elif protected.closes.get(mark):
            number = open_tags.pop() if open_tags else next(tag_numbers)
            forms[mark] = CLOSING_TAGS[number]
        elif mark in protected.closes:
            number = next(tag_numbers)
            open_tags.append(number)
            forms[mark] = OPENING_TAGS[number]
        elif "values" in learned_kinds or not vocabulary:
            forms[mark] = next(value_stand_ins)
        else:
            forms[mark] = _form_without_stand_in(protected[mark].text, vocabulary)
    return forms


def _is_hidden(mark: str, protected: Protected, learned_kinds: Collection[str]) -> bool:
    """Say whether this mark's span is left out of the model's input.

    Emoji, line breaks and the marks round capitals always are. Tags that open or close an element
    are if the model has not learned the stand-ins for tags.
    """
    if protected[mark].kind in ("picture", "capitals"):
        return True
    return mark in protected.closes and "tags" not in learned_kinds


def _form_without_stand_in(span: str, vocabulary: Vocabulary) -> str:
    """Return the span itself if it has few tokens and no byte pieces, and otherwise "X"."""
    [ids] = vocabulary.encode([span])
    if len(ids) > MAX_SHOWN_TOKENS or any(vocabulary.is_byte(piece) for piece in ids):
        return LONG_SPAN_FORM
    return span


def as_shown(marked: str, forms: dict[str, str]) -> str:
    """Return a text as the model is shown it, with each mark replaced by its form."""
    if not forms:
        return marked
    shown = MARK.sub(lambda match: forms[match[0]], marked)
    # A hidden mark may leave two spaces in a row, or one at an end.
    return " ".join([word for word in shown.split(" ") if word])


def prepared_pair(src: str, tgt: str, vocabulary: Vocabulary | None) -> tuple[str, str]:
    """Return a pair as a model is trained and scored on it, with stand-ins for its spans.

    A span that is in both the source and the target gets the same stand-in in both. A span that is
    in only one of them stays as plain text. A label loses its accelerator. A pair in all capitals
    is truecased, but only if a vocabulary is given.
    """
    src, tgt = normalised(src), normalised(tgt)
    src, accelerator = without_accelerator(src, _is_word_for(vocabulary))
    if accelerator:
        tgt = without_marker_of(tgt, accelerator)
    source_items, src = Protected.of(src)
    src = with_plain_spaces(src)
    if not source_items.items and not src.isupper():
        return src, tgt
    target_items, tgt = Protected.of(tgt)
    partners = _partners_in_source(src, source_items, tgt, target_items)
    if vocabulary:
        capitals = Capitals(vocabulary)
        if capitals.is_all_capitals(src) and tgt.isupper():
            src = capitals.in_usual_case(src)
            tgt = capitals.in_usual_case(tgt)

    # Marks are numbered in the source's order, so sorting them restores that order.
    shared_marks = "".join(sorted(partners.values()))
    source_forms = shown_forms(shared_marks, source_items, STAND_INS)
    for mark in MARK.findall(src):
        source_forms.setdefault(mark, source_items[mark].text)
    target_forms = {
        mark: source_forms[partners[mark]] if mark in partners else target_items[mark].text
        for mark in MARK.findall(tgt)
    }
    return as_shown(src, source_forms), as_shown(tgt, target_forms)


def _is_word_for(vocabulary: Vocabulary | None) -> Callable[[str], bool]:
    """Return a test for ordinary words. Without a vocabulary, none is known."""
    return Capitals(vocabulary).is_word if vocabulary else lambda _: False


def _partners_in_source(
    src: str, source_items: Protected, tgt: str, target_items: Protected
) -> dict[str, str]:
    """Map each mark of the target to the source's mark for the same span, where there is one.

    A span that comes several times is paired in order.
    """
    unpaired: dict[str, list[str]] = {}
    for mark in MARK.findall(src):
        unpaired.setdefault(source_items[mark].text, []).append(mark)
    partners = {}
    for mark in MARK.findall(tgt):
        if source_marks := unpaired.get(target_items[mark].text):
            partners[mark] = source_marks.pop(0)
    return partners


def with_count(source: str, count: float | None) -> str:
    """Return the source with `count` in front, which asks for that number's plural form.

    If `count` is None, the source is returned unchanged.
    """
    return source if count is None else f"{COUNT_MARK}{count_name(count)} {source}"


def with_known_count(source: str, count: float | None, facts: ModelFacts) -> str:
    """Return `with_count(source, count)` if the model was trained on sources with that count.

    Otherwise return the source unchanged.
    """
    if count is None or not plural_form_examples(facts, count):
        return source
    return with_count(source, count)


def plural_form_examples(facts: ModelFacts, count: float) -> int:
    """Return how many of a model's training pairs had the plural form that this number takes."""
    return facts.plural_forms.get(count_name(count), 0)


def count_name(count: float) -> str:
    """Return a count as sources and configs write it, such as "5" or "1.5"."""
    return f"{count:.1f}".removesuffix(".0")
