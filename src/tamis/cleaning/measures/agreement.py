"""What both sides must have alike: placeholders, tags and addresses."""

from typing import Annotated

import polars as pl

from tamis.cleaning.measure import SIDES, Context, Measure, Rule
from tamis.common.settings import Bounds
from tamis.corpus.tables import counts_in
from tamis.text.language_labels import locale_of
from tamis.text.plurals import HINTED_ONE, ONE
from tamis.text.spans import PLACEHOLDER

Occurrences = Annotated[int, Bounds(ge=0)]
INTEGER = r"%(?:\(\w+\)|\d+\$)?l*[diu]"


def _lone_placeholders(pairs: pl.DataFrame, context: Context) -> pl.Series:
    """The form of a plural for one thing, or for two in a language with a dual, needs no number."""
    counts, exact = counts_in(pairs), [float(ONE), float(HINTED_ONE)]
    for locale in filter(None, map(locale_of, (context.languages.src, context.languages.tgt))):
        exact += [float(n) for n in (0, 2) if locale.plural_form(n) in ("zero", "two")]
    if not (may_spell := counts.is_in(exact).fill_null(False)).any():
        return pairs["lone_placeholders"]

    # What is lost must be the number. The next row has the plural, which always has that.
    spans, integers = (pl.col(SIDES).str.count_matches(each) for each in (PLACEHOLDER, INTEGER))
    plural_spans = pl.when(counts.shift(-1) != ONE).then(pl.max_horizontal(spans).shift(-1))
    keeps_the_rest = pl.min_horizontal(spans) + 1 >= plural_spans.fill_null(0)
    has_same_integers = (pl.min_horizontal(integers) == pl.max_horizontal(integers)) & (
        pl.min_horizontal(integers) > 0
    )
    is_spelled = keeps_the_rest & ~has_same_integers & may_spell
    return pairs.select(
        (pl.col("lone_placeholders") - is_spelled.cast(pl.Float32)).clip(0)
    ).to_series()


def _of(name: str, score: pl.Expr) -> Measure:
    return Measure(name, lambda *_: score)


MARKUP_SHARE = _of("markup_share", pl.col("lone_tag_share"))
PLACEHOLDER_MISMATCH = Measure("placeholder_mismatch", _lone_placeholders)
ADDRESS_MISMATCH = _of("address_mismatch", pl.col("lone_addresses"))

TAGS = Rule("markup", 90, MARKUP_SHARE, "max_markup_share", held_out=0)
PLACEHOLDERS = Rule(
    "placeholders", 170, PLACEHOLDER_MISMATCH, "max_placeholder_mismatch", Occurrences, held_out=0
)
ADDRESSES = Rule(
    "addresses", 172, ADDRESS_MISMATCH, "max_address_mismatch", Occurrences, held_out=0
)
