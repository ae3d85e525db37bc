"""Translate an SRT or a WebVTT file sentence by sentence, and keep its cues and their times.

A *slot* is a run of words on one line. A sentence has one slot or several, and its translation is
dealt to them in proportion. All that lies between the slots stays where it is.
"""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tamis.corpus.streams import InputFile
from tamis.documents.document import Document, Rendered, Segment, Suggestion
from tamis.documents.inline_tags import InlineTags
from tamis.documents.subtitles.cues import Cue, find_cues, is_webvtt
from tamis.documents.subtitles.sentences import MARKUP, Token, find_sentences
from tamis.text.languages import Languages
from tamis.text.lines import BYTE_ORDER_MARK
from tamis.text.wrapping import needs_space, split_like

# SRT has no escapes, so the signs of anything that would be markup become signs that look alike.
LOOKALIKES = str.maketrans("<>{}\\", "‹›()＼")


class _Edit(NamedTuple):
    """An edit replaces a part of a cue's text."""

    cue: int
    start: int
    end: int
    text: str


class SubtitleDocument(Document):
    """This is an SRT or a WebVTT file. Each sentence is a segment, whatever cues it runs over."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        self._lines = list(file.lines())
        bare_lines = [line.rstrip("\r\n").removeprefix(BYTE_ORDER_MARK) for line in self._lines]
        self._cues = find_cues(bare_lines, str(file))
        is_vtt = is_webvtt(bare_lines)
        self._escape = _escaped_for_webvtt if is_vtt else _escaped_for_srt
        self._sentences = [
            _Sentence(tokens, html.unescape if is_vtt else str)
            for tokens in find_sentences(self._cues, languages.src)
            if any(token.kind == "word" and re.search(r"[^\W\d_]", token.text) for token in tokens)
        ]

    def segments(self) -> list[Segment]:
        return [
            Segment(self._cues[sentence.first_cue].first_line + 1, sentence.text)
            for sentence in self._sentences
        ]

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        first_cues = {sentence.first_cue for sentence in self._sentences}
        edits_by_cue = defaultdict(list)
        for sentence, suggestion in zip(self._sentences, translations, strict=True):
            translation = re.sub(r"[ \x00-\x1f\x85\u2028\u2029]+", " ", suggestion.text).strip()
            if translation and suggestion.text != sentence.text:
                for edit in sentence.edits(translation, self._escape, first_cues):
                    edits_by_cue[edit.cue].append(edit)

        lines = self._lines.copy()
        for number, edits in edits_by_cue.items():
            cue = self._cues[number]
            first, last = cue.first_line, cue.first_line + len(cue.lines) - 1
            text = _line_end(lines[first - 1]).join(_edited_lines(cue, edits))
            lines[first : last + 1] = [text + _line_end(lines[last])] + [""] * (last - first)
        return Rendered("".join(lines).encode(), entries=len(self._sentences))


class _Sentence:
    """This has a sentence's text for the model, and the slots that take its translation."""

    def __init__(self, tokens: list[Token], unescape: Callable[[str], str]) -> None:
        self._unescape = unescape
        self._tags = InlineTags(unescape("".join(token.text for token in tokens)))
        # These map the markup that moves with its words to the tags that the model sees, and each
        # such opening tag to its closing tag.
        self._tag_by_token: dict[Token, str] = {}
        self._closing_tags: dict[str, str] = {}
        for opening, closing in _moving_pairs(tokens):
            opening_tag, closing_tag = self._tags.pair(opening.text, closing.text)
            self._tag_by_token |= {opening: opening_tag, closing: closing_tag}
            self._closing_tags[opening_tag] = closing_tag
        self._runs = list(self._runs_of(tokens))
        self.first_cue = tokens[0].cue
        self.text = self._text_of(tokens)

    def edits(
        self, translation: str, escape: Callable[[str], str], filled_cues: Container[int]
    ) -> Iterator[_Edit]:
        """Deal a translation to the cues, and then to the slots in each cue.

        If there are too few words, a cue shows the words of the one before it again, unless it is
        one of the `filled_cues`, in which another sentence starts.
        """
        slots_by_cue = defaultdict(list)
        for run in self._runs:
            if any(token.kind == "word" for token in run):
                slots_by_cue[run[0].cue].append(run)
            else:
                yield _Edit(run[0].cue, run[0].start, run[-1].end, "")
        sources = [[self._text_of(slot) for slot in slots] for slots in slots_by_cue.values()]
        shares = self._dealt(translation, [" ".join(parts) for parts in sources])
        shown = ""
        for (cue, slots), parts, share in zip(slots_by_cue.items(), sources, shares, strict=True):
            shown = share if share or cue in filled_cues else shown
            for slot, part in zip(slots, self._dealt(shown, parts), strict=True):
                yield _Edit(cue, slot[0].start, slot[-1].end, self._tags.restored(part, escape))

    def _runs_of(self, tokens: list[Token]) -> Iterator[list[Token]]:
        """Yield each run of the tokens that a translation replaces, without its outer spaces."""
        for is_replaced, group in groupby(
            tokens, lambda token: token.kind in ("word", "space") or token in self._tag_by_token
        ):
            run = list(group)
            filled = [index for index, token in enumerate(run) if token.kind != "space"]
            if is_replaced and filled:
                yield run[filled[0] : filled[-1] + 1]

    def _text_of(self, tokens: list[Token]) -> str:
        """Return tokens as the model sees them, on one line and with single spaces."""
        pieces: list[str] = []
        gap = ""
        for token in tokens:
            if token.kind in ("space", "newline"):
                gap = token.kind
            elif piece := token.text if token.kind == "word" else self._tag_by_token.get(token):
                if pieces and gap and (gap == "space" or needs_space(pieces[-1], piece)):
                    pieces.append(" ")
                pieces.append(piece)
                gap = ""
        return " ".join(self._unescape("".join(pieces)).split())

    def _dealt(self, text: str, source_parts: list[str]) -> list[str]:
        """Cut a text like its source. A tag that is open at a cut is closed, and opened again."""
        parts = []
        open_tags: list[str] = []
        for part in split_like(text, source_parts) if len(source_parts) > 1 else [text]:
            reopened = "".join(open_tags)
            for tag in re.findall(r"<[^<>]*>", part):
                if tag in self._closing_tags:
                    open_tags.append(tag)
                elif open_tags and tag == self._closing_tags[open_tags[-1]]:
                    open_tags.pop()
            closed = "".join(self._closing_tags[tag] for tag in reversed(open_tags))
            parts.append(reopened + part + closed)
        return parts


