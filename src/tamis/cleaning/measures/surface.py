"""Faults that show on the surface: copies, numbers, placeholders, markup and mojibake."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import polars as pl
from ftfy.badness import badness

from tamis.cleaning.lexicon import shared_weight
from tamis.cleaning.measure import SIDES, Measure, Rule
from tamis.cleaning.stems import STEM_COLUMNS, bag_words
from tamis.common.settings import Bounds
from tamis.common.text import MAX_LINE_LENGTH
from tamis.corpus.matching import PLACEHOLDER

# Groups of three digits belong together whatever separates them: 1,000 is 1 000.
NUMBER = r"[0-9]+(?:[.,'\s][0-9]{3}(?-u:\b))*"
MARKUP = r"</?[a-zA-Z][\w:-]*(?:\s+[\w:-]+\s*=[^<>]*)?\s*/?>|&(?:[a-zA-Z]{2,8}|#x?[0-9a-fA-F]+);"
# Only text with one of these is given to the slower test: they are how a UTF-8 lead byte and the
# next one look when read as Latin-1, Windows-1252, Windows-1251 or Mac Roman.
FOLLOWER = r"[^\x00-\x7f\xc0-\xff]"
MOJIBAKE_HINT = rf"[\xc2-\xdfâ]{FOLLOWER}|[\xe0-\xef]{FOLLOWER}{{2}}|[ÃÂ] |"
MOJIBAKE_HINT += r"вЂ|[РС][\xa0-\xbf]|√[^\x00-\x7f]|‚Ä"
# Under this many words, the same words in another order are a fair translation: "Mode UTF-8".
MIN_WORDS_OF_A_COPY = 5
RUNS_OF_LETTERS, MAX_COPIED_WORDS = {r"\p{L}": MAX_LINE_LENGTH}, 1000
# Up to this many, the same text on both sides is mostly a name, and teaches copying.
MAX_WORDS_OF_A_NAME = 2


def _only_where(pairs: pl.DataFrame, condition: pl.Expr, score: pl.Expr) -> pl.Series:
    """A costly score, taken to be 0 for the pairs that fail a cheap test."""
    rows = pairs.select(condition).to_series().arg_true()
    scores = pairs[rows].select(score.cast(pl.Float32).fill_nan(0)).to_series()
    return pl.zeros(pairs.height, pl.Float32, eager=True).scatter(rows, scores)


def _both(expression: Callable[[pl.Expr], pl.Expr]) -> tuple[pl.Expr, pl.Expr]:
    return expression(pl.col("src")), expression(pl.col("tgt"))


def copied_share(pairs: pl.DataFrame) -> pl.Series:
    """1 if the target is the source again, names aside. Else about the share of copied words.

    `pairs` has the template and the word count of each side as well.
    """
    same = (pairs["src_template"] == pairs["tgt_template"]) & (pairs["tgt_template"] != "")
    same &= pairs["tgt_words"] > MAX_WORDS_OF_A_NAME
    # A near copy still starts or ends like its source, or has its middle.
    letters = pl.col("tgt_template")
    middle = letters.str.len_chars() // 2
    probes = (letters.str.head(10), letters.str.tail(10), letters.str.slice(middle, 10))
    source = pl.col("src_template")
    overlaps = pl.any_horizontal(source.str.contains(probe, literal=True) for probe in probes)
    rows = pairs.select(overlaps).to_series().arg_true()
    bare = (pairs[side][rows].str.replace_all(f"(?i){PLACEHOLDER}", " ") for side in SIDES)
    src, tgt = (bag_words(text, RUNS_OF_LETTERS, MAX_COPIED_WORDS) for text in bare)
    distinct, shared = np.diff(tgt.indptr), shared_weight(src, tgt, np.ones(STEM_COLUMNS, "f4"))
    shares = np.zeros(pairs.height, np.float32)
    shares[rows] = (distinct >= MIN_WORDS_OF_A_COPY) * shared / (distinct + 1)
    return pl.Series(shares).set(same, 1.0)


def number_mismatch(pairs: pl.DataFrame) -> pl.Series:
    """Of the side with fewer numbers, the share that the other lacks.

    A number that is spelled out on one side is no mismatch, and 100万 is 1 million.
    """
    digits = pl.element().str.replace_all("[^0-9]", "").str.strip_chars("0")
    src, tgt = _both(lambda text: text.str.extract_all(NUMBER).list.eval(digits).list.unique())
    fewer = pl.min_horizontal(src.list.len(), tgt.list.len())
    have_numbers = pl.all_horizontal(pl.col("src", "tgt").str.contains("[0-9]"))
    return _only_where(pairs, have_numbers, 1 - src.list.set_intersection(tgt).list.len() / fewer)


def placeholder_mismatch(pairs: pl.DataFrame) -> pl.Series:
    """The placeholders that only one side has."""
    # A translation may number its arguments to reorder them: %2$s for %s.
    unnumbered = pl.element().str.replace(r"^%\d+\$", "%")
    src, tgt = _both(lambda text: text.str.extract_all(PLACEHOLDER).list.eval(unnumbered))
    might_have = pl.any_horizontal(pl.col("src", "tgt").str.contains("[{%]"))
    return _only_where(pairs, might_have, src.list.set_symmetric_difference(tgt).list.len())


def markup_share(pairs: pl.DataFrame) -> pl.Series:
    """The share of characters in HTML tags and entities, on the worse side."""
    plain = _both(lambda text: text.str.replace_all(MARKUP, "").str.len_chars())
    whole = _both(lambda text: text.str.len_chars().clip(1))
    shares = [1 - part / size for part, size in zip(plain, whole, strict=True)]
    might_have = pl.any_horizontal(pl.col("src", "tgt").str.contains(MARKUP))
    return _only_where(pairs, might_have, pl.max_horizontal(shares))


def mojibake(pairs: pl.DataFrame) -> pl.Series:
    """The places where text was decoded wrongly, such as "Ã©" for "é"."""
    counts = pl.zeros(pairs.height, pl.UInt32, eager=True)
    for side in (pairs["src"], pairs["tgt"]):
        rows = side.str.contains(MOJIBAKE_HINT).arg_true()
        found = pl.Series([badness(text) for text in side.gather(rows)], dtype=pl.UInt32)
        counts += pl.zeros(len(side), pl.UInt32, eager=True).scatter(rows, found)
        counts += side.str.count_matches("\ufffd", literal=True)
    return counts


def _of(compute: Callable[[pl.DataFrame], pl.Series]) -> Measure:
    return Measure(compute.__name__, lambda pairs, _: compute(pairs))


Occurrences = Annotated[int, Bounds(ge=0)]
MISREAD, RECODE = _of(mojibake), "mend the files' encoding"
MOJIBAKE = Rule("mojibake", 80, MISREAD, "max_mojibake", Occurrences, RECODE, held_out=0)
TAGS = Rule("markup", 90, _of(markup_share), "max_markup_share")
UNTRANSLATED = Rule("untranslated", 100, _of(copied_share), "max_copied_share", held_out=0.8)
NUMBERS = Rule("numbers", 160, _of(number_mismatch), "max_number_mismatch", held_out=0.5)
UNMATCHED = _of(placeholder_mismatch)
PLACEHOLDERS = Rule(
    "placeholders", 170, UNMATCHED, "max_placeholder_mismatch", Occurrences, held_out=0
)
