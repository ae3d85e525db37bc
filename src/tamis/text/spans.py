"""The parts of a sentence that a translation copies: placeholders, tags and addresses.

Python and Polars read the patterns here alike, so they have no lookaround.
"""

import re
from collections import Counter
from collections.abc import Iterator
from html.entities import html5
from typing import Literal, NamedTuple

Kind = Literal["placeholder", "tag", "address"]
KINDS: tuple[Kind, ...] = ("placeholder", "tag", "address")

_POSITION = r"[0-9]+\$"
_PRINTF = (
    rf"%(?:{_POSITION}|\(\w+\))?[+#0]*(?:-?[0-9]+|-?\*)?(?:\.(?:[0-9]+|\*))?(?:hh?|ll?|[zjt])?"
    r"[sdiufxXoegcrp@]"
)
ICU = r"\{\s*\w+\s*,\s*(?:(?:plural|selectordinal|select)\s*,|(?:number|date|time)[^{}]*\})"
_FIELD = r"\s?[\w.\[\]]*(?:![rsa])?(?::[^{}\s]*)?\s?"
_BRACES = rf"[%$]?(?:\{{\{{{_FIELD}\}}\}}|\{{{_FIELD}\}})"
# As in Apple's plurals, Qt's plurals, and Windows or make.
_OTHERS = r"%#@\w+@|%L?n|%[A-Z][A-Z_0-9]{2,}%?|\$\([A-Z][A-Z_0-9]*\)"
_SURE_PLACEHOLDER = f"{ICU}|{_BRACES}|{_PRINTF}|{_OTHERS}"
# Qt's %1 is also how Turkish writes 1%.
PLACEHOLDER = f"{_SURE_PLACEHOLDER}|%L?[1-9][0-9]*"
TAG = r"</?(?:[a-zA-Z][\w:.-]*|[0-9]{1,2})(?:\s+[\w:.-]+\s*=[^<>]*)?\s*/?>"
ENTITY = r"&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[xX]?[0-9a-fA-F]{1,7});"
# Only in scripts with spaces, since Chinese goes on with none after one.
LETTERS = "A-Za-zÀ-ÖØ-öø-ɏͰ-ԯ"
_IN_URL = rf"[!#-&*-;=?-Z_~{LETTERS}]"
_URL = rf"(?:(?:https?|ftps?)://|www\.)(?:{_IN_URL}|\([\w-]+\))*(?:_\([\w-]+\)|[{LETTERS}0-9/=_#])"
_EMAIL = (
    rf"[{LETTERS}0-9._+-]{{1,64}}@[A-Za-z0-9-]{{1,63}}(?:\.[A-Za-z0-9-]{{1,63}})*\.[A-Za-z]{{2,24}}"
)
ADDRESS = f"{_URL}|{_EMAIL}"
SPAN = f"{TAG}|{ADDRESS}|{PLACEHOLDER}|{ENTITY}"
NOT_PROSE = f"{TAG}|{ADDRESS}|{_SURE_PLACEHOLDER}|{ENTITY}"
MIGHT_HAVE_SPAN = r"[<{%@&$]|://|www\."

# The sign in "10%d'eux", "10 %de plus" and "100%%" starts no placeholder.
_PER_CENT = r"%%|[0-9]%(?![0-9(@{])|[0-9]\s%(?=[a-z]['’]|(?![lhz])[a-z]{2})"
_SPANS = re.compile(
    f"(?P<tag>{TAG})|(?P<address>{ADDRESS})|(?P<placeholder>{PLACEHOLDER}|{ENTITY})|{_PER_CENT}"
)
BRANCHING = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select)")
BRANCH = re.compile(r"(?<=[,}])\s*(?:offset:\s*\d+\s*)?(=\d+|[\w-]+)\s*\{")
# Fields of strftime that stand close together, and those that show that they are not printf's.
DATE_FIELD = r"%[-_0^#]?[EO]?[aAbBcCdDeFgGhHIjklmMpPrRSTuUVwWxXyYzZ]"
_DATE_FIELDS = re.compile(rf"{DATE_FIELD}(?:[^%{{}}]{{0,6}}{DATE_FIELD})*")
_ONLY_IN_DATES = re.compile(
    r"(?<![0-9])%[-_0^#]?[EO]?(?:[aAbBHIklMRTyYZ](?![a-zA-Z])|m[/.-]%|[de][/.-]%-?m)"
)
_TAG_NAME = re.compile(r"[\w:.-]+")
# Any other name in angle brackets may be a word, as in <file>, unless it is closed.
_HTML = re.compile(r"[abipu]|br|hr|em|li|[ou]l|t[dhr]|h[1-6]|div|img|span|strong|su[bp]|font")


class Span(NamedTuple):
    kind: Kind
    start: int
    text: str


def find_spans(text: str) -> Iterator[Span]:
    for match in _SPANS.finditer(text):
        # An entity that HTML knows is a character. Any other stands for a text, as in DocBook.
        is_character = match[0].startswith("&#") or match[0].removeprefix("&") in html5
        if match.lastgroup and not is_character:
            yield Span(match.lastgroup, match.start(), match[0])  # type: ignore[arg-type]


def without_spans(text: str) -> str:
    """Return a sentence's prose. A space takes the place of each span, and of ICU's frames."""
    if BRANCHING.search(text):
        text = BRANCH.sub(" ", text)
        return " ".join(re.sub(r"[{}#]", " ", _spaced_out(text)).split())
    return " ".join(_spaced_out(text).split())


