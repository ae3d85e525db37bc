"""What a valid or test set must be like. No param changes it, so every filter is judged alike."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from tamis.cleaning.identification import foreign_languages, language_name
from tamis.cleaning.lexicon import Floats
from tamis.cleaning.meaning import MeaningScorer, learn_meaning
from tamis.cleaning.scores import Scorer
from tamis.cleaning.settings import ScoreSettings
from tamis.cleaning.shifts import UNRELATED_OFFSETS, WINDOW, Outlines, outline
from tamis.corpus.matching import sentence_key, template_key
from tamis.corpus.settings import Languages
from tamis.corpus.tables import read_sample

SCORING = ScoreSettings(
    meaning="lexicon",
    encoder="",
    min_pairs=200,
    sample_pairs=20_000,
    max_links=6_000_000,
    fluency=True,
    ngram_order=2,
    in_domain=None,
    in_domain_side="src",
)
FAULTS = (
    pl.col("number_mismatch") > 0.5,
    pl.col("placeholder_mismatch") > 0,
    pl.col("mojibake") > 0,
    pl.col("copied_share") > 0.8,
    (pl.col("length_ratio") / pl.col("length_ratio").median()).log().abs() > np.log(1.7),
    pl.col("src_script_share", "tgt_script_share") < 0.5,
    pl.col("src_other_language", "tgt_other_language") > 0.9,
    pl.col("src_fluency", "tgt_fluency") < 0.05,
    pl.col("meaning") < 0.2,
)
# A check that fails more of a corpus than this does not suit it, as with a language's other script.
MAX_FAILED_SHARE = 0.8

IDENTIFIED_PAIRS = 2000
MIN_FOREIGN_SENTENCES = 5
MAX_FOREIGN_SHARE = 0.3  # over that of the training set, in which the same mistakes are made
MIN_ORDERED_PAIRS = 12
# How often a source fits its own reference better than another. By chance it is a half.
MAX_WINS_BY_CHANCE = 0.68
MIN_WINS_BY_OUTLINE = 0.75
MIN_WINS_IN_TRAIN = 0.62
# Smaller files are examined together.
MIN_PAIRS_APART = 100


def is_sound(pairs: pl.DataFrame, languages: Languages) -> pl.Series:
    """Whether each pair of a corpus's sample may be drawn for a held-out set."""
    is_copy = pairs.select(sentence_key("src") == sentence_key("tgt")).to_series()
    if is_copy.all():
        return ~is_copy
    scores = Scorer.learn(pairs, languages, SCORING, seed=0, tell=lambda _: None).score(pairs)
    failed = (column.fill_null(False) for fault in FAULTS for column in scores.select(fault))
    suitable = [column for column in failed if column.sum() <= MAX_FAILED_SHARE * pairs.height]
    return pl.Series(~np.any([is_copy, *suitable], axis=0))


class HeldOutAudit:
    """Judges the sets that a user brings by what the training set's own pairs are like."""

    def __init__(self, train: Path, languages: Languages) -> None:
        self._train, self._languages = train, languages

    def faults(self, pairs: pl.DataFrame) -> Iterator[str]:
        is_large = pl.len().over("origin") >= MIN_PAIRS_APART
        pairs = pairs.filter(pl.col("src") != "", pl.col("tgt") != "")
        for part in pairs.with_columns(part=pl.when(is_large).then("origin")).partition_by("part"):
            yield from list(self._foreign(part)) or self._disordered(part)

    @cached_property
    def _sample(self) -> pl.DataFrame:
        return read_sample(self._train, SCORING.sample_pairs, seed=0).sample(
            fraction=1.0, shuffle=True, seed=0
        )

    def _foreign(self, pairs: pl.DataFrame) -> Iterator[str]:
        for side, role in (("src", "sources"), ("tgt", "references")):
            code = getattr(self._languages, side)
            found = foreign_languages(pairs[side], code)
            for language, count in Counter(filter(None, found)).most_common(1):
                if count < max(MIN_FOREIGN_SENTENCES, MAX_FOREIGN_SHARE * len(found)):
                    continue
                usual = foreign_languages(self._sample[side].head(IDENTIFIED_PAIRS), code)
                if count / len(found) - usual.count(language) / len(usual) > MAX_FOREIGN_SHARE:
                    origin, line = pairs.select("origin", "line").row(found.index(language))
                    yield (
                        f"{origin}, from line {line}: {count / len(found):.0%} of the {role} are "
                        f"in {language_name(language)}, not in {language_name(code)}"
                    )

    def _disordered(self, pairs: pl.DataFrame) -> Iterator[str]:
        if pairs.height < MIN_ORDERED_PAIRS:
            return
        size = min(WINDOW, pairs.height)
        starts = np.minimum(np.arange(0, pairs.height, size), pairs.height - size)
        windows = starts[:, None] + np.arange(size)
        # Outlines clear most sets, and then no lexicon is needed.
        windows = windows[_wins(_fits(pairs, None))[windows].mean(1) < MIN_WINS_BY_OUTLINE]
        if not len(windows) or self._sample.height < MIN_ORDERED_PAIRS:
            return
        fits, usual = (
            _fits(own, self._meaning) for own in (pairs, self._sample.head(IDENTIFIED_PAIRS))
        )
        if _wins(usual).mean() < MIN_WINS_IN_TRAIN:
            return  # nothing tells a translation in these languages
        # Where all lines are alike, none wins either. But then all fit well.
        fits_badly = fits[0, windows].mean(1) < (usual[0].mean() + usual[1:].mean()) / 2
        windows = windows[fits_badly & (_wins(fits)[windows].mean(1) < MAX_WINS_BY_CHANCE)]
        if len(windows):
            origin, line = pairs.select("origin", "line").row(int(windows[0, 0]))
            yield (
                f"{origin}, from about line {line}: {len(np.unique(windows)):,} references fit "
                "their sources no better than other lines do, as if they were in another order"
            )

    @cached_property
    def _meaning(self) -> MeaningScorer | None:
        return learn_meaning(self._sample, SCORING, seed=0, tell=lambda _: None)


def _fits(pairs: pl.DataFrame, meaning: MeaningScorer | None) -> Floats:
    """[references, pairs]: about the log-odds of each source with its own, then with others."""
    outlines, rows = Outlines(pairs.select(*outline("src"), *outline("tgt"))), np.arange(len(pairs))
    pairs, fits = pairs.with_columns(src_template=template_key("src")), []
    for offset in (0, *UNRELATED_OFFSETS):
        partners = (rows + offset) % pairs.height
        fits.append(-outlines.misfit(rows, partners))
        if meaning:
            fits[-1] += meaning.log_odds(pairs.with_columns(pairs["tgt"][partners])).clip(-8, 8)
    return np.array(fits)


def _wins(fits: Floats) -> Floats:
    return (1 + np.sign(fits[0] - fits[1:])).mean(0) / 2
