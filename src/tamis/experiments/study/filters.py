"""Count the pairs that the filter would keep under other thresholds, without running a stage."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tamis.cleaning.driver import filtering_in_use
from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.verdicts import apply_rules
from tamis.corpus.origins import Origins
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.project.schema import effective_settings
from tamis.translation.pipeline import corpus_filters


@dataclass(frozen=True)
class PreparedFilter:
    """This tries out filter thresholds on the scored pairs in a clone of the project."""

    params: Params
    folder: Path  # the clone's root

    @cached_property
    def _in_use(self) -> tuple[list[Rule], Filtering]:
        origins = Origins.read(self.folder / layout.ORIGINS)
        scores = self.folder / layout.SCORES
        return filtering_in_use(self.params, scores, origins, corpus_filters(self.params))

    @property
    def rules(self) -> list[Rule]:
        """Return the rules that have a threshold in params.yaml.

        A study never varies the other rules, such as the rule against test leaks. They are needed
        to keep a comparison fair, or to keep a run from failing.
        """
        rules, _ = self._in_use
        return [rule for rule in rules if rule.setting and not rule.limit_from]

    @property
    def presets(self) -> list[str]:
        """Return the names of the presets that at least one corpus is filtered with."""
        _, filtering = self._in_use
        keys = effective_settings(self.params.tree)
        names = [in_use.preset for in_use in filtering.presets]
        return [name for name in names if any(key.startswith(f"filter.{name}.") for key in keys)]

    def kept(self, changes: Mapping[str, float | None]) -> int:
        """Return how many pairs the rules keep if some thresholds are changed.

        `changes` looks like {"filter.strict.max_words": 80}. A value of None switches a rule off.
        """
        rules, filtering = self._in_use
        changed = _with_thresholds(filtering, changes)
        return apply_rules(self.folder / layout.SCORES, rules, changed).count_kept()


def _with_thresholds(filtering: Filtering, changes: Mapping[str, float | None]) -> Filtering:
    """Return `filtering` with new thresholds, in its main preset and in each corpus's preset."""
    prefix = f"filter.{filtering.preset}."
    thresholds = dict(filtering.thresholds)
    for key, threshold in changes.items():
        if key.startswith(prefix):
            thresholds[key.removeprefix(prefix)] = threshold
    by_origin = {
        origin: _with_thresholds(of_origin, changes)
        for origin, of_origin in filtering.by_origin.items()
    }
    return replace(filtering, thresholds=thresholds, by_origin=by_origin)
