"""The rules that drop a pair, as conditions on its scores."""

from dataclasses import dataclass

import polars as pl

from tamis.cleaning.settings import Thresholds


@dataclass(frozen=True)
class Rule:
    reason: str
    drops: pl.Expr
    remedy: str


def rules_for(limits: Thresholds, preset: str, max_bytes: int) -> list[Rule]:
    """Every rule, in the order in which it claims a pair. The first three hold in any preset."""
    sizes = pl.col("src_bytes", "tgt_bytes")
    words = pl.col("src_words", "tgt_words")
    script_shares = pl.col("src_script_share", "tgt_script_share")
    ratio = pl.max_horizontal(pl.col("length_ratio"), 1 / pl.col("length_ratio"))

    def below(reason: str, score: pl.Expr, name: str, advice: str = "") -> Rule:
        limit = pl.lit(getattr(limits, name), pl.Float32)
        return Rule(reason, score < limit, f"{advice}lower filter.{preset}.{name}")

    def above(reason: str, score: pl.Expr, name: str) -> Rule:
        limit = pl.lit(getattr(limits, name), pl.Float32)
        return Rule(reason, score > limit, f"raise filter.{preset}.{name}")

    return [
        Rule("empty", sizes == 0, "check that the two sides line up"),
        Rule("leak", pl.col("leak"), "use valid and test sets that are not the training set"),
        Rule(
            "too_long", sizes > max_bytes, "split the text into sentences or raise model.max_bytes"
        ),
        above("repeated_target", pl.col("sources_per_target"), "max_sources_per_target"),
        below("too_few_words", words, "min_words"),
        above("too_many_words", words, "max_words"),
        above("length_ratio", ratio, "max_length_ratio"),
        below("script", script_shares, "min_script_share", "check corpus.src and corpus.tgt, or "),
        above("duplicate", pl.col("copy_number"), "max_copies"),
    ]


def first_reason(scores: pl.DataFrame, rules: list[Rule]) -> pl.Series:
    """Why each pair is dropped, or null if it is kept. A null score or threshold drops nothing."""
    reasons = pl.Enum([rule.reason for rule in rules])
    claims = (
        pl.when(pl.any_horizontal(rule.drops)).then(pl.lit(rule.reason, reasons)) for rule in rules
    )
    return scores.select(reason=pl.coalesce(claims)).to_series()
