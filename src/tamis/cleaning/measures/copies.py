"""These rules drop exact copies, near copies, and targets that many different sources share.

A pair's "score" for copies is the row number of its first copy, which identifies the whole group.
"""

import polars as pl

from tamis.cleaning.measure import Context, Measure, Rule
from tamis.common.settings import Count
from tamis.corpus.tables import counts_in

# Near copies may differ in their numbers if the source has at least this many words. In a shorter
# string, a number is much of the meaning: "Button 1" is no copy of "Button 2".
MIN_WORDS_OF_A_TEMPLATE = 5


def _corpora_apart(context: Context) -> pl.Expr:
    """Return an expression for the name of each pair's corpus, if it has a weight or a domain.

    The expression is null for any other corpus. It goes into the pair's hash, so that the pairs of
    a corpus with a weight or a domain are copies only of each other.
    """
    apart = context.origins.kept_apart()
    return pl.col("origin").replace_strict(apart, default=None, return_dtype=pl.String)


def _hash(pairs: pl.DataFrame, corpus: pl.Expr, suffix: str = "") -> pl.Expr:
    """Return a hash that is equal for copies. `suffix` picks the columns, as "_key" does.

    A gettext plural form is a copy only of the same form in the same file. A model must learn each
    form, even one whose text equals another form's. And if catalogues disagree on a message's
    forms, the repeats across files show the model which forms are the usual ones.
    """
    counts = pl.lit(counts_in(pairs))
    file = pl.when(counts.is_not_null()).then(pl.col("origin")).alias("file")
    return pl.struct(f"src{suffix}", f"tgt{suffix}", corpus, counts, file).hash()


def _near_hash(pairs: pl.DataFrame, corpus: pl.Expr) -> pl.Expr:
    """Return a hash that is equal for near copies.

    Long pairs are compared by their letters alone, and short pairs by their letters and digits.
    Case is ignored.
    """
    has_template = (pl.col("src_words") >= MIN_WORDS_OF_A_TEMPLATE) & (pl.col("src_template") != "")
    return (
        pl.when(has_template)
        .then(_hash(pairs, corpus, "_template"))
        .otherwise(_hash(pairs, corpus, "_key"))
    )


_FIRST_ROW = pl.col("row").first()
COPY = Measure("first_copy", _hash, _corpora_apart, over_group=_FIRST_ROW)
NEAR_COPY = Measure("first_near_copy", _near_hash, _corpora_apart, over_group=_FIRST_ROW)
# This counts the different pairs that have the same target.
SOURCES = Measure(
    "sources_per_target", lambda *_: pl.col("tgt").hash(), over_group=pl.col("copy").n_unique()
)

DUPLICATE = Rule(
    "duplicate",
    rank=60,
    measure=COPY,
    setting="max_copies",
    kind=Count,
    counts_copies=True,
    usual_share=0.5,
)
REPEATED_TARGET = Rule(
    "repeated_target", rank=70, measure=SOURCES, setting="max_sources_per_target", kind=Count
)
# This rule comes last, so that a pair is never dropped as the copy of one that is dropped too.
NEAR_DUPLICATE = Rule(
    "near_duplicate",
    rank=900,
    measure=NEAR_COPY,
    setting="max_near_copies",
    kind=Count,
    counts_copies=True,
    usual_share=0.2,
)
