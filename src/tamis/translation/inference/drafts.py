"""Make what a model wrote keep the source's spans and numbers, and a glossary's terms.

Whatever is missing is put in, between two words or in the place of a few. The model chooses where.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.protected import MARK, MARKS, RESERVED, Item, Protected, find_protected
from tamis.text.spans import KINDS
from tamis.text.tidying import tidy
from tamis.translation.inference.glossary import Term
from tamis.translation.inference.stand_ins import as_shown
from tamis.translation.model import Request, TranslationModel, Variants

WORD = re.compile(rf"[{UNSPACED_LETTERS}]|[^\W{UNSPACED_LETTERS}]+")
WORD_OR_MARK = re.compile(rf"{WORD.pattern}|[{MARKS}]")
# A program may read these as the start of a placeholder or a tag.
SIGNS = "%{}<>@$\\`"
PER_CENT_OR_DOLLARS = r"(\d\s?[%$](?![^\s.,;:!?)]))"
VERSION = re.compile(r"(?:[A-Z]\w*|version) \d+\.\d{1,2}$")
# The model is asked about this many places near the expected one, for a few items of a sentence.
NEAREST_PLACES, MOST_CHOICES = 14, 6


@dataclass(frozen=True)
class Sentence:
    """One sentence of a line, or a piece of a long one."""

    marked: str
    forms: dict[str, str]
    terms: list[Term]
    request: Request  # for the model, with the text that it is shown


class Missing(NamedTuple):
    mark: str
    place: float  # in the source, from 0 to 1


@dataclass
class Draft:
    sentence: Sentence
    protected: Protected
    text: str
    languages: tuple[str, str]
    forms: dict[str, str] = field(init=False)
    missing: list[Missing] = field(default_factory=list)
    was_mended: bool = False

    def __post_init__(self) -> None:
        self.forms = dict(self.sentence.forms)
        self.text = MARK.sub("", tidy(self.text))
        if self.forms or self.sentence.terms:
            self._find_marks()
        self._remove_strays()
        if re.search(r"\d", self.sentence.marked):
            self._check_numbers()
        self.was_mended |= bool(self.missing)

    def _find_marks(self) -> None:
        source = self.sentence.marked
        # The longest first, since one may be a part of another.
        for mark in sorted(
            (m for m in self.forms if self.forms[m]), key=lambda m: -len(self.forms[m])
        ):
            if not self._claim(mark, re.escape(self.forms[mark])):
                self.missing.append(Missing(mark, source.index(mark) / len(source)))
        for start, _, translations in self.sentence.terms:
            if not any(
                self._claim(self._new(Item("term", t)), re.escape(t), re.I) for t in translations
            ):
                self.missing.append(
                    Missing(self._new(Item("term", translations[0])), start / len(source))
                )

    def _new(self, item: Item) -> str:
        mark = self.protected.add(item)
        self.forms[mark] = item.text
        return mark

    def _claim(self, mark: str, pattern: str, flags: int = 0) -> bool:
        """Put the mark where the text first has its form, unless that is inside a word."""
        letter = rf"[^\W{UNSPACED_LETTERS}]"
        before, after = (re.match(letter, self.forms[mark][end]) for end in (0, -1))
        whole = f"(?<!{letter})" * bool(before) + pattern + f"(?!{letter})" * bool(after)
        self.text, found = re.subn(whole, mark, self.text, count=1, flags=flags)
        return bool(found)

    def _remove_strays(self) -> None:
        """Spans of the model's own. A damaged copy shows where the real span goes."""
        own = MARK.sub("\0", self.text)
        for start, item in reversed(list(find_protected(own))):
            lost = [
                m
                for m in self.missing
                if self.protected[m.mark].kind in (item.kind, *KINDS * (item.kind != "code"))
            ]
            is_extra = item.kind in KINDS or item.text in self.forms.values()
            if "\0" not in item.text and (lost or is_extra):
                self._replace(start, start + len(item.text), lost[-1] if lost else None)
        unseen = re.escape("".join(sign for sign in SIGNS if sign not in self.sentence.marked))
        stray = rf"{PER_CENT_OR_DOLLARS}|(?![{MARKS}])[{RESERVED}{unseen}]"
        self.text = tidy(re.sub(stray, lambda found: found[1] or "", self.text))

    def _replace(self, start: int, end: int, missing: Missing | None) -> None:
        self.text = self.text[:start] + (missing.mark if missing else "") + self.text[end:]
        self.missing = [each for each in self.missing if each != missing]
        self.was_mended = True

    def _check_numbers(self) -> None:
        from tamis.text.numbers.formats import localised, with_signs
        from tamis.text.numbers.values import lost_numbers

        source = self.sentence.marked
        for start, end, _ in self.sentence.terms:  # their numbers are in their translations
            source = source[:start] + "_" * (end - start) + source[end:]
        lost, others = lost_numbers(source, self.text, self.languages)
        spare = [
            n for n in others if n.written == n.place[0] and len(n.place.string) == len(self.text)
        ]
        wrong_places = {}
        for number in (each for each in lost if each.written):
            start = number.place.start()
            is_version = VERSION.search(source[max(0, start - 30) : start + len(number.written)])
            right = number.written if is_version else localised(number.written, *self.languages)
            # A number with a multiplier may be right in its digits, and then they are no remedy.
            if right not in {other.written for other in others}:
                self.missing.append(
                    missing := Missing(self._new(Item("number", right)), start / len(source))
                )
                if spare:
                    # The word order may differ, so the likest is taken for it.
                    likeness = [
                        SequenceMatcher(None, number.written, n.written).ratio() for n in spare
                    ]
                    wrong_places[spare.pop(likeness.index(max(likeness))).place.span()] = missing
        for span in sorted(wrong_places, reverse=True):
            self._replace(*span, wrong_places[span])
        signed = with_signs(source, self.text)
        self.text, self.was_mended = signed, self.was_mended or signed != self.text

    def choices(self) -> list[tuple[str, float]]:
        """The text with its next missing item in each likely place, and how far off that is."""
        mark, place = self.missing[0]
        words, text = list(WORD_OR_MARK.finditer(self.text)), self.text
        gap = "" if re.search(f"[{UNSPACED_LETTERS}]", text) else " "
        if not words:
            return [(mark + text, 0.0)]
        item = self.protected[mark]
        widest = 0 if item.kind == "tag" else 1 + len(WORD.findall(self.forms[mark])[:4])
        found = [(text[: words[-1].end()] + gap + mark + text[words[-1].end() :], 1 - place)]
        by_distance = sorted(
            range(len(words)), key=lambda n: abs(words[n].start() / len(text) - place)
        )
        for first in by_distance[:NEAREST_PLACES]:
            start = words[first].start()
            distance = abs(start / len(text) - place)
            found.append((text[:start] + mark + gap + text[start:], distance))
            for word in words[first : first + widest]:
                if MARK.match(word[0]) or word[0].isdecimal():
                    break
                found.append((text[:start] + mark + text[word.end() :], distance))
        return found

    def finished(self) -> str:
        """With the marks that the model was not shown."""
        hidden = [mark for mark, form in self.forms.items() if not form]
        pieces, end = [], 0
        for mark in hidden:
            place, written = self._place_of(mark)
            pieces += [self.text[end : max(end, place)], written]
            end = max(end, place)
        return tidy("".join([*pieces, self.text[end:]]))

    def _place_of(self, mark: str) -> tuple[int, str]:
        """Beside the same word as in the source if the text has that, and else as far along."""
        source, text = self.sentence.marked, self.text
        before, after = (
            MARK.sub(lambda other: other[0] * bool(self.forms[other[0]]), side)
            for side in source.split(mark)
        )
        place = source.index(mark)
        spaced = (
            " " * source[:place].endswith(" ") + mark + " " * source[place + 1 :].startswith(" ")
        )
        words, closes = list(WORD_OR_MARK.finditer(text)), self.protected.closes.get(mark)
        is_start = closes is False or (before[-1:] == " " and after[:1] != " " and not closes)
        near = WORD_OR_MARK.findall(after)[:1] if is_start else WORD_OR_MARK.findall(before)[-1:]
        twins = [word for word in words if [word[0]] == near]
        is_around_all = self.forms.get(source[0]) == self.forms.get(source[-1]) == ""
        is_at_edge = not before.strip() or not after.strip()
        if is_at_edge and (is_around_all or closes is None or not twins):
            return (len(text) if before.strip() else 0), spaced
        written = spaced if closes is None else mark
        if not words or not (twins or WORD_OR_MARK.search(after)):
            return (words[-1].end() if words else 0), written
        edges = [word.start() if is_start else word.end() for word in twins or words]
        expected = len(before) / len(before + after) * len(text)
        return min(edges, key=lambda edge: abs(edge - expected)), written


