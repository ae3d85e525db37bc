"""Check a model's output for one sentence against the source, and make a draft of it.

A draft is that output with a mark wherever the model wrote the mark's form, which is what it was
shown for a span. Glossary terms get marks too. Spans that the model made up are removed, and wrong
numbers are corrected. Whatever is still missing is listed, for `mending.py` to put in.
"""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.protected import MARK, MARKS, RESERVED, Item, Protected, find_protected
from tamis.text.spans import KINDS
from tamis.text.tidying import tidy
from tamis.translation.inference.glossary import Term
from tamis.translation.model import Request

# This is a letter or digit of a script that puts spaces between its words.
SPACED_LETTER = rf"[^\W{UNSPACED_LETTERS}]"
# In a script without spaces, such as Chinese, each character counts as a word.
WORD = re.compile(rf"[{UNSPACED_LETTERS}]|{SPACED_LETTER}+")
WORD_OR_MARK = re.compile(rf"{WORD.pattern}|[{MARKS}]")
# A program may read these as the start of a placeholder or a tag.
SIGNS = "%{}<>@$\\`"
# After a number and at the end of a word, as in "10 %", these two signs are plain text.
PER_CENT_OR_DOLLARS = r"(\d\s?[%$](?![^\s.,;:!?)]))"
# The number in "Python 3.10" or "version 2.1" keeps its point in every language.
VERSION = re.compile(r"(?:[A-Z]\w*|version) \d+\.\d{1,2}$")
# The name before a version is looked for in this many characters.
VERSION_CONTEXT = 30


@dataclass(frozen=True)
class Sentence:
    """A sentence is a part of a line that the model translates in one go."""

    marked: str  # the source, with marks in the place of its spans
    forms: dict[str, str]  # what the model is shown for each mark
    terms: list[Term]  # the glossary's terms in `marked`
    request: Request  # for the model, with the text that it is shown


class Missing(NamedTuple):
    """This is a span, a term or a number that the source has and the model's output lacks."""

    mark: str
    place: float  # how far along the source it is, from 0 to 1


