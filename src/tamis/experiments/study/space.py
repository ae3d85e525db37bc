"""Define the search space: the params that a search may vary, and the values that each may get."""

import re
from collections.abc import Iterator, Mapping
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
# A range is written as LOW..HIGH, or as Hydra's interval(LOW,HIGH).
RANGE = re.compile(rf"(?:{NUMBER}\.\.{NUMBER}|interval\({NUMBER},{NUMBER}\))", re.IGNORECASE)
# Such a key stands for the weight of the training corpus with that number.
WEIGHT = re.compile(r"corpus\.files\.train\.(\d+)\.weight")

# A rule is searched only if its strictest threshold drops at least this share of the kept pairs.
MIN_SHARE = 0.01
# Besides the presets' values, a rule gets this many thresholds. They drop evenly spaced shares of
# the pairs.
STEPS = 7
# The strictest of those thresholds drops this many times as many pairs as the strictest preset.
REACH = 1.4
# None of those thresholds drops more than this share of the pairs.
MOST_DROPPED = 0.8
# Those thresholds are quantiles of at most this many pairs' scores.
SAMPLED_SCORES = 200_000

# A point maps each searched key to Optuna's value. For a filter threshold, that value is an index
# into the list of thresholds to try.
Point = dict[str, Any]


def split_ranges(overrides: list[str]) -> tuple[dict[str, tuple[str, str]], list[str]]:
    """Separate the `-S` options that are ranges, such as `KEY=0..0.3`, from the others.

    Return the ranges as {key: (low, high)}, and a list of the other options.
    """
    ranges = {}
    others = []
    for override in overrides:
        key, _, value = override.partition("=")
        if match := RANGE.fullmatch(value):
            low, high = [number for number in match.groups() if number]
            if float(low) >= float(high):
                raise UserError(f"-S {override} is an empty range. Write KEY=LOW..HIGH.")
            ranges[key] = low, high
        else:
            others.append(override)
    return ranges, others


