"""These rules drop pairs whose sides have different placeholders, tags or addresses."""

from typing import Annotated

import polars as pl

from tamis.cleaning.measure import SIDES, Context, Measure, Rule
from tamis.common.settings import Bounds
from tamis.corpus.tables import counts_in
from tamis.text.language_labels import locale_of
from tamis.text.languages import Languages
from tamis.text.plurals import HINTED_ONE, ONE
from tamis.text.spans import PLACEHOLDER

Occurrences = Annotated[int, Bounds(ge=0)]
# This matches a printf placeholder for an integer, such as %d or %(count)lu.
INTEGER = r"%(?:\(\w+\)|\d+\$)?l*[diu]"


def _lone_placeholders(pairs: pl.DataFrame, context: Context) -> pl.Series:
    """Count the placeholders that only one side has.

    A plural form that stands for one exact count may spell its number out, as in "one file" for
    "%d file". That missing placeholder is not counted.
    """
    counts = counts_in(pairs)
    may_spell = counts.is_in(_exact_counts(context.languages)).fill_null(False)
    if not may_spell.any():
        return pairs["lone_placeholders"]

    # Only the placeholder for the number may be missing. The next row has the message's plural,
    # which always has all the placeholders, so this form may have at most one fewer.
    placeholders = pl.col(SIDES).str.count_matches(PLACEHOLDER)
    integers = pl.col(SIDES).str.count_matches(INTEGER)
    in_plural = pl.when(counts.shift(-1) != ONE).then(pl.max_horizontal(placeholders).shift(-1))
    keeps_the_rest = pl.min_horizontal(placeholders) + 1 >= in_plural.fill_null(0)
    fewer_integers = pl.min_horizontal(integers)
    has_same_integers = (fewer_integers == pl.max_horizontal(integers)) & (fewer_integers > 0)
    is_spelled = keeps_the_rest & ~has_same_integers & may_spell
    unexcused = (pl.col("lone_placeholders") - is_spelled.cast(pl.Float32)).clip(0)
    return pairs.select(unexcused).to_series()


def _exact_counts(languages: Languages) -> list[float]:
    """Return the numbers that have a plural form to themselves: 1, and in some languages 0 or 2."""
    counts = [float(ONE), float(HINTED_ONE)]
    for code in (languages.src, languages.tgt):
        if locale := locale_of(code):
            counts += [float(n) for n in (0, 2) if locale.plural_form(n) in ("zero", "two")]
    return counts


MARKUP_SHARE = Measure("markup_share", lambda *_: pl.col("lone_tag_share"))
PLACEHOLDER_MISMATCH = Measure("placeholder_mismatch", _lone_placeholders)
ADDRESS_MISMATCH = Measure("address_mismatch", lambda *_: pl.col("lone_addresses"))

TAGS = Rule("markup", rank=90, measure=MARKUP_SHARE, setting="max_markup_share", held_out=0)
PLACEHOLDERS = Rule(
    "placeholders",
    rank=170,
    measure=PLACEHOLDER_MISMATCH,
    setting="max_placeholder_mismatch",
    kind=Occurrences,
    held_out=0,
)
ADDRESSES = Rule(
    "addresses",
    rank=172,
    measure=ADDRESS_MISMATCH,
    setting="max_address_mismatch",
    kind=Occurrences,
    held_out=0,
)
