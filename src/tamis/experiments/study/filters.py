"""What the filter would keep under other thresholds, from the scores of a prepared run."""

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
    params: Params
    folder: Path

    @cached_property
    def _in_use(self) -> tuple[list[Rule], Filtering]:
        scores, origins = self.folder / layout.SCORES, Origins.read(self.folder / layout.ORIGINS)
        return filtering_in_use(self.params, scores, origins, corpus_filters(self.params))

    @property
    def rules(self) -> list[Rule]:
        """Those with a threshold. The others keep a comparison honest or a run alive."""
        return [rule for rule in self._in_use[0] if rule.setting and not rule.limit_from]

    @property
    def presets(self) -> list[str]:
        named = effective_settings(self.params.tree)
        used = (each.preset for each in self._in_use[1].presets)
        return [name for name in used if any(key.startswith(f"filter.{name}.") for key in named)]

    def kept(self, changes: dict[str, float | None]) -> int:
        """With these thresholds, by their keys in params.yaml."""

        def changed(filtering: Filtering) -> Filtering:
            start = f"filter.{filtering.preset}."
            own = {
                key.removeprefix(start): n for key, n in changes.items() if key.startswith(start)
            }
            others = {origin: changed(each) for origin, each in filtering.by_origin.items()}
            return replace(filtering, thresholds={**filtering.thresholds, **own}, by_origin=others)

        rules, filtering = self._in_use
        return apply_rules(self.folder / layout.SCORES, rules, changed(filtering)).count_kept()