def _moving_pairs(tokens: list[Token]) -> Iterator[tuple[Token, Token]]:
    """Yield the pairs of tags that go round some of a sentence's words, and must move with them.

    A pair round whole lines of one cue stays where it is, and so does a tag without a partner.
    """
    after_words = set(_after_a_word(tokens))
    before_words = set(_after_a_word(tokens[::-1]))
    open_by_name: dict[str, list[Token]] = defaultdict(list)
    for token in tokens:
        if token.kind not in ("opening", "closing"):
            continue
        still_open = open_by_name[re.findall("[a-z]+", token.text.lower())[0]]
        if token.kind == "opening":
            still_open.append(token)
        elif still_open:
            opening = still_open.pop()
            if opening in after_words or token in before_words or opening.cue != token.cue:
                yield opening, token


def _after_a_word(tokens: list[Token]) -> Iterator[Token]:
    """Yield the tokens that follow a word, with no line break or anchor in between."""
    follows_word = False
    for token in tokens:
        if token.kind in ("word", "newline", "anchor"):
            follows_word = token.kind == "word"
        elif follows_word:
            yield token


def _edited_lines(cue: Cue, edits: list[_Edit]) -> list[str]:
    """Return a cue's lines after its edits. None of them can be read as the start of a cue."""
    original = "\n".join(cue.lines)
    pieces = []
    end = 0
    previous_words = ""
    for edit in sorted(edits):
        between = original[end : edit.start]
        words = MARKUP.sub("", edit.text)
        is_adjacent = previous_words and words and not _shown(between)
        pieces += [between, " " if is_adjacent and needs_space(previous_words, words) else ""]
        pieces.append(edit.text)
        end = edit.end
        if words or _shown(between):
            previous_words = words
    edited = ("".join(pieces) + original[end:]).replace("-->", "→")

    # An empty line would end the cue, and a lone number may be taken for that of the next cue.
    old_lines = set(cue.lines)
    lines: list[str] = []
    must_join = False
    for line in edited.split("\n"):
        is_unsafe = line not in old_lines and re.fullmatch(r"\d*", _shown(line).strip())
        if lines and (is_unsafe or must_join):
            space = " " if _shown(line).strip() and _shown(lines[-1]).strip() else ""
            lines[-1] = lines[-1].rstrip() + space + line.strip()
            must_join = must_join and bool(is_unsafe)
        else:
            lines.append(line)
            must_join = bool(is_unsafe)
    return lines


def _shown(text: str) -> str:
    """Return a text without its markup. A tag that breaks the line becomes a space."""
    return MARKUP.sub(lambda markup: " " if markup["newline"] else "", text)


def _line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _escaped_for_webvtt(text: str) -> str:
    return re.sub(r"\{(?=\\)", "&#123;", html.escape(text, quote=False))


def _escaped_for_srt(text: str) -> str:
    text = MARKUP.sub(lambda markup: markup[0].translate(LOOKALIKES), text)
    # The rest of a tag may follow in another slot.
    return re.sub(r"<(?! ?\d)|\{(?=\\)", lambda sign: sign[0].translate(LOOKALIKES), text)
