"""Prepare a line for a model: protect its spans, and cut it into sentences.

Each *span* that must be copied unchanged, such as `%s` or `<b>`, is replaced by a private-use
character, its *mark*. The marked line is cut into sentences that fit the model. Each sentence gets
a request of its own. In that request's text, every mark is replaced by its *form*, which is what
the model is shown for that span.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tamis.text.accelerators import Accelerator, without_accelerator
from tamis.text.languages import UNSPACED, base_language
from tamis.text.lines import BYTE_ORDER_MARK
from tamis.text.protected import MARK, Protected
from tamis.text.sentences import cut_to_fit, has_dotted_ordinals, sentences_of
from tamis.translation.inference.alphabet import learned_alphabet
from tamis.translation.inference.drafts import Draft, Sentence
from tamis.translation.inference.spelling import Capitals, normalised, with_plain_spaces
from tamis.translation.inference.stand_ins import as_shown, shown_forms, with_known_count
from tamis.translation.model import ModelFacts, Request, Steering
from tamis.translation.vocabulary import Vocabulary

# Two token sequences may decode to the same text, so an n-best list asks the model for this many
# extra candidates.
SPARE_CANDIDATES = 3
# A text of this many characters is never cut, which would break up a word or a quantity.
MIN_CUT_LENGTH = 24
LETTER = re.compile(r"[^\W\d_]")
LINE_END = re.compile("[\n-\r\x1c-\x1f\x85\u2028\u2029]")
# This matches a list's bullet, or the number of its item, such as "1.", "2.3)" or "(a)".
BULLET = re.compile(r"[-–—·]|\(?\d{1,2}(?:\.\d{1,2})*[.)]|\(?[a-z]\)")
# This matches a span without letters and digits, or a task list's box.
SIGNS_ONLY = re.compile(r"(?:[\W_]|\[[xX]\])+")
TWO_CAPITALS = re.compile(r"[^\W\d_a-zß-ÿ]{2}")


@dataclass
class Line:
    """A line is one request's text, cut into sentences, with all that is needed to rejoin them."""

    request: Request
    source: str  # tidied and without an accelerator, but with its spans still in it
    leading_space: str
    trailing_space: str
    protected: Protected  # the item behind each mark
    accelerator: Accelerator | None
    is_in_capitals: bool  # if so, the input is truecased and the output is upper-cased
    src: str  # the language of the source
    tgt: str  # the language of its translation
    # These are the sentences to translate, and between them the marked text that stays as it is.
    parts: list[Sentence | str] = field(default_factory=list)
    was_cut: bool = False  # a sentence was too long to translate whole

    @property
    def sentences(self) -> list[Sentence]:
        """These are the parts that the model translates."""
        return [part for part in self.parts if isinstance(part, Sentence)]


