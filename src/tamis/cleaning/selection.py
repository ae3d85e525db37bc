"""Drop more of the kept pairs: by the user's own score, by their domain, then at random."""

from collections.abc import Callable
from dataclasses import replace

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

# Keeps this draw apart from others that use the same seed.
STREAM = 2
# The last pair to stay is found a digit of its 64-bit rank at a time, by counts that add up.
DIGIT_BITS = 11
SHIFTS = range(55, -1, -DIGIT_BITS)

Ranks = NDArray[np.uint64]
Values = Callable[[Shard], pl.Series]  # the higher, the better; a null is not judged


def select(verdicts: Verdicts, selection: Selection, seed: int) -> Verdicts:
    def own_scores(shard: Shard) -> pl.Series:
        return shard.read(["score"]).to_series()

    def nearness(shard: Shard) -> pl.Series:
        return shard.read([NEARNESS.name]).to_series().fill_null(-np.inf)

    def luck(shard: Shard) -> pl.Series:
        return pl.Series(np.random.default_rng([seed, STREAM, shard.number]).random(shard.size))

    if selection.best_own_share is not None:
        verdicts = _keep_best(verdicts, own_scores, selection.best_own_share, "own_score")
    if (least := selection.min_own_score) is not None:
        verdicts = _dropping(verdicts, lambda shard, _: own_scores(shard) < least, "own_score")
    if selection.nearest_share is not None:
        verdicts = _keep_best(verdicts, nearness, selection.nearest_share, "out_of_domain")
    if selection.random_share is not None:
        verdicts = _keep_best(verdicts, luck, selection.random_share, "random")
    return verdicts


def refuse_missing_scores(scores: list[Shard]) -> None:
    found = run_step(
        "Reading scores", lambda shard, _: shard.read(["score"])["score"].count(), scores
    )
    if not any(found):
        raise UserError("No pair has a score of its own. Check corpus.files.score_column.")


def _dropping(
    verdicts: Verdicts, is_dropped: Callable[[Shard, pl.DataFrame], pl.Series], reason: str
) -> Verdicts:
    def reasons(shard: Shard, so_far: pl.DataFrame) -> pl.Series:
        is_free = pl.col("reason").is_null() & (pl.col("mark") != KEEP)
        dropped = pl.when(is_free, is_dropped(shard, so_far)).then(
            pl.lit(reason, so_far["reason"].dtype)
        )
        return so_far.select(dropped.otherwise("reason")).to_series()

    return replace(verdicts, selections=(*verdicts.selections, reasons))


def _keep_best(verdicts: Verdicts, values: Values, share: float, reason: str) -> Verdicts:
    """Of equals, the first stay."""

    def ranked(shard: Shard, so_far: pl.DataFrame) -> tuple[NDArray[np.int64], Ranks]:
        found = values(shard)
        rows = np.flatnonzero(so_far["reason"].is_null() & found.is_not_null())
        bits = (found.cast(pl.Float64).to_numpy()[rows] + 0.0).view(np.uint64)  # -0.0 is 0.0
        return rows, np.where(bits >> 63, bits, bits ^ np.uint64(2**63 - 1))

    def count_digits(job: tuple[Shard, int, int], _: object) -> NDArray[np.uint32]:
        shard, prefix, shift = job
        ranks = ranked(shard, verdicts.of(shard.number))[1] >> shift
        digits = ranks[ranks >> DIGIT_BITS == prefix] % 2**DIGIT_BITS
        return np.bincount(digits.astype(np.intp), minlength=2**DIGIT_BITS).astype(np.uint32)

    last, wanted = 0, None
    for shift in SHIFTS:
        jobs = [(shard, last, shift) for shard in verdicts.scores]
        counts = run_step("Selecting pairs", count_digits, jobs)
        totals = sum(counts, np.zeros(2**DIGIT_BITS, np.int64))
        wanted = round(share * int(totals.sum())) if wanted is None else wanted
        digit = int(np.searchsorted(totals.cumsum(), wanted))
        last, wanted = last << DIGIT_BITS | digit, wanted - int(totals[:digit].sum())
    room = wanted - np.cumsum([0, *(int(each[digit]) for each in counts)])

    def is_dropped(shard: Shard, so_far: pl.DataFrame) -> pl.Series:
        rows, ranks = ranked(shard, so_far)
        is_past = (ranks > last) | (ranks == last) & (np.cumsum(ranks == last) > room[shard.number])
        return pl.repeat(False, shard.size, eager=True).scatter(rows[is_past], True)

    return _dropping(verdicts, is_dropped, reason)
