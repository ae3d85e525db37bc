"""This rule drops the pairs whose target is a copy of the source, wholly or nearly."""

import numpy as np
import polars as pl

from tamis.cleaning.lexicon import shared_weight
from tamis.cleaning.measure import Measure, Rule
from tamis.cleaning.measures.lengths import words
from tamis.text.lines import MAX_LINE_LENGTH
from tamis.text.stems import STEM_COLUMNS, bag_words

# A target with fewer distinct words than this is not judged by the words that it shares. The same
# words in another order may be a fair translation, as "Mode UTF-8" is.
MIN_WORDS_OF_A_COPY = 5
# Any run of letters is a word here, in every script. At most this many of a side are compared.
RUNS_OF_LETTERS = {r"\p{L}": MAX_LINE_LENGTH}
MAX_COPIED_WORDS = 1000
# A text of up to this many words that is the same on both sides is usually a name. Such a pair is
# kept, since it teaches the model to copy names.
MAX_WORDS_OF_A_NAME = 2
# A pair is compared only if its source contains the start, the middle or the end of its target.
# Each of those pieces has this many letters.
PROBE_LETTERS = 10


def copied_share(pairs: pl.DataFrame, _: object) -> pl.Series:
    """Return roughly the share of each target's words that are copied from its source.

    It is 1 if both sides have the same letters, unless they are short enough to be a name.
    """
    # A near copy shares its start, its middle or its end with the source. The template columns have
    # only the sentences' letters, in lower case.
    src_letters, tgt_letters = pl.col("src_template"), pl.col("tgt_template")
    probes = (
        tgt_letters.str.head(PROBE_LETTERS),
        tgt_letters.str.tail(PROBE_LETTERS),
        tgt_letters.str.slice(tgt_letters.str.len_chars() // 2, PROBE_LETTERS),
    )
    overlaps = pl.any_horizontal(src_letters.str.contains(probe, literal=True) for probe in probes)
    suspects = pairs.select("^.*_(template|prose)$").with_row_index("row").filter(overlaps)

    src = bag_words(suspects["src_prose"], RUNS_OF_LETTERS, MAX_COPIED_WORDS)
    tgt = bag_words(suspects["tgt_prose"], RUNS_OF_LETTERS, MAX_COPIED_WORDS)
    distinct = np.diff(tgt.indptr)
    shared = shared_weight(src, tgt, np.ones(STEM_COLUMNS, np.float32))
    shares = np.zeros(pairs.height, np.float32)
    shares[suspects["row"]] = (distinct >= MIN_WORDS_OF_A_COPY) * shared / (distinct + 1)

    without_numbers = (
        pl.col("tgt_prose").str.replace_all(r"(?:^| )\P{L}*(?: |$)", " ").str.strip_chars()
    )
    same = suspects.filter(src_letters == tgt_letters, tgt_letters != "")
    copies = same.with_columns(without_numbers).filter(words("tgt_prose") > MAX_WORDS_OF_A_NAME)
    shares[copies["row"]] = 1
    return pl.Series(shares)


UNTRANSLATED = Rule(
    "untranslated",
    rank=100,
    measure=Measure("copied_share", copied_share),
    setting="max_copied_share",
    held_out=0.8,
)
