"""Check a model's output for one sentence against the source, and make a draft of it.

A *span* is text that must be copied unchanged, such as `%s` or `<b>`. A *mark* is a private-use
character that holds a span's place. Its *form* is the text that the model's input has for that
span, usually a stand-in (a reserved token that the model has learned to copy).

A *draft* is the model's output with each form replaced by its mark. Glossary terms get marks too.
Spans that the model made up are removed, and wrong numbers are corrected. Whatever is still missing
is listed, for `mending.py` to put in.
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
# After a number and at the end of a word, as in "10 %", the characters % and $ are plain text.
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
    request: Request  # its text is the model's input, with forms in the place of marks


class Missing(NamedTuple):
    """This is a span, a term or a number that the source has and the model's output lacks."""

    mark: str
    place: float  # how far along the source it is, from 0 to 1


@dataclass
class Draft:
    """A draft is a model's output for one sentence, with marks, and a list of what it lacks.

    Pass the model's raw output as `text`. The constructor checks and rewrites it.
    """

    sentence: Sentence
    # This has what each mark of the whole line stands for. The draft adds terms and numbers to it.
    protected: Protected
    text: str
    languages: tuple[str, str]  # of the source and of the translation
    forms: dict[str, str] = field(init=False)  # the sentence's forms, plus terms and numbers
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
        """Replace each span's form in the output by its mark, or list the mark as missing."""
        source = self.sentence.marked
        shown = [mark for mark, form in self.forms.items() if form]
        # The longest form goes first, since one form may be a part of another.
        for mark in sorted(shown, key=lambda mark: -len(self.forms[mark])):
            if not self._replace_form(mark):
                self.missing.append(Missing(mark, source.index(mark) / len(source)))

    def _mark_terms(self) -> None:
        """Replace each glossary term's translation in the output by a new mark.

        If the output has none of the term's translations, the first one is listed as missing.
        """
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
        """Replace the first occurrence of a mark's form by the mark, and say if there was one.

        An occurrence inside a longer word does not count.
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

        Such a span may be a damaged copy of a missing span. It is then replaced by the missing
        span's mark.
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
        """Remove leftover stand-ins, and each character of `SIGNS` that the source lacks."""
        absent = re.escape("".join(sign for sign in SIGNS if sign not in self.sentence.marked))
        pattern = rf"{PER_CENT_OR_DOLLARS}|(?![{MARKS}])[{RESERVED}{absent}]"
        self.text = tidy(re.sub(pattern, lambda match: match[1] or "", self.text))

    def _put_in(self, missing: Missing, start: int, end: int) -> None:
        """Replace `text[start:end]` by a missing mark, and take that mark off the missing list."""
        self.text = self.text[:start] + missing.mark + self.text[end:]
        self.missing = [other for other in self.missing if other != missing]
        self.was_mended = True

    def _correct_numbers(self) -> None:
        """Correct the output for each number of the source that it lacks.

        That number replaces one that the model made up. If there is none, it is listed as missing.
        """
        from tamis.text.numbers.values import lost_numbers

        source = self._source_without_terms()
        lost, wrong = lost_numbers(source, self.text, self.languages)
        # A wrong number can be replaced only if its offsets are exact. So it must be the whole of
        # its match, and lower-casing must not have changed the text's length, since numbers are
        # found in the lower-cased text.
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
            # The digits may be right and only the multiplier wrong, as in "5 billion" for "5
            # million". Putting the digits in again would not help.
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
        """Restore the minus sign of each number that is negative in the source."""
        from tamis.text.numbers.formats import restore_minus_signs

        signed = restore_minus_signs(self._source_without_terms(), self.text)
        if signed != self.text:
            self.text = signed
            self.was_mended = True

    def _source_without_terms(self) -> str:
        """Return the source with its glossary terms replaced by underscores.

        A number inside a term must not be checked, since the glossary decides its translation.
        """
        source = self.sentence.marked
        for start, end, _ in self.sentence.terms:
            source = source[:start] + "_" * (end - start) + source[end:]
        return source


def _may_be_copy_of(invented: Item, original: Item) -> bool:
    """Say whether the made-up span `invented` may be a damaged copy of the lost `original`."""
    if invented.kind == original.kind:
        return True
    # Damage can change a placeholder, a tag or an address into another kind of span. But what
    # looks like a code is often a plain word.
    return original.kind in KINDS and invented.kind != "code"
