"""What a user gets for a line: its translation, how sure the model is, and what to check."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tamis.translation.inference.drafts import Draft
from tamis.translation.inference.preparation import Line, Preparation, keeps_spans
from tamis.translation.inference.stand_ins import form_examples

WARNINGS = {
    "number": "a number of the source is missing or has another value, or one is added",
    "span": "a placeholder, a tag or an address is not as in the source",
    "cut": "the model did not end its translation, and was stopped",
    "split": "a sentence is long, and was translated in parts",
    "untranslated": "the model wrote nothing for a sentence, which was left as it is",
    "placement": "a span, a number or a term was put in, since the model did not write it",
    "plural": "the model has not learned this form of the plural",
    "repetition": "the translation repeats words that the source does not",
    "language": "the source is in another language than the model's",
}
# A warning costs less than a dropped pair, so shorter lines are judged than in cleaning.
MIN_IDENTIFIED = 18
# With fewer examples of a form of the plural, a model can only have learned those very ones.
MIN_FORM_EXAMPLES = 10
# The others are only reported on request.
ALWAYS_REPORTED = ("number", "span", "cut", "split", "untranslated", "plural")


@dataclass(frozen=True)
class Translation:
    text: str
    confidence: float  # the geometric mean of the probabilities of its pieces
    warnings: tuple[str, ...] = ()  # keys of WARNINGS
    alternatives: tuple["Translation", ...] = ()  # the next best, or more samples

    def notes(self, number: int) -> list[str]:
        return [
            f"Line {number}: {WARNINGS[kind]}." for kind in self.warnings if kind in ALWAYS_REPORTED
        ]


def finished(
    preparation: Preparation,
    line: Line,
    drafts: Sequence[Draft],
    confidence: float,
    was_stopped: bool,
) -> Translation:
    from tamis.text.numbers.values import lost_numbers

    text, facts = preparation.assembled(line, drafts), preparation.facts
    way = facts.src, line.tgt
    count = line.request.form_count
    is_rare_form = count is not None and form_examples(facts, count) < MIN_FORM_EXAMPLES
    found = {
        "number": re.search(r"\d", line.source)
        and (lost_numbers(line.source, text, way)[0] or _invents(line.source, text, way)),
        "span": line.protected.items and not keeps_spans(line.source, text),
        "cut": was_stopped,
        "split": line.was_cut,
        "untranslated": not all(draft.text for draft in drafts),
        "plural": line.sentences and is_rare_form,
        "placement": any(draft.was_mended for draft in drafts),
    }
    return Translation(text, confidence, tuple(kind for kind, applies in found.items() if applies))


def _invents(source: str, text: str, way: tuple[str, str]) -> bool:
    from tamis.text.numbers.values import lost_numbers

    # "One" may well become 1, and a date may get its month as a number.
    return any(n.written != "1" and not n.parts for n in lost_numbers(text, source, way[::-1])[0])


def with_all_warnings(
    texts: Sequence[str], found: Sequence[Translation], src: str
) -> list[Translation]:
    """Adds those of the cleaning rules, whose libraries take a while to load."""
    import polars as pl

    from tamis.cleaning.identifiers import (
        SURE,
        doubt,
        identifiable_text,
        identify,
        is_identifiable,
        with_alike,
    )
    from tamis.cleaning.measures.repetition import REPETITION, repeated_words
    from tamis.cleaning.shared_columns import with_columns_of_sides

    every = [
        (text, each)
        for text, best in zip(texts, found, strict=True)
        for each in (best, *best.alternatives)
    ]
    rows = [(text, each.text) for text, each in every]
    pairs = with_columns_of_sides(
        pl.DataFrame(rows, {"src": pl.String, "tgt": pl.String}, orient="row"), "prose"
    )
    expected, is_known = with_alike(src), is_identifiable(src)
    is_foreign = [
        bool(text and is_known and identify(text) not in expected and doubt(text, expected) > SURE)
        for text in identifiable_text(pairs["src_prose"], MIN_IDENTIFIED)
    ]
    checks = zip(every, repeated_words(pairs) > REPETITION.held_out, is_foreign, strict=True)
    checked = (
        replace(each, warnings=each.warnings + ("repetition",) * repeats + ("language",) * foreign)
        for (_, each), repeats, foreign in checks
    )
    return [
        replace(next(checked), alternatives=tuple(next(checked) for _ in best.alternatives))
        for best in found
    ]
