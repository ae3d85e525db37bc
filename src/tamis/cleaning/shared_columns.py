"""Add the columns that several measures read, so that each is computed once for a batch."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from tamis.cleaning.measure import SIDES
from tamis.cleaning.measures.lengths import length, words
from tamis.text import icu
from tamis.text.keys import changed_where, has_digits, sentence_key, template_key
from tamis.text.languages import Languages
from tamis.text.numbers.values import compare_numbers
from tamis.text.numbers.words import MIN_INFLECTED, number_words
from tamis.text.span_comparison import DATE_FIELD, compare_spans
from tamis.text.spans import MIGHT_HAVE_SPAN, NOT_PROSE, SPAN

# These hold the fields of a `NumberMismatch`, in order. A lone number has no partner on the
# other side.
NUMBER_COLUMNS = [
    "src_lone_numbers",
    "tgt_lone_numbers",
    "fewer_numbers",
    "guessed_numbers",
    "relabelled_numbers",
]


def prose(side: str) -> pl.Expr:
    """Return a side's text without placeholders, tags and addresses, which are in no language."""
    text = pl.col(side)

    def without_spans(sentences: pl.Expr) -> pl.Expr:
        return sentences.str.replace_all(f"(?:(?:{NOT_PROSE}) ?)+", " ").str.strip_chars()

    def without_frames(messages: pl.Expr) -> pl.Expr:
        return messages.map_elements(icu.without_frames, pl.String)

    text = changed_where(text.str.contains(icu.HEADER), text, without_frames)
    return changed_where(pl.col(side).str.contains(MIGHT_HAVE_SPAN), text, without_spans)


# Each of these gives a column for each side, such as `src_key` and `tgt_key`.
OF_A_SIDE = {
    "key": sentence_key,
    "template": template_key,
    "words": words,
    "length": length,
    "prose": prose,
}


def with_shared_columns(pairs: pl.DataFrame, languages: Languages) -> pl.DataFrame:
    """Return the pairs with all the columns that this module computes."""
    pairs = with_columns_of_sides(pairs, *OF_A_SIDE)
    pairs = with_lone_numbers(pairs, languages)
    return with_lone_spans(pairs)


def with_columns_of_sides(pairs: pl.DataFrame, *names: str) -> pl.DataFrame:
    """Add the columns `src_<name>` and `tgt_<name>` for each of the names in `OF_A_SIDE`."""
    return pairs.with_columns(
        OF_A_SIDE[name](side).alias(f"{side}_{name}") for name in names for side in SIDES
    )


def with_lone_numbers(pairs: pl.DataFrame, languages: Languages) -> pl.DataFrame:
    """Compare the numbers on both sides of each pair, and add the counts as `NUMBER_COLUMNS`.

    `pairs` must have the columns `src_prose` and `tgt_prose`.
    """
    counts = np.zeros((pairs.height, len(NUMBER_COLUMNS)), np.float32)
    texts = pairs.select(src="src_prose", tgt="tgt_prose").with_row_index("row")
    texts = texts.filter(pl.any_horizontal(has_digits(pl.col(side)) for side in SIDES))
    texts = texts.with_columns(_digits(pl.col(SIDES)).name.suffix("_digits"))

    # If only one side has digits, all of its numbers are lone.
    is_one_sided = pl.any_horizontal(pl.col("src_digits", "tgt_digits") == "")
    one_sided = texts.filter(is_one_sided)
    counts[one_sided["row"], :2] = one_sided.select(pl.col(SIDES).str.count_matches(r"\d+"))

    doubtful = _with_doubtful_numbers(texts.filter(~is_one_sided), languages)
    for row, src, tgt in doubtful.select("row", *SIDES).rows():
        counts[row] = compare_numbers(src, tgt, languages)
    return pairs.hstack(pl.DataFrame(counts, NUMBER_COLUMNS, orient="row"))


