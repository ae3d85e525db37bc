"""Apply the rules to the scores, and then select among the pairs that they keep."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl

from tamis.cleaning import measures as built_in
from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.measures.copies import COPY, first_rows, running_counts
from tamis.cleaning.overrides import DROP, KEEP, UNMARKED, Marks
from tamis.cleaning.settings import Selection
from tamis.common.discovery import defined_in
from tamis.common.settings import marks_of_kind

# Keeps this draw apart from others that use the same seed.
STREAM = 2
OVERRIDE = "override"
SELECTION_REMEDIES = {
    OVERRIDE: "check filter.overrides",
    "own_score": "check corpus.files.score_column, filter.min_own_score and filter.best_own_share",
    "out_of_domain": "raise filter.nearest_share",
    "random": "raise filter.random_share",
}


def all_rules(more: Iterable[Rule] = ()) -> list[Rule]:
    """In the order in which they claim a pair."""
    return sorted([*defined_in(built_in, Rule), *more], key=lambda rule: rule.rank)


def thresholds_kind(rules: Iterable[Rule]) -> type:
    """The settings of a preset of `filter`. A rule that is null, or left out, is off."""

    def optional(kind: Any) -> object:
        return Annotated[(kind | None, *marks)] if (marks := marks_of_kind(kind)) else kind | None

    settings = [(rule.setting, optional(rule.kind), None) for rule in rules if rule.setting]
    return make_dataclass("Thresholds", settings, frozen=True)


def remedies(rules: list[Rule], preset: str) -> dict[str, str]:
    """For every reason that a pair can be dropped for."""
    return {rule.reason: rule.remedy(preset) for rule in rules} | SELECTION_REMEDIES


@dataclass(frozen=True)
class Verdicts:
    reasons: pl.Series  # why each pair is dropped, or null if it is kept
    # For the rules that count copies: which copy each pair is, or 0 if it was dropped before.
    copy_numbers: dict[str, np.ndarray]


def apply_rules(
    scores: Iterable[pl.DataFrame],
    rules: list[Rule],
    filtering: Filtering,
    user_scores: pl.Series | None = None,
    marks: Marks | None = None,
) -> Verdicts:
    """Copies are counted among the pairs that no earlier rule drops.

    Those with the best of the user's scores stay, or else the first.
    """
    counted = [number for number, rule in enumerate(rules) if rule.counts_copies]
    groups = {COPY.name, *(rules[number].measure.name for number in counted)}
    claims = {
        "claim": _first_claim(rules, filtering, lambda rule: not rule.counts_copies),
        "firm_claim": _first_claim(rules, filtering, lambda rule: rule.is_firm),
    }
    table = pl.concat(
        batch.with_columns(preset=filtering.preset_numbers()).select(*groups, "preset", **claims)
        for batch in scores
    )
    claim, exact = table["claim"].to_numpy().copy(), table[COPY.name].to_numpy()
    if marks is not None:
        claim = np.where(marks == UNMARKED, claim, table["firm_claim"])
        claim[(marks == DROP) & (claim == len(rules))] = -1
    copy_numbers = {}
    for number in counted:
        rule, rows = rules[number], np.flatnonzero(claim > number)
        if user_scores is not None:
            rows = rows[np.argsort(-user_scores.to_numpy()[rows], kind="stable")]
        counts = copy_numbers[rule.reason] = np.zeros(len(claim), np.uint32)
        if rule.measure is COPY:
            counts[rows] = running_counts(exact[rows])
        else:
            # Exact copies have a rule of their own, and here count as one pair.
            firsts = rows[first_rows(exact[rows])]
            distinct = rows[firsts == rows]
            counts[distinct] = running_counts(table[rule.measure.name].to_numpy()[distinct])
            counts[rows] = counts[firsts] * (1 if marks is None else marks[rows] != KEEP)
        limits = np.array([rule.limit(each) or np.inf for each in filtering.presets], np.float32)
        claim[counts > limits[table["preset"]]] = number
    reasons = pl.Enum(list(remedies(rules, filtering.preset)))
    names = pl.Series("reason", [*(rule.reason for rule in rules), None, OVERRIDE], reasons)
    return Verdicts(names.gather(claim), copy_numbers)


def _first_claim(
    rules: list[Rule], filtering: Filtering, counts: Callable[[Rule], bool]
) -> pl.Expr:
    """The number of the first rule that drops each pair, under the preset of its corpus."""
    claims = (
        pl.when(pl.col("preset") == place, pl.any_horizontal(rule.breaches(limit))).then(
            pl.lit(number, pl.Int16)
        )
        for number, rule in enumerate(rules)
        for place, preset in enumerate(filtering.presets)
        if counts(rule) and (limit := rule.limit(preset)) is not None
    )
    return pl.coalesce(*claims, pl.lit(len(rules), pl.Int16))


def select(
    reasons: pl.Series,
    user_scores: pl.Series | None,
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

    if user_scores is not None:
        judged = np.flatnonzero(reasons.is_null() & user_scores.is_not_null())
        scores = user_scores.to_numpy()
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
