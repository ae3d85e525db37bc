"""Check a model's output for one sentence against the source, and make a draft of it.

A *span* is text that must be copied unchanged, such as `%s` or `<b>`. A *mark* is a private-use
character that holds a span's place. Its *form* is the text that the model's input has for that
span, usually a stand-in (a reserved token that the model has learned to copy).

A *draft* is the model's output with each form replaced by its mark, and without the spans that the
model made up. It lists the spans, the glossary's terms and the quantities that the output lacks.
"""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.protected import MARK, MARKS, Item, Protected
from tamis.text.spans import find_spans
from tamis.text.tidying import tidy
from tamis.translation.inference.glossary import QUOTES, Term
from tamis.translation.model import Request

# This is a letter or digit of a script that puts spaces between its words.
SPACED_LETTER = rf"[^\W{UNSPACED_LETTERS}]"
# A program may read these as the start of a placeholder or a tag, or as an accelerator.
SIGNS = "%{}<>@$\\`&_~*[]"
# These are the stand-ins and U+FFFD. A source's own are protected, so the model made up any other.
RESERVED = "\ufdd1-\ufdef\ufffd"
# Beside a number or alone, as in "10 %", the characters %, $ and & are plain text.
PLAIN_SIGNS = r"(\d\s?[%$](?![^\s.,;:!?)])|(?<!\S)\$(?=\d\d)| & )"


@dataclass(frozen=True)
class Sentence:
    """A sentence is a part of a line that the model translates in one go."""

    marked: str  # the source, with marks in the place of its spans
    forms: dict[str, str]  # what the model is shown for each mark, in the source's order
    terms: list[Term]  # the glossary's terms in `marked`
    request: Request  # its text is the model's input, with forms in the place of marks


class Pin(NamedTuple):
    """A pin is a term or a quantity in a marked source, with the translation that it must get."""

    start: int
    end: int
    item: Item