@dataclass
class Draft:
    """A draft is a model's output for one sentence, with marks, and a list of what it lacks.

    It is made from the raw output, which is checked and rewritten at once.
    """

    sentence: Sentence
    protected: Protected  # the items of the whole line, which gains those for terms and numbers
    text: str
    languages: tuple[str, str]  # of the source and of the translation
    forms: dict[str, str] = field(init=False)  # the sentence's, and those of terms and numbers
    missing: list[Missing] = field(default_factory=list)
    was_mended: bool = False  # the output needed a correction, so the user gets a warning

    def __post_init__(self) -> None:
        self.forms = dict(self.sentence.forms)
        self.text = MARK.sub("", tidy(self.text))
        if self.forms:
            self._mark_spans()
        if self.sentence.terms:
            self._mark_terms()
        self._remove_invented_spans()
        self._remove_invented_signs()
        if re.search(r"\d", self.sentence.marked):
            self._correct_numbers()
            self._restore_minus_signs()
        if self.missing:
            self.was_mended = True

    def _mark_spans(self) -> None:
        """Replace each form that the model was shown by its mark, or list the mark as missing."""
        source = self.sentence.marked
        shown = [mark for mark, form in self.forms.items() if form]
        # The longest form goes first, since one form may be a part of another.
        for mark in sorted(shown, key=lambda mark: -len(self.forms[mark])):
            if not self._replace_form(mark):
                self.missing.append(Missing(mark, source.index(mark) / len(source)))

    def _mark_terms(self) -> None:
        """Mark a translation of each glossary term, or list its first translation as missing."""
        for term in self.sentence.terms:
            for translation in term.translations:
                mark = self._new_mark(Item("term", translation))
                if self._replace_form(mark, re.IGNORECASE):
                    break
            else:
                mark = self._new_mark(Item("term", term.translations[0]))
                self.missing.append(Missing(mark, term.start / len(self.sentence.marked)))

    def _new_mark(self, item: Item) -> str:
        """Return a new mark for a term or a number. Its form is its own text."""
        mark = self.protected.add(item)
        self.forms[mark] = item.text
        return mark

    def _replace_form(self, mark: str, flags: int = 0) -> bool:
        """Put the mark where the text first has its form, and say whether there is such a place.

        The form does not count where it is only a part of a longer word.
        """
        form = self.forms[mark]
        pattern = re.escape(form)
        if re.match(SPACED_LETTER, form[0]):
            pattern = f"(?<!{SPACED_LETTER}){pattern}"
        if re.match(SPACED_LETTER, form[-1]):
            pattern = f"{pattern}(?!{SPACED_LETTER})"
        self.text, replacements = re.subn(pattern, mark, self.text, count=1, flags=flags)
        return replacements > 0

    def _remove_invented_spans(self) -> None:
        """Remove the spans that the model wrote although the source lacks them.

        Such a span may be a damaged copy of a missing one, which then takes its place.
        """
        unmarked = MARK.sub("\0", self.text)
        # Going from the end keeps the earlier positions valid.
        for start, invented in reversed(list(find_protected(unmarked))):
            if "\0" in invented.text:
                continue
            end = start + len(invented.text)
            originals = [
                missing
                for missing in self.missing
                if _may_be_copy_of(invented, self.protected[missing.mark])
            ]
            if originals:
                self._put_in(originals[-1], start, end)
            elif invented.kind in KINDS or invented.text in self.forms.values():
                self.text = self.text[:start] + self.text[end:]
                self.was_mended = True

    def _remove_invented_signs(self) -> None:
        """Remove leftover stand-ins, and those of `SIGNS` that the source does not have."""
        absent = re.escape("".join(sign for sign in SIGNS if sign not in self.sentence.marked))
        pattern = rf"{PER_CENT_OR_DOLLARS}|(?![{MARKS}])[{RESERVED}{absent}]"
        self.text = tidy(re.sub(pattern, lambda match: match[1] or "", self.text))

    def _put_in(self, missing: Missing, start: int, end: int) -> None:
        """Replace a stretch of the text by a mark, which is then not missing any more."""
        self.text = self.text[:start] + missing.mark + self.text[end:]
        self.missing = [other for other in self.missing if other != missing]
        self.was_mended = True

    def _correct_numbers(self) -> None:
        """Put each lost number in the place of a wrong one, or else list it as missing."""
        from tamis.text.numbers.values import lost_numbers

        source = self._source_without_terms()
        lost, wrong = lost_numbers(source, self.text, self.languages)
        # The place of a number is exact only if it is no part of a longer one, and if the text has
        # the same length in lower case, in which the number was found.
        replaceable = [
            number
            for number in wrong
            if number.written == number.place[0] and len(number.place.string) == len(self.text)
        ]
        corrections: dict[tuple[int, int], Missing] = {}
        for number in lost:
            if not number.written:
                continue
            start = number.place.start()
            correct = self._in_target_format(number.written, source, start)
            # A number with a multiplier may be right in its digits, and then they are no remedy.
            if any(other.written == correct for other in wrong):
                continue
            missing = Missing(self._new_mark(Item("number", correct)), start / len(source))
            self.missing.append(missing)
            if replaceable:
                # The word order may differ, so the most similar wrong number is replaced.
                similarities = [
                    SequenceMatcher(None, number.written, other.written).ratio()
                    for other in replaceable
                ]
                most_similar = replaceable.pop(similarities.index(max(similarities)))
                corrections[most_similar.place.span()] = missing
        for start, end in sorted(corrections, reverse=True):
            self._put_in(corrections[start, end], start, end)

    def _in_target_format(self, number: str, source: str, start: int) -> str:
        """Return the number at `start` in the source as the translation must write it."""
        from tamis.text.numbers.formats import localised

        if VERSION.search(source[max(0, start - VERSION_CONTEXT) : start + len(number)]):
            return number
        return localised(number, *self.languages)

    def _restore_minus_signs(self) -> None:
        """Give back its minus to each number that is negative in the source."""
        from tamis.text.numbers.formats import restore_minus_signs

        signed = restore_minus_signs(self._source_without_terms(), self.text)
        if signed != self.text:
            self.text = signed
            self.was_mended = True

    def _source_without_terms(self) -> str:
        """Return the source with its terms blanked out. Their translations have their numbers."""
        source = self.sentence.marked
        for start, end, _ in self.sentence.terms:
            source = source[:start] + "_" * (end - start) + source[end:]
        return source


def _may_be_copy_of(invented: Item, original: Item) -> bool:
    """Say whether a span that the model made up may be a damaged copy of one that it lost."""
    if invented.kind == original.kind:
        return True
    # Damage can change a placeholder, a tag or an address into another kind of span. But what
    # looks like a code is often a plain word.
    return original.kind in KINDS and invented.kind != "code"
