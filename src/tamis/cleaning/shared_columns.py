"""What several measures need to know of each pair, worked out once for a batch."""

import re

import numpy as np
import polars as pl

from tamis.cleaning.measure import SIDES
from tamis.cleaning.measures.lengths import length, words
from tamis.corpus.matching import changed_where, has_digits, sentence_key, template_key
from tamis.corpus.number_words import number_words
from tamis.corpus.numbers import compare_numbers
from tamis.corpus.settings import Languages
from tamis.corpus.spans import MIGHT_HAVE_SPAN, NOT_PROSE, SPAN, compare_spans


def prose(side: str) -> pl.Expr:
    """The sentence without placeholders, tags and addresses, which are in no language."""
    text = pl.col(side)

    def without_spans(some: pl.Expr) -> pl.Expr:
        return some.str.replace_all(f"(?:(?:{NOT_PROSE}) ?)+", " ").str.strip_chars()

    return changed_where(text.str.contains(MIGHT_HAVE_SPAN), text, without_spans)


OF_A_SIDE = {
    "key": sentence_key,
    "template": template_key,
    "words": words,
    "length": length,
    "prose": prose,
}


def with_columns_of_sides(pairs: pl.DataFrame, *names: str) -> pl.DataFrame:
    return pairs.with_columns(OF_A_SIDE[n](s).alias(f"{s}_{n}") for n in names for s in SIDES)


def with_lone_numbers(pairs: pl.DataFrame, languages: Languages) -> pl.DataFrame:
    """Adds each side's `_lone_numbers`, which the other lacks, and `fewer_numbers`."""
    counts = np.zeros((pairs.height, 3), np.float32)
    texts = pairs.select(src="src_prose", tgt="tgt_prose").with_row_index("place")
    texts = texts.filter(pl.any_horizontal(has_digits(pl.col(side)) for side in SIDES))
    texts = texts.with_columns(_digits(pl.col(SIDES)).name.suffix("_digits"))
    is_one_sided = pl.any_horizontal(pl.col("src_digits", "tgt_digits") == "")
    one_sided = texts.filter(is_one_sided)
    counts[one_sided["place"], :2] = one_sided.select(pl.col(SIDES).str.count_matches(r"\d+"))
    # Most pairs have the same digits and multipliers in the same order, and need no closer look.
    multiplied = (_is_multiplied(side, getattr(languages, side)) for side in SIDES)
    texts = texts.filter(~is_one_sided)
    texts = texts.filter(
        pl.any_horizontal(pl.col("src_digits") != pl.col("tgt_digits"), *multiplied)
    )
    src, tgt = (_digits(_with_powers(side, getattr(languages, side))) for side in SIDES)
    for row, *sides in texts.filter(src != tgt).select("place", *SIDES).rows():
        counts[row] = compare_numbers(sides[0], sides[1], languages)
    return pairs.hstack(
        pl.DataFrame(
            counts, ["src_lone_numbers", "tgt_lone_numbers", "fewer_numbers"], orient="row"
        )
    )


def _digits(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"\D+", " ").str.strip_chars()


def _with_powers(side: str, language: str) -> pl.Expr:
    """With each multiplier as digits that no text has."""
    factors = number_words(language).multipliers.meanings
    words = sorted(factors, key=len, reverse=True)
    powers = [f" 𝟘{factors[word]} " for word in words]
    return pl.col(side).str.to_lowercase().str.replace_many(words, powers, leftmost=True)


def _is_multiplied(side: str, language: str) -> pl.Expr:
    known = (
        re.escape(word).replace(r"\ ", " ") for word in number_words(language).multipliers.meanings
    )
    return pl.col(side).str.contains(rf"(?i)\d[\s-]?(?:{'|'.join(known)})")


def with_lone_spans(pairs: pl.DataFrame) -> pl.DataFrame:
    """Adds the placeholders and addresses that only one side has, and such tags' share."""
    counts = np.zeros((pairs.height, 3), np.float32)
    has_spans = pl.any_horizontal(pl.col(SIDES).str.contains(MIGHT_HAVE_SPAN))
    texts = pairs.select(*SIDES, has_spans=has_spans).with_row_index("place")
    texts = texts.filter("has_spans").drop("has_spans")
    # Most pairs have the same ones in the same order.
    src, tgt = (pl.col(side).str.extract_all(SPAN) for side in SIDES)
    for row, *sides in texts.filter(
        (src != tgt) | pl.col("src").str.contains("plural|select")
    ).rows():
        placeholders, addresses, tags = compare_spans(*sides)
        counts[row] = placeholders, addresses, min(1, tags / max(map(len, sides)))
    names = ["lone_placeholders", "lone_addresses", "lone_tag_share"]
    return pairs.hstack(pl.DataFrame(counts, names, orient="row"))


def with_shared_columns(pairs: pl.DataFrame, languages: Languages) -> pl.DataFrame:
    return with_lone_spans(with_lone_numbers(with_columns_of_sides(pairs, *OF_A_SIDE), languages))