def _with_doubtful_numbers(texts: pl.DataFrame, languages: Languages) -> pl.DataFrame:
    """Return the pairs whose numbers need the slow comparison.

    Most pairs have no units, and have the same digits and multipliers in the same order on both
    sides. The numbers of such a pair agree, so the pair is left out.
    """
    has_units = pl.all_horizontal(_has_unit(side, getattr(languages, side)) for side in SIDES)
    has_multipliers = [is_multiplied(side, getattr(languages, side)) for side in SIDES]
    digits_differ = pl.col("src_digits") != pl.col("tgt_digits")
    texts = texts.with_columns(has_units=has_units)
    texts = texts.filter(pl.any_horizontal(digits_differ, "has_units", *has_multipliers))
    src_digits = _digits(_with_powers("src", languages.src))
    tgt_digits = _digits(_with_powers("tgt", languages.tgt))
    return texts.filter((src_digits != tgt_digits) | pl.col("has_units"))


def _digits(text: pl.Expr) -> pl.Expr:
    """Return only the text's runs of digits, with a space between them."""
    return text.str.replace_all(r"\D+", " ").str.strip_chars()


def _with_powers(side: str, language: str) -> pl.Expr:
    """Return a side's text with each multiplier, such as "million", replaced by its factor.

    The factor is prefixed with a double-struck zero, a digit that no real text has. So the factor
    can match only another multiplier, and not a number that is written in digits.
    """
    factors = number_words(language).multipliers.meanings
    words = sorted(factors, key=len, reverse=True)
    powers = [f" 𝟘{factors[word]} " for word in words]
    return pl.col(side).str.to_lowercase().str.replace_many(words, powers, leftmost=True)


def _any_of(words: Iterable[str]) -> str:
    """Return a Polars regular expression that matches any of the words literally."""
    return "|".join(re.escape(word).replace(r"\ ", " ") for word in words)


def is_multiplied(column: str, language: str) -> pl.Expr:
    """Say whether the text has a number that is followed by a multiplier, as in "3 million"."""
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
    # A short unit such as "m" is also the start of many words, so no letter may follow it.
    short = _any_of(word for word in units if len(word) < MIN_INFLECTED and word.isascii())
    others = _any_of(word for word in units if len(word) >= MIN_INFLECTED or not word.isascii())
    abbreviations = [word for word in words.abbreviations.meanings if len(word) > 1]
    multipliers = _any_of([*words.multipliers.meanings, *abbreviations])
    unit = rf"\d[\s-]?(?:(?:{short})(?:[^a-z]|$)|{others}|{multipliers})|(?:usd|eur|gbp)\s?\d"
    return pl.col(side).str.to_lowercase().str.contains(rf"\p{{Sc}}|{unit}")


def with_lone_spans(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add columns on the placeholders, addresses and tags that only one side of a pair has.

    Placeholders and addresses are counted. Tags are given as a share of the longer side's length.
    """
    names = ["lone_placeholders", "lone_addresses", "lone_tag_share"]
    counts = np.zeros((pairs.height, len(names)), np.float32)
    has_spans = pl.any_horizontal(pl.col(SIDES).str.contains(MIGHT_HAVE_SPAN))
    texts = pairs.select(*SIDES, has_spans=has_spans).with_row_index("row")
    texts = texts.filter("has_spans").drop("has_spans")

    # Most pairs have the same spans in the same order, and skip the slow comparison. A message with
    # ICU's plural or select branches is always compared.
    src_spans, tgt_spans = (pl.col(side).str.extract_all(f"{SPAN}|{DATE_FIELD}") for side in SIDES)
    may_branch = pl.col("src").str.contains(icu.HEADER)
    for row, src, tgt in texts.filter((src_spans != tgt_spans) | may_branch).rows():
        placeholders, addresses, tag_characters = compare_spans(src, tgt)
        counts[row] = placeholders, addresses, min(1, tag_characters / max(len(src), len(tgt)))
    return pairs.hstack(pl.DataFrame(counts, names, orient="row"))
