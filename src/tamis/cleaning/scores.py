"""Measure every training pair once, so that trying another filter only compares numbers."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import polars as pl

from tamis.cleaning import surface
from tamis.cleaning.basics import basic_scores
from tamis.cleaning.copies import first_rows
from tamis.cleaning.identification import is_identifiable, other_language
from tamis.cleaning.meaning import MeaningScorer, learn_meaning
from tamis.cleaning.scripts import letters_of
from tamis.cleaning.settings import ScoreSettings
from tamis.cleaning.word_models import WordScores
from tamis.corpus import tables
from tamis.corpus.matching import leaks_from, sentence_key, template_key
from tamis.corpus.settings import Languages
from tamis.parallel import map_in_order
from tamis.progress import Progress, say

SIDES = ("src", "tgt")
# In a shorter string a number is much of the meaning: "Button 1" is no copy of "Button 2".
MIN_WORDS_OF_A_TEMPLATE = 5


@dataclass(frozen=True)
class Scorer:
    languages: dict[str, str | None]  # by side, where they can be identified
    letters: dict[str, str | None]  # by side, where they are known
    meaning: MeaningScorer | None
    word_scores: WordScores

    @classmethod
    def learn(
        cls,
        sample: pl.DataFrame,
        languages: Languages,
        settings: ScoreSettings,
        seed: int,
        in_domain: pl.Series | None = None,
        tell: Callable[[str], object] = say,
    ) -> Self:
        """`tell` hears of each rule that has no score."""
        codes = {"src": languages.src, "tgt": languages.tgt}
        letters = {side: letters_of(code) for side, code in codes.items()}
        identifiable = {s: code if is_identifiable(code) else None for s, code in codes.items()}
        for rule, known in (("script", letters), ("language", identifiable)):
            for code in (codes[side] for side in SIDES if not known[side]):
                tell(f"The {rule} rule does not know the language '{code}', and skips it.")
        meaning = learn_meaning(sample, settings, seed, tell)
        return cls(
            identifiable,
            letters,
            meaning,
            WordScores.learn(sample, in_domain, settings, seed, tell),
        )

    def score(self, pairs: pl.DataFrame, /, **more: pl.Expr) -> pl.DataFrame:
        """The scores that a pair has on its own. `more` may use each side's key and template."""
        unknown = pl.lit(None, pl.Float32)
        pairs = pairs.with_columns(
            *(sentence_key(side).alias(f"{side}_key") for side in SIDES),
            *(template_key(side).alias(f"{side}_template") for side in SIDES),
            **basic_scores(pairs, self.letters),
        )
        pairs = pairs.with_columns(
            number_mismatch=surface.number_mismatch(pairs),
            placeholder_mismatch=surface.placeholder_mismatch(pairs),
        )
        return pairs.select(
            "^(src|tgt)_(words|script_share)$",
            "length_ratio",
            "^.*_mismatch$",
            "^(score|noise)$",
            **{
                f"{side}_other_language": other_language(pairs[side], code) if code else unknown
                for side, code in self.languages.items()
            },
            src_bytes=pl.col("src").str.len_bytes(),
            tgt_bytes=pl.col("tgt").str.len_bytes(),
            copied_share=surface.copied_share(pairs),
            markup_share=surface.markup_share(pairs),
            mojibake=surface.mojibake(pairs),
            meaning=self.meaning.score(pairs) if self.meaning else unknown,
            **self.word_scores.of(pairs),
            **more,
        )


def _hashes(apart: Mapping[str, str]) -> dict[str, pl.Expr]:
    """What the scores that need the whole corpus go by."""
    corpus = pl.col("origin").replace_strict(apart, default=None, return_dtype=pl.String)
    has_template = (pl.col("src_words") >= MIN_WORDS_OF_A_TEMPLATE) & (pl.col("src_template") != "")
    templates, keys = (
        pl.struct(f"src_{n}", f"tgt_{n}", corpus).hash() for n in ("template", "key")
    )
    return {
        "tgt_hash": pl.col("tgt").hash(),
        "pair_hash": pl.struct(*SIDES, corpus).hash(),
        "near_hash": pl.when(has_template).then(templates).otherwise(keys),
    }


def score_table(
    batches: Callable[[], Iterable[pl.DataFrame]],
    total: int,
    held_out: pl.DataFrame,
    shifted: pl.Expr,
    languages: Languages,
    settings: ScoreSettings,
    seed: int,
    path: Path,
    apart: Mapping[str, str] | None = None,
    in_domain: pl.Series | None = None,
) -> None:
    """Write one row of scores for each of the `total` pairs in `batches`, in their order.

    `apart` has the corpus of each origin whose pairs are copies only of that corpus's.
    """
    rows = tables.sample_rows(total, settings.sample_pairs, seed)
    sample = pl.concat(tables.take_rows(batches(), rows)).filter(~shifted)
    scorer = Scorer.learn(sample, languages, settings, seed, in_domain)
    del sample
    leak = leaks_from(held_out, pl.col("src_key", "tgt_key"))
    score = partial(scorer.score, leak=leak, shifted=shifted, **_hashes(apart or {}))

    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        alone = Path(scratch) / "alone.parquet"
        with tables.TableWriter(alone) as writer, Progress("Scoring pairs", total) as progress:
            for scores in map_in_order(score, batches()):
                writer.write(scores)
                progress.advance(scores.height)
        tables.write_table(path, _compared_with_corpus(alone))


def _compared_with_corpus(alone: Path) -> Iterator[pl.DataFrame]:
    def column(name: str) -> np.ndarray:
        return np.concatenate(
            [batch[name].to_numpy() for batch in tables.read_batches(alone, [name])]
        )

    first_copy, first_near_copy = (first_rows(column(f"{n}_hash")) for n in ("pair", "near"))
    is_first = first_copy == np.arange(len(first_copy))
    targets, sources = np.unique(column("tgt_hash")[is_first], return_counts=True)
    sources = sources.astype(np.uint32)
    usual_ratio = float(np.median(column("length_ratio")[is_first]))
    start = 0
    for scores in tables.read_batches(alone):
        rows = slice(start, start + scores.height)
        start += scores.height
        yield scores.drop("^.*_hash$").with_columns(
            length_ratio=pl.col("length_ratio") / usual_ratio,
            first_copy=first_copy[rows],
            first_near_copy=first_near_copy[rows],
            sources_per_target=sources[np.searchsorted(targets, scores["tgt_hash"].to_numpy())],
        )
