"""Take out of a line what a translation must not change, and put it back.

Each span becomes a *mark*: one private character, whose number says which span it is.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from tamis.errors import UserError
from tamis.text import spans

# "syntax" is the frame of an ICU message. Terms and numbers get a mark once they are in the output.
Kind = spans.Kind | Literal["code", "emoji", "syntax", "term", "number"]

FIRST_MARK, MOST_MARKS = 0xF0000, 5000
MARKS = "\U000f0000-\U0010ffff"
MARK = re.compile(f"[{MARKS}]")
# Also U+FFFD and the stand-ins: in an output, any of these that has no mark is the model's own.
RESERVED = f"{MARKS}\ufdd1-\ufdef\ufffd"

_PICTURE = "[\U0001f000-\U0001faff\u2600-\u27bf\u2b1b-\u2b55\u231a-\u23ff]"
EMOJI = rf"(?:{_PICTURE}[\ufe0f\u200d\U000e0020-\U000e007f]*|[#*0-9]\ufe0f?\u20e3|[©®™‼-↪]\ufe0f)+"
_NAME = rf"[{spans.LETTERS}0-9_.+*~-]*[{spans.LETTERS}0-9_*]"
_CODES = (
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    r"(?:[0-9a-fA-F]{0,4}:){3,7}[0-9a-fA-F]{1,4}|[0-9a-fA-F]{0,4}::[0-9a-fA-F]{1,4}",  # IPv6, MAC
    r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?:[:/][0-9]{1,5})?",
    rf"(?:~|\.\.?)?(?:/{_NAME})+/?|\\(?:\\{_NAME})+",  # paths
    rf"[A-Za-z]:(?:\\{_NAME}(?: [A-Z(][\w()]*)+(?=\\)|\\{_NAME})+\\?",
    # Files and hosts.
    rf"(?:{_NAME}/)*[A-Za-z_][\w-]+(?:\.[\w-]+)*\.[a-z][a-z0-9]{{1,4}}(?:/{_NAME})*",
    # A date has two digits or more in its last part, and thousands have three.
    r"[0-9]+\.[0-9]{1,2}(?:\.[0-9]+){2,}|[0-9]+\.[0-9]{1,2}\.(?:[0-9]{5,}|[0-9]{3})",
    r"v[0-9]+(?:\.[0-9]+)+|[0-9]+\.[0-9]{1,2}\.[0-9](?:\.[0-9]+)*(?:-[a-z0-9.]*[a-z0-9])?"
    r"|[0-9]\.[0-9]{1,2}\.[0-9]{2}",
    r"[0-9]{5,}(?![.,][0-9])",
    r"[A-Za-z]+[0-9][A-Za-z0-9]*(?:[-./][A-Z0-9]+)*|[A-Z]{2,}-[0-9]+|[0-9]+[A-Za-z]+[0-9][A-Za-z0-9]{3,}",
    r"_*[A-Za-z0-9]{2,}(?:_[A-Za-z0-9]+)+_*|--[a-z][a-z-]*[a-z]",
    r"\$(?:[A-Za-z_][A-Za-z0-9_]*|\[\w+\]|\(\w+\)|[1-9](?![.,][0-9]))|(?<![^\s(]):[a-z_]{2,}",
    r"[A-Za-z_][\w.]+\(\)|=[A-Z][A-Z0-9.]+\([^ ]{1,200}\)",
    r"[a-z]{3,}[A-Z][a-z]{2}[A-Za-z]*|(?:[A-Z][a-z]+){3,}",  # identifiers, but not McCain or iPad
)
_OTHERS = re.compile(
    rf"(?P<emoji>{EMOJI})|(?<![A-Za-z0-9_À-ɏ/\\])(?<![0-9][.,])(?P<code>{'|'.join(_CODES)})(?![A-Za-z0-9_À-ɏ])"
    # What a program may read as a part of a format: %%, %Y, or a lone brace.
    rf"|(?P<sign>`[^`]{{1,200}}`|%%|[{{}}{RESERVED}]|{spans.ENTITY}"
    r"|\\[nt]|(?<=[0-9])%[sdiuxfo](?![A-Za-z'’])"
    r"|(?<![0-9] )(?<![0-9])%(?:<\w+>|[-_^'#0-9.*+]*(?:hh?|ll?|[Lzjt])?[A-Za-z]))"
)
# Any line with a span has one of these. Python and Polars read it alike.
MIGHT_BE_PROTECTED = (
    r"[<{}@/\\_`]|%(?:[^\s.,)]|\.\S)|[&$]\S|www\.|--|::|\(\)|=[A-Z]|\[\[|:[a-z]|[a-z][A-Z]"
    r"|[0-9a-fA-F]:[0-9a-fA-F]|[A-Za-z][-.]?[0-9]|[0-9]{5}|[0-9]\.[0-9]+\.[0-9]|[A-Za-z0-9]\.[a-z]"
    rf"|[\u20e3\ufe0f{RESERVED}]|{_PICTURE}"
)
_MIGHT_BE_PROTECTED = re.compile(MIGHT_BE_PROTECTED)
_ICU_SYNTAX = re.compile(rf"(?P<syntax>{spans.ICU}|{spans.BRANCH.pattern})|(?P<code>#)")
# These may have other spans inside: comments, a template's code, and tags with any attributes.
_OUTER = re.compile(
    r"(?P<code><!--.{0,500}?-->|<[%?].{0,500}?[%?]>|\{%.{0,500}?%\}|\{\{[^{}]*[|#/(][^{}]*\}\}|\[\[[^][]+\]\])"
    r"""|(?P<tag><\w+\s[^<>]*="(?:[^<>"]*<\w+/>)+[^<>]*>"""
    r"""|<(?:input|option|button|details) [^<>]*>)"""
)
# Longer runs without a space are data, and are kept whole.
_DATA = re.compile(r"[!-~]{300,}")


class Item(NamedTuple):
    kind: Kind
    text: str


def find_protected(text: str) -> Iterator[tuple[int, Item]]:
    """Each with its start, in order: what the cleaning rules compare, and codes and emoji."""
    if not _MIGHT_BE_PROTECTED.search(text):
        return
    found: list[tuple[int, Item]] = []

    def take(some: list[tuple[int, Item]]) -> None:
        nonlocal text
        if not some:
            return
        found.extend(some)
        letters = list(text)
        for start, item in some:
            letters[start : start + len(item.text)] = "\0" * len(item.text)
        text = "".join(letters)

    has_branches = bool(spans.BRANCHING.search(text))
    if has_branches:
        matches = _ICU_SYNTAX.finditer(text)
        take([(m.start(), Item("syntax" if m["syntax"] else "code", m[0])) for m in matches])
    outer = _OUTER.finditer(text) if not has_branches else ()
    take([(m.start(), Item("tag" if m["tag"] else "code", m[0])) for m in outer])
    take([(span.start, Item(span.kind, span.text)) for span in spans.find_spans(text)])
    take([(match.start(), Item("code", match[0])) for match in _DATA.finditer(text)])
    for match in _OTHERS.finditer(text):
        if "\0" not in match[0]:
            is_syntax = has_branches and match[0] == "}"
            kind: Kind = "emoji" if match["emoji"] else "syntax" if is_syntax else "code"
            found.append((match.start(), Item(kind, match[0])))
    yield from sorted(found)


@dataclass
class Protected:
    """A line's items. Its marks are numbered in the source's order."""

    items: list[Item] = field(default_factory=list)
    # For the marks of tags that enclose text: whether each closes it.
    closes: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str, spared: Collection[int] = ()) -> tuple[Self, str]:
        """With the text that has their marks. A code at a `spared` place stays text."""
        protected, pieces, end = cls(), [], 0
        for start, item in find_protected(text):
            if item.kind == "code" and start in spared and start + len(item.text) - 1 in spared:
                continue
            pieces += [text[end:start], protected.add(item)]
            end = start + len(item.text)
        tags = [mark for mark in pieces[1::2] if protected[mark].kind == "tag"]
        texts = [protected[mark].text for mark in tags]
        for mark, name in zip(tags, spans.tag_names(texts, texts), strict=True):
            if name and not name.endswith("/"):
                protected.closes[mark] = name.startswith("/")
        return protected, "".join([*pieces, text[end:]])

    def add(self, item: Item) -> str:
        if len(self.items) == MOST_MARKS:
            raise UserError(f"A line has over {MOST_MARKS:,} spans to protect. Split it.")
        self.items.append(item)
        return chr(FIRST_MARK + len(self.items) - 1)

    def __getitem__(self, mark: str) -> Item:
        return self.items[ord(mark) - FIRST_MARK]

    def restored(self, marked: str) -> str:
        return MARK.sub(lambda mark: self[mark[0]].text, marked)

    def in_valid_order(self, marked: str) -> str:
        """Placeholders such as %s keep their order, and so do tags that would cross."""
        marks = MARK.findall(marked)
        tags = [mark for mark in marks if mark in self.closes]
        texts = [self[mark].text for mark in tags]
        by_place = [mark for mark in marks if spans.is_known_by_place(self[mark].text)]
        names = spans.real_tags(texts, texts)
        opened = sum(not self.closes[mark] for mark in tags)
        is_valid = spans.is_nested(names) and 2 * opened == len(tags)
        for group in (by_place, [] if is_valid else tags):
            marked = marked.translate(dict(zip(map(ord, group), sorted(group), strict=True)))
        return marked
