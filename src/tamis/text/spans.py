"""Find the spans whose meaning matters: placeholders, tags and addresses.

`prose.py` finds everything else that a translation copies. The kinds here have patterns of their
own, since tags nest, some placeholders have an order, and the cleaning rules compare each kind.

The public string patterns are written for Polars, so they have no lookaround. Compile them for
Python with `compiled`.
"""

import re
from collections.abc import Iterator
from html.entities import html5
from typing import Literal, NamedTuple

Kind = Literal["placeholder", "tag", "address"]
KINDS: tuple[Kind, ...] = ("placeholder", "tag", "address")

# Before a sign, this matches if no ASCII letter or digit precedes it. Chinese text may.
_APART = r"(?-u:\B)"
# This is the "2$" in printf's "%2$s".
_POSITION = r"[0-9]+\$"
PRINTF = (
    rf"%(?:{_POSITION}|\(\w+\))?[+#0]*(?:'.)?(?:-?[0-9]+|-?\*)?(?:\.(?:[0-9]+|\*))?"
    r"(?:hh?|ll?|[zjt])?[sdiufxXoegcrp@]"
)
# Braces hold together whatever is in them, and nest up to three deep.
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
# A name is a placeholder if signs fence it, as in %name%, @@name@@ and [% name %],
_FENCE = r"[$%@#^~|§¶¤†‡※⟦-⟯]"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*(?:[.:-][A-Za-z0-9_]+)*"
_FENCED = (
    rf"{_APART}(?:{_FENCE}{{1,4}}{_NAME}{_FENCE}{{1,4}}"
    rf"|(?:\[|{_FENCE}){_FENCE} {_NAME} {_FENCE}(?:\]|{_FENCE}))|__{_NAME}__"
)
# or if one of these signs starts it, as in $name, $t(key), %<name>s and :name.
_WITH_SIGIL = (
    rf"[$%](?:[A-Za-z_][A-Za-z0-9_]+(?:\([^()]*\))?|\({_NAME}\)|<{_NAME}>[a-z]?|#@\w+@)"
    rf"|{_APART}(?:\$[A-Za-z](?:\([^()]*\))?|:[a-z_][a-z0-9_]+)"
)
_IN_BACKTICKS = rf"{_APART}`{{1,4}}[^`\s](?:[^`]*[^`\s])?`+"
_ENCLOSED = rf"[%$#]?{_BRACES}|\[\[[^\[\]]+\]\]|\(\([^()]+\)\)|{_IN_BACKTICKS}"
_SURE_PLACEHOLDER = f"{_ENCLOSED}|{_FENCED}|{PRINTF}|%L?n|{_WITH_SIGIL}"
# This adds Qt's %1, which is not surely a placeholder, since Turkish writes 1% that way.
PLACEHOLDER = f"{_SURE_PLACEHOLDER}|%L?[1-9][0-9]*"
TAG = r"</?(?:[a-zA-Z][\w:.-]*|[0-9]{1,2})(?:\s+[\w:.-]+\s*=[^<>]*)?\s*/?>"
ENTITY = r"&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[xX]?[0-9a-fA-F]{1,7});"
# A URL or an email address may have these letters. Scripts without spaces are left out, since
# Chinese text goes on right after an address, and would be taken for a part of the address.
LETTERS = "A-Za-zÀ-ÖØ-öø-ɏͰ-ԯ"
_IN_URL = rf"[!#-&*-;=?-Z_~{LETTERS}]"
_URL = rf"(?:(?:https?|ftps?)://|www\.)(?:{_IN_URL}|\([\w-]+\))*(?:_\([\w-]+\)|[{LETTERS}0-9/=_#])"
_EMAIL = (
    rf"[{LETTERS}0-9._+-]{{1,64}}@[A-Za-z0-9-]{{1,63}}(?:\.[A-Za-z0-9-]{{1,63}})*\.[A-Za-z]{{2,24}}"
)
ADDRESS = f"{_URL}|{_EMAIL}"
SPAN = f"{TAG}|{ADDRESS}|{PLACEHOLDER}|{ENTITY}"
# This is `SPAN` without Qt's %1, which may be a percentage.
NOT_PROSE = f"{TAG}|{ADDRESS}|{_SURE_PLACEHOLDER}|{ENTITY}"
# This is a quick test that every text with a span passes.
MIGHT_HAVE_SPAN = rf"[<{{&`]|{_FENCE}|:[/a-z_]|www\.|__|\[\[|\(\("

