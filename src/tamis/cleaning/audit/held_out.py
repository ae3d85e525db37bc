"""What a valid or test set must be like. No param changes it, so every filter is judged alike."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from tamis.cleaning.audit.shifts import UNRELATED_OFFSETS, WINDOW, Outlines, outline
from tamis.cleaning.identifiers import foreign_languages, language_name
from tamis.cleaning.lexicon import Floats
from tamis.cleaning.meaning.evidence import described
from tamis.cleaning.meaning.scorer import MeaningScorer, learn_meaning
from tamis.cleaning.measure import Context
from tamis.cleaning.rules import all_rules
from tamis.cleaning.scores import Scorer
from tamis.cleaning.settings import ScoreSettings
from tamis.common.parallel import map_in_order
from tamis.corpus.shards import read_sample
from tamis.corpus.tables import HAS_BOTH_SIDES
from tamis.text.keys import sentence_key, template_key
from tamis.text.languages import Languages

SCORING = ScoreSettings(
    meaning="lexicon",
    encoder="",
    encoder_pairs="all",
    trusted=None,
    min_pairs=200,
    sample_pairs=20_000,
    max_links=6_000_000,
    fluency=True,
    ngram_order=2,
    in_domain=None,
    in_domain_side="src",
)
# A check that fails more of a corpus than this does not suit it, as with a language's other script.
MAX_FAILED_SHARE = 0.8
SCORED_AT_ONCE = 5000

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


def _context(sample: pl.DataFrame, languages: Languages) -> Context:
    return Context(languages, SCORING, seed=0, sample=sample, tell=lambda _: None)


def is_sound(pairs: pl.DataFrame, languages: Languages) -> pl.Series:
    """Whether each pair of a corpus's sample may be drawn for a held-out set."""
    is_copy = pairs.select(sentence_key("src") == sentence_key("tgt")).to_series()
    if is_copy.all():
        return ~is_copy
    rules = [rule for rule in all_rules() if rule.held_out is not None]
    scorer = Scorer(dict.fromkeys(rule.measure for rule in rules), _context(pairs, languages))
    scores = pl.concat(map_in_order(scorer.score, pairs.iter_slices(SCORED_AT_ONCE)))
    failed = (column for rule in rules for column in scores.select(rule.breaches(rule.held_out)))
    suitable = [column for column in failed if column.sum() <= MAX_FAILED_SHARE * pairs.height]
    return pl.Series(~np.any([is_copy, *suitable], axis=0))


class HeldOutAudit:
    """Judges the sets that a user brings by what the training set's own pairs are like."""

    def __init__(self, train: Path, languages: Languages) -> None:
        self._train, self._languages = train, languages

    def faults(self, pairs: pl.DataFrame) -> Iterator[str]:
        is_large = pl.len().over("origin") >= MIN_PAIRS_APART
        pairs = pairs.filter(HAS_BOTH_SIDES)
        for part in pairs.with_columns(part=pl.when(is_large).then("origin")).partition_by("part"):
            yield from list(self._foreign(part)) or self._disordered(part)

    @cached_property
    def _sample(self) -> pl.DataFrame:
        sample = read_sample(self._train, SCORING.sample_pairs, seed=0).filter(HAS_BOTH_SIDES)
        return sample.sample(fraction=1.0, shuffle=True, seed=0)

    def _foreign(self, pairs: pl.DataFrame) -> Iterator[str]:
        for side, role in (("src", "sources"), ("tgt", "references")):
            code = getattr(self._languages, side)
            found = foreign_languages(pairs[side], code)
            for language, count in Counter(filter(None, found)).most_common(1):
                if count < max(MIN_FOREIGN_SENTENCES, MAX_FOREIGN_SHARE * len(found)):
                    continue
                usual = foreign_languages(self._sample[side].head(IDENTIFIED_PAIRS), code)
                if (
                    count / len(found) - usual.count(language) / max(1, len(usual))
                    > MAX_FOREIGN_SHARE
                ):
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
        windows = windows[_wins(self._fits(pairs, None))[windows].mean(1) < MIN_WINS_BY_OUTLINE]
        if not len(windows) or self._sample.height < MIN_ORDERED_PAIRS:
            return
        fits = self._fits(pairs, self._meaning)
        usual = self._fits(self._sample.head(IDENTIFIED_PAIRS), self._meaning)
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

    def _fits(self, pairs: pl.DataFrame, meaning: MeaningScorer | None) -> Floats:
        """[references, pairs]: about the log-odds of each source with its own, then with others."""
        outlines, rows = (
            Outlines(pairs.select(*outline("src"), *outline("tgt"))),
            np.arange(len(pairs)),
        )
        pairs, fits = pairs.with_columns(src_template=template_key("src")), []
        for offset in (0, *UNRELATED_OFFSETS):
            partners = (rows + offset) % pairs.height
            fits.append(-outlines.misfit(rows, partners))
            if meaning:
                joined = described(pairs.with_columns(pairs["tgt"][partners]), self._languages)
                fits[-1] += meaning.log_odds(joined).clip(-8, 8)
        return np.array(fits)

    @cached_property
    def _meaning(self) -> MeaningScorer | None:
        return learn_meaning(_context(self._sample, self._languages))


def _wins(fits: Floats) -> Floats:
    return (1 + np.sign(fits[0] - fits[1:])).mean(0) / 2
