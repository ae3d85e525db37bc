"""Build the result for a line: its translation, the model's confidence, and any warnings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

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
    "copied": "a word of the source seems to be left untranslated",
    "invented": "a word is in neither the source nor the model's training text",
    "omission": "a word or a clause of the source, such as a negation, seems to be dropped",
}
# These warnings are shown with every translation. The others are only reported on request.
ALWAYS_REPORTED = ("number", "span", "signs", "cut", "split", "untranslated", "plural")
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