def mend(drafts: Sequence[Draft], model: TranslationModel) -> None:
    """Put each missing item into its draft, at the place that the model finds most probable.

    Each round places one item of every draft that still lacks any.
    """
    waiting = [draft for draft in drafts if draft.missing]
    rounds = 0
    while waiting:
        choices = [draft.choices() for draft in waiting]
        if model.has_likelihoods and rounds < MOST_CHOICES:
            costs = _costs_by_model(waiting, choices, model)
        else:
            # The longest text costs least, so no word is given up for the item.
            costs = [[-float(len(text)) for text, _ in options] for options in choices]
        for draft, options, option_costs in zip(waiting, choices, costs, strict=True):
            distance_cost = draft.sentence.request.search.distance_cost
            totals = [
                cost + distance_cost * distance
                for cost, (_, distance) in zip(option_costs, options, strict=True)
            ]
            draft.text, _ = options[totals.index(min(totals))]
            del draft.missing[0]
        waiting = [draft for draft in waiting if draft.missing]
        rounds += 1


def _costs_by_model(
    drafts: list[Draft], choices: list[list[tuple[str, float]]], model: TranslationModel
) -> list[list[float]]:
    """Return the cost in nats of each choice of each draft.

    Every token has a cost, so without a reward for each the cheapest choice would drop words.
    """
    groups = [
        Variants(
            draft.sentence.request,
            as_shown(draft.text, draft.forms),
            [as_shown(text, draft.forms) for text, _ in options],
        )
        for draft, options in zip(drafts, choices, strict=True)
    ]
    return [
        [nats - group.request.search.piece_reward * tokens for nats, tokens in likelihoods]
        for group, likelihoods in zip(groups, model.score_variants(groups), strict=True)
    ]
