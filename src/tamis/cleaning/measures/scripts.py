"""Which letters a language is written in."""

from collections.abc import Callable
from functools import partial

import polars as pl
from langcodes.data_dicts import LIKELY_SUBTAGS

from tamis.cleaning.measure import Context, Measure, Rule
from tamis.corpus.languages import parse_language

# ISO 15924 codes that stand for a style or a mix of Unicode's scripts.
UNICODE_SCRIPTS = {
    "Hans": ("Hani",),
    "Hant": ("Hani", "Bopo"),
    "Jpan": ("Hani", "Hira", "Kana"),
    "Kore": ("Hang", "Hani"),
}


def letters_of(language: str) -> str | None:
    """A regular expression class for the language's letters, or None if they are not known."""
    tag = parse_language(language)
    if tag is None or not (tag.script or tag.language in LIKELY_SUBTAGS):
        return None
    script = tag.maximize().script or ""
    names = "".join(rf"\p{{scx={name}}}" for name in UNICODE_SCRIPTS.get(script, (script,)))
    letters = rf"[\p{{L}}&&[{names}]]"
    try:
        pl.Series([""]).str.contains(letters)
    except pl.exceptions.ComputeError:
        return None
    return letters


def script_share(pairs: pl.DataFrame, side: str, other_side: str, letters: str) -> pl.Series:
    """The share of each sentence's letters that are in its language's script.

    Foreign words that the other side has too are names or placeholders, and are not counted,
    unless the sentence has no letter of its own.
    """
    foreign_word = rf"[\p{{L}}--{letters}--\p{{sc=Common}}]+"
    shares = pl.repeat(1.0, pairs.height, dtype=pl.Float32, eager=True)
    mixed = pairs[side].str.contains(foreign_word).arg_true()

    def foreign_words(column: str) -> pl.Expr:
        return pl.col(column).str.to_lowercase().str.extract_all(foreign_word)

    def count_letters(words: pl.Expr) -> pl.Expr:
        return words.list.join("").str.len_chars()

    copied = foreign_words(side).list.set_intersection(foreign_words(other_side))
    all_copied = foreign_words(side).list.set_difference(copied).list.len() == 0
    foreign = count_letters(foreign_words(side)) - count_letters(copied)
    native = pl.col(side).str.count_matches(letters)
    share = pl.when(all_copied).then(1.0).otherwise(native / (native + foreign))
    share = pl.when(native == 0).then(0.0).otherwise(share)
    return shares.scatter(mixed, pairs[mixed].select(share.cast(pl.Float32)).to_series())


def _learn(context: Context) -> Callable[[pl.DataFrame], pl.Series] | None:
    if not (letters := letters_of(context.language)):
        context.tell(f"The script rule does not know '{context.language}', and skips it.")
        return None
    other_side = "tgt" if context.side == "src" else "src"
    return partial(script_share, side=context.side, other_side=other_side, letters=letters)


SCRIPT = Rule(
    "script",
    140,
    Measure("script_share", lambda pairs, share: share(pairs), _learn, by_side=True),
    "min_script_share",
    advice="check corpus.src and corpus.tgt",
    held_out=0.5,
)
