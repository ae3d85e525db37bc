"""Choose the source text for each quantity, such as "few", that a language's plurals have."""

from dataclasses import replace
from functools import cache

from tamis.corpus.formats.keyed.tree import Node
from tamis.text.language_labels import locale_of
from tamis.text.plurals import ENGLISH, FRACTION, HINTED_ONE, MANY, ONE
from tamis.text.spans import find_spans

QUANTITIES = ("zero", "one", "two", "few", "many", "other")


@cache
def counts_by_quantity(language: str) -> dict[str, list[float]]:
    """Return a language's quantities in CLDR, each with numbers that take it.

    The first number is the count that identifies the form. An unknown language has no quantities.
    """
    locale = locale_of(language)
    if not locale:
        return {}
    counts: dict[str, list[float]] = {quantity: [] for quantity in QUANTITIES}
    for count in (*ENGLISH.form_for, FRACTION):
        counts[locale.plural_form(count)].append(count)
    return {quantity: numbers for quantity, numbers in counts.items() if numbers}


def target_forms(plural: Node, src: str, tgt: str) -> list[Node]:
    """Return a node for each of the target language's quantities, with the text to translate."""
    other = plural.by_key.get("other")
    if not other or not counts_by_quantity(tgt):
        return plural.children
    forms = []
    for quantity, counts in counts_by_quantity(tgt).items():
        count = MANY if MANY in counts else counts[0]
        source = plural.by_key.get(_quantity_of(count, src), other)
        later_count = next((number for number in counts if number > MANY), None)
        if count == ONE and source.text == other.text:
            count = HINTED_ONE
        elif count == ONE and later_count and _span_count(source) < _span_count(other):
            # In Russian, the form for 1 is also used for 21, so "One file" would be wrong there.
            source, count = other, later_count
        forms.append(replace(source, key=quantity, form_count=count))
    return forms


def _quantity_of(count: float, language: str) -> str:
    locale = locale_of(language)
    return locale.plural_form(count) if locale else "one" if count == ONE else "other"


def _span_count(form: Node) -> int:
    return len(list(find_spans(form.text)))
