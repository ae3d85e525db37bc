"""Prepare a line for a model: protect its spans, and cut it into sentences.

Each *span* that must be copied unchanged, such as `%s` or `<b>`, is replaced by a private-use
character, its *mark*. The marked line is cut into sentences that fit the model. Each sentence gets
a request of its own. In that request's text, every mark is replaced by its *form*, which is what
the model is shown for that span.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tamis.text.languages import UNSPACED, base_language
from tamis.text.lines import BYTE_ORDER_MARK
from tamis.text.protected import MARK, Protected
from tamis.text.sentences import cut_to_fit, sentences_of
from tamis.text.tidying import tidy
from tamis.translation.inference.drafts import Sentence
from tamis.translation.inference.spelling import Capitals, normalised
from tamis.translation.inference.stand_ins import as_shown, shown_forms, with_known_count
from tamis.translation.model import ModelFacts, Request
from tamis.translation.vocabulary import Vocabulary

# Two token sequences may decode to the same text, so an n-best list asks the model for this many
# extra candidates.
SPARE_CANDIDATES = 3
LETTER = re.compile(r"[^\W\d_]")
LINE_END = re.compile("[\n-\r\x1c-\x1f\x85\u2028\u2029]")


@dataclass
class Line:
    """A line is one request's text, cut into sentences, with all that is needed to rejoin them."""

    request: Request
    source: str  # tidied, and with its spans still in it
    leading_space: str
    trailing_space: str
    protected: Protected  # the item behind each mark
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


@dataclass(frozen=True)
class LinePreparer:
    """This turns lines into the input sentences for one model."""

    facts: ModelFacts
    vocabulary: Vocabulary

    def prepared(self, request: Request) -> Line:
        """Return the request's text as a line of sentences, each with a request for the model."""
        text = request.text.removeprefix(BYTE_ORDER_MARK)
        unindented = text.lstrip()
        source = tidy(normalised(unindented))
        # A code inside a glossary term, such as H2O, stays text so that the term can be found.
        in_terms = {
            position
            for term in request.glossary.terms_in(source)
            for position in range(term.start, term.end)
        }
        protected, marked = Protected.of(source, in_terms)
        capitals = Capitals(self.vocabulary)
        line = Line(
            request=request,
            source=source,
            leading_space=LINE_END.sub("", text[: len(text) - len(unindented)]),
            trailing_space=LINE_END.sub("", unindented[len(unindented.rstrip()) :]),
            protected=protected,
            is_in_capitals=capitals.is_all_capitals(marked),
            src=self.facts.src,
            tgt=self.facts.target_language(request.domain),
        )
        if line.is_in_capitals:
            marked = capitals.in_usual_case(marked)
        for stretch in self._split_at_borders(marked, protected):
            for sentence in sentences_of(stretch, self.facts.src, capitals.is_common_word):
                parts = cut_to_fit(sentence, lambda part: self._fits(part, protected))
                if len(parts) > 1:
                    line.was_cut = True
                for part in parts:
                    self._add_part(line, part)
        return line

    def _split_at_borders(self, marked: str, protected: Protected) -> Iterator[str]:
        """Split a marked line at the boundaries that no word may cross, and yield the pieces.

        The syntax of an ICU message, such as `{n, plural, one {`, is such a boundary. If the model
        has not learned tags, a closing tag directly before an opening tag is one too, as in
        `</td><td>`.
        """
        start = 0
        for match in MARK.finditer(marked):
            mark = match[0]
            following = marked[match.end() : match.end() + 2].lstrip()[:1]
            is_closing_tag = protected.closes.get(mark)
            is_before_opening_tag = protected.closes.get(following) is False
            if protected[mark].kind == "syntax":
                yield marked[start : match.start()]
                yield mark
                start = match.end()
            elif (
                is_closing_tag
                and is_before_opening_tag
                and marked[match.end()] != " "
                and "tags" not in self.facts.stand_ins
            ):
                yield marked[start : match.end()]
                start = match.end()
        yield marked[start:]

    def _forms(self, marked: str, protected: Protected) -> dict[str, str]:
        """Return what this model is shown for each mark of a text."""
        return shown_forms(marked, protected, self.facts.stand_ins, self.vocabulary)

    def _fits(self, marked: str, protected: Protected) -> bool:
        """Say whether a text, as the model is shown it, is within the model's limit of tokens."""
        shown = as_shown(marked, self._forms(marked, protected))
        limit = self.facts.max_source_tokens
        # A short text need not be encoded. It has at most a token for each byte, one for the
        # space before its first word, and EOS.
        if len(shown.encode()) + 2 <= limit:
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
        forms = self._forms(marked, line.protected)
        shown = with_known_count(as_shown(marked, forms), line.request.form_count, self.facts)
        terms = list(line.request.glossary.terms_in(marked))
        sentence = Sentence(marked, forms, terms, _sentence_request(line, shown))

        space_before, _, space_after = text.partition(marked)
        follows_sentence = bool(line.parts) and isinstance(line.parts[-1], Sentence)
        if space_before:
            line.parts.append(space_before)
        elif follows_sentence and base_language(line.src) in UNSPACED:
            # The source has no space between its sentences, but the translation may need one.
            line.parts.append(" ")
        line.parts.append(sentence)
        if space_after:
            line.parts.append(space_after)


def _sentence_request(line: Line, shown: str) -> Request:
    """Return the request for the line's next sentence, which the model is shown as `shown`."""
    request = line.request
    if request.seed:
        # The seed gains the sentence's number, so that equal sentences get different samples.
        return replace(request, text=shown, seed=(*request.seed, len(line.sentences)))
    if request.n_best > 1:
        return replace(request, text=shown, n_best=request.n_best + SPARE_CANDIDATES)
    return replace(request, text=shown)
