"""What a pair's words, lengths, numbers and sentence ends say of whether it is a translation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tamis.cleaning.lexicon import Floats, Ints, Lexicon
from tamis.cleaning.measure import SIDES
from tamis.cleaning.shared_columns import with_columns_of_sides, with_lone_numbers
from tamis.text.characters import checksums
from tamis.text.languages import Languages
from tamis.text.stems import bag_stems

# A larger corpus has fewer lexicons, each of which then leaves out several of these.
FOLDS = 8
# Short pairs are more often idioms than the decoys suggest. They get this many log-odds over
# their count of stems, and none from the second number on.
SHORT_PAIR_ODDS, LONG_PAIR_STEMS = 12.0, 20
# Brings support, doubt, and the rarity of shared and unshared stems to about one size.
SCALES = np.array([1 / 3, 1, 1 / 5, 1 / 5], np.float32)
LAST_END, INNER_END = r"[.!?。！？।؟]\W*$", r"[.!?] \p{Lu}|[。！？।]\s?\w"


def folds_of(pairs: pl.DataFrame) -> Ints:
    """Pairs with one template are in one fold, so that boilerplate cannot vouch for itself."""
    return (checksums(pairs["src_template"]) % FOLDS).astype(np.int32)


def described(pairs: pl.DataFrame, languages: Languages) -> pl.DataFrame:
    """With those of the shared columns that the evidence is taken from."""
    return with_lone_numbers(with_columns_of_sides(pairs, "prose", "length"), languages)


@dataclass(frozen=True)
class Evidence:
    lexicon: Lexicon
    length_ratio: float  # of the targets to the sources

    def of(self, pairs: pl.DataFrame, folds: Ints) -> Floats:
        """[pairs, kinds of evidence]"""
        src, tgt = (bag_stems(pairs[f"{side}_prose"]) for side in SIDES)
        of_src, of_tgt = (
            self.lexicon.evidence(src, tgt, folds % len(self.lexicon.facts)) * SCALES
        ).transpose(1, 0, 2)
        stems = np.diff(src.indptr).astype(np.float32), np.diff(tgt.indptr).astype(np.float32)
        # Both sides count alike, or noise that is mostly on one side would come to look normal.
        sums = np.column_stack([of_src + of_tgt, abs(of_src - of_tgt), abs(stems[0] - stems[1])])
        # Evidence grows with a pair's length, but more slowly: its words are not independent.
        size = (stems[0] + stems[1] + 2)[:, None]
        benefit = SHORT_PAIR_ODDS * (1 / size - 1 / LONG_PAIR_STEMS).clip(0)
        return np.hstack(
            [benefit, 10 * sums / size, sums / np.sqrt(size), self._of_outlines(pairs)]
        )

    def _of_outlines(self, pairs: pl.DataFrame) -> Floats:
        src_length, tgt_length = pl.col("src_length"), pl.col("tgt_length")
        gap = ((tgt_length / self.length_ratio + 10) / (src_length + 10)).log()
        lone = pl.col("src_lone_numbers", "tgt_lone_numbers")
        ends = [pl.col(f"{side}_prose").str.tail(3).str.contains(LAST_END) for side in SIDES]
        inner = [pl.col(side).str.count_matches(INNER_END).cast(pl.Int32) for side in SIDES]
        evidence = pairs.select(
            gap=5 * gap.abs(),
            # Long sentences keep closer to the usual ratio.
            surprise=(gap**2 * (src_length + tgt_length + 20) / 4).log1p(),
            other_number=2 * (pl.min_horizontal(lone) > 0),
            lone_numbers=2 * pl.sum_horizontal(lone).log1p(),
            other_end=ends[0] != ends[1],
            more_sentences=(inner[0] - inner[1]).abs().clip(0, 2),
        )
        return evidence.cast(pl.Float32).to_numpy()
