"""List all rules, the thresholds that they take, and the advice for when one drops too much."""

from collections.abc import Iterable
from dataclasses import make_dataclass
from typing import Annotated, Any

from tamis.cleaning import measures as built_in
from tamis.cleaning.measure import Rule
from tamis.common.discovery import defined_in
from tamis.common.settings import marks_of_kind

# This is the reason that is recorded for a pair that the user marked to be dropped.
OVERRIDE = "override"
# A pair can also be dropped for these reasons, which belong to no rule.
SELECTION_REMEDIES = {
    OVERRIDE: "check filter.overrides",
    "own_score": "check corpus.files.score_column, filter.min_own_score and filter.best_own_share",
    "out_of_domain": "raise filter.nearest_share",
    "random": "raise filter.random_share",
}


def all_rules(more: Iterable[Rule] = ()) -> list[Rule]:
    """Return the built-in rules and `more`, in the order in which they are applied."""
    return sorted([*defined_in(built_in, Rule), *more], key=lambda rule: rule.rank)


def thresholds_type(rules: Iterable[Rule]) -> type:
    """Return a dataclass that describes a filter preset, with a field for each rule's threshold.

    A threshold may be null or left out, which switches its rule off.
    """
    fields = [(rule.setting, _optional(rule.kind), None) for rule in rules if rule.setting]
    return make_dataclass("Thresholds", fields, frozen=True)


def _optional(kind: Any) -> object:
    """Return the type `kind | None`, with the annotations of `kind` repeated on the outside.

    That keeps an annotation such as `only_if` visible on the optional type.
    """
    if marks := marks_of_kind(kind):
        return Annotated[(kind | None, *marks)]
    return kind | None


def remedies(rules: list[Rule], preset: str) -> dict[str, str]:
    """Return every reason for dropping a pair, each with advice on how to drop fewer."""
    return {rule.reason: rule.remedy(preset) for rule in rules} | SELECTION_REMEDIES
