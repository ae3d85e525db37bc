"""Find and compare the spans that a translation copies: placeholders, tags and addresses.

The public string patterns here are used by both Python and Polars, so they have no lookaround,
which Polars lacks.
"""

import re
from collections import Counter
from collections.abc import Iterator
from html.entities import html5
from typing import Literal, NamedTuple

Kind = Literal["placeholder", "tag", "address"]
KINDS: tuple[Kind, ...] = ("placeholder", "tag", "address")

# This is the "2$" in printf's "%2$s".
_POSITION = r"[0-9]+\$"
_PRINTF = (
    rf"%(?:{_POSITION}|\(\w+\))?[+#0]*(?:-?[0-9]+|-?\*)?(?:\.(?:[0-9]+|\*))?(?:hh?|ll?|[zjt])?"
    r"[sdiufxXoegcrp@]"
)
# This matches the header of an ICU message with branches, or a whole formatted ICU argument.
ICU = r"\{\s*\w+\s*,\s*(?:(?:plural|selectordinal|select)\s*,|(?:number|date|time)[^{}]*\})"
# This is what stands between the braces of "{name}" or "{0:.2f}".
_FIELD = r"\s?[\w.\[\]]*(?:![rsa])?(?::[^{}\s]*)?\s?"
_BRACES = rf"[%$]?(?:\{{\{{{_FIELD}\}}\}}|\{{{_FIELD}\}})"
# These are the placeholders of Apple's plurals, of Qt's plurals, and of Windows or make.
_OTHER_PLACEHOLDERS = r"%#@\w+@|%L?n|%[A-Z][A-Z_0-9]{2,}%?|\$\([A-Z][A-Z_0-9]*\)"
_SURE_PLACEHOLDER = f"{ICU}|{_BRACES}|{_PRINTF}|{_OTHER_PLACEHOLDERS}"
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
MIGHT_HAVE_SPAN = r"[<{%@&$]|://|www\."

# The sign in "10%d'eux", "10 %de plus" and "100%%" starts no placeholder.
_PER_CENT = r"%%|[0-9]%(?![0-9(@{])|[0-9]\s%(?=[a-z]['’]|(?![lhz])[a-z]{2})"
_SPANS = re.compile(
    f"(?P<tag>{TAG})|(?P<address>{ADDRESS})|(?P<placeholder>{PLACEHOLDER}|{ENTITY})|{_PER_CENT}"
)
# An ICU plural or select message has branches, as in "{n, plural, one {...} other {...}}".
BRANCHING = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select)")
# This matches the opener of one branch, such as "one {".
BRANCH = re.compile(r"(?<=[,}])\s*(?:offset:\s*\d+\s*)?(=\d+|[\w-]+)\s*\{")
# This is a field of strftime, such as %Y.
DATE_FIELD = r"%[-_0^#]?[EO]?[aAbBcCdDeFgGhHIjklmMpPrRSTuUVwWxXyYzZ]"
# This is a run of fields that stand close together.
_DATE_FIELDS = re.compile(rf"{DATE_FIELD}(?:[^%{{}}]{{0,6}}{DATE_FIELD})*")
# These fields show that a format is strftime's, and not printf's.
_ONLY_IN_DATES = re.compile(
    r"(?<![0-9])%[-_0^#]?[EO]?(?:[aAbBHIklMRTyYZ](?![a-zA-Z])|m[/.-]%|[de][/.-]%-?m)"
)
_TAG_NAME = re.compile(r"[\w:.-]+")
# These names always count as HTML tags. Any other name in angle brackets may be just a word, as in
# <file>, unless it has attributes or a closing tag.
_HTML = re.compile(r"[abipu]|br|hr|em|li|[ou]l|t[dhr]|h[1-6]|div|img|span|strong|su[bp]|font")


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


def without_spans(text: str) -> str:
    """Return a sentence's prose. A space takes the place of each span, and of ICU's syntax."""
    if BRANCHING.search(text):
        text = BRANCH.sub(" ", text)
        return " ".join(re.sub(r"[{}#]", " ", _spans_as_spaces(text)).split())
    return " ".join(_spans_as_spaces(text).split())


def _spans_as_spaces(text: str) -> str:
    """Return the text with a space in place of each span."""
    between_spans = []
    end = 0
    for span in find_spans(text):
        between_spans.append(text[end : span.start])
        end = span.start + len(span.text)
    return " ".join([*between_spans, text[end:]])


def is_positional(placeholder: str) -> bool:
    """Say whether a placeholder is positional, like %s and {}, which take their values in order."""
    return bool(
        re.fullmatch(r"%(?![0-9]+$|L[0-9n]|[A-Z_]{3})[^$(%{]+|\{(![rsa])?(:.*)?\}", placeholder)
    )


def has_markup(*texts: str) -> bool:
    """Say whether any of the texts has a real tag, rather than just a word in angle brackets."""
    tags = [tag for text in texts for tag in re.findall(TAG, text)]
    return bool(real_tags(tags, tags))


class Mismatch(NamedTuple):
    """A mismatch counts the spans that are in only one of two sentences."""

    placeholders: int
    addresses: int
    tag_characters: int  # the length of such tags without attributes, or 1 if only nesting differs


