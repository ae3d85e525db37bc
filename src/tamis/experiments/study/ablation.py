"""Arms that each leave out one rule, repair or corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tamis.common.files import read_json
from tamis.errors import UserError
from tamis.experiments.study.filters import PreparedFilter
from tamis.experiments.study.grid import BASELINE, Contrast, Grid, NamedArms, as_override
from tamis.experiments.study.runner import Study
from tamis.experiments.study.translation import as_list
from tamis.pipeline import layout
from tamis.pipeline.params import Params

# What touches fewer of the kept pairs than both of these gets no arm.
MIN_SHARE, MIN_PAIRS = 0.002, 5
RANDOM_SHARE = "filter.random_share"


class Omission(NamedTuple):
    name: str
    settings: dict[str, str]  # that leave it out
    touched: int
    more_kept: int  # without it


@dataclass(frozen=True)
class Ablation:
    of: Literal["rules", "corpora"]
    has_controls: bool

    @property
    def name(self) -> str:
        return f"ablate {self.of}"

    def arms(self, study: Study, params: Params, prepared: Path) -> Grid:
        counts = read_json(prepared / layout.METRICS["filter"])
        kept, is_of_rules = counts["pairs"]["kept"], self.of == "rules"
        parts = list(_rules(params, prepared, counts) if is_of_rules else _corpora(params, counts))
        least = max(MIN_PAIRS, round(MIN_SHARE * kept)) * is_of_rules
        skipped = {part.name: part.touched for part in parts if part.touched < least}
        listing = ", ".join(f"{name} ({count:,})" for name, count in skipped.items())
        if not (parts := [part for part in parts if part.name not in skipped]):
            raise UserError(
                f"No rule or repair decides about {least:,} pairs or more, so none could show an "
                f"effect: {listing or 'none is on'}. Choose a stricter filter.preset."
            )
        if skipped:
            study.caveats.append(
                f"Skipped, since each alone decides about under {least:,} pairs: {listing}."
            )
        study.extras |= {"skipped": skipped, "pairs_touched": {p.name: p.touched for p in parts}}
        changes, contrasts = {}, []
        share = params.get(RANDOM_SHARE, float | None) or 1.0
        for name, settings, _, more in parts:
            arm, corpus = f"without {name}", None if is_of_rules else name
            changes[arm] = settings
            contrasts.append(Contrast(arm, {(arm,): 1, (BASELINE,): -1}, "ablation", name, corpus))
            if self.has_controls and more:
                # The side with more pairs is thinned to the size of the other.
                control, thinned = (
                    f"control for {name}",
                    min(kept, kept + more) / max(kept, kept + more),
                )
                changes[control] = (settings if more > 0 else {}) | {
                    RANDOM_SHARE: f"{share * thinned:.6f}"
                }
                lacking, having = (control, BASELINE) if more > 0 else (arm, control)
                label, subject = (f"{text}, at equal size" for text in (arm, name))
                contrasts.append(
                    Contrast(label, {(lacking,): 1, (having,): -1}, "ablation", subject, corpus)
                )
        return NamedArms.of(study.grid, changes, contrasts)


def _rules(params: Params, prepared: Path, counts: dict[str, Any]) -> Iterator[Omission]:
    """A rule touches the pairs that no other rule would drop."""
    filter = PreparedFilter(params, prepared)
    kept, written = filter.kept({}), params.tree["filter"]
    for rule in filter.rules:
        using = (name for name in filter.presets if written[name].get(rule.setting) is not None)
        if keys := [f"filter.{name}.{rule.setting}" for name in using]:
            more = filter.kept(dict.fromkeys(keys)) - kept
            # Later selections take their share of those pairs too.
            selected = round(more * counts["pairs"]["kept"] / kept)
            yield Omission(rule.reason, dict.fromkeys(keys, "null"), more, selected)
    for name, count in counts["repaired"].items():
        if params.tree["repair"][name]:
            yield Omission(f"{name} repair", {f"repair.{name}": "false"}, count, 0)


def _corpora(params: Params, counts: dict[str, Any]) -> Iterator[Omission]:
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
