"""Measure every training pair once, so that trying another filter only compares numbers."""

from collections.abc import Iterable

import polars as pl

from tamis.cleaning.scripts import letters_of, script_share
from tamis.corpus.matching import shares_a_sentence_with
from tamis.corpus.settings import Languages
from tamis.progress import Progress, say

# Scripts without spaces have no words to count, so a typical word length stands in.
CHARACTERS_PER_WORD = {
    r"[\p{Han}\p{Hiragana}\p{Katakana}]": 2,
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]": 5,
}
# One of these says about as much as three Latin letters.
DENSE_CHARACTER = r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]"
DENSE_WEIGHT = 3
# Added to both lengths, since "On" for "Activé" is no sign of misalignment.
RATIO_SMOOTHING = 20


def score_pairs(
    batches: Iterable[pl.DataFrame], total: int, held_out: pl.DataFrame, languages: Languages
) -> pl.DataFrame:
    """One row of scores for each pair, in the pairs' order."""
    letters = {"src": letters_of(languages.src), "tgt": letters_of(languages.tgt)}
    for side, code in (("src", languages.src), ("tgt", languages.tgt)):
        if letters[side] is None:
            say(f"The script of '{code}' is not known, so the script rule skips that side.")
    leak = shares_a_sentence_with(held_out)
    scored = []
    with Progress("Scoring pairs", total) as progress:
        for batch in batches:
            scored.append(_score_batch(batch, letters, leak))
            progress.advance(batch.height)
    return _compare_with_corpus(pl.concat(scored))


def _score_batch(
    pairs: pl.DataFrame, letters: dict[str, str | None], leak: pl.Expr
) -> pl.DataFrame:
    shares = {
        f"{side}_script_share": script_share(pairs, side, other_side, own)
        if (own := letters[side])
        else pl.lit(None, pl.Float32)
        for side, other_side in (("src", "tgt"), ("tgt", "src"))
    }
    return pairs.select(
        src_bytes=pl.col("src").str.len_bytes(),
        tgt_bytes=pl.col("tgt").str.len_bytes(),
        src_words=_words("src"),
        tgt_words=_words("tgt"),
        length_ratio=(_length("tgt") / _length("src")).cast(pl.Float32),
        leak=leak,
        src_hash=pl.col("src").hash(),
        tgt_hash=pl.col("tgt").hash(),
        **shares,
    )


def _words(side: str) -> pl.Expr:
    text = pl.col(side)
    spaced = text.str.count_matches(" ", literal=True) + (text != "")
    unspaced = pl.sum_horizontal(
        text.str.count_matches(script) // length for script, length in CHARACTERS_PER_WORD.items()
    )
    return pl.max_horizontal(spaced, unspaced)


def _length(side: str) -> pl.Expr:
    text = pl.col(side)
    dense = text.str.count_matches(DENSE_CHARACTER)
    return text.str.len_chars() + (DENSE_WEIGHT - 1) * dense + RATIO_SMOOTHING


def _compare_with_corpus(scores: pl.DataFrame) -> pl.DataFrame:
    ratio = pl.col("length_ratio")
    return (
        scores.with_columns(
            length_ratio=ratio / ratio.median(),
            copy_number=pl.int_range(1, pl.len() + 1, dtype=pl.UInt32).over("src_hash", "tgt_hash"),
        )
        .with_columns(sources_per_target=(pl.col("copy_number") == 1).sum().over("tgt_hash"))
        .drop("src_hash", "tgt_hash")
    )