# The sign in "10%d'eux", "10 %de plus" and "100%%" starts no placeholder.
_PER_CENT = r"%%|[0-9]%(?![0-9(@{])|[0-9]\s%(?=[a-z]['’]|(?![lhz])[a-z]{2})"
# These placeholders take their values in order: printf's without a position or a name, and {}.
_POSITIONAL = re.compile(
    r"(?<!%)(?:%%)*%(?![0-9]+\$|[A-Z_]{3}|L[0-9n])(?:<PRI\w+>|[-+#'0-9.*]*[A-Za-z@])"
    r"|\{(?:![rsa])?(?::[^{}]*)?\}"
)
_TAG_NAME = re.compile(r"[\w:.-]+")
# HTML's commonest tags and numbered tags always count. Any other name in angle brackets may be just
# a word, as in <file>, unless it has attributes or a closing tag.
_HTML = re.compile(
    r"[abipu]|br|hr|em|li|[ou]l|t[dhr]|h[1-6]|div|img|span|strong|su[bp]|font|t*[0-9]+"
)


def compiled(pattern: str) -> re.Pattern[str]:
    """Compile one of this module's patterns for Python, which has another name for ASCII mode."""
    return re.compile(pattern.replace("(?-u:", "(?a:"))


_SPANS = compiled(
    f"(?P<tag>{TAG})|(?P<address>{ADDRESS})|(?P<placeholder>{PLACEHOLDER}|{ENTITY})|{_PER_CENT}"
)


class Span(NamedTuple):
    """A span is a placeholder, a tag or an address, with its offset in the sentence."""

    kind: Kind
    start: int
    text: str


def find_spans(text: str) -> Iterator[Span]:
    """Yield the placeholders, tags and addresses of a text, from left to right."""
    for match in _SPANS.finditer(text):
        # A standard HTML entity such as &amp; is just a character. Any other entity is a
        # placeholder for some text, as in DocBook.
        is_character = match[0].startswith("&#") or match[0].removeprefix("&") in html5
        if match.lastgroup and not is_character:
            yield Span(match.lastgroup, match.start(), match[0])  # type: ignore[arg-type]


def is_positional(span: str) -> bool:
    """Say whether a span has a placeholder such as %s or {}, which take their values in order."""
    return bool(_POSITIONAL.search(span))


def has_markup(*texts: str) -> bool:
    """Say whether any of the texts has a real tag, rather than just a word in angle brackets."""
    tags = [tag for text in texts for tag in re.findall(TAG, text)]
    return bool(real_tags(tags, tags))


def real_tags(tags: list[str], in_the_pair: list[str]) -> list[str]:
    """Return the `tag_names` of the tags that are markup, and leave out words such as <file>."""
    return [name for name in tag_names(tags, in_the_pair) if name]


def tag_names(tags: list[str], in_the_pair: list[str]) -> list[str]:
    """Return `name` for each opening tag, `/name` for a closing one and `name/` for an empty one.

    A word in angle brackets, such as <file>, gives an empty string. A tag is taken for such a word
    unless it has a common HTML name, has attributes, or has a closing tag. Closing tags are looked
    for in `in_the_pair`, which lists the tags of both sentences.
    """
    closed_names = {_name(tag) for tag in in_the_pair if tag.startswith("</")}
    names = []
    for tag in tags:
        name = _name(tag)
        if tag.endswith("/>") or name in ("br", "hr", "img"):
            names.append(f"{name}/")
        elif name in closed_names or "=" in tag or _HTML.fullmatch(name):
            names.append(f"/{name}" if tag.startswith("</") else name)
        else:
            names.append("")
    return names


def _name(tag: str) -> str:
    return _TAG_NAME.findall(tag)[0].lower()


def is_nested(tags: list[str]) -> bool:
    """Say whether each closing tag closes the innermost open one. Tags may stay open at the end.

    The tags are given as `real_tags` returns them.
    """
    open_tags: list[str] = []
    for tag in tags:
        if tag.startswith("/"):
            if not open_tags or open_tags.pop() != tag[1:]:
                return False
        elif "/" not in tag:
            open_tags.append(tag)
    return True