@dataclass
class Draft:
    """A draft is a model's output for one sentence, with marks, and a list of what it lacks."""

    sentence: Sentence
    protected: Protected  # what each mark of the whole line stands for
    output: str  # as the model wrote it
    languages: tuple[str, str]  # of the source and of the translation
    text: str = field(init=False)  # the output with marks
    missing: list[str] = field(default_factory=list)  # the marks whose forms the output lacks
    # These are all of the sentence's terms, and the quantities that the output has lost.
    pins: list[Pin] = field(default_factory=list)
    has_lost_pins: bool = False
    was_mended: bool = False  # the output needed a correction, so the user gets a warning

    def __post_init__(self) -> None:
        self.text = MARK.sub("", tidy(self.output))
        self._mark_spans()
        self._find_terms()
        self._remove_invented_spans()
        self._remove_invented_signs()
        self._remove_invented_spans()  # Removing a sign may have joined another span.
        self._replace_wrong_numbers()
        if re.search(r"\d", self.sentence.marked):
            self._find_lost_quantities()

    @property
    def is_complete(self) -> bool:
        """Say whether the model's own output has every span, term and quantity."""
        return not (self.missing or self.has_lost_pins)

    def _mark_spans(self) -> None:
        """Replace each span's form in the output by its mark, or list the mark as missing."""
        forms = self.sentence.forms
        shown = [mark for mark, form in forms.items() if form]
        # The longest form goes first, since one form may be a part of another.
        for mark in sorted(shown, key=lambda mark: -len(forms[mark])):
            is_term = self.protected[mark].kind == "term"
            pattern = _pattern_for(forms[mark], is_term)
            self.text, replacements = pattern.subn(mark, self.text, count=1)
            if not replacements:
                self.missing.append(mark)
        self.missing.sort()

    def _find_terms(self) -> None:
        """Pin each term to the translation that the output has for it, or else to its first one."""
        rest = self.text
        for start, end, translations in self.sentence.terms:
            for translation in translations:
                rest, replacements = _pattern_for(translation, is_term=True).subn(
                    " ", rest, count=1
                )
                if replacements:
                    break
            else:
                translation = translations[0]
                self.has_lost_pins = True
            self.pins.append(Pin(start, end, Item("term", translation)))

    def _remove_invented_spans(self) -> None:
        """Remove the placeholders, tags and addresses that the model made up.

        Such a span may be a damaged copy of a missing span. It is then replaced by the missing
        span's mark.
        """
        # Going from the end keeps the earlier positions valid.
        for invented in reversed(list(find_spans(self.text))):
            if MARK.search(invented.text) or any(
                invented.text in pin.item.text for pin in self.pins
            ):
                continue
            originals = [mark for mark in self.missing if self.protected[mark].kind != "term"]
            self._replace(invented.start, invented.start + len(invented.text), originals[-1:])

    def _remove_invented_signs(self) -> None:
        """Remove leftover stand-ins, and each character of `SIGNS` that the source lacks."""
        present = self.sentence.marked + "".join(pin.item.text for pin in self.pins)
        absent = re.escape("".join(sign for sign in SIGNS if sign not in present))
        pattern = rf"{PLAIN_SIGNS}|(?![{MARKS}])[{RESERVED}{absent}]"
        self.text = tidy(re.sub(pattern, lambda match: match[1] or "", self.text))

    def _replace_wrong_numbers(self) -> None:
        """Remove the numbers that the model made up, if they may be damaged copies of spans.

        Each is replaced by the mark of the most similar missing span with digits, if there is one.
        """
        forms = self.sentence.forms
        with_digits = [mark for mark, form in forms.items() if re.search(r"\d", form)]
        if not with_digits or not re.search(r"\d", self.text):
            return
        from tamis.text.numbers.quantities import added_quantities

        for start, end, written in reversed(
            added_quantities(self.sentence.marked, self.text, self.languages)
        ):
            originals = [mark for mark in with_digits if mark in self.missing]
            originals.sort(key=lambda mark: SequenceMatcher(None, forms[mark], written).ratio())
            self._replace(start, end, originals[-1:])
        self.text = tidy(self.text)

    def _replace(self, start: int, end: int, marks: list[str]) -> None:
        """Replace `text[start:end]` by these missing marks, which may be none."""
        self.text = self.text[:start] + "".join(marks) + self.text[end:]
        self.missing = [mark for mark in self.missing if mark not in marks]
        self.was_mended = True

    def _find_lost_quantities(self) -> None:
        """Pin each quantity that the output lacks. The glossary decides on those inside a term."""
        from tamis.text.numbers.quantities import lost_quantities

        source = self.sentence.marked
        for start, end, _ in self.sentence.terms:
            source = source[:start] + "_" * (end - start) + source[end:]
        for start, end, wording in lost_quantities(source, self.text, self.languages):
            self.pins.append(Pin(start, end, Item("number", wording)))
            self.has_lost_pins = True


def _pattern_for(form: str, is_term: bool) -> re.Pattern[str]:
    """Return a pattern that finds a form, but not inside a longer word or number.

    Any kind of space matches. In a term, so does any case, and any style of quotation marks.
    """
    parts = []
    for character in form:
        quotes = [group for group in QUOTES if is_term and character in group]
        if quotes:
            parts.append(f"[{quotes[0]}]")
        else:
            parts.append(r"\s" if character.isspace() else re.escape(character))
    pattern = "".join(parts)
    if re.match(SPACED_LETTER, form[0]):
        pattern = f"(?<!{SPACED_LETTER}){pattern}"
    if re.match(SPACED_LETTER, form[-1]):
        pattern = f"{pattern}(?!{SPACED_LETTER})"
    if form[0].isdecimal():
        pattern = rf"(?<!\d[.,]){pattern}"
    if form[-1].isdecimal():
        pattern = rf"{pattern}(?![.,]\d)"
    return re.compile(pattern, re.IGNORECASE if is_term else 0)
