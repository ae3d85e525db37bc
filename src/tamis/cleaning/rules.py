"""The rules that drop a pair, as conditions on its scores."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from tamis.cleaning.copies import first_rows, running_counts
from tamis.cleaning.settings import Selection, Thresholds

# Keeps this draw apart from others that use the same seed.
STREAM = 2


@dataclass(frozen=True)
class Rule:
    reason: str
    drops: pl.Expr
    remedy: str
    max_copies: int | None = None  # for a rule on copies, whose `drops` is their group instead


def rules_for(
    limits: Thresholds, preset: str, max_bytes: int, keep_shifted: bool = False
) -> list[Rule]:
    """Every rule, in the order in which it claims a pair. The first four hold in any preset."""
    ratio = pl.max_horizontal(pl.col("length_ratio"), 1 / pl.col("length_ratio"))
    check_languages = "check corpus.src and corpus.tgt, or "

    def sides(score: str) -> pl.Expr:
        return pl.col(f"src_{score}", f"tgt_{score}")

    def rule(reason: str, score: pl.Expr | str, name: str, advice: str = "") -> Rule:
        score = pl.col(score) if isinstance(score, str) else score
        limit = pl.lit(getattr(limits, name), pl.Float32)
        if name.startswith("min_"):
            return Rule(reason, score < limit, f"{advice}lower filter.{preset}.{name}")
        return Rule(reason, score > limit, f"{advice}raise filter.{preset}.{name}")

    def copies(reason: str, group: str, name: str) -> Rule:
        limit, remedy = getattr(limits, name), f"raise filter.{preset}.{name}"
        return Rule(reason, pl.col(group) if limit else pl.lit(False), remedy, limit)

    injected = pl.any_horizontal(pl.lit(False), pl.col("^noise$").is_not_null())
    return [
        Rule("shifted", pl.col("shifted") & (not keep_shifted), "line the two sides up"),
        Rule("empty", sides("bytes") == 0, "give pairs that have text on both sides"),
        Rule("leak", pl.col("leak"), "use valid and test sets that are not the training set"),
        Rule(
            "too_long",
            sides("bytes") > max_bytes,
            "split it into sentences, or raise model.max_bytes",
        ),
        Rule("injected", injected & limits.drop_injected, "lower noise.rate"),
        copies("duplicate", "first_copy", "max_copies"),
        rule("repeated_target", "sources_per_target", "max_sources_per_target"),
        rule("mojibake", "mojibake", "max_mojibake", "mend the files' encoding, or "),
        rule("markup", "markup_share", "max_markup_share"),
        rule("untranslated", "copied_share", "max_copied_share"),
        rule("too_few_words", sides("words"), "min_words"),
        rule("too_many_words", sides("words"), "max_words"),
        rule("length_ratio", ratio, "max_length_ratio"),
        rule("script", sides("script_share"), "min_script_share", check_languages),
        rule("language", sides("other_language"), "max_other_language", check_languages),
        rule("numbers", "number_mismatch", "max_number_mismatch"),
        rule("placeholders", "placeholder_mismatch", "max_placeholder_mismatch"),
        rule("meaning", "meaning", "min_meaning"),
        rule("fluency", sides("fluency"), "min_fluency"),
        copies("near_duplicate", "first_near_copy", "max_near_copies"),
    ]


SELECTION_REMEDIES = {
    "own_score": "check corpus.files.score_column, filter.min_own_score and filter.best_own_share",
    "out_of_domain": "raise filter.nearest_share",
    "random": "raise filter.random_share",
}


def remedies(rules: list[Rule]) -> dict[str, str]:
    """For every reason that a pair can be dropped for."""
    return {rule.reason: rule.remedy for rule in rules} | SELECTION_REMEDIES


def first_reasons(
    scores: Iterable[pl.DataFrame], rules: list[Rule], own_scores: pl.Series | None = None
) -> pl.Series:
    """Why each pair is dropped, or null if it is kept. A null score or threshold drops nothing.

    Copies are counted among the pairs that no earlier rule drops. Those with the best of the
    user's scores stay, or else the first.
    """
    names = list(remedies(rules))
    kept = pl.lit(len(names), pl.UInt8)
    claims = [
        pl.when(pl.any_horizontal(rule.drops)).then(pl.lit(number, pl.UInt8))
        for number, rule in enumerate(rules)
        if not rule.max_copies
    ]
    counted = {number: rule for number, rule in enumerate(rules) if rule.max_copies}
    groups = {rule.reason: rule.drops for rule in counted.values()}
    table = pl.concat(
        batch.select(claim=pl.coalesce(*claims, kept), exact="first_copy", **groups)
        for batch in scores
    )
    claim, exact = table["claim"].to_numpy().copy(), table["exact"].to_numpy()
    for number, rule in counted.items():
        rows = np.flatnonzero(claim > number)
        if own_scores is not None:
            rows = rows[np.argsort(-own_scores.to_numpy()[rows], kind="stable")]
        if rule.reason == "duplicate":
            counts = running_counts(exact[rows])
        else:
            # Exact copies have a rule of their own, and here count as one pair.
            firsts = first_rows(exact[rows])
            is_first = firsts == np.arange(len(rows))
            counts = np.zeros_like(firsts)
            counts[is_first] = running_counts(table[rule.reason].to_numpy()[rows[is_first]])
            counts = counts[firsts]
        claim[rows[counts > (rule.max_copies or 0)]] = number
    return pl.Series("reason", [*names, None], pl.Enum(names)).gather(claim)


def select(
    reasons: pl.Series,
    own_scores: pl.Series | None,
    selection: Selection,
    seed: int,
    nearness: pl.Series | None = None,
) -> pl.Series:
    """Drop more of the kept pairs: by the user's own score, by their domain, then at random.

    A pair that has no score of the user's is not judged by it.
    """

    def drop(rows: np.ndarray, reason: str) -> pl.Series:
        dropped = np.zeros(len(reasons), bool)
        dropped[rows] = True
        marked = pl.when(pl.Series(dropped)).then(pl.lit(reason, reasons.dtype)).otherwise(reasons)
        return pl.select(reason=marked).to_series()

    if own_scores is not None:
        judged = np.flatnonzero(reasons.is_null() & own_scores.is_not_null())
        scores = own_scores.to_numpy()
        best_first = judged[np.argsort(-scores[judged], kind="stable")]
        count = len(judged)
        if selection.best_own_share is not None:
            count = round(selection.best_own_share * count)
        if selection.min_own_score is not None:
            count = min(count, int((scores[judged] >= selection.min_own_score).sum()))
        reasons = drop(best_first[count:], "own_score")
    if nearness is not None and selection.nearest_share is not None:
        kept = np.flatnonzero(reasons.is_null())
        nearest_first = kept[np.argsort(-nearness.to_numpy()[kept], kind="stable")]
        reasons = drop(nearest_first[round(selection.nearest_share * len(kept)) :], "out_of_domain")
    if selection.random_share is not None:
        kept = np.random.default_rng([seed, STREAM]).permutation(np.flatnonzero(reasons.is_null()))
        reasons = drop(kept[round(selection.random_share * len(kept)) :], "random")
    return reasons
