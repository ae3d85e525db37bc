"""Take the spans that a translation must not change out of a line, and put them back.

Each span is replaced by a *mark*. In this module, a mark is a placeholder character from Unicode's
private-use area, whose code point says which span it stands for.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from tamis.errors import UserError
from tamis.text import spans

# "syntax" is the header, a branch opener or a closing brace of an ICU message. Glossary terms and
# numbers get a mark only once they are in the translation.
Kind = spans.Kind | Literal["code", "emoji", "syntax", "term", "number"]

FIRST_MARK = 0xF0000  # the code point of a line's first mark
MOST_MARKS = 5000  # in one line
MARKS = "\U000f0000-\U0010ffff"
MARK = re.compile(f"[{MARKS}]")
# These are the marks, the stand-ins (characters that the model sees in place of spans) and U+FFFD.
# In a source, each such character is itself protected. So any bare one in a translation was made up
# by the model.
RESERVED = f"{MARKS}\ufdd1-\ufdef\ufffd"

_PICTURE = "[\U0001f000-\U0001faff\u2600-\u27bf\u2b1b-\u2b55\u231a-\u23ff]"
EMOJI = rf"(?:{_PICTURE}[\ufe0f\u200d\U000e0020-\U000e007f]*|[#*0-9]\ufe0f?\u20e3|[©®™‼-↪]\ufe0f)+"
# This matches one part of a path, such as a folder's name.
_NAME = rf"[{spans.LETTERS}0-9_.+*~-]*[{spans.LETTERS}0-9_*]"
# A code is a string for machines, which a translation copies.
_CODES = (
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",  # UUIDs
    r"(?:[0-9a-fA-F]{0,4}:){3,7}[0-9a-fA-F]{1,4}|[0-9a-fA-F]{0,4}::[0-9a-fA-F]{1,4}",  # IPv6, MAC
    r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?:[:/][0-9]{1,5})?",  # IPv4
    rf"(?:~|\.\.?)?(?:/{_NAME})+/?|\\(?:\\{_NAME})+",  # paths
    rf"[A-Za-z]:(?:\\{_NAME}(?: [A-Z(][\w()]*)+(?=\\)|\\{_NAME})+\\?",  # paths with a drive
    # These are the names of files and hosts.
    rf"(?:{_NAME}/)*[A-Za-z_][\w-]+(?:\.[\w-]+)*\.[a-z][a-z0-9]{{1,4}}(?:/{_NAME})*",
    # These are version numbers. They must not match a date, whose last part has two digits or more,
    # or a number with thousands separators, whose groups have three digits.
    r"[0-9]+\.[0-9]{1,2}(?:\.[0-9]+){2,}|[0-9]+\.[0-9]{1,2}\.(?:[0-9]{5,}|[0-9]{3})",
    r"v[0-9]+(?:\.[0-9]+)+|[0-9]+\.[0-9]{1,2}\.[0-9](?:\.[0-9]+)*(?:-[a-z0-9.]*[a-z0-9])?"
    r"|[0-9]\.[0-9]{1,2}\.[0-9]{2}",
    r"[0-9]{5,}(?![.,][0-9])",  # long runs of digits
    # These mix letters and digits, as the numbers of products and tickets do.
    r"[A-Za-z]+[0-9][A-Za-z0-9]*(?:[-./][A-Z0-9]+)*|[A-Z]{2,}-[0-9]+|[0-9]+[A-Za-z]+[0-9][A-Za-z0-9]{3,}",
    r"_*[A-Za-z0-9]{2,}(?:_[A-Za-z0-9]+)+_*|--[a-z][a-z-]*[a-z]",  # snake_case and --options
    # These are variables, such as $HOME and :name.
    r"\$(?:[A-Za-z_][A-Za-z0-9_]*|\[\w+\]|\(\w+\)|[1-9](?![.,][0-9]))|(?<![^\s(]):[a-z_]{2,}",
    r"[A-Za-z_][\w.]+\(\)|=[A-Z][A-Z0-9.]+\([^ ]{1,200}\)",  # calls and spreadsheet formulas
    r"[a-z]{3,}[A-Z][a-z]{2}[A-Za-z]*|(?:[A-Z][a-z]+){3,}",  # identifiers, but not McCain or iPad
)
_EMOJI_AND_CODES = re.compile(
    rf"(?P<emoji>{EMOJI})|(?<![A-Za-z0-9_À-ɏ/\\])(?<![0-9][.,])(?P<code>{'|'.join(_CODES)})(?![A-Za-z0-9_À-ɏ])"
    # A program may read these as a part of a format: %%, %Y, or a lone brace.
    rf"|(?P<sign>`[^`]{{1,200}}`|%%|[{{}}{RESERVED}]|{spans.ENTITY}"
    r"|\\[nt]|(?<=[0-9])%[sdiuxfo](?![A-Za-z'’])"
    r"|(?<![0-9] )(?<![0-9])%(?:<\w+>|[-_^'#0-9.*+]*(?:hh?|ll?|[Lzjt])?[A-Za-z]))"
)
# This is a quick test that every line with a protected span passes. The pattern is valid in both
# Python and Polars.
MIGHT_BE_PROTECTED = (
    r"[<{}@/\\_`]|%(?:[^\s.,)]|\.\S)|[&$]\S|www\.|--|::|\(\)|=[A-Z]|\[\[|:[a-z]|[a-z][A-Z]"
    r"|[0-9a-fA-F]:[0-9a-fA-F]|[A-Za-z][-.]?[0-9]|[0-9]{5}|[0-9]\.[0-9]+\.[0-9]|[A-Za-z0-9]\.[a-z]"
    rf"|[\u20e3\ufe0f{RESERVED}]|{_PICTURE}"
)
_MIGHT_BE_PROTECTED = re.compile(MIGHT_BE_PROTECTED)
_ICU_SYNTAX = re.compile(rf"(?P<syntax>{spans.ICU}|{spans.BRANCH.pattern})|(?P<code>#)")
# These spans may have other spans inside: HTML comments, the code of template languages such as
# Jinja, and tags with unusual attributes.
_OUTER = re.compile(
    r"(?P<code><!--.{0,500}?-->|<[%?].{0,500}?[%?]>|\{%.{0,500}?%\}|\{\{[^{}]*[|#/(][^{}]*\}\}|\[\[[^][]+\]\])"
    r"""|(?P<tag><\w+\s[^<>]*="(?:[^<>"]*<\w+/>)+[^<>]*>"""
    r"""|<(?:input|option|button|details) [^<>]*>)"""
)
# A run of 300 or more ASCII characters without a space is taken for data, and is kept whole.
_DATA = re.compile(r"[!-~]{300,}")


class Item(NamedTuple):
    """An item is one protected span of a line: its kind, and its exact text."""

    kind: Kind
    text: str


def find_protected(text: str) -> Iterator[tuple[int, Item]]:
    """Yield the start and the item of each span that a translation must keep, from left to right.

    These are the placeholders, tags and addresses that the cleaning rules compare, and also codes,
    emoji and the syntax of ICU messages.
    """
    if not _MIGHT_BE_PROTECTED.search(text):
        return
    # Each pass blanks out what it finds, so that no later pass finds a part of it again.
    has_branches = bool(spans.BRANCHING.search(text))
    frames = _icu_syntax(text) if has_branches else _outer_spans(text)
    text = _blanked_out(text, frames)
    copied = [(span.start, Item(span.kind, span.text)) for span in spans.find_spans(text)]
    text = _blanked_out(text, copied)
    data = [(match.start(), Item("code", match[0])) for match in _DATA.finditer(text)]
    text = _blanked_out(text, data)
    yield from sorted(frames + copied + data + _emoji_and_codes(text, has_branches))


def _icu_syntax(text: str) -> list[tuple[int, Item]]:
    """Return the start and the item of each header, branch opener and `#` of an ICU message."""
    return [
        (match.start(), Item("syntax" if match["syntax"] else "code", match[0]))
        for match in _ICU_SYNTAX.finditer(text)
    ]


def _outer_spans(text: str) -> list[tuple[int, Item]]:
    """Return the start and the item of each span that may have others inside, such as a comment."""
    return [
        (match.start(), Item("tag" if match["tag"] else "code", match[0]))
        for match in _OUTER.finditer(text)
    ]


def _emoji_and_codes(text: str, has_branches: bool) -> list[tuple[int, Item]]:
    """Return the start and the item of each emoji, code and format sign, such as %Y.

    A match is skipped if it overlaps a span that an earlier pass has blanked out with NULs.
    """
    items = []
    for match in _EMOJI_AND_CODES.finditer(text):
        if "\0" in match[0]:
            continue
        kind: Kind
        if match["emoji"]:
            kind = "emoji"
        elif has_branches and match[0] == "}":
            kind = "syntax"
        else:
            kind = "code"
        items.append((match.start(), Item(kind, match[0])))
    return items


def _blanked_out(text: str, items: list[tuple[int, Item]]) -> str:
    """Return the text with NUL in place of each character of these items, so no offset changes."""
    if not items:
        return text
    characters = list(text)
    for start, item in items:
        characters[start : start + len(item.text)] = "\0" * len(item.text)
    return "".join(characters)


@dataclass
class Protected:
    """This holds the items that were taken out of one line. Indexing it by a mark gives the item.

    The marks are numbered in the order of the source.
    """

    items: list[Item] = field(default_factory=list)
    # This says for the mark of each paired tag whether it is the closing one.
    closes: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str, spared: Collection[int] = ()) -> tuple[Self, str]:
        """Return a line's protected items, and the line with a mark in place of each.

        `spared` has offsets into the text, such as those of glossary terms. A code, such as H2O,
        stays in the line as text if both its first and its last character are at such offsets.
        """
        protected = cls()
        parts = []
        tag_marks = []
        end = 0
        for start, item in find_protected(text):
            if item.kind == "code" and start in spared and start + len(item.text) - 1 in spared:
                continue
            mark = protected.add(item)
            if item.kind == "tag":
                tag_marks.append(mark)
            parts += [text[end:start], mark]
            end = start + len(item.text)
        parts.append(text[end:])

        tags = [protected[mark].text for mark in tag_marks]
        for mark, name in zip(tag_marks, spans.tag_names(tags, tags), strict=True):
            if name and not name.endswith("/"):
                protected.closes[mark] = name.startswith("/")
        return protected, "".join(parts)

    def add(self, item: Item) -> str:
        """Store an item, and return the new mark that stands for it."""
        if len(self.items) == MOST_MARKS:
            raise UserError(f"A line has over {MOST_MARKS:,} spans to protect. Split it.")
        self.items.append(item)
        return chr(FIRST_MARK + len(self.items) - 1)

    def __getitem__(self, mark: str) -> Item:
        return self.items[ord(mark) - FIRST_MARK]

    def restored(self, marked: str) -> str:
        """Return the text with each mark replaced by its item's text."""
        return MARK.sub(lambda mark: self[mark[0]].text, marked)

    def in_valid_order(self, marked: str) -> str:
        """Return a translation in which marks that must not move are back in the source's order.

        Positional placeholders such as %s are always put back in order. Paired tags are put back
        only if they are badly nested, or if one of them lacks its partner.
        """
        marks = MARK.findall(marked)
        positional = [mark for mark in marks if spans.is_positional(self[mark].text)]
        marked = _with_marks_sorted(marked, positional)

        tag_marks = [mark for mark in marks if mark in self.closes]
        tags = [self[mark].text for mark in tag_marks]
        opening_tags = sum(not self.closes[mark] for mark in tag_marks)
        if spans.is_nested(spans.real_tags(tags, tags)) and 2 * opening_tags == len(tags):
            return marked
        return _with_marks_sorted(marked, tag_marks)


def _with_marks_sorted(marked: str, marks: list[str]) -> str:
    """Return the text with the given marks swapped among themselves into ascending order.

    `marks` lists them in the order in which they now stand in the text.
    """
    swaps = {ord(old): new for old, new in zip(marks, sorted(marks), strict=True)}
    return marked.translate(swaps)
