"""Measure every training pair once, so that trying another filter only compares numbers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tamis.cleaning import surface
from tamis.cleaning.basics import basic_scores
from tamis.cleaning.identification import is_identifiable, other_language
from tamis.cleaning.meaning import MeaningScorer, learn_meaning
from tamis.cleaning.scripts import letters_of
from tamis.cleaning.settings import ScoreSettings
from tamis.cleaning.word_models import WordScores
from tamis.corpus import tables
from tamis.corpus.matching import is_among, sentence_key, template_key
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
    leak: pl.Expr
    shifted: pl.Expr
    apart: list[str]

    def score(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The scores that a pair has on its own, and hashes for those that need the corpus."""
        unknown = pl.lit(None, pl.Float32)
        pairs = pairs.with_columns(
            *(sentence_key(side).alias(f"{side}_key") for side in SIDES),
            *(template_key(side).alias(f"{side}_template") for side in SIDES),
            **basic_scores(pairs, self.letters),
        )
        pairs = pairs.with_columns(
            number_mismatch=surface.number_mismatch(pairs),
            placeholder_mismatch=surface.placeholder_mismatch(pairs),
            group=pl.when(pl.col("origin").is_in(self.apart)).then("origin"),
        )
        # A pair with wrong numbers must not be the one that stands for its template.
        has_template = (
            (pl.col("src_words") >= MIN_WORDS_OF_A_TEMPLATE)
            & (pl.col("src_template") != "")
            & pl.all_horizontal(pl.col("^.*_mismatch$") == 0)
        )
        templates, keys = (
            pl.struct(f"src_{n}", f"tgt_{n}", "group").hash() for n in ("template", "key")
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
            leak=self.leak,
            shifted=self.shifted,
            tgt_hash=pl.col("tgt").hash(),
            pair_hash=pl.struct(*SIDES, "group").hash(),
            near_hash=pl.when(has_template).then(templates).otherwise(keys),
        )


def score_table(
    batches: Callable[[], Iterable[pl.DataFrame]],
    total: int,
    held_out: pl.DataFrame,
    shifted: pl.Expr,
    languages: Languages,
    settings: ScoreSettings,
    seed: int,
    path: Path,
    apart: Iterable[str] = (),
    in_domain: pl.Series | None = None,
) -> None:
    """Write one row of scores for each of the `total` pairs in `batches`, in their order.

    The pairs of an origin in `apart` are copies only of each other, and not of other origins'.
    """
    codes = {"src": languages.src, "tgt": languages.tgt}
    letters = {side: letters_of(code) for side, code in codes.items()}
    identifiable = {side: code if is_identifiable(code) else None for side, code in codes.items()}
    for rule, known in (("script", letters), ("language", identifiable)):
        for side in SIDES:
            if not known[side]:
                say(f"The {rule} rule does not know the language '{codes[side]}', and skips it.")
    rows = tables.sample_rows(total, settings.sample_pairs, seed)
    sample = pl.concat(tables.take_rows(batches(), rows)).filter(~shifted)
    meaning = learn_meaning(sample, settings, seed)
    word_scores = WordScores.learn(sample, in_domain, settings, seed)
    del sample
    leak = is_among(held_out, pl.col("src_key", "tgt_key"))
    scorer = Scorer(identifiable, letters, meaning, word_scores, leak, shifted, sorted(apart))

    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        alone = Path(scratch) / "alone.parquet"
        with tables.TableWriter(alone) as writer, Progress("Scoring pairs", total) as progress:
            for scores in map_in_order(scorer.score, batches()):
                writer.write(scores)
                progress.advance(scores.height)
        tables.write_table(path, _compared_with_corpus(alone))


def _compared_with_corpus(alone: Path) -> Iterator[pl.DataFrame]:
    def column(name: str) -> np.ndarray:
        return np.concatenate(
            [batch[name].to_numpy() for batch in tables.read_batches(alone, [name])]
        )

    copy_number = _running_counts(column("pair_hash"))
    is_first = copy_number == 1
    # Exact copies have a rule of their own, and are not counted again as near ones.
    near_copy_number = np.ones_like(copy_number)
    near_copy_number[is_first] = _running_counts(column("near_hash")[is_first])
    targets, sources = np.unique(column("tgt_hash")[is_first], return_counts=True)
    sources = sources.astype(np.uint32)
    usual_ratio = float(np.median(column("length_ratio")[is_first]))
    start = 0
    for scores in tables.read_batches(alone):
        rows = slice(start, start + scores.height)
        start += scores.height
        yield scores.drop("^.*_hash$").with_columns(
            length_ratio=pl.col("length_ratio") / usual_ratio,
            copy_number=copy_number[rows],
            near_copy_number=near_copy_number[rows],
            sources_per_target=sources[np.searchsorted(targets, scores["tgt_hash"].to_numpy())],
        )


def _running_counts(hashes: np.ndarray) -> np.ndarray:
    """1 where a hash first occurs, 2 where it occurs again, and so on."""
    order = np.argsort(hashes, kind="stable")
    in_order = hashes[order]
    places = np.arange(len(hashes), dtype=np.uint32)
    firsts = np.where(np.append(True, in_order[1:] != in_order[:-1]), places, 0)
    counts = np.empty_like(places)
    counts[order] = places - np.maximum.accumulate(firsts) + 1
    return counts
