"""Targets that are their source again."""

import numpy as np
import polars as pl

from tamis.cleaning.lexicon import shared_weight
from tamis.cleaning.measure import SIDES, Measure, Rule
from tamis.cleaning.measures.lengths import words
from tamis.text.lines import MAX_LINE_LENGTH
from tamis.text.stems import STEM_COLUMNS, bag_words

# Under this many words, the same words in another order are a fair translation: "Mode UTF-8".
MIN_WORDS_OF_A_COPY = 5
RUNS_OF_LETTERS, MAX_COPIED_WORDS = {r"\p{L}": MAX_LINE_LENGTH}, 1000
# Up to this many, the same text on both sides is mostly a name, and teaches copying.
MAX_WORDS_OF_A_NAME = 2


def copied_share(pairs: pl.DataFrame, _: object) -> pl.Series:
    """1 if the target is the source again, names aside. Else about the share of copied words."""
    # A near copy still starts or ends like its source, or has its middle.
    letters, source = pl.col("tgt_template"), pl.col("src_template")
    middle = letters.str.len_chars() // 2
    probes = (letters.str.head(10), letters.str.tail(10), letters.str.slice(middle, 10))
    overlaps = pl.any_horizontal(source.str.contains(probe, literal=True) for probe in probes)
    some = pairs.select("^.*_(template|prose)$").with_row_index("place").filter(overlaps)
    src, tgt = (
        bag_words(some[f"{side}_prose"], RUNS_OF_LETTERS, MAX_COPIED_WORDS) for side in SIDES
    )
    distinct, shared = np.diff(tgt.indptr), shared_weight(src, tgt, np.ones(STEM_COLUMNS, "f4"))
    without_numbers = (
        pl.col("tgt_prose").str.replace_all(r"(?:^| )\P{L}*(?: |$)", " ").str.strip_chars()
    )
    same = some.filter(source == letters, letters != "").with_columns(without_numbers)
    shares = np.zeros(pairs.height, np.float32)
    shares[some["place"]] = (distinct >= MIN_WORDS_OF_A_COPY) * shared / (distinct + 1)
    shares[same.filter(words("tgt_prose") > MAX_WORDS_OF_A_NAME)["place"]] = 1
    return pl.Series(shares)


UNTRANSLATED = Rule(
    "untranslated", 100, Measure("copied_share", copied_share), "max_copied_share", held_out=0.8
)