def _spaced_out(text: str) -> str:
    pieces, end = [], 0
    for span in find_spans(text):
        pieces.append(text[end : span.start])
        end = span.start + len(span.text)
    return " ".join([*pieces, text[end:]])


def is_known_by_place(placeholder: str) -> bool:
    """Such as %s and {}, which take their values in order."""
    return bool(
        re.fullmatch(r"%(?![0-9]+$|L[0-9n]|[A-Z_]{3})[^$(%{]+|\{(![rsa])?(:.*)?\}", placeholder)
    )


def has_markup(*texts: str) -> bool:
    tags = [tag for text in texts for tag in re.findall(TAG, text)]
    return bool(real_tags(tags, tags))


class Mismatch(NamedTuple):
    """What only one of two sentences has."""

    placeholders: int
    addresses: int
    tag_characters: int  # without their attributes


def compare_spans(src: str, tgt: str) -> Mismatch:
    if _ONLY_IN_DATES.search(src) or _ONLY_IN_DATES.search(tgt):
        # Each language chooses its own fields of a date or a time, but it needs some.
        src, tgt = (_with_one_date(text) for text in (src, tgt))
    has_branches = bool(BRANCHING.search(src) or BRANCHING.search(tgt))
    sides = [_by_kind(text, has_branches) for text in (src, tgt)]
    placeholders = [Counter(map(_argument, side["placeholder"])) for side in sides]
    addresses = [Counter(map(_destination, side["address"])) for side in sides]
    every_tag = sides[0]["tag"] + sides[1]["tag"]
    in_order = [real_tags(side["tag"], every_tag) for side in sides]

    def lone(both: list[Counter[str]]) -> list[Counter[str]]:
        # Languages have different numbers of plural forms, and each form repeats the spans.
        one, other = (Counter(set(found)) for found in both) if has_branches else both
        return [one - other, other - one]

    # Turkish writes 5% as %5, which looks like Qt's placeholder.
    lone_placeholders = sum(
        count
        for found, other in zip(lone(placeholders), (tgt, src), strict=True)
        for name, count in found.items()
        if not (
            name[1:].isdecimal() and name[1:] in other and re.search(r"\d\s?(%|per ?cent)", other)
        )
    )
    lone_tags = [tag for found in lone(list(map(Counter, in_order))) for tag in found.elements()]
    is_misnested = is_nested(in_order[0]) != is_nested(in_order[1])
    return Mismatch(
        lone_placeholders,
        sum(found.total() for found in lone(addresses)),
        sum(len(f"<{tag}>") for tag in lone_tags) or int(is_misnested),
    )


def _with_one_date(text: str) -> str:
    rest = _DATE_FIELDS.sub(lambda run: " " if _ONLY_IN_DATES.search(run[0]) else run[0], text)
    return text if rest == text else f"{rest} {{date}}"


def _by_kind(text: str, has_branches: bool) -> dict[Kind, list[str]]:
    found: dict[Kind, list[str]] = {"placeholder": [], "tag": [], "address": []}
    if has_branches:
        # A branch such as `male {He}` holds text. Only `other` is needed in every language.
        found["placeholder"] += [name for name in BRANCH.findall(text) if name == "other"]
        text = BRANCH.sub(" ", text)
    for span in find_spans(text):
        found[span.kind].append(span.text)
        if span.kind == "tag":  # its attributes may be translated, but not what they refer to
            for inner in find_spans(span.text[1:]):
                found[inner.kind].append(inner.text)
    return found


def _argument(placeholder: str) -> str:
    """Its name and type. A translation may number its arguments, and choose its own widths."""
    if re.fullmatch(_PRINTF, placeholder):
        name = placeholder[1 : placeholder.find(")") + 1]
        return f"%{name}{placeholder[-1].replace('i', 'd')}"
    if formatted := re.match(r"\{\s*\w+\s*,\s*\w+|\{[^{:]*(?=:)", placeholder):
        placeholder = formatted[0] + "}"
    return re.sub(r"\s|(?<=%)L(?=[\dn])|%(?=\{)", "", placeholder)


def _destination(address: str) -> str:
    return re.sub(r"^\w+://|www\.|/$", "", address.lower())


def real_tags(tags: list[str], in_the_pair: list[str]) -> list[str]:
    return list(filter(None, tag_names(tags, in_the_pair)))


def tag_names(tags: list[str], in_the_pair: list[str]) -> list[str]:
    """Each as `name`, `/name` or `name/`, or empty if it is rather a word."""
    closed = {_name(tag) for tag in in_the_pair if tag.startswith("</")}
    found = []
    for tag in tags:
        name = _name(tag)
        if tag.endswith("/>") or name in ("br", "hr", "img"):
            found.append(f"{name}/")
        elif name in closed or "=" in tag or _HTML.fullmatch(name):
            found.append("/" * tag.startswith("</") + name)
        else:
            found.append("")
    return found


def _name(tag: str) -> str:
    return _TAG_NAME.findall(tag)[0].lower()


def is_nested(tags: list[str]) -> bool:
    opened: list[str] = []
    for tag in tags:
        if tag.startswith("/") and (not opened or opened.pop() != tag[1:]):
            return False
        opened += [tag] * ("/" not in tag)
    return True
