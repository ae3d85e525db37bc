"""Design a study whose arms each leave out one rule, repair or corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tamis.common.files import read_json
from tamis.errors import UserError
from tamis.experiments.study.filters import PreparedFilter
from tamis.experiments.study.grid import BASELINE, Arm, Contrast, Grid, NamedArms, as_override
from tamis.experiments.study.runner import Study
from tamis.experiments.study.translation import as_list
from tamis.pipeline import layout
from tamis.pipeline.params import Params

# A rule or a repair gets an arm only if the pairs that it affects amount to at least `MIN_SHARE` of
# the kept pairs, and to at least `MIN_PAIRS`.
MIN_SHARE = 0.002
MIN_PAIRS = 5
RANDOM_SHARE = "filter.random_share"


class Omission(NamedTuple):
    """An omission is a rule, repair or corpus that an arm can leave out."""

    name: str
    settings: dict[str, str]  # the param overrides that leave it out
    touched: int  # the number of pairs that only this rule drops, or that it repairs or supplies
    more_kept: int  # how many more pairs are kept without it; negative for a corpus


@dataclass(frozen=True)
class Ablation:
    """An ablation compares a baseline with arms that each lack one rule, repair or corpus.

    Such an arm may keep more or fewer pairs than the baseline. A *control* is a further arm that
    subsamples the larger of the two to the size of the smaller. That separates the effect of the
    pairs' quality from the effect of their number.
    """

    of: Literal["rules", "corpora"]
    has_controls: bool

    @property
    def name(self) -> str:
        """Return the text that stands for this design in the study's name."""
        return f"ablate {self.of}"

    def arms(self, study: Study, params: Params, prepared: Path) -> Grid:
        """Return a grid with the baseline, an arm for each omission, and any controls."""
        counts = read_json(prepared / layout.METRICS["filter"])
        kept = counts["pairs"]["kept"]
        if self.of == "rules":
            candidates = list(_rules_and_repairs(params, prepared, counts))
            min_touched = max(MIN_PAIRS, round(MIN_SHARE * kept))
        else:
            candidates = list(_corpora(params, counts))
            min_touched = 0

        omissions = _without_small_ones(candidates, min_touched, study)
        share = params.get(RANDOM_SHARE, float | None) or 1.0
        changes = {}
        contrasts = []
        for name, settings, _, more_kept in omissions:
            arm = f"without {name}"
            corpus = name if self.of == "corpora" else None
            changes[arm] = settings
            contrasts.append(Contrast(arm, {(arm,): 1, (BASELINE,): -1}, "ablation", name, corpus))
            if not (self.has_controls and more_kept):
                continue
            # The larger of the arm and the baseline is subsampled to the size of the smaller.
            control = f"control for {name}"
            size_ratio = min(kept, kept + more_kept) / max(kept, kept + more_kept)
            thinning = {RANDOM_SHARE: f"{share * size_ratio:.6f}"}
            weights: dict[Arm, float]
            if more_kept > 0:
                changes[control] = settings | thinning
                weights = {(control,): 1, (BASELINE,): -1}
            else:
                changes[control] = thinning
                weights = {(arm,): 1, (control,): -1}
            label = f"{arm}, at equal size"
            contrasts.append(Contrast(label, weights, "ablation", f"{name}, at equal size", corpus))
        return NamedArms.of(study.grid, changes, contrasts)


def _without_small_ones(
    candidates: list[Omission], min_touched: int, study: Study
) -> list[Omission]:
    """Return the omissions that touch enough pairs, and note the others in the study's report."""
    skipped = {name: touched for name, _, touched, _ in candidates if touched < min_touched}
    listing = ", ".join(f"{name} ({touched:,})" for name, touched in skipped.items())
    omissions = [omission for omission in candidates if omission.name not in skipped]
    if not omissions:
        raise UserError(
            f"No rule or repair decides about {min_touched:,} pairs or more, so none could show an "
            f"effect: {listing or 'none is on'}. Choose a stricter filter.preset."
        )
    if skipped:
        study.caveats.append(
            f"Skipped, since each alone decides about under {min_touched:,} pairs: {listing}."
        )
    study.extras["skipped"] = skipped
    study.extras["pairs_touched"] = {omission.name: omission.touched for omission in omissions}
    return omissions


def _rules_and_repairs(
    params: Params, prepared: Path, counts: dict[str, Any]
) -> Iterator[Omission]:
    """Yield an omission for each rule and repair that is switched on.

    A rule's `touched` counts only the pairs that no other rule would drop.
    """
    prepared_filter = PreparedFilter(params, prepared)
    kept_by_rules = prepared_filter.kept({})
    presets = params.tree["filter"]
    for rule in prepared_filter.rules:
        keys = [
            f"filter.{preset}.{rule.setting}"
            for preset in prepared_filter.presets
            if presets[preset].get(rule.setting) is not None
        ]
        if keys:
            touched = prepared_filter.kept(dict.fromkeys(keys, None)) - kept_by_rules
            # Steps after the rules, such as keeping only the best share, would drop some of those
            # pairs too.
            more_kept = round(touched * counts["pairs"]["kept"] / kept_by_rules)
            yield Omission(rule.reason, dict.fromkeys(keys, "null"), touched, more_kept)
    for name, count in counts["repaired"].items():
        if params.tree["repair"][name]:
            yield Omission(f"{name} repair", {f"repair.{name}": "false"}, count, 0)


def _corpora(params: Params, counts: dict[str, Any]) -> Iterator[Omission]:
    """Yield an omission for each training corpus."""
    entries = as_list(params.tree["corpus"]["files"]["train"])
    if params.get("corpus.preset", str) != "files" or len(entries) < 2:
        raise UserError(
            "--ablate corpora needs corpus.preset=files, with two or more in corpus.files.train."
        )
    for entry in entries:
        name = str(entry["path"] if isinstance(entry, dict) else entry)
        others = as_override([other for other in entries if other is not entry])
        kept = counts.get("origins", {}).get(name, {}).get("kept", 0)
        yield Omission(name, {"corpus.files.train": others}, kept, -kept)
