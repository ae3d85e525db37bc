"""The params that a search may vary, and their values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from tamis.cleaning.measure import Rule
from tamis.common.files import flatten
from tamis.errors import UserError
from tamis.experiments.study.filters import PreparedFilter
from tamis.experiments.study.grid import as_override
from tamis.experiments.study.translation import as_list
from tamis.pipeline import layout
from tamis.pipeline.params import Params

NUMBER = r"\s*(-?\d*\.?\d+(?:e-?\d+)?)\s*"
RANGE = re.compile(rf"(?:{NUMBER}\.\.{NUMBER}|interval\({NUMBER},{NUMBER}\))", re.IGNORECASE)
WEIGHT = re.compile(r"corpus\.files\.train\.(\d+)\.weight")
# A rule is searched if its thresholds differ by this share of the kept pairs,
MIN_SHARE = 0.01
# from none up to this many times what the strictest preset drops, in this many steps.
REACH, STEPS, MOST_DROPPED = 1.4, 7, 0.8
SAMPLED_SCORES = 200_000

Point = dict[str, Any]  # as Optuna has it


def split_ranges(overrides: list[str]) -> tuple[dict[str, tuple[str, str]], list[str]]:
    """The ranges, by their keys, and the other overrides."""
    ranges, others = {}, []
    for override in overrides:
        key, _, value = override.partition("=")
        if found := RANGE.fullmatch(value):
            low, high = filter(None, found.groups())
            if float(low) >= float(high):
                raise UserError(f"-S {override} is an empty range. Write KEY=LOW..HIGH.")
            ranges[key] = low, high
        else:
            others.append(override)
    return ranges, others


class Space:
    def __init__(self, params: Params) -> None:
        self._params, self._flat = params, flatten(params.tree)
        self.distributions: dict[str, BaseDistribution] = {}
        self._ladders: dict[str, list[float | None]] = {}  # thresholds, from loose to strict
        self._starts: dict[str, Point] = {}  # by the preset that they are from

    def add_range(self, key: str, low: str, high: str) -> None:
        is_whole = not re.search("[.eE]", low + high) and not isinstance(self._present(key), float)
        is_wide = 0 < 10 * float(low) <= float(high)
        self.distributions[key] = (
            IntDistribution(int(low), int(high), is_wide)
            if is_whole
            else FloatDistribution(float(low), float(high), is_wide)
        )

    def add_choices(self, key: str, levels: list[str]) -> None:
        self.distributions[key] = CategoricalDistribution(levels)

    def add_thresholds(self, prepared: Path) -> None:
        filter, presets = PreparedFilter(self._params, prepared), self._params.presets("filter")
        kept = filter.kept({})
        for rule, preset in ((rule, preset) for rule in filter.rules for preset in filter.presets):
            key = f"filter.{preset}.{rule.setting}"
            given = {name: self._flat.get(f"filter.{name}.{rule.setting}") for name in presets}
            ladder = _ladder(rule, [n for n in given.values() if n is not None], prepared)
            if filter.kept({key: None}) - filter.kept({key: ladder[-1]}) >= MIN_SHARE * kept:
                self._ladders[key], self.distributions[key] = (
                    ladder,
                    IntDistribution(0, len(ladder) - 1),
                )
                for name, threshold in given.items():
                    self._starts.setdefault("" if name == preset else name, {})[key] = ladder.index(
                        threshold
                    )
        if not self.distributions:
            raise UserError(
                f"No threshold changes {MIN_SHARE:.0%} of the kept pairs, so there is no filter to "
                "search for. To search other params, give ranges: -S model.tiny.dropout=0..0.3"
            )

    def starts(self) -> Iterator[Point]:
        """The present settings, and then each preset that has thresholds."""
        if self._ladders:
            yield self._starts[""]
            yield from (
                point for name, point in self._starts.items() if name and any(point.values())
            )

    def ends(self) -> list[Point]:
        """The lowest value of each param, and the highest."""
        spans: dict[str, Sequence[Any]] = {}
        for key, each in self.distributions.items():
            is_range = isinstance(each, IntDistribution | FloatDistribution)
            spans[key] = (each.low, each.high) if is_range else each.choices  # type: ignore[attr-defined]
        return [{key: span[end] for key, span in spans.items()} for end in (0, -1)]

    def settings(self, point: Mapping[str, Any]) -> dict[str, str]:
        """For `--set-param`, without those that are so already."""
        found, corpora = {}, deepcopy(as_list(self._params.tree["corpus"]["files"]["train"]))
        for key, value in point.items():
            if key in self._ladders:
                value = self._ladders[key][value]
            elif isinstance(value, float):
                value = float(f"{value:.3g}")
            if weight := WEIGHT.fullmatch(key):
                entry = corpora[place := int(weight[1])]
                corpora[place] = (entry if isinstance(entry, dict) else {"path": entry}) | {
                    "weight": float(value)
                }
                found["corpus.files.train"] = as_override(corpora)
            elif (text := value if isinstance(value, str) else as_override(value)) != as_override(
                self._present(key)
            ):
                found[key] = text
        return found

    def _present(self, key: str) -> object:
        if weight := WEIGHT.fullmatch(key):
            if int(weight[1]) >= (
                count := len(as_list(self._params.tree["corpus"]["files"]["train"]))
            ):
                raise UserError(f"{key} names no corpus. They are numbered from 0 to {count - 1}.")
            return 1.0
        return self._flat.get(key)


def _ladder(rule: Rule, given: list[Any], prepared: Path) -> list[float | None]:
    """No threshold, those of the presets, and some that drop evenly more of the pairs."""
    thresholds = set(given)
    if not rule.counts_copies and not any(isinstance(each, int) for each in given):
        columns, sign = list(rule.measure.columns.values()), 1 if rule.is_minimum else -1
        table = pl.scan_parquet(prepared / layout.SCORES)
        step = 1 + table.select(pl.len()).collect().item() // SAMPLED_SCORES
        worst = pl.min_horizontal(sign * pl.col(columns).cast(pl.Float64))
        scores = (
            table.gather_every(step).select(worst).collect().to_series().drop_nulls().to_numpy()
        )
        if len(scores := scores[np.isfinite(scores)]):
            # A plug-in's rule may be in no preset yet.
            dropped = (
                np.mean(scores < max(sign * each for each in given)) if given else MOST_DROPPED / 4
            )
            shares = np.linspace(0, min(MOST_DROPPED, REACH * float(dropped)), STEPS + 1)[1:]
            thresholds |= {float(f"{sign * n:.3g}") for n in np.quantile(scores, shares)}
    return [None, *sorted(thresholds, reverse=not rule.is_minimum)]
