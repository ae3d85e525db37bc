"""Compare the placeholders, tags and addresses of a sentence with those of its translation."""

import re
from collections import Counter
from typing import NamedTuple

from tamis.text import icu
from tamis.text.spans import PRINTF, Kind, find_spans, is_nested, real_tags

# This is a field of strftime, such as %Y.
DATE_FIELD = r"%[-_0^#]?[EO]?[aAbBcCdDeFgGhHIjklmMpPrRSTuUVwWxXyYzZ]"
# This is a run of fields that stand close together.
_DATE_FIELDS = re.compile(rf"{DATE_FIELD}(?:[^%{{}}]{{0,6}}{DATE_FIELD})*")
# These fields show that a format is strftime's, and not printf's.
_ONLY_IN_DATES = re.compile(
    r"(?<![0-9])%[-_0^#]?[EO]?(?:[aAbBHIklMRTyYZ](?![a-zA-Z])|m[/.-]%|[de][/.-]%-?m)"
)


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
    has_branches = icu.has_branches(src) or icu.has_branches(tgt)
    src_spans = _spans_by_kind(src)
    tgt_spans = _spans_by_kind(tgt)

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
    """Count one side's unmatched placeholders, except those that the other writes another way."""
    total = 0
    for placeholder, count in unmatched.items():
        # Turkish writes 5% as %5, which looks like Qt's placeholder.
        digits = placeholder[1:]
        is_number = digits.isdecimal() and digits in other_side
        is_percentage = is_number and re.search(r"\d\s?(%|per ?cent)", other_side)
        # Backticks also serve as quotation marks, which a translation may change.
        is_quoted = placeholder[0] == "`" and placeholder.strip("`") in "".join(other_side.split())
        if not (is_percentage or is_quoted):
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


def _spans_by_kind(text: str) -> dict[Kind, list[str]]:
    """Return the texts of a sentence's spans by kind, including the spans inside its tags."""
    by_kind: dict[Kind, list[str]] = {"placeholder": [], "tag": [], "address": []}
    # The braces in `male {He}` hold text, not a placeholder, so the frame is taken out. Its headers
    # are compared, and of the branches' names only `other`, which every language must have.
    for part in icu.frame_of(text):
        written = text[part.start : part.end]
        if part.kind == "header" or written.strip(" {") == "other":
            by_kind["placeholder"].append(written)
    for span in find_spans(icu.without_frames(text)):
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
    if re.fullmatch(PRINTF, placeholder):
        name = placeholder[1 : placeholder.find(")") + 1]
        return f"%{name}{placeholder[-1].replace('i', 'd')}"
    if formatted := re.match(r"\{\s*\w+\s*,\s*\w+|\{[^{:]*(?=:)", placeholder):
        placeholder = formatted[0] + "}"
    return re.sub(r"\s|(?<=%)L(?=[\dn])|%(?=\{)", "", placeholder)


def _normalised_address(address: str) -> str:
    """Return an address in lower case, without its scheme, "www." and final slash."""
    return re.sub(r"^\w+://|www\.|/$", "", address.lower())
