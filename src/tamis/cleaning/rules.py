"""Apply the rules to the scores, and then select among the pairs that they keep."""

from collections.abc import Iterable
from dataclasses import make_dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl

from tamis.cleaning import measures as built_in
from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.measures.copies import COPY, first_rows, running_counts
from tamis.cleaning.settings import Selection
from tamis.common.discovery import defined_in
from tamis.common.settings import marks_of_kind

# Keeps this draw apart from others that use the same seed.
STREAM = 2
SELECTION_REMEDIES = {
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


def first_reasons(
    scores: Iterable[pl.DataFrame],
    rules: list[Rule],
    filtering: Filtering,
    user_scores: pl.Series | None = None,
) -> pl.Series:
    """Why each pair is dropped, or null if it is kept.

    Copies are counted among the pairs that no earlier rule drops. Those with the best of the
    user's scores stay, or else the first.
    """
    every_limit = enumerate(rule.limit(filtering) for rule in rules)
    limits = {number: limit for number, limit in every_limit if limit is not None}
    counted = [number for number in limits if rules[number].counts_copies]
    claims = [
        pl.when(pl.any_horizontal(rules[number].breaches(limit))).then(pl.lit(number, pl.UInt16))
        for number, limit in limits.items()
        if number not in counted
    ]
    groups = {COPY.name, *(rules[number].measure.name for number in counted)}
    first_claim = pl.coalesce(*claims, pl.lit(len(rules), pl.UInt16))
    table = pl.concat(batch.select(*groups, claim=first_claim) for batch in scores)
    claim, exact = table["claim"].to_numpy().copy(), table[COPY.name].to_numpy()
    for number in counted:
        rows = np.flatnonzero(claim > number)
        if user_scores is not None:
            rows = rows[np.argsort(-user_scores.to_numpy()[rows], kind="stable")]
        if (measure := rules[number].measure) is COPY:
            counts = running_counts(exact[rows])
        else:
            # Exact copies have a rule of their own, and here count as one pair.
            firsts = first_rows(exact[rows])
            is_first = firsts == np.arange(len(rows))
            counts = np.zeros_like(firsts)
            counts[is_first] = running_counts(table[measure.name].to_numpy()[rows[is_first]])
            counts = counts[firsts]
        claim[rows[counts > limits[number]]] = number
    reasons = pl.Enum(list(remedies(rules, filtering.preset)))
    return pl.Series("reason", [*(rule.reason for rule in rules), None], reasons).gather(claim)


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