class Space:
    """A space holds an Optuna distribution for each searched param, and turns points to settings.

    A filter's threshold is searched on a *ladder*: a list of its values, from off to strictest.
    """

    def __init__(self, params: Params) -> None:
        self.distributions: dict[str, BaseDistribution] = {}
        self._params = params
        self._flat = flatten(params.tree)
        self._ladders: dict[str, list[float | None]] = {}
        self._present_point: Point = {}  # the thresholds that the user has
        self._preset_points: dict[str, Point] = {}  # the other presets' thresholds, by preset

    def add_range(self, key: str, low: str, high: str) -> None:
        """Search a param between two numbers, on a log scale if they differ tenfold or more."""
        is_whole = not re.search("[.eE]", low + high) and not isinstance(self._present(key), float)
        is_wide = 0 < 10 * float(low) <= float(high)
        if is_whole:
            self.distributions[key] = IntDistribution(int(low), int(high), log=is_wide)
        else:
            self.distributions[key] = FloatDistribution(float(low), float(high), log=is_wide)

    def add_choices(self, key: str, levels: list[str]) -> None:
        """Search a param among a list of values."""
        self.distributions[key] = CategoricalDistribution(levels)

    def add_thresholds(self, prepared: Path) -> None:
        """Search each of the filter's thresholds that matters enough for the prepared corpus."""
        prepared_filter = PreparedFilter(self._params, prepared)
        all_presets = self._params.presets("filter")
        kept = prepared_filter.kept({})
        for rule in prepared_filter.rules:
            by_preset = {
                name: self._flat.get(f"filter.{name}.{rule.setting}") for name in all_presets
            }
            thresholds = [threshold for threshold in by_preset.values() if threshold is not None]
            for preset in prepared_filter.presets:
                key = f"filter.{preset}.{rule.setting}"
                ladder = _ladder(rule, thresholds, prepared)
                kept_if_off = prepared_filter.kept({key: None})
                kept_if_strictest = prepared_filter.kept({key: ladder[-1]})
                if kept_if_off - kept_if_strictest >= MIN_SHARE * kept:
                    self._add_ladder(key, ladder, preset, by_preset)
        if not self.distributions:
            raise UserError(
                f"No threshold changes {MIN_SHARE:.0%} of the kept pairs, so there is no filter to "
                "search for. To search other params, give ranges: -S model.tiny.dropout=0..0.3"
            )

    def _add_ladder(
        self, key: str, ladder: list[float | None], own_preset: str, by_preset: Mapping[str, Any]
    ) -> None:
        """Search the threshold `key` among the values in `ladder`.

        Also record each preset's value as an index into the ladder, for use as a starting point.
        """
        self._ladders[key] = ladder
        self.distributions[key] = IntDistribution(0, len(ladder) - 1)
        for name, threshold in by_preset.items():
            if name == own_preset:
                self._present_point[key] = ladder.index(threshold)
            else:
                self._preset_points.setdefault(name, {})[key] = ladder.index(threshold)

    def starts(self) -> Iterator[Point]:
        """Yield a threshold search's first points: the user's thresholds, then each preset's."""
        if not self._ladders:
            return
        yield self._present_point
        for point in self._preset_points.values():
            if any(point.values()):  # index 0 is off, so this skips a preset with all rules off
                yield point

    def ends(self) -> list[Point]:
        """Return two points: one with each param at its lowest value, and one at its highest."""
        lowest: Point = {}
        highest: Point = {}
        for key, distribution in self.distributions.items():
            if isinstance(distribution, CategoricalDistribution):
                lowest[key], highest[key] = distribution.choices[0], distribution.choices[-1]
            elif isinstance(distribution, IntDistribution | FloatDistribution):
                lowest[key], highest[key] = distribution.low, distribution.high
        return [lowest, highest]

    def settings(self, point: Mapping[str, Any]) -> dict[str, str]:
        """Return a point as overrides for `--set-param`.

        An override is left out if its text equals that of the value in params.yaml.
        """
        settings = {}
        corpora = deepcopy(self._corpora())
        for key, value in point.items():
            if key in self._ladders:
                value = self._ladders[key][value]
            elif isinstance(value, float):
                value = _rounded(value)
            if weight := WEIGHT.fullmatch(key):
                # A corpus may be written as a bare path, so the whole list is replaced.
                place = int(weight[1])
                entry = corpora[place]
                if not isinstance(entry, dict):
                    entry = {"path": entry}
                corpora[place] = entry | {"weight": float(value)}
                settings["corpus.files.train"] = as_override(corpora)
            else:
                text = value if isinstance(value, str) else as_override(value)
                present = self._present(key)
                # A string is the same whether or not it was typed in quotes.
                if text not in (present, as_override(present)):
                    settings[key] = text
        return settings

    def _corpora(self) -> list[Any]:
        return as_list(self._params.tree["corpus"]["files"]["train"])

    def _present(self, key: str) -> object:
        """Return a key's value in params.yaml. For a corpus's weight, return 1.0."""
        weight = WEIGHT.fullmatch(key)
        if not weight:
            return self._flat.get(key)
        count = len(self._corpora())
        if int(weight[1]) >= count:
            raise UserError(f"{key} names no corpus. They are numbered from 0 to {count - 1}.")
        return 1.0


def _ladder(rule: Rule, of_presets: list[Any], prepared: Path) -> list[float | None]:
    """Return the thresholds to try for a rule, from None, which is off, to the strictest.

    They are the presets' values, `of_presets`. Unless the threshold is a count, such as a number of
    words, quantiles of the rule's scores are added.
    """
    thresholds = set(of_presets)
    is_count = rule.counts_copies or any(isinstance(threshold, int) for threshold in of_presets)
    if not is_count:
        thresholds |= _quantile_thresholds(rule, of_presets, prepared)
    return [None, *sorted(thresholds, reverse=not rule.is_minimum)]


def _quantile_thresholds(rule: Rule, of_presets: list[Any], prepared: Path) -> set[float]:
    """Return up to `STEPS` thresholds for a rule, which drop evenly spaced shares of the pairs."""
    # With this sign, a lower score is always a worse one.
    sign = 1 if rule.is_minimum else -1
    table = pl.scan_parquet(prepared / layout.SCORES)
    stride = 1 + table.select(pl.len()).collect().item() // SAMPLED_SCORES
    columns = list(rule.measure.columns.values())
    worse_side = pl.min_horizontal(sign * pl.col(columns).cast(pl.Float64))
    sample = table.gather_every(stride).select(worse_side).collect()
    scores = sample.to_series().drop_nulls().to_numpy()
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return set()
    if of_presets:
        strictest = max(sign * threshold for threshold in of_presets)
        dropped_share = float(np.mean(scores < strictest))
    else:  # a plug-in's rule may be in no preset yet
        dropped_share = MOST_DROPPED / 4
    shares = np.linspace(0, min(MOST_DROPPED, REACH * dropped_share), STEPS + 1)[1:]
    return {_rounded(sign * quantile) for quantile in np.quantile(scores, shares)}


def _rounded(value: float) -> float:
    """Round to three significant digits, as a user would write the value."""
    return float(f"{value:.3g}")
