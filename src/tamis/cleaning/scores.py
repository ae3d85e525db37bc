"""Measure every training pair once, so that trying another filter only compares numbers."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tamis.cleaning import measures as built_in
from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.measures.copies import COPY
from tamis.cleaning.measures.unusable import Leaks
from tamis.cleaning.shared_columns import with_shared_columns
from tamis.common.discovery import defined_in
from tamis.common.parallel import release_freed_memory
from tamis.corpus.partitions import answer_partitions, ask, partitions_for
from tamis.corpus.shards import Shard, draw_sample, write_shards
from tamis.corpus.tables import HAS_BOTH_SIDES
from tamis.executor.steps import run_step

# A pair's origin and the user's own score are not measures. They are copied into the score table
# because the filter reads them there.
PASSED_ON = "^(origin|score)$"
# The sample is drawn in runs of this many consecutive pairs. The next pair's target makes a good
# decoy, which is a wrong translation that the meaning score learns to reject.
NEIGHBOURS = 4
# A task writes the scores that need no other shard to a file of this name.
ALONE = "alone"


def built_in_measures() -> list[Measure]:
    """Return each measure that `measures/` defines, starting with those that have a rule."""
    of_rules = [rule.measure for rule in defined_in(built_in, Rule)]
    return list(dict.fromkeys([*of_rules, *defined_in(built_in, Measure)]))


class _Column(NamedTuple):
    """A column of the score table has one measure's scores, for one side or for whole pairs."""

    name: str
    measure: Measure
    side: str


class Scorer:
    """A scorer lets its measures learn from a context once, and then scores batches of pairs."""

    def __init__(self, measures: Iterable[Measure], context: Context) -> None:
        self._languages = context.languages
        columns = [
            _Column(name, measure, side)
            for measure in measures
            for side, name in measure.columns.items()
        ]

        def learn(column: _Column) -> tuple[Any, list[str]]:
            # The messages for the user are collected and shown afterwards, so that their order does
            # not depend on the threads.
            notes: list[str] = []
            learned = column.measure.learn(replace(context, side=column.side, tell=notes.append))
            return learned, notes

        with ThreadPoolExecutor(len(columns)) as pool:
            results = list(pool.map(learn, columns))
        self._learned: dict[str, tuple[Measure, Any]] = {}
        for column, (learned, notes) in zip(columns, results, strict=True):
            self._learned[column.name] = column.measure, learned
            for note in notes:
                context.tell(note)

    def score(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return the scores of a batch.

        For a measure with `over_group`, the column has only each pair's hash. `score_table`
        replaces the hash by the score.
        """
        pairs = with_shared_columns(pairs, self._languages)
        scores = {
            column: pl.lit(None, pl.Float32) if learned is None else measure.compute(pairs, learned)
            for column, (measure, learned) in self._learned.items()
        }
        return pairs.with_columns(**scores).select(PASSED_ON, *scores)


def score_table(
    shards: Sequence[Shard], measures: Sequence[Measure], context: Context, path: Path
) -> None:
    """Write a table with each pair's scores to `path`, in the same shards as the pairs.

    The sample that the measures learn from is drawn here, so `context` needs none.
    """
    scorer = Scorer(measures, _with_sample(shards, context))
    release_freed_memory()
    aggregates = {
        measure.name: measure.over_group for measure in measures if measure.over_group is not None
    }
    partitions = partitions_for(shards)

    def score_alone(shard: Shard, task_folder: Path) -> None:
        scores = scorer.score(shard.read())
        scores.write_ipc(task_folder / ALONE, compression="lz4")
        for name in aggregates:
            hashes = scores.select(key=name, copy=COPY.name)
            ask(hashes, shard.start, partitions, task_folder / name)

    scored = run_step("Scoring pairs", score_alone, shards)
    group_scores = {
        name: answer_partitions(
            "Finding copies", scored, name, partitions, partial(_over_groups, aggregate)
        )
        for name, aggregate in aggregates.items()
    }

    def with_group_scores(shard: Shard) -> pl.DataFrame:
        scores = pl.read_ipc(scored.file(shard.number, ALONE).read_bytes())
        return scores.with_columns(
            answers.of(shard.number)["score"].alias(name) for name, answers in group_scores.items()
        )

    write_shards("Writing scores", with_group_scores, shards, path)


def _with_sample(shards: Sequence[Shard], context: Context) -> Context:
    """Return the context with a sample of the shards, which has no shifted, empty or leaked pair.

    A pair is leaked if it overlaps a held-out set. Empty and leaked pairs are also removed from the
    context's trusted pairs.
    """
    sample = draw_sample(shards, context.settings.sample_pairs, context.seed, NEIGHBOURS)
    leaks = Leaks(context.held_out)

    def usable(pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.filter(HAS_BOTH_SIDES, ~leaks.among(pairs))

    sample = usable(sample.filter(~context.shifted))
    return replace(context, sample=sample, trusted=usable(context.trusted))


def _over_groups(aggregate: pl.Expr, rows: pl.DataFrame) -> pl.DataFrame:
    """Return each row's score, which is the aggregate over all rows with the same `key`."""
    return rows.select(score=aggregate.over("key").cast(pl.UInt32))
