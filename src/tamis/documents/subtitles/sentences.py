"""Cut the text of subtitles into tokens, and group them into sentences over lines and cues."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from tamis.documents.subtitles.cues import Cue
from tamis.text.sentences import sentences_of

# A sentence does not go on after a silence of this many seconds.
LONG_PAUSE = 2.0
# A longer sentence, in characters, is ended at a cue's end. Some subtitles have no punctuation.
MAX_SENTENCE_LENGTH = 250

# An anchor is markup that is tied to its cue: a voice, a karaoke time, a ruby annotation, or an
# override such as {\an8}.
_ANCHOR = (
    r"<v[ .][^<>]*+>|</v>|<\d[\d:.]*+>|<rt>[^<>]*+(?:</rt>)?"
    r"|\{(?:\\|[a-zA-Z]:)[^{}]*+\}|\{/?[bius]\}"
)
MARKUP = regex.compile(
    rf"(?P<newline><(?i:br) ?/?>|\\N)|(?P<anchor>{_ANCHOR})"
    r"|(?P<closing></[a-zA-Z][^<>]*+>)|(?P<opening><[a-zA-Z][^<>]*+>)"
)
# A border ends a sentence and is not translated: the bracket of a sound, or the mark of a song.
_SONG_MARK = r"[♩♪♫♬🎵🎶]|(?<![^\s>])#(?![^\s<])"
_TOKEN = regex.compile(
    rf"{MARKUP.pattern}|(?P<space>\s+)|(?P<border>[\[\]]|{_SONG_MARK})"
    r"|(?P<word>[^\s<{\\\[\])♩♪♫♬🎵🎶。！？]+|[。！？]+[」』]?|.)"
)
# These are borders only where speech can start: a dash, ">>", the bracket of a sound, and a name in
# capitals with a colon. Before any other name with a colon, the border is empty.
_NEW_SPEECH = regex.compile(
    r"[-‐–—]++(?!\d)|(?:>|&gt;){2,}|\("
    r"|\p{Lu}[\p{Lu}.'-]++(?: [\p{Lu}\d#.'-]++)?(?: \([^()]*+\))?:(?![^\s<])"
    r"|(?=\p{Lu}\w*+(?: \p{Lu}\w*+)?: )"
)
_ENDS_IN_STOP = regex.compile(r"[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\"']*$")
_CAN_START = regex.compile(r"[\w\p{Ps}\p{Pi}]")
_ELLIPSES = ("...", "…")


class Token(NamedTuple):
    """A token is a piece of a cue's text."""

    kind: str  # word, space, newline, border, anchor, or an opening or a closing tag
    text: str
    cue: int  # the index of its cue
    start: int  # its offset in the cue's lines, when they are joined by line feeds

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def find_sentences(cues: Sequence[Cue], language: str) -> Iterator[list[Token]]:
    """Yield the tokens of each sentence, with the tags at its two ends."""
    tokens = list(_tokens(cues))
    for sentence in _words_by_sentence(tokens, language):
        for words in _within_limit(sentence, tokens, cues):
            first, last = words[0], words[-1]
            while tokens[first - 1].kind in ("opening", "space", "anchor"):
                first -= 1
            while tokens[last + 1].kind in ("closing", "space", "anchor"):
                last += 1
            yield tokens[first : last + 1]


def _tokens(cues: Sequence[Cue]) -> Iterator[Token]:
    """Yield the tokens of all cues. An empty border marks each end that has no sign of its own."""
    plain_lines = [{_plain(line) for line in cue.lines} - {""} for cue in cues]
    voice = ""
    for number, cue in enumerate(cues):
        if not number or not _can_go_on(cues[number - 1], cue):
            yield Token("border", "", number, 0)
        # Live captions roll upwards, so that a line is shown again in the next cue.
        neighbours = plain_lines[max(0, number - 1) : number] + plain_lines[number + 1 : number + 2]
        repeated = plain_lines[number] & set().union(*neighbours)
        for token in _cue_tokens(cue, number, repeated):
            if token.text.startswith(("<v ", "<v.")) and token.text != voice:
                voice = token.text
                yield token._replace(kind="border")
            else:
                yield token


