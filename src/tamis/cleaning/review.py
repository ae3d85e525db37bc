"""The review page: each rule's scores for the whole corpus, and a sample of the pairs."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from tamis.cleaning import overrides
from tamis.cleaning.measure import SIDES, Filtering, Rule
from tamis.cleaning.repairs import ORIGINALS
from tamis.cleaning.rules import Verdicts
from tamis.common.pages import write_page
from tamis.common.parallel import map_in_order
from tamis.corpus.languages import is_right_to_left
from tamis.corpus.settings import Languages
from tamis.corpus.tables import read_batches, read_column, take_rows

# A corpus of up to this many pairs is shown whole. Of a larger one, about this many are drawn
# from each bar of each histogram, for each reason, and from the kept pairs.
SHOWN_WHOLE, OF_A_BAR, OF_A_REASON, OF_THE_KEPT = 5000, 8, 60, 400
# A longer pair is cut, and cannot be marked.
SHOWN_CHARACTERS = 3000
STOPS = 40
SHARE_STOPS = [0.001, 0.003, 0.01, 0.02, 0.03, *(n / 20 for n in range(21)), 0.99, 0.999]


@dataclass(frozen=True)
class Histogram:
    """The limit `stops[n]` lies between the bars n and n + 1."""

    rule: Rule
    preset: Filtering
    stops: list[float]
    pairs: list[int]
    kept: list[int]
    dropped: int  # by this rule


class Review:
    """Chooses its sample at once, and takes the text from the batches that pass through it."""

    def __init__(
        self, scores: Path, rules: list[Rule], filtering: Filtering, verdicts: Verdicts, seed: int
    ) -> None:
        self._scores, self._filtering, self._verdicts = scores, filtering, verdicts
        self._firm = [rule.reason for rule in rules if rule.is_firm]
        reasons = verdicts.reasons
        self._luck = np.random.default_rng(seed).random(len(reasons), np.float32)
        self._is_shown = np.full(len(reasons), len(reasons) <= SHOWN_WHOLE)
        self._is_kept = reasons.is_null().to_numpy()
        self._draw(self._is_kept, np.zeros(len(reasons), np.uint8), OF_THE_KEPT)
        self._draw(~self._is_kept, reasons.to_physical().fill_null(0).to_numpy(), OF_A_REASON)
        numbers = (
            batch.select(filtering.preset_numbers()) for batch in read_batches(scores, ["origin"])
        )
        self._presets = pl.concat(numbers).to_series().to_numpy()
        adjustable = [rule for rule in rules if rule.setting and rule.kind is not bool]
        found = map_in_order(lambda rule: list(self._histograms_of(rule)), adjustable, threads=2)
        self._histograms = list(chain.from_iterable(found))
        self._rows, self._texts = np.flatnonzero(self._is_shown), list[pl.DataFrame]()

    def _draw(self, among: np.ndarray, groups: np.ndarray, each: int) -> None:
        chances = each / np.bincount(groups[among], minlength=256).clip(1)
        self._is_shown[among & (self._luck < chances.astype(np.float32)[groups])] = True

    def _values(self, rule: Rule, scores: pl.DataFrame, rows: slice | np.ndarray) -> np.ndarray:
        """Of the worse side. NaN where the rule does not judge a pair."""
        if rule.counts_copies:
            numbers = self._verdicts.copy_numbers[rule.reason][rows].astype(np.float32)
            return np.where(numbers > 0, numbers, np.float32("nan"))
        worse = pl.min_horizontal if rule.is_minimum else pl.max_horizontal
        return (
            scores.select(worse(rule.measure.columns.values()).cast(pl.Float32))
            .to_series()
            .to_numpy()
        )

    def _histograms_of(self, rule: Rule) -> Iterator[Histogram]:
        names = [] if rule.counts_copies else rule.measure.columns.values()
        values = self._values(
            rule, pl.DataFrame([read_column(self._scores, n) for n in names]), slice(None)
        )
        is_its_drop = self._verdicts.reasons.eq_missing(rule.reason).to_numpy()
        # The pairs that no other rule has dropped say most about this one.
        is_at_stake = self._is_kept | is_its_drop
        for number, preset in enumerate(self._filtering.presets):
            if not (is_judged := (self._presets == number) & np.isfinite(values)).any():
                continue
            stops = _stops(rule, values[is_judged], rule.limit(preset))
            side: Any = "right" if rule.is_minimum else "left"
            bars = np.searchsorted(np.array(stops, np.float32), values, side).astype(np.uint8)
            self._draw(is_judged & is_at_stake, bars, OF_A_BAR)
            pairs, kept = (
                np.bincount(bars[rows], minlength=len(stops) + 1).tolist()
                for rows in (is_judged, is_judged & self._is_kept)
            )
            yield Histogram(rule, preset, stops, pairs, kept, int((is_judged & is_its_drop).sum()))

    def passing(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        start = 0
        for pairs in batches:
            self._texts += take_rows([pairs], self._rows - start)
            start += pairs.height
            yield pairs

    def write(
        self,
        path: Path,
        languages: Languages,
        counts: dict[str, Any],
        marked: overrides.Overrides,
        command: tuple[str, str],
    ) -> None:
        """`command` has what runs the filter again, and its option that names the saved marks."""
        scores = pl.concat(take_rows(read_batches(self._scores), self._rows))
        codes = languages.src, languages.tgt
        content = {
            "languages": [
                {"code": code, "isRightToLeft": is_right_to_left(code)} for code in codes
            ],
            "dropped": {reason: count for reason, count in counts["dropped"].items() if count},
            "total": counts["pairs"]["raw"],
            "rules": [self._described(histogram, scores) for histogram in self._histograms],
            "pairs": list(self._pairs()),
            "marks": [[*pair, action] for pair, action in marked.actions.items()],
            "marksVersion": overrides.FORMAT_VERSION,
            "firm": self._firm,
        }
        title = f"{languages.src} to {languages.tgt}: what the filter kept and dropped"
        shown = len(self._rows)
        write_page(
            path,
            "review.html",
            title=title,
            content=content,
            counts=counts,
            shown=shown,
            command=command,
        )

    def _described(self, histogram: Histogram, scores: pl.DataFrame) -> dict[str, object]:
        rule, preset = histogram.rule, histogram.preset
        is_its = self._presets[self._rows] == self._filtering.presets.index(preset)
        values = np.where(is_its, self._values(rule, scores, self._rows), np.nan).astype(np.float32)
        # DVC wants a plus before a param that the file lacks.
        key = (
            "+" * (rule.setting not in preset.thresholds) + f"filter.{preset.preset}.{rule.setting}"
        )
        return {
            "reason": rule.reason,
            "setting": rule.setting,
            "preset": preset.preset,
            "key": shlex.quote(key),
            "isMinimum": rule.is_minimum,
            "limit": rule.limit(preset),
            "stops": histogram.stops,
            "pairs": histogram.pairs,
            "kept": histogram.kept,
            "dropped": histogram.dropped,
            "values": [float(str(value)) if np.isfinite(value) else None for value in values],
        }

    def _pairs(self) -> Iterator[dict[str, object]]:
        reasons = self._verdicts.reasons.gather(self._rows)
        for pair in pl.concat(self._texts).with_columns(reasons).iter_rows(named=True):
            shown: dict[str, object] = {key: pair[key] for key in ("origin", "line", "reason")}
            shown["sides"] = [pair[side][:SHOWN_CHARACTERS] for side in SIDES]
            if any(len(pair.get(name) or "") > SHOWN_CHARACTERS for name in (*SIDES, *ORIGINALS)):
                shown["isCut"] = True
            elif pair.get(ORIGINALS[0]) is not None:
                shown["originals"] = [pair[name] for name in ORIGINALS]
            yield shown


def _stops(rule: Rule, values: np.ndarray, limit: float | None) -> list[float]:
    """The limits that the page offers: those that are allowed, over the range of the scores."""
    kind: Any
    kind, *marks = get_args(rule.kind) or [rule.kind]
    lowest, highest = float(values.min()), float(values.max())
    stops: Iterable[float]
    if kind is int:
        stops = np.geomspace(1, max(highest, limit or 0, 4) + 1, STOPS).round() - 1
    elif lowest >= 0 and highest <= 1:
        stops = SHARE_STOPS
    else:
        spaced = np.geomspace if lowest > 0 else np.linspace
        stops = (float(f"{stop:.3g}") for stop in spaced(lowest, highest, STOPS))
    least = max([getattr(mark, "ge", None) or 0 for mark in marks], default=-np.inf)
    return sorted({kind(s) for s in (*stops, *([] if limit is None else [limit])) if s >= least})
