"""A line on its way through a model: cut into parts, and put together from their translations."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from tamis.text.languages import UNSPACED, base_language
from tamis.text.lines import BYTE_ORDER_MARK
from tamis.text.protected import MARK, Protected, find_protected
from tamis.text.sentences import cut_to_fit, sentences_of
from tamis.text.spans import KINDS
from tamis.text.tidying import tidy
from tamis.translation.inference.drafts import SIGNS, Draft, Sentence
from tamis.translation.inference.spelling import Capitals, in_capitals, normalised
from tamis.translation.inference.stand_ins import as_shown, shown_forms, with_known_count
from tamis.translation.model import ModelFacts, Request
from tamis.translation.vocabulary import Vocabulary

# Two candidates may spell the same text, so a list of the best asks the model for some more.
SPARE_CANDIDATES = 3
LETTER = re.compile(r"[^\W\d_]")
LINE_END = re.compile("[\n-\r\x1c-\x1f\x85\u2028\u2029]")
# Next to one of these, an address or a code would read as another.
GLUING = re.compile(r"[A-Za-z0-9_À-ɏ/]")


@dataclass
class Line:
    """`pieces` are the parts to translate, and between them the text that stays as it is."""

    source: str
    edges: tuple[str, str]
    protected: Protected
    is_in_capitals: bool
    tgt: str  # the language of its translation
    request: Request
    pieces: list[Sentence | str] = field(default_factory=list)
    was_cut: bool = False  # a sentence was too long to translate whole

    @property
    def sentences(self) -> list[Sentence]:
        return [piece for piece in self.pieces if isinstance(piece, Sentence)]


@dataclass(frozen=True)
class Preparation:
    facts: ModelFacts
    vocabulary: Vocabulary

    def prepared(self, request: Request) -> Line:
        text = request.text.removeprefix(BYTE_ORDER_MARK)
        core = text.lstrip()
        before, after = text[: len(text) - len(core)], core[len(core.rstrip()) :]
        edges = LINE_END.sub("", before), LINE_END.sub("", after)
        source = tidy(normalised(core))
        terms = (range(start, end) for start, end, _ in request.glossary.terms_in(source))
        protected, marked = Protected.of(source, set(chain.from_iterable(terms)))
        capitals = Capitals(self.vocabulary)
        line = Line(
            source,
            edges,
            protected,
            capitals.are_all(marked),
            self.facts.target_language(request.domain),
            request,
        )
        marked = capitals.as_usual(marked) if line.is_in_capitals else marked
        for stretch in self._stretches(marked, protected):
            for sentence in sentences_of(stretch, self.facts.src, capitals.is_common):
                cuts = cut_to_fit(sentence, lambda some: self._fits(some, protected))
                line.was_cut |= len(cuts) > 1
                for cut in cuts:
                    self._add(line, cut)
        return line

    def _stretches(self, marked: str, protected: Protected) -> Iterator[str]:
        """No word may move across an ICU message's frame, or from one element into the next."""
        start = 0
        for found in MARK.finditer(marked):
            mark, following = found[0], marked[found.end() : found.end() + 2].lstrip()[:1]
            is_border = protected.closes.get(mark) and protected.closes.get(following) is False
            if protected[mark].kind == "syntax":
                yield from (marked[start : found.start()], mark)
            elif is_border and marked[found.end()] != " " and "tags" not in self.facts.stand_ins:
                yield marked[start : found.end()]
            else:
                continue
            start = found.end()
        yield marked[start:]

    def _forms(self, marked: str, protected: Protected) -> dict[str, str]:
        return shown_forms(marked, protected, self.facts.stand_ins, self.vocabulary)

    def _fits(self, marked: str, protected: Protected) -> bool:
        shown, most = (
            as_shown(marked, self._forms(marked, protected)),
            self.facts.max_source_tokens,
        )
        # No piece is shorter than a byte.
        return len(shown.encode()) + 2 <= most or len(self.vocabulary.encode([shown])[0]) <= most

    def _add(self, line: Line, text: str) -> None:
        core = text.strip()
        if not LETTER.search(core):  # numbers, signs and spans alone need no model
            line.pieces.append(text)
            return
        request = line.request
        forms = self._forms(core, line.protected)
        shown = with_known_count(as_shown(core, forms), request.form_count, self.facts)
        if request.seed:
            request = replace(request, text=shown, seed=(*request.seed, len(line.sentences)))
        elif request.n_best > 1:
            request = replace(request, text=shown, n_best=request.n_best + SPARE_CANDIDATES)
        else:
            request = replace(request, text=shown)
        sentence = Sentence(core, forms, list(request.glossary.terms_in(core)), request)
        before, _, after = text.partition(core)
        if not before and line.pieces and isinstance(line.pieces[-1], Sentence):
            before = " " * (base_language(self.facts.src) in UNSPACED)
        line.pieces += [piece for piece in (before, sentence, after) if piece]

    def draft(self, line: Line, sentence: Sentence, output: str) -> Draft:
        return Draft(sentence, line.protected, output, (self.facts.src, line.tgt))

    def assembled(self, line: Line, drafts: Sequence[Draft]) -> str:
        """From a mended draft for each part. A part that came to nothing keeps its source."""
        texts = (d.finished() if d.text else d.sentence.marked for d in drafts)
        pieces = [piece if isinstance(piece, str) else next(texts) for piece in line.pieces]
        if base_language(line.tgt) in UNSPACED:
            pieces = [p for n, p in enumerate(pieces) if p != " " or pieces[n - 1][-1:].isascii()]
        marked, protected = line.protected.in_valid_order("".join(pieces)), line.protected
        starts_high = not line.source[:1].islower()
        marked = MARK.sub(lambda found: _written(found, protected, starts_high), marked)
        if line.is_in_capitals:
            marked = in_capitals(marked, line.tgt)
        text = protected.restored(marked)
        if protected.items and not keeps_spans(line.source, text):
            # The model's own signs, or two spans side by side, have made another span.
            bare = re.sub(f"[{re.escape(SIGNS)}&]", "", marked)
            apart = MARK.sub(
                lambda m: m[0] if protected[m[0]].kind == "syntax" else f" {m[0]} ", bare
            )
            text = protected.restored(tidy(apart))
        return text.join(line.edges)


def keeps_spans(source: str, translation: str) -> bool:
    def spans(text: str) -> Counter[str]:
        return Counter(item.text for _, item in find_protected(text) if item.kind in KINDS)

    return spans(source) == spans(translation)


def _written(found: re.Match[str], protected: Protected, starts_high: bool) -> str:
    """A term or a number as text, and any other mark with the spaces that it needs."""
    item, text = protected[found[0]], found.string
    before, after = (
        text[max(0, found.start() - 1) : found.start()],
        text[found.end() : found.end() + 1],
    )
    if item.kind in ("term", "number"):
        starts = re.search(r"(^|[.!?] )$", text[max(0, found.start() - 3) : found.start()])
        return (
            item.text[0].upper() + item.text[1:]
            if starts and starts_high and item.text.islower()
            else item.text
        )
    is_word = item.kind == "address" or (
        item.kind == "code" and GLUING.match(item.text[-1]) and item.text[0] not in "%\\"
    )
    gaps = (" " * bool(is_word and GLUING.match(side)) for side in (before, after))
    return found[0].join(gaps)