def _plain(line: str) -> str:
    return MARKUP.sub("", line).strip()


def _can_go_on(previous: Cue, cue: Cue) -> bool:
    """Say whether a sentence may go on from one cue into the next."""
    follows_soon = previous.start < cue.start < previous.end + LONG_PAUSE
    return follows_soon and not any(regex.search(_SONG_MARK, line) for line in previous.lines)


def _cue_tokens(cue: Cue, number: int, lone_lines: set[str]) -> Iterator[Token]:
    """Yield a cue's tokens. Each of the `lone_lines` is set apart by borders."""
    line_start = 0
    is_in_sound = False
    for line in cue.lines:
        borders = [Token("border", "", number, line_start)] if _plain(line) in lone_lines else []
        yield from borders
        offset = 0
        can_start = True
        while offset < len(line):
            if can_start and (match := _NEW_SPEECH.match(line, offset)):
                kind = "border"
                is_in_sound = is_in_sound or match[0] == "("
                can_start = bool(match[0])
            else:
                match = _TOKEN.match(line, offset)
                assert match  # Any character is a word, if it is nothing else.
                kind = str(match.lastgroup)
                if match[0] == ")" and is_in_sound:
                    kind, is_in_sound = "border", False
                if kind == "word":
                    can_start = bool(_ENDS_IN_STOP.search(match[0]))
            yield Token(kind, match[0], number, line_start + offset)
            offset = match.end()
        yield Token("newline", "", number, line_start + offset)
        yield from borders
        line_start += len(line) + 1


def _words_by_sentence(tokens: Sequence[Token], language: str) -> Iterator[list[int]]:
    """Yield the indices of each sentence's words."""
    words: list[int] = []
    recent_text = ""
    for index, token in enumerate(tokens):
        is_word = token.kind == "word"
        if words and (
            token.kind == "border" or (is_word and _ends_before(token.text, recent_text, language))
        ):
            yield words
            words, recent_text = [], ""
        if is_word:
            words.append(index)
            recent_text = recent_text[-40:] + token.text
        elif token.kind in ("space", "newline"):
            recent_text = recent_text.rstrip() + " "
    if words:
        yield words


def _ends_before(word: str, text: str, language: str) -> bool:
    """Say whether a sentence ends between a text and the next word."""
    last_word = text.rstrip().rpartition(" ")[2]
    if not _ENDS_IN_STOP.search(last_word) or not _CAN_START.search(word):
        return False
    if last_word.endswith(_ELLIPSES):
        # An ellipsis often says that the sentence goes on in the next cue.
        return word[0].isupper()
    *_, last_sentence = sentences_of(text + word, language)
    return len(last_sentence.strip()) <= len(word)


def _within_limit(
    words: list[int], tokens: Sequence[Token], cues: Sequence[Cue]
) -> Iterator[list[int]]:
    """Yield a sentence's words, in several parts if it is too long. Each ends with a cue."""

    def fitness(position: int) -> tuple[bool, bool, float, int]:
        """Rank the ends of cues: by punctuation, by a capital after them, and by their pauses."""
        before, after = tokens[words[position - 1]], tokens[words[position]]
        pause = cues[after.cue].start - cues[before.cue].end
        is_capitalised = after.text[0].isupper() and len(after.text.partition("'")[0]) > 1
        return not before.text[-1].isalnum(), is_capitalised, round(pause, 1), position

    lengths = [0, *accumulate(len(tokens[index].text) + 1 for index in words)]
    start = 0
    cue_starts: list[int] = []
    for position, (previous, index) in enumerate(pairwise(words), 1):
        if tokens[previous].cue != tokens[index].cue:
            cue_starts.append(position)
        if cue_starts and lengths[position + 1] - lengths[start] > MAX_SENTENCE_LENGTH:
            end = max(cue_starts, key=fitness)
            yield words[start:end]
            start = end
            cue_starts = [later for later in cue_starts if later > end]
    yield words[start:]
