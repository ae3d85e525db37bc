"""Drop more of the kept pairs: by the user's own score, by their domain, then at random."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.cleaning.measures.word_models import NEARNESS
from tamis.cleaning.overrides import KEEP
from tamis.cleaning.settings import Selection
from tamis.cleaning.verdicts import Verdicts
from tamis.corpus.shards import Shard
from tamis.errors import UserError
from tamis.executor.steps import run_step

# This is mixed into the seed, so that the draw is independent of others with the same seed.
STREAM = 2
# To keep the best share of the pairs, each value is turned into a 64-bit rank. The rank at the
# cut-off is found by radix selection: one digit at a time, from the highest. The digits' counts add
# up over shards, so no task needs the whole corpus.
DIGIT_BITS = 11
SHIFTS = range(55, -1, -DIGIT_BITS)

Ranks = NDArray[np.uint64]
# Such a function gives a value to each pair of a shard. Higher is better, and a pair with a null is
# never dropped.
Values = Callable[[Shard], pl.Series]


def select(verdicts: Verdicts, selection: Selection, seed: int) -> Verdicts:
    """Return the verdicts with the further drops that `selection` asks for.

    Each share is taken of the pairs that are still kept when its turn comes.
    """

    def own_scores(shard: Shard) -> pl.Series:
        return shard.read(["score"]).to_series()

    def nearness(shard: Shard) -> pl.Series:
        return shard.read([NEARNESS.name]).to_series().fill_null(-np.inf)

    def random_values(shard: Shard) -> pl.Series:
        return pl.Series(np.random.default_rng([seed, STREAM, shard.number]).random(shard.size))

    if selection.best_own_share is not None:
        verdicts = _keep_best(verdicts, own_scores, selection.best_own_share, "own_score")
    if (minimum := selection.min_own_score) is not None:
        verdicts = _dropping(verdicts, lambda shard, _: own_scores(shard) < minimum, "own_score")
    if selection.nearest_share is not None:
        verdicts = _keep_best(verdicts, nearness, selection.nearest_share, "out_of_domain")
    if selection.random_share is not None:
        verdicts = _keep_best(verdicts, random_values, selection.random_share, "random")
    return verdicts


def refuse_missing_scores(scores: list[Shard]) -> None:
    """Raise if no pair has a score from the user's own files."""

    def count_scores(shard: Shard, _: object) -> int:
        return shard.read(["score"])["score"].count()

    if not any(run_step("Reading scores", count_scores, scores)):
        raise UserError("No pair has a score of its own. Check corpus.files.score_column.")


def _dropping(
    verdicts: Verdicts, is_dropped: Callable[[Shard, pl.DataFrame], pl.Series], reason: str
) -> Verdicts:
    """Return verdicts that also drop the kept pairs for which `is_dropped` is true.

    `is_dropped` gets a shard and its verdicts so far. A pair that the user marked to be kept is not
    dropped.
    """

    def reasons(shard: Shard, so_far: pl.DataFrame) -> pl.Series:
        may_be_dropped = pl.col("reason").is_null() & (pl.col("mark") != KEEP)
        new_reason = (
            pl.when(may_be_dropped, is_dropped(shard, so_far))
            .then(pl.lit(reason, so_far["reason"].dtype))
            .otherwise("reason")
        )
        return so_far.select(new_reason).to_series()

    return replace(verdicts, selections=(*verdicts.selections, reasons))


def _keep_best(verdicts: Verdicts, values: Values, share: float, reason: str) -> Verdicts:
    """Return verdicts that keep only the best of the kept pairs: those with the highest values.

    `share` is the fraction to keep, of the pairs that have a value. Pairs without a value, and
    pairs that the user marked to keep, always stay. Among equal values, the earlier pairs stay.
    """
    cutoff, ties_allowed = _find_cutoff(verdicts, values, share)

    def is_dropped(shard: Shard, so_far: pl.DataFrame) -> pl.Series:
        rows, ranks = _ranked(values(shard), so_far)
        is_tie = ranks == cutoff
        is_late_tie = is_tie & (np.cumsum(is_tie) > ties_allowed[shard.number])
        is_past = (ranks > cutoff) | is_late_tie
        return pl.repeat(False, shard.size, eager=True).scatter(rows[is_past], True)

    return _dropping(verdicts, is_dropped, reason)


def _find_cutoff(verdicts: Verdicts, values: Values, share: float) -> tuple[int, NDArray[np.int64]]:
    """Return the rank of the last pair to keep, and how many pairs with that rank a shard keeps.

    The second result has a number for each shard. Ranks are as `_ranked` returns them.
    """

    def count_digits(shard: Shard, _: object, prefix: int, shift: int) -> NDArray[np.uint32]:
        _, ranks = _ranked(values(shard), verdicts.of(shard.number))
        high_bits = ranks >> shift
        digits = high_bits[high_bits >> DIGIT_BITS == prefix] % 2**DIGIT_BITS
        return np.bincount(digits.astype(np.intp), minlength=2**DIGIT_BITS).astype(np.uint32)

    prefix = 0  # These are the cut-off's digits so far.
    wanted = 0  # This many pairs are to stay among those whose ranks start with the prefix.
    for shift in SHIFTS:
        count = partial(count_digits, prefix=prefix, shift=shift)
        counts_by_shard = run_step("Selecting pairs", count, verdicts.scores)
        totals = sum(counts_by_shard, np.zeros(2**DIGIT_BITS, np.int64))
        if shift == SHIFTS[0]:
            wanted = round(share * int(totals.sum()))
        digit = int(np.searchsorted(totals.cumsum(), wanted))
        prefix = prefix << DIGIT_BITS | digit
        wanted -= int(totals[:digit].sum())
    ties_before = np.cumsum([0, *(int(counts[digit]) for counts in counts_by_shard)])
    return prefix, wanted - ties_before


def _ranked(values: pl.Series, verdicts: pl.DataFrame) -> tuple[NDArray[np.int64], Ranks]:
    """Return the rows of a shard that are kept and have a value, and a rank for each of them.

    A rank is an integer made from the value's bits, such that a higher value has a lower rank.
    """
    rows = np.flatnonzero(verdicts["reason"].is_null() & values.is_not_null())
    # Adding 0.0 turns -0.0 into 0.0, which has other bits.
    bits = (values.cast(pl.Float64).to_numpy()[rows] + 0.0).view(np.uint64)
    is_negative = bits >> 63
    return rows, np.where(is_negative, bits, bits ^ np.uint64(2**63 - 1))
