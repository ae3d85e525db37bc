"""Check the pairs of a valid or test set, whether Tamis draws them or the user brings them.

No param changes these checks, so every filter is judged on the same sets.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from tamis.cleaning.audit.shifts import UNRELATED_OFFSETS, WINDOW, Outlines, outline
from tamis.cleaning.identifiers import foreign_languages, language_name
from tamis.cleaning.lexicon import Floats
from tamis.cleaning.meaning.evidence import with_evidence_columns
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

# These fixed settings stand in for the `score` section of params.yaml.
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
# A rule that fails more than this share of a corpus is ignored, since it does not suit the corpus.
# For example, the corpus may be in its language's second script.
MAX_FAILED_SHARE = 0.8
SCORED_AT_ONCE = 5000

# This many training pairs show what is usual for the corpus.
COMPARED_PAIRS = 2000
# A side is foreign if at least this many of its sentences are in one other language,
MIN_FOREIGN_SENTENCES = 5
# and if their share exceeds that language's share of the training set by this much. The comparison
# allows for the identifiers' mistakes, which are the same in both sets.
MAX_FOREIGN_SHARE = 0.3
# The order of the lines is checked only in a file with at least this many pairs.
MIN_ORDERED_PAIRS = 12
# A source *wins* if it fits its own reference better than another pair's. By chance, half of the
# sources win. A window of pairs with a lower share of wins than this may be out of order.
MAX_WINS_BY_CHANCE = 0.68
# A window is taken to be in order if it has this share of wins by the outlines (lengths and
# punctuation) alone.
MIN_WINS_BY_OUTLINE = 0.75
# If even the training pairs win less often than this, the check says nothing.
MIN_WINS_IN_TRAIN = 0.62
# The meaning score adds at most this many log-odds to one pair's fit, in either direction.
MAX_MEANING_ODDS = 8
# The files with fewer pairs than this are examined together, as if they were one file.
MIN_PAIRS_APART = 100


def _context(sample: pl.DataFrame, languages: Languages) -> Context:
    """Return a context in which measures learn from `sample` silently, with the fixed settings."""
    return Context(languages, SCORING, seed=0, sample=sample, tell=lambda _: None)


def is_sound(pairs: pl.DataFrame, languages: Languages) -> pl.Series:
    """Say of each pair in a sample of the corpus whether it may be drawn for a held-out set.

    Its target must differ from its source, and it must be within each rule's `held_out` limit.
    """
    is_copy = pairs.select(sentence_key("src") == sentence_key("tgt")).to_series()
    if is_copy.all():
        return ~is_copy
    rules = [rule for rule in all_rules() if rule.held_out is not None]
    scorer = Scorer(dict.fromkeys(rule.measure for rule in rules), _context(pairs, languages))
    scores = pl.concat(map_in_order(scorer.score, pairs.iter_slices(SCORED_AT_ONCE)))
    failures = [is_copy]
    for rule in rules:
        for has_failed in scores.select(rule.breaches(rule.held_out)).iter_columns():
            if has_failed.sum() <= MAX_FAILED_SHARE * pairs.height:
                failures.append(has_failed)
    return pl.Series(~np.any(failures, axis=0))


class HeldOutAudit:
    """This audit checks the held-out sets that a user brings against the training set's pairs."""

    def __init__(self, train: Path, languages: Languages) -> None:
        self._train = train
        self._languages = languages

    def faults(self, pairs: pl.DataFrame) -> Iterator[str]:
        """Yield a message for each file of a set that is in a wrong language or out of order."""
        is_large = pl.len().over("origin") >= MIN_PAIRS_APART
        pairs = pairs.filter(HAS_BOTH_SIDES).with_columns(part=pl.when(is_large).then("origin"))
        for part in pairs.partition_by("part"):
            if language_faults := list(self._language_faults(part)):
                yield from language_faults
            else:
                yield from self._order_faults(part)

    @cached_property
    def _sample(self) -> pl.DataFrame:
        """Return a shuffled sample of the training pairs."""
        sample = read_sample(self._train, SCORING.sample_pairs, seed=0).filter(HAS_BOTH_SIDES)
        return sample.sample(fraction=1.0, shuffle=True, seed=0)

    @cached_property
    def _meaning(self) -> MeaningScorer | None:
        """Return a meaning scorer learned from the training sample, or None if that fails."""
        return learn_meaning(_context(self._sample, self._languages))

    def _language_faults(self, pairs: pl.DataFrame) -> Iterator[str]:
        """Yield a message for each side with a far higher foreign share than the training set."""
        for side, role in (("src", "sources"), ("tgt", "references")):
            code = getattr(self._languages, side)
            languages = foreign_languages(pairs[side], code)
            counts = Counter(language for language in languages if language)
            if not counts:
                continue
            [(language, count)] = counts.most_common(1)
            if count < max(MIN_FOREIGN_SENTENCES, MAX_FOREIGN_SHARE * len(languages)):
                continue
            share = count / len(languages)
            in_train = foreign_languages(self._sample[side].head(COMPARED_PAIRS), code)
            share_in_train = in_train.count(language) / max(1, len(in_train))
            if share - share_in_train > MAX_FOREIGN_SHARE:
                origin, line = pairs.select("origin", "line").row(languages.index(language))
                yield (
                    f"{origin}, from line {line}: {share:.0%} of the {role} are "
                    f"in {language_name(language)}, not in {language_name(code)}"
                )

    def _order_faults(self, pairs: pl.DataFrame) -> Iterator[str]:
        """Yield a message if a window's references fit their sources no better than others do."""
        if pairs.height < MIN_ORDERED_PAIRS:
            return
        size = min(WINDOW, pairs.height)
        starts = np.minimum(np.arange(0, pairs.height, size), pairs.height - size)
        windows = starts[:, None] + np.arange(size)  # [windows, size], of rows

        # Most sets pass on their outlines (lengths and punctuation) alone, and then no lexicon
        # needs to be learned.
        wins_by_outline = _wins(self._fits(pairs, None))[windows].mean(1)
        windows = windows[wins_by_outline < MIN_WINS_BY_OUTLINE]
        if not len(windows) or self._sample.height < MIN_ORDERED_PAIRS:
            return

        fits = self._fits(pairs, self._meaning)
        train_fits = self._fits(self._sample.head(COMPARED_PAIRS), self._meaning)
        if _wins(train_fits).mean() < MIN_WINS_IN_TRAIN:
            return
        # If all lines are alike, no source fits its own reference best either, but every source
        # fits it well. So a window is reported only if it also fits badly.
        halfway_to_unrelated = (train_fits[0].mean() + train_fits[1:].mean()) / 2
        fits_badly = fits[0, windows].mean(1) < halfway_to_unrelated
        wins_by_chance = _wins(fits)[windows].mean(1) < MAX_WINS_BY_CHANCE
        windows = windows[fits_badly & wins_by_chance]
        if len(windows):
            origin, line = pairs.select("origin", "line").row(int(windows[0, 0]))
            yield (
                f"{origin}, from about line {line}: {len(np.unique(windows)):,} references fit "
                "their sources no better than other lines do, as if they were in another order"
            )

    def _fits(self, pairs: pl.DataFrame, meaning: MeaningScorer | None) -> Floats:
        """Return how well each source fits several references, roughly in log-odds.

        The shape is [references, pairs]. Row 0 is for each source's own reference, and the other
        rows are for other pairs' references. Without `meaning`, only the outlines (lengths and
        punctuation) are compared.
        """
        outlines = Outlines(pairs.select(*outline("src"), *outline("tgt")))
        rows = np.arange(pairs.height)
        pairs = pairs.with_columns(src_template=template_key("src"))
        fits = []
        for offset in (0, *UNRELATED_OFFSETS):
            partners = (rows + offset) % pairs.height
            fit = -outlines.misfit(rows, partners)
            if meaning:
                joined = with_evidence_columns(
                    pairs.with_columns(pairs["tgt"][partners]), self._languages
                )
                fit += meaning.log_odds(joined).clip(-MAX_MEANING_ODDS, MAX_MEANING_ODDS)
            fits.append(fit)
        return np.array(fits)


def _wins(fits: Floats) -> Floats:
    """Return, for each source, the share of other references that fit it worse than its own.

    `fits` is as `HeldOutAudit._fits` returns it. A tie counts as a half.
    """
    return (1 + np.sign(fits[0] - fits[1:])).mean(0) / 2
