"""Compute the meaning score's features from a pair's words, lengths, numbers and punctuation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tamis.cleaning.lexicon import Floats, Ints, Lexicon
from tamis.cleaning.measure import SIDES
from tamis.cleaning.shared_columns import with_columns_of_sides, with_lone_numbers
from tamis.text.characters import checksums
from tamis.text.languages import Languages
from tamis.text.stems import bag_stems

# The pairs are split into this many cross-validation folds. A large corpus gets fewer lexicons than
# folds, and each lexicon then leaves out several folds.
FOLDS = 8
# A short pair whose words do not match is often just an idiom, which training on decoys does not
# show. So a pair with n stems gets a bonus of SHORT_PAIR_ODDS * (1 / n - 1 / LONG_PAIR_STEMS)
# log-odds, if that is positive.
SHORT_PAIR_ODDS = 12.0
LONG_PAIR_STEMS = 20
# These factors bring the four sums of `Lexicon.evidence` to about the same size.
SCALES = np.array([1 / 3, 1, 1 / 5, 1 / 5], np.float32)
# These match the end of a sentence: at the end of a text, and inside one.
LAST_END = r"[.!?。！？।؟]\W*$"
INNER_END = r"[.!?] \p{Lu}|[。！？।]\s?\w"


def folds_of(pairs: pl.DataFrame) -> Ints:
    """Return each pair's cross-validation fold, by a hash of `src_template`: the source's letters.

    Sources with the same letters share a fold, so that no pair is scored by a lexicon that has
    learned a near copy of it.
    """
    return (checksums(pairs["src_template"]) % FOLDS).astype(np.int32)


def with_evidence_columns(pairs: pl.DataFrame, languages: Languages) -> pl.DataFrame:
    """Return the pairs with the columns that `Evidence.of` reads."""
    return with_lone_numbers(with_columns_of_sides(pairs, "prose", "length"), languages)


@dataclass(frozen=True)
class Evidence:
    """An instance computes the features of a pair that the meaning score weighs."""

    lexicon: Lexicon
    length_ratio: float  # This is the corpus's usual ratio of target length to source length.

    def of(self, pairs: pl.DataFrame, folds: Ints) -> Floats:
        """Return the features as [pairs, features]. The first is the bonus for short pairs."""
        src, tgt = bag_stems(pairs["src_prose"]), bag_stems(pairs["tgt_prose"])
        lexicon_folds = folds % len(self.lexicon.facts)
        by_side = self.lexicon.evidence(src, tgt, lexicon_folds) * SCALES  # [pairs, sides, 4]
        of_src, of_tgt = by_side.transpose(1, 0, 2)
        src_stems = np.diff(src.indptr).astype(np.float32)
        tgt_stems = np.diff(tgt.indptr).astype(np.float32)
        # The features are symmetric in the two sides. Otherwise noise that is mostly on one side
        # would be learned as normal.
        sums = np.column_stack([of_src + of_tgt, abs(of_src - of_tgt), abs(src_stems - tgt_stems)])
        # Evidence grows with a pair's length, but more slowly: its words are not independent.
        size = (src_stems + tgt_stems + 2)[:, None]
        bonus = SHORT_PAIR_ODDS * (1 / size - 1 / LONG_PAIR_STEMS).clip(0)
        return np.hstack([bonus, 10 * sums / size, sums / np.sqrt(size), self._of_outlines(pairs)])

    def _of_outlines(self, pairs: pl.DataFrame) -> Floats:
        """Return the features that need no lexicon: those of lengths, numbers and sentence ends."""
        src_length, tgt_length = pl.col("src_length"), pl.col("tgt_length")
        gap = ((tgt_length / self.length_ratio + 10) / (src_length + 10)).log()
        lone = pl.col("src_lone_numbers", "tgt_lone_numbers")
        src_has_end, tgt_has_end = (
            pl.col(f"{side}_prose").str.tail(3).str.contains(LAST_END) for side in SIDES
        )
        src_inner_ends, tgt_inner_ends = (
            pl.col(side).str.count_matches(INNER_END).cast(pl.Int32) for side in SIDES
        )
        evidence = pairs.select(
            gap=5 * gap.abs(),
            # Long sentences keep closer to the usual ratio.
            surprise=(gap**2 * (src_length + tgt_length + 20) / 4).log1p(),
            other_number=2 * (pl.min_horizontal(lone) > 0),
            lone_numbers=2 * pl.sum_horizontal(lone).log1p(),
            other_end=src_has_end != tgt_has_end,
            more_sentences=(src_inner_ends - tgt_inner_ends).abs().clip(0, 2),
        )
        return evidence.cast(pl.Float32).to_numpy()
