"""Count each rule's scores in a histogram, and draw the pairs that the review page shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.cleaning.measure import Filtering, Rule
from tamis.cleaning.verdicts import Verdicts, copy_column
from tamis.corpus.shards import Rows, Shard, total_rows
from tamis.executor.steps import run_step

# A corpus of up to this many pairs is shown whole.
SHOWN_WHOLE = 5000
# From a larger corpus, this many pairs are drawn from each bar of each histogram,
OF_A_BAR = 8
# this many for each reason,
OF_A_REASON = 60
# and this many from the kept pairs.
OF_THE_KEPT = 400
# A stop is a threshold that the page's slider offers. A rule has up to about this many stops.
STOPS = 40
# These are the stops for a score between 0 and 1.
SHARE_STOPS = [0.001, 0.003, 0.01, 0.02, 0.03, *(n / 20 for n in range(21)), 0.99, 0.999]
# For sampling, each pair gets a *lot*: a sort key with a random number in its high bits, and the
# pair's row number in this many low bits. The pairs with the lowest lots of a group are drawn, so
# the samples of several shards can be merged.
ROW_BITS = 32
# This pads the lots of a group with too few pairs.
NO_LOT = np.iinfo(np.uint64).max

Lots = NDArray[np.uint64]
# A histogram's key is the index of its rule and the index of its preset.
Key = tuple[int, int]


@dataclass(frozen=True)
class Histogram:
    """A histogram counts one rule's scores, among the pairs that one preset judges.

    The limit `stops[n]` lies between the bars n and n + 1.
    """

    rule: Rule
    preset: Filtering
    stops: list[float]
    pairs: list[int]  # This has each bar's number of pairs,
    kept: list[int]  # and this has how many of those are kept.
    dropped: int  # This rule is the reason for this many drops.


class _Summary(NamedTuple):
    """A summary has the histograms' counts and the sampled pairs' lots, for one or more shards."""

    counts: dict[Key, NDArray[np.int64]]  # [3, bars]: all pairs, the kept, and the rule's drops
    lots: list[Lots]  # each [groups, the number to draw]


class _Judged(NamedTuple):
    """These are a shard's values for one histogram."""

    key: Key
    values: NDArray[np.float32]
    is_judged: NDArray[np.bool_]  # The pair has a value, and is under this histogram's preset.


def judged_values(rule: Rule, scores: pl.DataFrame) -> NDArray[np.float32]:
    """Return, for each pair, the value that the rule compares with its limit, or NaN.

    The value is the score of the worse side. For a rule on duplicates, it is the pair's number
    among its copies. `scores` must have the verdicts' columns too.
    """
    value: pl.Expr
    if rule.counts_copies:
        value = pl.when(pl.col(copy_column(rule)) > 0).then(copy_column(rule))
    elif rule.is_minimum:
        value = pl.min_horizontal(rule.measure.columns.values())
    else:
        value = pl.max_horizontal(rule.measure.columns.values())
    return scores.select(value.cast(pl.Float32)).to_series().to_numpy()


def survey(
    verdicts: Verdicts, rules: list[Rule], filtering: Filtering, seed: int
) -> tuple[list[Histogram], Rows]:
    """Return the histograms of the rules with a numeric threshold, and the rows to show."""
    rules = [rule for rule in rules if rule.setting and rule.kind is not bool]
    presets = filtering.presets

    stops = {}
    for key, (lowest, highest) in sorted(_score_ranges(verdicts, rules, len(presets)).items()):
        rule, preset = rules[key[0]], presets[key[1]]
        stops[key] = _stops(rule, lowest, highest, rule.limit(preset))

    summarize = partial(_summarize, verdicts, rules, len(presets), stops, seed)
    whole = reduce(_merged, run_step("Surveying scores", summarize, verdicts.scores))
    histograms = []
    for key, (pairs, kept, dropped) in whole.counts.items():
        rule, preset = rules[key[0]], presets[key[1]]
        histograms.append(
            Histogram(rule, preset, stops[key], pairs.tolist(), kept.tolist(), int(dropped.sum()))
        )

    total = total_rows(verdicts.scores)
    if total <= SHOWN_WHOLE:
        return histograms, np.arange(total)
    lots = np.concatenate([drawn.ravel() for drawn in whole.lots])
    return histograms, np.unique(lots[lots != NO_LOT] % 2**ROW_BITS).astype(np.int64)


def _judged(scores: pl.DataFrame, rules: list[Rule], preset_count: int) -> Iterator[_Judged]:
    """Yield a shard's values for each rule under each preset."""
    preset_of_pair = scores["preset"].to_numpy()
    for rule_number, rule in enumerate(rules):
        values = judged_values(rule, scores)
        for preset_number in range(preset_count):
            is_judged = (preset_of_pair == preset_number) & np.isfinite(values)
            yield _Judged((rule_number, preset_number), values, is_judged)


