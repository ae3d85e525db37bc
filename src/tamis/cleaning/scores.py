"""Measure every training pair once, so that trying another filter only compares numbers."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tamis.cleaning import measures as built_in
from tamis.cleaning.measure import SIDES, Context, Measure, Rule
from tamis.cleaning.measures.copies import COPY, first_rows
from tamis.cleaning.measures.lengths import words
from tamis.common.discovery import defined_in
from tamis.common.parallel import map_in_order, release_freed_memory
from tamis.common.progress import Progress
from tamis.corpus import tables
from tamis.corpus.matching import sentence_key, template_key

# The user's own score is no measure, but the filter reads it from the same table.
PASSED_ON = "^score$"


def built_in_measures() -> list[Measure]:
    of_rules = (rule.measure for rule in defined_in(built_in, Rule))
    return list(dict.fromkeys([*of_rules, *defined_in(built_in, Measure)]))


class Scorer:
    def __init__(self, measures: Iterable[Measure], context: Context) -> None:
        self._measures = list(dict.fromkeys([COPY, *measures]))
        self._learned = {
            column: (measure, measure.learn(replace(context, side=side)))
            for measure in self._measures
            for side, column in measure.columns.items()
        }

    def score(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The numbers that a pair has on its own."""
        helpers = {"key": sentence_key, "template": template_key, "words": words}
        named = (of(side).alias(f"{side}_{name}") for name, of in helpers.items() for side in SIDES)
        pairs = pairs.with_columns(named)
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


def score_table(
    batches: Callable[[], Iterable[pl.DataFrame]],
    total: int,
    measures: Iterable[Measure],
    context: Context,
    path: Path,
) -> None:
    """Write a row of scores for each of the `total` pairs. The context's sample is drawn here."""
    rows = tables.sample_rows(total, context.settings.sample_pairs, context.seed)
    sample = pl.concat(tables.take_rows(batches(), rows)).filter(~context.shifted)
    scorer = Scorer(measures, replace(context, sample=sample))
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
