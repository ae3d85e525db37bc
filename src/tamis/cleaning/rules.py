"""All rules, their settings, and what to do about each."""

from collections.abc import Iterable
from dataclasses import make_dataclass
from typing import Annotated, Any

from tamis.cleaning import measures as built_in
from tamis.cleaning.measure import Rule
from tamis.common.discovery import defined_in
from tamis.common.settings import marks_of_kind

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