def compare_spans(src: str, tgt: str) -> Mismatch:
    """Count the placeholders, addresses and tags that are on only one side of a pair."""
    if _ONLY_IN_DATES.search(src) or _ONLY_IN_DATES.search(tgt):
        # Languages format dates and times with different strftime fields, so all that is checked is
        # that both sides have a date.
        src, tgt = _with_one_date(src), _with_one_date(tgt)
    has_branches = bool(BRANCHING.search(src) or BRANCHING.search(tgt))
    src_spans = _spans_by_kind(src, has_branches)
    tgt_spans = _spans_by_kind(tgt, has_branches)

    only_in_src, only_in_tgt = _unmatched(
        [_normalised_placeholder(placeholder) for placeholder in src_spans["placeholder"]],
        [_normalised_placeholder(placeholder) for placeholder in tgt_spans["placeholder"]],
        has_branches,
    )
    placeholders = _count_placeholders(only_in_src, tgt) + _count_placeholders(only_in_tgt, src)

    only_in_src, only_in_tgt = _unmatched(
        [_normalised_address(address) for address in src_spans["address"]],
        [_normalised_address(address) for address in tgt_spans["address"]],
        has_branches,
    )
    addresses = only_in_src.total() + only_in_tgt.total()

    tag_characters = _tag_mismatch(src_spans["tag"], tgt_spans["tag"], has_branches)
    return Mismatch(placeholders, addresses, tag_characters)


def _unmatched(
    src_spans: list[str], tgt_spans: list[str], has_branches: bool
) -> tuple[Counter[str], Counter[str]]:
    """Return the spans that the source has more often than the target, and the reverse."""
    if has_branches:
        # Languages have different numbers of plural forms, and each form repeats the spans.
        in_src, in_tgt = Counter(set(src_spans)), Counter(set(tgt_spans))
    else:
        in_src, in_tgt = Counter(src_spans), Counter(tgt_spans)
    return in_src - in_tgt, in_tgt - in_src


def _count_placeholders(unmatched: Counter[str], other_side: str) -> int:
    """Count one side's unmatched placeholders, except those that are really percentages."""
    total = 0
    for placeholder, count in unmatched.items():
        # Turkish writes 5% as %5, which looks like Qt's placeholder.
        digits = placeholder[1:]
        is_number_of_other_side = digits.isdecimal() and digits in other_side
        if not (is_number_of_other_side and re.search(r"\d\s?(%|per ?cent)", other_side)):
            total += count
    return total


def _tag_mismatch(src_tags: list[str], tgt_tags: list[str], has_branches: bool) -> int:
    """Return the length in characters of the tags that only one side has, without attributes.

    If both sides have the same tags, return 1 if just one side is well nested, and otherwise 0.
    """
    all_tags = src_tags + tgt_tags
    src_names, tgt_names = real_tags(src_tags, all_tags), real_tags(tgt_tags, all_tags)
    only_in_src, only_in_tgt = _unmatched(src_names, tgt_names, has_branches)
    if only_in_src or only_in_tgt:
        return sum(len(f"<{name}>") for name in (only_in_src + only_in_tgt).elements())
    return 0 if is_nested(src_names) == is_nested(tgt_names) else 1


def _with_one_date(text: str) -> str:
    """Remove a text's strftime fields, and append one "{date}" if there were any."""
    rest = _DATE_FIELDS.sub(lambda run: " " if _ONLY_IN_DATES.search(run[0]) else run[0], text)
    return text if rest == text else f"{rest} {{date}}"


def _spans_by_kind(text: str, has_branches: bool) -> dict[Kind, list[str]]:
    """Return the texts of a sentence's spans by kind, including the spans inside its tags."""
    by_kind: dict[Kind, list[str]] = {"placeholder": [], "tag": [], "address": []}
    if has_branches:
        # The braces in `male {He}` hold text, not a placeholder. Of the branches' names, only
        # `other` is required in every language, so only `other` is compared.
        by_kind["placeholder"] += [name for name in BRANCH.findall(text) if name == "other"]
        text = BRANCH.sub(" ", text)
    for span in find_spans(text):
        by_kind[span.kind].append(span.text)
        if span.kind == "tag":
            # A tag's attributes may be translated, but the addresses and placeholders inside them
            # must be kept.
            for inner in find_spans(span.text[1:]):
                by_kind[inner.kind].append(inner.text)
    return by_kind


def _normalised_placeholder(placeholder: str) -> str:
    """Reduce a placeholder to its name and type, so that "%2$5d" becomes "%d".

    A translation may number its arguments and choose other widths, so both are left out.
    """
    if re.fullmatch(_PRINTF, placeholder):
        name = placeholder[1 : placeholder.find(")") + 1]
        return f"%{name}{placeholder[-1].replace('i', 'd')}"
    if formatted := re.match(r"\{\s*\w+\s*,\s*\w+|\{[^{:]*(?=:)", placeholder):
        placeholder = formatted[0] + "}"
    return re.sub(r"\s|(?<=%)L(?=[\dn])|%(?=\{)", "", placeholder)


def _normalised_address(address: str) -> str:
    """Return an address in lower case, without its scheme, "www." and final slash."""
    return re.sub(r"^\w+://|www\.|/$", "", address.lower())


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
