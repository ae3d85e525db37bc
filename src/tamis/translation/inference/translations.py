"""Build the result for a line: its translation, the model's confidence, and any warnings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tamis.translation.inference.assembly import assemble, keeps_spans
from tamis.translation.inference.drafts import Draft
from tamis.translation.inference.lost_signs import has_lost_signs
from tamis.translation.inference.preparation import Line
from tamis.translation.inference.stand_ins import plural_form_examples
from tamis.translation.model import ModelFacts

WARNINGS = {
    "number": "a number of the source is missing, has another value or unit, or one is added",
    "span": "a placeholder, a tag or an address is not as in the source",
    "signs": "a sign or a digit of the source is missing",
    "cut": "the model did not end its translation, and was stopped",
    "split": "a sentence is long, and was translated in parts",
    "untranslated": "the model wrote nothing for a sentence, which was left as it is",
    "placement": "a span, a number or a term was put in, since the model did not write it",
    "plural": "the model has not learned this form of the plural",
    "repetition": "the translation repeats words that the source does not",
    "language": "the source is in another language than the model's",
}
# These warnings are shown with every translation. The others are only reported on request.
ALWAYS_REPORTED = ("number", "span", "signs", "cut", "split", "untranslated", "plural")
# Language identification is skipped for a source that is shorter than this. The threshold is lower
# than in corpus cleaning, since a wrong warning costs less than a dropped pair.
MIN_IDENTIFIED_LENGTH = 18
# With fewer training pairs of a plural form than this, a model can only have memorised them, so the
# translation gets the warning "plural".
MIN_FORM_EXAMPLES = 10


@dataclass(frozen=True)
class Translation:
    """A translation is the finished text for one line, with its confidence and its warnings."""

    text: str
    confidence: float  # the geometric mean of the probabilities of its tokens
    warnings: tuple[str, ...] = ()  # keys of WARNINGS
    alternatives: tuple["Translation", ...] = ()  # the next best, or more samples

    def notes(self, number: int) -> list[str]:
        """Return a message for each warning in `ALWAYS_REPORTED`. `number` is the line number."""
        return [
            f"Line {number}: {WARNINGS[kind]}." for kind in self.warnings if kind in ALWAYS_REPORTED
        ]


def translation_from_drafts(
    line: Line, drafts: Sequence[Draft], facts: ModelFacts, confidence: float, was_stopped: bool
) -> Translation:
    """Return a line's translation with its warnings, from one mended draft for each sentence.

    `was_stopped` says that the model ran into its length limit in one of the sentences.
    """
    text = assemble(line, drafts)
    count = line.request.form_count
    warnings = []
    if re.search(r"\d", line.source) and _numbers_differ(line, text):
        warnings.append("number")
    if line.protected.items and not keeps_spans(line.source, text):
        warnings.append("span")
    if has_lost_signs(line.source, text):
        warnings.append("signs")
    if was_stopped:
        warnings.append("cut")
    if line.was_cut:
        warnings.append("split")
    if not all(draft.text for draft in drafts):
        warnings.append("untranslated")
    if drafts and count is not None and plural_form_examples(facts, count) < MIN_FORM_EXAMPLES:
        warnings.append("plural")
    if any(draft.was_mended for draft in drafts):
        warnings.append("placement")
    return Translation(text, confidence, tuple(warnings))


def _numbers_differ(line: Line, text: str) -> bool:
    """Say whether a translation has lost a number of its source, or has added one."""
    from tamis.text.numbers.quantities import added_quantities, lost_quantities

    codes = line.src, line.tgt
    return bool(
        lost_quantities(line.source, text, codes) or added_quantities(line.source, text, codes)
    )


def with_all_warnings(
    sources: Sequence[str], translations: Sequence[Translation], src: str
) -> list[Translation]:
    """Return the translations with the warnings "repetition" and "language" where they apply.

    Their alternatives are checked too. These two checks use the rules of corpus cleaning. They are
    a separate step, since their libraries are slow to load.
    """
    pairs = [
        (source, translation.text)
        for source, best in zip(sources, translations, strict=True)
        for translation in (best, *best.alternatives)
    ]
    more_warnings = iter(_warnings_of_cleaning_rules(pairs, src))

    def checked(translation: Translation) -> Translation:
        """Add the next warnings. The translations must come in the order of `pairs`."""
        return replace(translation, warnings=(*translation.warnings, *next(more_warnings)))

    results = []
    for best in translations:
        checked_best = checked(best)
        alternatives = tuple(checked(alternative) for alternative in best.alternatives)
        results.append(replace(checked_best, alternatives=alternatives))
    return results


def _warnings_of_cleaning_rules(pairs: list[tuple[str, str]], src: str) -> list[list[str]]:
    """Return which of "repetition" and "language" apply to each source with its translation."""
    import polars as pl

    from tamis.cleaning.identifiers import (
        SURE,
        doubt,
        identifiable_text,
        identify,
        indistinguishable_from,
        is_identifiable,
    )
    from tamis.cleaning.measures.repetition import REPETITION, repeated_words
    from tamis.cleaning.shared_columns import with_columns_of_sides

    table = pl.DataFrame(pairs, {"src": pl.String, "tgt": pl.String}, orient="row")
    table = with_columns_of_sides(table, "prose")
    expected = indistinguishable_from(src)
    can_identify = is_identifiable(src)
    sources = identifiable_text(table["src_prose"], MIN_IDENTIFIED_LENGTH)
    repeats = repeated_words(table) > REPETITION.held_out

    warnings_by_pair = []
    for source, is_repeating in zip(sources, repeats, strict=True):
        warnings = []
        if is_repeating:
            warnings.append("repetition")
        is_unexpected = source and can_identify and identify(source) not in expected
        if is_unexpected and doubt(source, expected) > SURE:
            warnings.append("language")
        warnings_by_pair.append(warnings)
    return warnings_by_pair
