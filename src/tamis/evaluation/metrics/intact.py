"""Measure how often translations keep their placeholders, tags, addresses and numbers.

Each metric is a share of only the lines that it applies to. For example, the metric for tags
ignores the lines with no tag.
"""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from tamis.evaluation.metric import Floats, Metric, Outputs
from tamis.text import spans
from tamis.text.icu import without_frames
from tamis.text.span_comparison import compare_spans

# These are the codes of the source language and the target language.
Languages = tuple[str, str]
# A check gets a source, its translation and the languages. It says whether the translation keeps
# one kind of thing, such as tags, or returns None if the line has no such thing.
Check = Callable[[str, str, Languages], bool | None]
_SPAN = spans.compiled(spans.SPAN)


def _spans_of_kind(kind: spans.Kind, text: str) -> list[str]:
    return [span.text for span in spans.find_spans(without_frames(text)) if span.kind == kind]


def _keeps_placeholders(source: str, translation: str, _: Languages) -> bool | None:
    wanted = _spans_of_kind("placeholder", source)
    written = _spans_of_kind("placeholder", translation)
    if not (wanted or written):
        return None
    # Placeholders such as %s and %d take their values in order, so they must not trade places.
    wanted_order = [text for text in wanted if spans.is_positional(text)]
    written_order = [text for text in written if spans.is_positional(text)]
    is_swapped = wanted_order != written_order and Counter(wanted_order) == Counter(written_order)
    # The placeholders are not compared as strings, since a translation may number them (%1$s), and
    # the branches of an ICU message hold translated words.
    return not (compare_spans(source, translation).placeholders or is_swapped)


def _keeps_tags(source: str, translation: str, _: Languages) -> bool | None:
    wanted = _spans_of_kind("tag", source)
    written = _spans_of_kind("tag", translation)
    if not (wanted or written):
        return None
    breaks_nesting = _is_well_nested(wanted) and not _is_well_nested(written)
    return Counter(wanted) == Counter(written) and not breaks_nesting


def _is_well_nested(tags: list[str]) -> bool:
    return spans.is_nested(spans.real_tags(tags, tags))


def _keeps_addresses(source: str, translation: str, _: Languages) -> bool | None:
    wanted = _spans_of_kind("address", source)
    written = _spans_of_kind("address", translation)
    if not (wanted or written):
        return None
    return Counter(wanted) == Counter(written)


def _keeps_numbers(source: str, translation: str, languages: Languages) -> bool | None:
    """Say whether a translation keeps each number, sign and unit. Return None if there is none.

    Digits inside placeholders, tags and addresses do not count.
    """
    from tamis.text.numbers.quantities import lost_quantities

    # Most lines have no digit at all, and this saves the search for their spans.
    if not re.search(r"\d", source):
        return None
    source = _SPAN.sub(" ", source)
    translation = _SPAN.sub(" ", translation)
    if not re.search(r"\d", source):
        return None
    return not lost_quantities(source, translation, languages)


def _intact_share(name: str, rank: int, check: Check) -> Metric:
    """Return a metric for the share of lines that pass a check, among those that it applies to."""

    def count(outputs: Outputs) -> Floats | None:
        if not outputs.sources:
            return None
        languages = (outputs.source_language, outputs.language)
        counts = []
        for source, translation in zip(outputs.sources, outputs.translations, strict=True):
            is_intact = check(source, translation, languages)
            counts.append((bool(is_intact), is_intact is not None))
        return np.array(counts, float)

    def of_totals(totals: list[float]) -> float:
        intact_lines, checked_lines = totals
        return intact_lines / checked_lines if checked_lines else 1.0

    return Metric(
        key=f"intact.{name}",
        label=f"intact {name}",
        rank=rank,
        digits=4,
        higher_is_better=True,
        count=count,
        of_totals=of_totals,
        standing="minor",
    )


PLACEHOLDERS = _intact_share("placeholders", rank=50, check=_keeps_placeholders)
TAGS = _intact_share("tags", rank=51, check=_keeps_tags)
ADDRESSES = _intact_share("addresses", rank=52, check=_keeps_addresses)
NUMBERS = _intact_share("numbers", rank=53, check=_keeps_numbers)
INTACT = (PLACEHOLDERS, TAGS, ADDRESSES, NUMBERS)