def _score_ranges(
    verdicts: Verdicts, rules: list[Rule], preset_count: int
) -> dict[Key, tuple[float, float]]:
    """Return the lowest and highest score of each rule and preset, except those with no scores."""

    def ranges_in(shard: Shard, _: object) -> dict[Key, tuple[float, float]]:
        shard_ranges = {}
        for key, values, is_judged in _judged(verdicts.with_scores(shard), rules, preset_count):
            judged = values[is_judged]
            if len(judged):
                shard_ranges[key] = float(judged.min()), float(judged.max())
        return shard_ranges

    ranges: dict[Key, tuple[float, float]] = {}
    for shard_ranges in run_step("Surveying scores", ranges_in, verdicts.scores):
        for key, (low, high) in shard_ranges.items():
            earlier_low, earlier_high = ranges.get(key, (low, high))
            ranges[key] = min(low, earlier_low), max(high, earlier_high)
    return ranges


def _summarize(
    verdicts: Verdicts,
    rules: list[Rule],
    preset_count: int,
    stops: dict[Key, list[float]],
    seed: int,
    shard: Shard,
    _task_folder: object,
) -> _Summary:
    """Count one shard's pairs in each histogram's bars, and draw the lowest lots of each group."""
    # The pairs are put in the order of their lots.
    luck = np.random.default_rng([seed, shard.number]).integers(2**31, size=shard.size)
    lots = np.sort(luck << ROW_BITS | np.arange(shard.size)).astype(np.uint64)
    scores = verdicts.with_scores(shard)[(lots % 2**ROW_BITS).astype(np.int64)]
    lots += np.uint64(shard.start)

    reasons = scores["reason"]
    is_kept = reasons.is_null().to_numpy()
    reason_codes = reasons.to_physical().fill_null(0).to_numpy().astype(np.uint8)
    drawn = [
        _lowest(lots[is_kept], reason_codes[is_kept], 1, OF_THE_KEPT),
        _lowest(lots[~is_kept], reason_codes[~is_kept], 2**8, OF_A_REASON),
    ]
    counts = {}
    for key, values, is_judged in _judged(scores, rules, preset_count):
        if key not in stops:
            continue
        rule = rules[key[0]]
        bar_count = len(stops[key]) + 1
        # A value that equals a stop goes into the bar on the kept side of that stop.
        side: Literal["left", "right"] = "right" if rule.is_minimum else "left"
        bars = np.searchsorted(np.array(stops[key], np.float32), values, side).astype(np.uint8)
        kept = is_judged & is_kept
        dropped = is_judged & reasons.eq_missing(rule.reason).to_numpy()
        counts[key] = np.array(
            [np.bincount(bars[rows], minlength=bar_count) for rows in (is_judged, kept, dropped)]
        )
        # Examples are drawn from the pairs that no other rule drops, since they show best what this
        # rule's threshold does.
        is_at_stake = kept | dropped
        drawn.append(_lowest(lots[is_at_stake], bars[is_at_stake], bar_count, OF_A_BAR))
    return _Summary(counts, drawn)


def _lowest(lots: Lots, groups: NDArray[np.uint8], group_count: int, wanted: int) -> Lots:
    """Return the `wanted` lowest lots (random sort keys) of each group: [group_count, wanted].

    `lots` must be sorted, and `groups` gives each lot's group. A group with too few lots is padded
    with `NO_LOT`.
    """
    sizes = np.bincount(groups, minlength=group_count)
    starts = sizes.cumsum() - sizes
    by_group = np.append(lots[np.argsort(groups, kind="stable")], np.uint64(NO_LOT))
    places = np.arange(wanted)
    return by_group[np.where(places < sizes[:, None], starts[:, None] + places, -1)]


def _merged(first: _Summary, second: _Summary) -> _Summary:
    """Return the sum of two summaries' counts, with the lowest of their lots."""
    counts = {key: bars + second.counts[key] for key, bars in first.counts.items()}
    lots = []
    for first_lots, second_lots in zip(first.lots, second.lots, strict=True):
        wanted = first_lots.shape[1]
        lots.append(np.sort(np.hstack([first_lots, second_lots]))[:, :wanted])
    return _Summary(counts, lots)


def _stops(rule: Rule, lowest: float, highest: float, limit: float | None) -> list[float]:
    """Return the thresholds that the page's slider offers for a rule, in rising order.

    They cover the rule's scores from `lowest` to `highest`, and include its present `limit`. None
    is below the least value that the rule's setting allows.
    """
    number_type: Any
    number_type, *marks = get_args(rule.kind) or [rule.kind]
    spread: Iterable[float]
    if number_type is int:
        spread = np.geomspace(1, max(highest, limit or 0, 4) + 1, STOPS).round() - 1
    elif lowest >= 0 and highest <= 1:
        spread = SHARE_STOPS
    else:
        spaced = np.geomspace if lowest > 0 else np.linspace
        spread = [float(f"{stop:.3g}") for stop in spaced(lowest, highest, STOPS)]
    stops = list(spread)
    if limit is not None:
        stops.append(limit)
    least = max([getattr(mark, "ge", None) or 0 for mark in marks], default=-np.inf)
    return sorted({number_type(stop) for stop in stops if stop >= least})
