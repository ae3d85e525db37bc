"""Each rule's scores for the whole corpus, and the pairs that the review page shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.verdicts import Verdicts, copy_column
from tamis.corpus.shards import Rows, Shard, total_rows
from tamis.executor.steps import run_step

# A corpus of up to this many pairs is shown whole. Of a larger one, this many are drawn
# from each bar of each histogram, for each reason, and from the kept pairs.
SHOWN_WHOLE, OF_A_BAR, OF_A_REASON, OF_THE_KEPT = 5000, 8, 60, 400
STOPS = 40
SHARE_STOPS = [0.001, 0.003, 0.01, 0.02, 0.03, *(n / 20 for n in range(21)), 0.99, 0.999]
# A lot is a random number above a row's. The lowest of a group are drawn, and those merge.
ROW_BITS, NO_LOT = 32, np.iinfo(np.uint64).max

Lots = NDArray[np.uint64]
Key = tuple[int, int]  # the numbers of a rule and a preset


@dataclass(frozen=True)
class Histogram:
    """The limit `stops[n]` lies between the bars n and n + 1."""

    rule: Rule
    preset: Filtering
    stops: list[float]
    pairs: list[int]
    kept: list[int]
    dropped: int  # by this rule


class _Summary(NamedTuple):
    counts: dict[Key, NDArray[np.int64]]  # [3, bars]: all pairs, the kept, and the rule's drops
    lots: list[Lots]  # each [groups, the number to draw]


def judged_values(rule: Rule, scores: pl.DataFrame) -> NDArray[np.float32]:
    """Of the worse side. NaN where the rule does not judge a pair. `scores` has verdicts too."""
    worse = pl.min_horizontal if rule.is_minimum else pl.max_horizontal
    value = worse(rule.measure.columns.values())
    if rule.counts_copies:
        value = pl.when(pl.col(copy_column(rule)) > 0).then(copy_column(rule))
    return scores.select(value.cast(pl.Float32)).to_series().to_numpy()


def survey(
    verdicts: Verdicts, rules: list[Rule], filtering: Filtering, seed: int
) -> tuple[list[Histogram], Rows]:
    """The histograms of the rules that have a threshold, and the rows to show."""
    rules = [rule for rule in rules if rule.setting and rule.kind is not bool]
    presets = filtering.presets

    def values_of(scores: pl.DataFrame) -> Iterator[tuple[Key, np.ndarray, np.ndarray]]:
        preset = scores["preset"].to_numpy()
        for number, rule in enumerate(rules):
            values = judged_values(rule, scores)
            for place in range(len(presets)):
                yield (number, place), values, (preset == place) & np.isfinite(values)

    def find_ends(shard: Shard, _: object) -> dict[Key, tuple[float, float]]:
        judged = ((key, v[rows]) for key, v, rows in values_of(verdicts.with_scores(shard)))
        return {key: (float(some.min()), float(some.max())) for key, some in judged if len(some)}

    ends: dict[Key, tuple[float, float]] = {}
    for found in run_step("Surveying scores", find_ends, verdicts.scores):
        for key, (low, high) in found.items():
            before = ends.get(key, (low, high))
            ends[key] = min(low, before[0]), max(high, before[1])
    stops = {
        (r, p): _stops(rules[r], *ends[r, p], rules[r].limit(presets[p])) for r, p in sorted(ends)
    }

    def summarize(shard: Shard, _: object) -> _Summary:
        luck = np.random.default_rng([seed, shard.number]).integers(2**31, size=shard.size)
        lots = np.sort(luck << ROW_BITS | np.arange(shard.size)).astype(np.uint64)
        scores = verdicts.with_scores(shard)[(lots % 2**ROW_BITS).astype(np.int64)]
        lots += np.uint64(shard.start)
        reasons, is_kept = scores["reason"], scores["reason"].is_null().to_numpy()
        codes = reasons.to_physical().fill_null(0).to_numpy().astype(np.uint8)
        drawn = [
            _lowest(lots[is_kept], codes[is_kept], 1, OF_THE_KEPT),
            _lowest(lots[~is_kept], codes[~is_kept], 2**8, OF_A_REASON),
        ]
        counts = {}
        for key, values, is_judged in values_of(scores):
            if key not in stops:
                continue
            rule, size = rules[key[0]], len(stops[key]) + 1
            side: Any = "right" if rule.is_minimum else "left"
            bars = np.searchsorted(np.array(stops[key], np.float32), values, side).astype(np.uint8)
            is_its_drop = reasons.eq_missing(rule.reason).to_numpy()
            kinds = is_judged, is_judged & is_kept, is_judged & is_its_drop
            counts[key] = np.array([np.bincount(bars[rows], minlength=size) for rows in kinds])
            # The pairs that no other rule has dropped say most about this one.
            is_at_stake = kinds[1] | kinds[2]
            drawn.append(_lowest(lots[is_at_stake], bars[is_at_stake], size, OF_A_BAR))
        return _Summary(counts, drawn)

    whole = reduce(_merged, run_step("Surveying scores", summarize, verdicts.scores))
    histograms = [
        Histogram(rules[r], presets[p], stops[r, p], pairs.tolist(), kept.tolist(), int(own.sum()))
        for (r, p), (pairs, kept, own) in whole.counts.items()
    ]
    if (total := total_rows(verdicts.scores)) <= SHOWN_WHOLE:
        return histograms, np.arange(total)
    lots = np.concatenate([each.ravel() for each in whole.lots])
    return histograms, np.unique(lots[lots != NO_LOT] % 2**ROW_BITS).astype(np.int64)


def _lowest(lots: Lots, groups: NDArray[np.uint8], size: int, each: int) -> Lots:
    """`lots` are sorted."""
    counts, steps = np.bincount(groups, minlength=size), np.arange(each)
    in_groups = np.append(lots[np.argsort(groups, kind="stable")], np.uint64(NO_LOT))
    return in_groups[
        np.where(steps < counts[:, None], (counts.cumsum() - counts)[:, None] + steps, -1)
    ]


def _merged(first: _Summary, second: _Summary) -> _Summary:
    both = zip(first.lots, second.lots, strict=True)
    return _Summary(
        {key: counts + second.counts[key] for key, counts in first.counts.items()},
        [np.sort(np.hstack([a, b]))[:, : a.shape[1]] for a, b in both],
    )


def _stops(rule: Rule, lowest: float, highest: float, limit: float | None) -> list[float]:
    """The limits that the page offers: those that are allowed, over the range of the scores."""
    kind: Any
    kind, *marks = get_args(rule.kind) or [rule.kind]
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
