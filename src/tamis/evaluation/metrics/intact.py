"""Of the lines that have placeholders, tags, addresses or numbers, the share that keeps them."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from tamis.evaluation.metric import Floats, Metric, Outputs
from tamis.text import spans

# Of a source and its translation: whether it is intact, or None if there is nothing to keep.
Check = Callable[[str, str, tuple[str, str]], bool | None]


def _spans(kind: spans.Kind, source: str, translation: str, _: object) -> bool | None:
    wanted, written = (
        [s.text for s in spans.find_spans(t) if s.kind == kind] for t in (source, translation)
    )
    if not (wanted or written):
        return None
    if kind == "placeholder":  # a translation may number them, and ICU's branches hold text
        by_place = [list(filter(spans.is_known_by_place, each)) for each in (wanted, written)]
        is_swapped = by_place[0] != by_place[1] and Counter(by_place[0]) == Counter(by_place[1])
        return not (spans.compare_spans(source, translation).placeholders or is_swapped)
    nesting = [spans.is_nested(spans.real_tags(t, t)) for t in (wanted, written) if kind == "tag"]
    return Counter(wanted) == Counter(written) and nesting != [True, False]


def _numbers(source: str, translation: str, languages: tuple[str, str]) -> bool | None:
    from tamis.text.numbers.formats import with_signs
    from tamis.text.numbers.values import lost_numbers

    if not re.search(r"\d", source):
        return None
    source, translation = (re.sub(spans.SPAN, " ", text) for text in (source, translation))
    if not re.search(r"\d", source):
        return None
    lost, _ = lost_numbers(source, translation, languages)
    return not lost and with_signs(source, translation) == translation


def _share(name: str, rank: int, check: Check) -> Metric:
    def count(outputs: Outputs) -> Floats | None:
        if not outputs.sources:
            return None
        languages = outputs.source_language, outputs.language
        found = (
            check(*pair, languages)
            for pair in zip(outputs.sources, outputs.translations, strict=True)
        )
        return np.array([(bool(is_intact), is_intact is not None) for is_intact in found], float)

    def of_totals(totals: list[float]) -> float:
        return totals[0] / totals[1] if totals[1] else 1.0

    return Metric(
        f"intact.{name}", f"intact {name}", rank, 4, True, count, of_totals, standing="minor"
    )


PLACEHOLDERS = _share("placeholders", 50, partial(_spans, "placeholder"))
TAGS = _share("tags", 51, partial(_spans, "tag"))
ADDRESSES = _share("addresses", 52, partial(_spans, "address"))
NUMBERS = _share("numbers", 53, _numbers)
INTACT = PLACEHOLDERS, TAGS, ADDRESSES, NUMBERS
