"""Measure every training pair once, so that trying another filter only compares numbers."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from tamis.cleaning import measures as built_in
from tamis.cleaning.leaks import Leaks
from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.measures.copies import COPY, first_rows
from tamis.cleaning.shared_columns import with_columns_of_sides, with_shared_columns
from tamis.common.discovery import defined_in
from tamis.common.parallel import map_in_order, release_freed_memory
from tamis.common.progress import Progress
from tamis.corpus import tables

# A pair's origin and the user's own score are no measures, but the filter reads them here too.
PASSED_ON = "^(origin|score)$"
# The sample is drawn in runs, since a pair's neighbour makes a good decoy.
NEIGHBOURS = 4


def built_in_measures() -> list[Measure]:
    of_rules = (rule.measure for rule in defined_in(built_in, Rule))
    return list(dict.fromkeys([*of_rules, *defined_in(built_in, Measure)]))


class Scorer:
    def __init__(self, measures: Iterable[Measure], context: Context) -> None:
        self._measures = list(dict.fromkeys([COPY, *measures]))
        self._languages = context.languages
        columns = [(m, side, column) for m in self._measures for side, column in m.columns.items()]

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

    def over_corpus(self, column: Callable[[str], np.ndarray]) -> dict[str, np.ndarray]:
        """The columns that need all pairs. `column` gives one of `score`'s, whole."""
        firsts = first_rows(column(COPY.name))
        is_first = firsts == np.arange(len(firsts))
        return {
            name: measure.over_corpus(column(name), is_first)
            for measure in self._measures
            for name in measure.columns.values()
            if measure.over_corpus
        }


def draw_sample(batches: Iterable[pl.DataFrame], total: int, size: int, seed: int) -> pl.DataFrame:
    return pl.concat(tables.take_rows(batches, tables.sample_rows(total, size, seed, NEIGHBOURS)))


def score_table(
    batches: Callable[[], Iterable[pl.DataFrame]],
    total: int,
    measures: Iterable[Measure],
    context: Context,
    path: Path,
) -> None:
    """Write a row of scores for each of the `total` pairs. The context's sample is drawn here."""
    sample = draw_sample(batches(), total, context.settings.sample_pairs, context.seed)
    leaks = Leaks(context.held_out)
    sample, trusted = (
        pairs.filter(~leaks.among(with_columns_of_sides(pairs, "key")))
        for pairs in (sample.filter(~context.shifted), context.trusted)
    )
    scorer = Scorer(measures, replace(context, sample=sample, trusted=trusted))
    del sample, trusted
    release_freed_memory()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        alone = Path(scratch) / "alone.parquet"
        with tables.TableWriter(alone) as writer, Progress("Scoring pairs", total) as progress:
            for scores in map_in_order(scorer.score, batches()):
                writer.write(scores)
                progress.advance(scores.height)
        whole = scorer.over_corpus(lambda name: tables.read_column(alone, name).to_numpy())
        with tables.TableWriter(path) as writer:
            start = 0
            for scores in tables.read_batches(alone):
                part = slice(start, start := start + scores.height)
                writer.write(scores.with_columns(pl.Series(n, v[part]) for n, v in whole.items()))
