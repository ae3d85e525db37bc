"""What several measures need to know of each pair, worked out once for a batch."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from tamis.cleaning.measure import SIDES
from tamis.cleaning.measures.lengths import length, words
from tamis.text.keys import changed_where, has_digits, sentence_key, template_key
from tamis.text.languages import Languages
from tamis.text.numbers.values import compare_numbers
from tamis.text.numbers.words import MIN_INFLECTED, number_words
from tamis.text.spans import DATE_FIELD, MIGHT_HAVE_SPAN, NOT_PROSE, SPAN, compare_spans

NUMBER_COLUMNS = [
    "src_lone_numbers",
    "tgt_lone_numbers",
    "fewer_numbers",
    "guessed_numbers",
    "relabelled_numbers",
]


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
    """Add the counts of a `NumberMismatch`, under the names in `NUMBER_COLUMNS`."""
    counts = np.zeros((pairs.height, len(NUMBER_COLUMNS)), np.float32)
    texts = pairs.select(src="src_prose", tgt="tgt_prose").with_row_index("place")
    texts = texts.filter(pl.any_horizontal(has_digits(pl.col(side)) for side in SIDES))
    texts = texts.with_columns(_digits(pl.col(SIDES)).name.suffix("_digits"))
    is_one_sided = pl.any_horizontal(pl.col("src_digits", "tgt_digits") == "")
    one_sided = texts.filter(is_one_sided)
    counts[one_sided["place"], :2] = one_sided.select(pl.col(SIDES).str.count_matches(r"\d+"))

    # Most pairs have the same digits and multipliers in the same order, and need no closer look.
    multiplied = (is_multiplied(side, getattr(languages, side)) for side in SIDES)
    has_units = pl.all_horizontal(_has_unit(side, getattr(languages, side)) for side in SIDES)
    texts = texts.filter(~is_one_sided).with_columns(has_units=has_units)
    texts = texts.filter(
        pl.any_horizontal(pl.col("src_digits") != pl.col("tgt_digits"), "has_units", *multiplied)
    )
    src, tgt = (_digits(_with_powers(side, getattr(languages, side))) for side in SIDES)
    for row, *sides in (
        texts.filter((src != tgt) | pl.col("has_units")).select("place", *SIDES).rows()
    ):
        counts[row] = compare_numbers(sides[0], sides[1], languages)
    return pairs.hstack(pl.DataFrame(counts, NUMBER_COLUMNS, orient="row"))


def _digits(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"\D+", " ").str.strip_chars()


def _with_powers(side: str, language: str) -> pl.Expr:
    """With each multiplier as digits that no text has."""
    factors = number_words(language).multipliers.meanings
    words = sorted(factors, key=len, reverse=True)
    powers = [f" 𝟘{factors[word]} " for word in words]
    return pl.col(side).str.to_lowercase().str.replace_many(words, powers, leftmost=True)


def _any_of(words: Iterable[str]) -> str:
    return "|".join(re.escape(word).replace(r"\ ", " ") for word in words)


def is_multiplied(column: str, language: str) -> pl.Expr:
    multipliers = _any_of(number_words(language).multipliers.meanings)
    return pl.col(column).str.contains(rf"(?i)\d[\s-]?(?:{multipliers})")


def _has_unit(side: str, language: str) -> pl.Expr:
    """Say whether a number may have a currency, or a unit other than one of time."""
    words = number_words(language)
    units = [
        word
        for word, meanings in words.units.meanings.items()
        if any(unit.dimension != "duration" for unit in meanings)
    ]
    # A short unit is also the start of many words.
    short = _any_of(word for word in units if len(word) < MIN_INFLECTED and word.isascii())
    others = _any_of(word for word in units if len(word) >= MIN_INFLECTED or not word.isascii())
    multipliers = _any_of(
        [*words.multipliers.meanings, *(w for w in words.abbreviations.meanings if len(w) > 1)]
    )
    unit = rf"\d[\s-]?(?:(?:{short})(?:[^a-z]|$)|{others}|{multipliers})|(?:usd|eur|gbp)\s?\d"
    return pl.col(side).str.to_lowercase().str.contains(rf"\p{{Sc}}|{unit}")


def with_lone_spans(pairs: pl.DataFrame) -> pl.DataFrame:
    """Adds the placeholders and addresses that only one side has, and such tags' share."""
    counts = np.zeros((pairs.height, 3), np.float32)
    has_spans = pl.any_horizontal(pl.col(SIDES).str.contains(MIGHT_HAVE_SPAN))
    texts = pairs.select(*SIDES, has_spans=has_spans).with_row_index("place")
    texts = texts.filter("has_spans").drop("has_spans")
    # Most pairs have the same ones in the same order.
    src, tgt = (pl.col(side).str.extract_all(f"{SPAN}|{DATE_FIELD}") for side in SIDES)
    unlike = texts.filter((src != tgt) | pl.col("src").str.contains("plural|select"))
    for row, *sides in unlike.rows():
        placeholders, addresses, tags = compare_spans(*sides)
        counts[row] = placeholders, addresses, min(1, tags / max(map(len, sides)))
    names = ["lone_placeholders", "lone_addresses", "lone_tag_share"]
    return pairs.hstack(pl.DataFrame(counts, names, orient="row"))


def with_shared_columns(pairs: pl.DataFrame, languages: Languages) -> pl.DataFrame:
    return with_lone_spans(with_lone_numbers(with_columns_of_sides(pairs, *OF_A_SIDE), languages))