class LinePreparer:
    """This turns lines into the input sentences for one model."""

    def __init__(self, facts: ModelFacts, vocabulary: Vocabulary) -> None:
        self.facts = facts
        self.vocabulary = vocabulary
        self._alphabet = learned_alphabet(vocabulary, facts.src)
        self._capitals = Capitals(vocabulary)

    def prepared(self, request: Request) -> Line:
        """Return the request's text as a line of sentences, each with a request for the model."""
        text = request.text.removeprefix(BYTE_ORDER_MARK)
        unindented = text.lstrip()
        source = normalised(unindented).strip()
        source, accelerator = without_accelerator(source, self._capitals.is_word)
        # A code inside a glossary term, such as H2O, stays text so that the term can be found.
        terms = list(request.glossary.terms_in(source))
        protected, marked = Protected.of(
            source,
            self._alphabet,
            lambda start, end: any(term.start <= start and end <= term.end for term in terms),
        )
        marked = "\t".join(with_plain_spaces(cell) for cell in marked.split("\t"))
        line = Line(
            request=request,
            source=protected.restored(marked),
            leading_space=LINE_END.sub("", text[: len(text) - len(unindented)]),
            trailing_space=LINE_END.sub("", unindented[len(unindented.rstrip()) :]),
            protected=protected,
            accelerator=accelerator,
            is_in_capitals=self._capitals.is_all_capitals(marked),
            src=self.facts.src,
            tgt=self.facts.target_language(request.domain),
        )
        if line.is_in_capitals:
            marked = self._capitals.in_usual_case(marked)
        for stretch in self._split_at_borders(marked, protected):
            for sentence in sentences_of(stretch, self.facts.src, self._capitals.is_common_word):
                self._add_sentence(line, sentence)
        return line

    def pinned(self, draft: Draft) -> Sentence:
        """Return a draft's sentence so that the model cannot lose the same things again.

        Each term, and each quantity that the draft has lost, becomes a span whose text is its
        translation. So the model no longer sees the word that it would translate in its own way.
        The request steers the search to all spans.
        """
        sentence = draft.sentence
        marked = sentence.marked
        forms = dict(sentence.forms)
        for start, end, item in sorted(draft.pins, reverse=True):
            mark = draft.protected.add(item)
            forms[mark] = with_plain_spaces(item.text)
            marked = marked[:start] + mark + marked[end:]
        forms = {mark: forms[mark] for mark in MARK.findall(marked)}
        request = sentence.request
        shown = with_known_count(as_shown(marked, forms), request.form_count, self.facts)
        steering = Steering(tuple(form for form in forms.values() if form), draft.output)
        return Sentence(marked, forms, [], replace(request, text=shown, steering=steering))

    def _split_at_borders(self, marked: str, protected: Protected) -> Iterator[str]:
        """Split a marked line at the boundaries that no word may cross, and yield the pieces.

        A tab is such a boundary, and so is the syntax of an ICU message, such as `{n, plural,`. If
        the model has not learned tags, a closing tag directly before an opening tag is one too, as
        in `</td><td>`.
        """
        start = 0
        for match in re.finditer(rf"\t|{MARK.pattern}", marked):
            mark = match[0]
            following = marked[match.end() : match.end() + 1]
            is_between_elements = (
                protected.closes.get(mark) and protected.closes.get(following) is False
            )
            if mark == "\t" or protected[mark].kind == "syntax":
                yield marked[start : match.start()]
                yield mark
                start = match.end()
            elif is_between_elements and "tags" not in self.facts.stand_ins:
                yield marked[start : match.end()]
                start = match.end()
        yield marked[start:]

    def _add_sentence(self, line: Line, sentence: str) -> None:
        """Append a marked sentence to the line. Bullets and signs at its ends stay as they are."""
        text = sentence.strip(" ")
        space_before, _, space_after = sentence.partition(text) if text else (sentence, "", "")
        words = text.split(" ")
        first, last = 0, len(words)
        while first < last - 1 and (self._is_bullet(words[first]) or _is_sign(words[first], line)):
            first += 1
        while first < last - 1 and _is_sign(words[last - 1], line):
            last -= 1
        before = space_before + "".join(f"{word} " for word in words[:first])
        after = "".join(f" {word}" for word in words[last:]) + space_after
        parts = cut_to_fit(
            " ".join(words[first:last]), lambda part: self._fits(part, line.protected)
        )
        line.was_cut |= len(parts) > 1
        if before:
            line.parts.append(before)
        for part in parts:
            self._add_part(line, part)
        if after:
            line.parts.append(after)

    def _is_bullet(self, word: str) -> bool:
        """Say whether a text's first word marks a list's item. In German, "3." is "third"."""
        is_ordinal = (
            word[:-1].isdecimal() and word.endswith(".") and has_dotted_ordinals(self.facts.src)
        )
        return bool(BULLET.fullmatch(word)) and not is_ordinal

    def _forms(self, marked: str, protected: Protected) -> dict[str, str]:
        """Return what this model is shown for each mark of a text."""
        return shown_forms(marked, protected, self.facts.stand_ins, self.vocabulary)

    def _fits(self, marked: str, protected: Protected) -> bool:
        """Say whether a text, as the model is shown it, is within the model's limit of tokens."""
        shown = as_shown(marked, self._forms(marked, protected))
        limit = self.facts.max_source_tokens
        # A short text need not be encoded. It has at most a token for each byte, one for the
        # space before its first word, and EOS.
        if len(shown.encode()) + 2 <= limit or len(shown) <= MIN_CUT_LENGTH:
            return True
        [ids] = self.vocabulary.encode([shown])
        return len(ids) <= limit

    def _add_part(self, line: Line, text: str) -> None:
        """Append a marked text to the line's parts, as a `Sentence` if it has a letter.

        A text without letters is appended as a plain string, and is not translated.
        """
        marked = text.strip()
        if not LETTER.search(marked):  # numbers, punctuation and spans alone need no model
            line.parts.append(text)
            return
        space_before, _, space_after = text.partition(marked)
        marked = self._with_capitals_marked(marked, line)
        forms = self._forms(marked, line.protected)
        shown = with_known_count(as_shown(marked, forms), line.request.form_count, self.facts)
        terms = list(line.request.glossary.terms_in(marked))
        sentence = Sentence(marked, forms, terms, _sentence_request(line, shown))

        follows_sentence = bool(line.parts) and isinstance(line.parts[-1], Sentence)
        if space_before:
            line.parts.append(space_before)
        elif follows_sentence and base_language(line.src) in UNSPACED:
            # The source has no space between its sentences, but the translation may need one.
            line.parts.append(" ")
        line.parts.append(sentence)
        if space_after:
            line.parts.append(space_after)

    def _with_capitals_marked(self, marked: str, line: Line) -> str:
        """Return a sentence with each word in capitals spelled as usual, between two marks."""
        if line.is_in_capitals or not TWO_CAPITALS.search(marked):
            return marked
        terms = list(line.request.glossary.terms_in(marked))
        for word, usual in reversed(list(self._capitals.stressed_words(marked))):
            if not any(term.start <= word.start() < term.end for term in terms):
                opening, closing = line.protected.add_pair("capitals")
                marked = marked[: word.start()] + opening + usual + closing + marked[word.end() :]
        return marked


def _is_sign(word: str, line: Line) -> bool:
    """Say whether a word is the mark of a span that has only signs, such as ## or >."""
    if not MARK.fullmatch(word):
        return False
    kind, text = line.protected[word]
    return kind == "code" and bool(SIGNS_ONLY.fullmatch(text))


def _sentence_request(line: Line, shown: str) -> Request:
    """Return the request for the line's next sentence, which the model is shown as `shown`."""
    request = line.request
    if request.seed:
        # The seed gains the sentence's number, so that equal sentences get different samples.
        return replace(request, text=shown, seed=(*request.seed, len(line.sentences)))
    if request.n_best > 1:
        return replace(request, text=shown, n_best=request.n_best + SPARE_CANDIDATES)
    return replace(request, text=shown)
