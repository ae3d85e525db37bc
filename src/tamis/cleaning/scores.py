"""Measure every training pair once, so that trying another filter only compares numbers."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from tamis.cleaning import measures as built_in
from tamis.cleaning.leaks import Leaks
from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.measures.copies import COPY
from tamis.cleaning.shared_columns import with_shared_columns
from tamis.common.discovery import defined_in
from tamis.common.parallel import release_freed_memory
from tamis.corpus.partitions import answered, ask, partitions_for
from tamis.corpus.shards import Shard, draw_sample, write_shards
from tamis.corpus.tables import HAS_BOTH_SIDES
from tamis.executor.steps import run_step

# A pair's origin and the user's own score are no measures, but the filter reads them here too.
PASSED_ON = "^(origin|score)$"
# The sample is drawn in runs, since a pair's neighbour makes a good decoy.
NEIGHBOURS = 4
ALONE = "alone"


def built_in_measures() -> list[Measure]:
    of_rules = (rule.measure for rule in defined_in(built_in, Rule))
    return list(dict.fromkeys([*of_rules, *defined_in(built_in, Measure)]))


class Scorer:
    def __init__(self, measures: Iterable[Measure], context: Context) -> None:
        self._languages = context.languages
        columns = [(m, side, column) for m in measures for side, column in m.columns.items()]

        def learn(job: tuple[Measure, str, str]) -> tuple[Any, list[str]]:
            notes: list[str] = []
            return job[0].learn(replace(context, side=job[1], tell=notes.append)), notes

        with ThreadPoolExecutor(len(columns)) as pool:
            learned, notes = zip(*pool.map(learn, columns), strict=True)
        for note in chain.from_iterable(notes):
            context.tell(note)
        self._learned = {name: (m, of) for (m, _, name), of in zip(columns, learned, strict=True)}

    def score(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The numbers that a pair has on its own."""
        pairs = with_shared_columns(pairs, self._languages)
        scores = {
            column: pl.lit(None, pl.Float32) if learned is None else measure.compute(pairs, learned)
            for column, (measure, learned) in self._learned.items()
        }
        return pairs.with_columns(**scores).select(PASSED_ON, *scores)


def score_table(
    shards: Sequence[Shard], measures: Sequence[Measure], context: Context, path: Path
) -> None:
    """Write each pair's scores, in the same shards. The context's sample is drawn here."""
    scorer = Scorer(measures, _with_sample(shards, context))
    release_freed_memory()
    grouped = {m.name: m.over_group for m in measures if m.over_group is not None}
    partitions = partitions_for(shards)

    def score(shard: Shard, own: Path) -> None:
        scores = scorer.score(shard.read())
        scores.write_ipc(own / ALONE, compression="lz4")
        for name in grouped:
            ask(scores.select(key=name, copy=COPY.name), shard.start, partitions, own / name)

    alone = run_step("Scoring pairs", score, shards)
    answers = {
        name: answered("Finding copies", alone, name, partitions, partial(_over_groups, expression))
        for name, expression in grouped.items()
    }

    def complete(shard: Shard) -> pl.DataFrame:
        scores = pl.read_ipc(alone.file(shard.number, ALONE).read_bytes())
        return scores.with_columns(
            **{n: each.of(shard.number)["score"] for n, each in answers.items()}
        )

    write_shards("Writing scores", complete, shards, path)


def _with_sample(shards: Sequence[Shard], context: Context) -> Context:
    """Return the context with a sample to learn from, which has no pair that is unusable."""
    sample = draw_sample(shards, context.settings.sample_pairs, context.seed, NEIGHBOURS)
    leaks = Leaks(context.held_out)
    sample, trusted = (
        pairs.filter(HAS_BOTH_SIDES, ~leaks.among(pairs))
        for pairs in (sample.filter(~context.shifted), context.trusted)
    )
    return replace(context, sample=sample, trusted=trusted)


def _over_groups(expression: pl.Expr, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(score=expression.over("key").cast(pl.UInt32))
