"""Lengths that mean the same in scripts with and without spaces."""

import polars as pl

# Scripts without spaces have no words to count, so a typical word length stands in.
CHARACTERS_PER_WORD = {
    r"[\p{Han}\p{Hiragana}\p{Katakana}]": 2,
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]": 5,
}
# One of these says about as much as three Latin letters.
DENSE_CHARACTER = r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]"
DENSE_WEIGHT = 3
# Added to both lengths of a ratio, since "On" for "Activé" is no sign of misalignment.
RATIO_SMOOTHING = 20


def words(side: str) -> pl.Expr:
    text = pl.col(side)
    spaced = text.str.count_matches(" ", literal=True) + (text != "")
    unspaced = pl.sum_horizontal(
        text.str.count_matches(script) // length for script, length in CHARACTERS_PER_WORD.items()
    )
    return pl.max_horizontal(spaced, unspaced)


def length(side: str) -> pl.Expr:
    text = pl.col(side)
    return text.str.len_chars() + (DENSE_WEIGHT - 1) * text.str.count_matches(DENSE_CHARACTER)


def length_ratio() -> pl.Expr:
    ratio = (length("tgt") + RATIO_SMOOTHING) / (length("src") + RATIO_SMOOTHING)
    return ratio.cast(pl.Float32)
