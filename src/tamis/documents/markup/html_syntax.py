"""Find the tags, attributes and texts of HTML by their positions, and escape text for it."""

import re
from collections.abc import Iterator
from html import escape, unescape
from html.parser import HTMLParser
from typing import Literal, NamedTuple

# These are the expressions, statements and comments of Jinja, Liquid, Handlebars, ERB and PHP. No
# match goes past the next opener, so that the search takes linear time.
TEMPLATE = re.compile(
    r"\{{2,3}(?:(?!\{\{|</).)*?\}{2,3}"
    r"|\{%(?:(?!\{%).)*?%\}"
    r"|\{#\s(?:(?!\{#).)*?#\}"
    r"|<%(?:(?!<%).)*?%>"
    r"|<\?(?:php|=)(?:(?!<\?).)*?\?>",
    re.DOTALL,
)
# A template that starts like this gives a value, which may move in a sentence. A statement may not.
TEMPLATE_VALUE = re.compile(r"<[%?]=|\{\{+(?![-~\s]*(?:[#/^!<%]|(?:if|else|end|range|with)\b))")
# A parser sees this character in place of each character of a template.
MASK = "\ufdd0"
_ATTRIBUTE = re.compile(r"""([^\s/>=]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""")
_TAG_NAME = re.compile(r"<[^\s/>]*")

TokenType = Literal["text", "start", "end", "empty", "comment", "other"]


class Token(NamedTuple):
    """A token is a tag, a comment or a text. An "empty" one is a tag such as <a/>."""

    type: TokenType
    start: int
    end: int
    name: str = ""


class Attribute(NamedTuple):
    """This is an attribute's value, with its positions between its quotes."""

    value: str
    start: int
    end: int
    quote: str  # empty if the value has no quotes


def masked(html: str) -> str:
    """Return HTML of the same length, with its templates hidden, which may have < and quotes."""
    html = TEMPLATE.sub(lambda template: MASK * len(template[0]), html)
    # Browsers read these two as comments. The parser skips one, and raises an error on the other.
    return re.sub(r"<!\[(?!CDATA\[)", "<!_", html.replace("</>", "<!>"))


def tokens(html: str) -> list[Token]:
    """Return tokens that cover the whole of some masked HTML."""
    scanner = _Scanner(html)
    # The parser is never closed, so a tag or a comment that does not end is left over, as "other".
    # The added space makes it hand over a last word, which it would take for half an entity.
    scanner.feed(f"{html} ")
    scanner.note("other")
    ends = [start for _, start, _ in scanner.found[1:]] + [len(html)]
    return [
        Token(type_, start, min(end, len(html)), name)
        for (type_, start, name), end in zip(scanner.found, ends, strict=True)
        if start < min(end, len(html))
    ]


def attributes(html: str, tag: Token) -> dict[str, Attribute]:
    """Return those attributes of a start tag that have a value, by their names in lower case."""
    return dict(reversed(list(_attributes(html, tag))))  # The first of two with one name counts.


def _attributes(html: str, tag: Token) -> Iterator[tuple[str, Attribute]]:
    name = _TAG_NAME.match(html, tag.start)
    assert name
    for match in _ATTRIBUTE.finditer(html, name.end(), tag.end):
        group = match.lastindex or 1
        if quote := {2: '"', 3: "'", 4: " "}.get(group):
            value = unescape(match[group])
            yield match[1].lower(), Attribute(value, *match.span(group), quote.strip())


def escaped(text: str, quote: str = "") -> str:
    """Escape a text, so that it starts no tag, entity or template, and does not end `quote`."""
    text = re.sub(r"\{(?=[{%#]|$)", "&#123;", escape(text, quote=False))
    return text.replace(quote, {'"': "&quot;", "'": "&#39;"}[quote]) if quote else text


class _Scanner(HTMLParser):
    """This notes the type, the start and the name of each token."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", html))]
        self._html = html
        self.found: list[tuple[TokenType, int, str]] = []

    def note(self, type_: TokenType, name: str = "") -> None:
        line, column = self.getpos()
        start = self._line_starts[line - 1] + column
        if type_ == "text" and re.match("<[A-Za-z]", self._html[start : start + 2]):
            type_ = "other"  # The parser hands over a broken tag as text.
        # A text with a bare < comes in parts.
        if not (type_ == "text" and self.found and self.found[-1][0] == "text"):
            self.found.append((type_, start, name))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.note("start", tag)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.note("empty", tag)

    def handle_endtag(self, tag: str) -> None:
        self.note("end", tag)

    def handle_data(self, data: str) -> None:
        self.note("text")

    def handle_comment(self, data: str) -> None:
        self.note("comment")

    def handle_decl(self, decl: str) -> None:
        self.note("other")

    def handle_pi(self, data: str) -> None:
        self.note("other")

    def unknown_decl(self, data: str) -> None:
        self.note("other")
