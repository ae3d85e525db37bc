"""Learn the meaning score from a sample of the corpus, and from trusted pairs if there are any."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit, logit

from tamis.cleaning.lexicon import Floats, Ints, Lexicon, count_links
from tamis.cleaning.meaning.calibration import LOWEST_ODDS, Calibration, calibrate
from tamis.cleaning.meaning.decoys import make_decoys
from tamis.cleaning.meaning.encoder import Encoder
from tamis.cleaning.meaning.evidence import FOLDS, Evidence, folds_of, with_evidence_columns
from tamis.cleaning.measure import SIDES, Context
from tamis.cleaning.measures.lengths import length
from tamis.cleaning.shared_columns import prose, with_columns_of_sides
from tamis.common.parallel import in_background
from tamis.common.progress import Progress
from tamis.text.stems import bag_stems

# The lexicon's evidence is calibrated on at most this many pairs, and the encoder's on this many.
CALIBRATION_PAIRS = 6000
ENCODER_CALIBRATION_PAIRS = 400
# A small `score.sample_pairs` is meant to be quick, so calibration uses only one sampled pair in
# this many.
SAMPLED_FOR_EACH = 8
# If the corpus has fewer pairs than this and there are enough trusted pairs, only the trusted pairs
# are used for calibration. The lexicon still learns from both.
MIN_OWN_PAIRS = 200
# If at least this share of the corpus is estimated to be noise, the lexicon is fitted again without
# the noise.
RELEARN_FROM = 0.08
# That second fit leaves out the pairs whose soundness (a weight from 0 for noise to 1) is below
# this.
MIN_SOUNDNESS = 0.2
# A lexicon that was fitted to fewer pairs than this lacks many common words, so it needs stronger
# evidence to reject a pair.
FULL_LEXICON_PAIRS = 5000
# Between these two scores, the lexicon is unsure.
UNSURE = (0.01, 0.9)


@dataclass(frozen=True)
class MeaningScorer:
    """A meaning scorer judges pairs by a lexicon, and then by a sentence encoder if it has one."""

    evidence: Evidence
    calibration: Calibration
    encoder: tuple[Encoder, Calibration] | None = None
    # If this is false, the encoder reads only the pairs that the lexicon is unsure of.
    encodes_all: bool = True

    def log_odds(self, pairs: pl.DataFrame, folds: Ints | None = None) -> np.ndarray:
        """Return the logit of each pair's score.

        `pairs` needs the columns that `with_evidence_columns` adds. `folds` has each pair's
        cross-validation fold. By default the folds are computed from the column `src_template`.
        """
        if folds is None:
            folds = folds_of(pairs)
        odds = self.calibration.log_odds(self.evidence.of(pairs, folds))
        if self.encoder:
            encoder, calibration = self.encoder
            lowest, highest = UNSURE
            is_unsure = (odds > logit(lowest)) & (odds < logit(highest))
            rows = np.flatnonzero(self.encodes_all | is_unsure)
            odds[rows] = calibration.log_odds(_with_cosines(odds[rows], encoder, pairs[rows]))
        return odds

    def score(self, pairs: pl.DataFrame) -> pl.Series:
        """Return each pair's score, from 0 (unrelated) to 1 (a sure translation)."""
        return pl.Series(expit(self.log_odds(pairs)), dtype=pl.Float32)


def _with_cosines(odds: np.ndarray, encoder: Encoder, pairs: pl.DataFrame) -> np.ndarray:
    """Return the features for the encoder's calibration, as [pairs, 3].

    They are a zero in place of the bonus for short pairs, the lexicon's log-odds, and the cosine of
    the pair's two embeddings.
    """
    # The cosines are scaled up, since calibration expects weights near 1.
    return np.column_stack([np.zeros_like(odds), odds, 10 * encoder.cosines(pairs)])


def learn_meaning(context: Context) -> MeaningScorer | None:
    """Learn a meaning scorer. If the data is too small or noisy, say so and return None."""
    teachers = _teachers(context)
    if teachers.height < context.settings.min_pairs:
        context.tell(
            "The meaning rule is skipped: the corpus has too few different pairs. "
            "Name clean ones to learn from in score.trusted (--trusted)."
        )
        return None
    scorer = _learn_with_lexicon(teachers, context)
    is_telling = scorer.calibration.is_telling
    if context.settings.meaning == "encoder":
        encoder = Encoder(context.settings.encoder, context.device)
        calibration = _calibrate_encoder(encoder, scorer, teachers, context)
        encodes_all = context.settings.encoder_pairs == "all" or not is_telling
        scorer = replace(scorer, encoder=(encoder, calibration), encodes_all=encodes_all)
        is_telling = calibration.is_telling
    if not is_telling:
        context.tell(
            "The meaning rule is skipped: it cannot tell this corpus's pairs from random ones. "
            "Check that the two sides are translations of each other."
        )
        return None
    return scorer


def _teachers(context: Context) -> pl.DataFrame:
    """Return the pairs to learn from, shuffled, with sampled and trusted pairs alternating.

    The columns include `id`, `fold`, `is_trusted`, and `next_tgt`, which is the target of the pair
    that came next before the shuffle.
    """
    templates = pl.col("src_template", "tgt_template")
    parts = []
    for pairs, is_trusted in ((context.sample, False), (context.trusted, True)):
        pairs = pairs.select(*SIDES, next_tgt=pl.col("tgt").shift(-1).fill_null(pl.col("tgt")))
        pairs = pairs[np.random.default_rng(context.seed).permutation(pairs.height)]
        pairs = with_columns_of_sides(pairs, "template")
        # An untranslated pair teaches nothing, nor does a side with no letters.
        is_translated = pl.col("src_template") != pl.col("tgt_template")
        pairs = pairs.filter(is_translated, pl.all_horizontal(templates != ""))
        # Sentences with the same letters (the same template) count once. Otherwise the lexicon
        # would learn repeated boilerplate by heart, and score it well even if it is wrong.
        pairs = pairs.filter(pl.all_horizontal(templates.is_first_distinct()))
        parts.append(pairs.with_columns(is_trusted=is_trusted).with_row_index("turn"))
    teachers = pl.concat(parts).sort("turn", "is_trusted").with_row_index("id")
    return teachers.select("id", *SIDES, "next_tgt", "is_trusted", fold=folds_of(teachers))


def _examples(
    teachers: pl.DataFrame, size: int, context: Context
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return up to `size` pairs to calibrate on, and decoys (wrong pairs) made from them."""
    is_trusted = teachers["is_trusted"]
    if (~is_trusted).sum() < MIN_OWN_PAIRS <= is_trusted.sum():
        teachers = teachers.filter("is_trusted")
    pairs = teachers.head(size)
    # A decoy of a trusted pair is made from trusted text only, and likewise for the corpus.
    decoys = pl.concat(
        make_decoys(part, teachers.filter(is_trusted=part["is_trusted"][0]), context.seed)
        for part in pairs.partition_by("is_trusted")
    ).cast({"fold": pl.Int32})
    languages = context.languages
    return with_evidence_columns(pairs, languages), with_evidence_columns(decoys, languages)


def _calibrate_encoder(
    encoder: Encoder, scorer: MeaningScorer, teachers: pl.DataFrame, context: Context
) -> Calibration:
    """Learn how to weigh the encoder's cosine against the log-odds of the lexicon's `scorer`."""

    def evidence_on(examples: pl.DataFrame) -> np.ndarray:
        odds = scorer.log_odds(examples, examples["fold"].to_numpy())
        return _with_cosines(odds, encoder, examples)

    pairs, decoys = _examples(teachers, ENCODER_CALIBRATION_PAIRS, context)
    return calibrate(pairs, evidence_on(pairs), decoys, evidence_on(decoys))


def _learn_with_lexicon(teachers: pl.DataFrame, context: Context) -> MeaningScorer:
    """Fit and calibrate a lexicon. If the corpus proves noisy, fit it again on the sound pairs."""
    size = min(CALIBRATION_PAIRS, context.settings.sample_pairs // SAMPLED_FOR_EACH)
    examples = in_background(_examples, teachers, max(size, MIN_OWN_PAIRS), context)

    src, tgt = (bag_stems(teachers.select(prose(side)).to_series()) for side in SIDES)
    links = np.cumsum(count_links(src, tgt))
    lexicons = _count_lexicons(links[-1], context.settings.max_links)
    affordable = max(1, int((links <= context.settings.max_links).sum()))
    teachers, src, tgt = teachers[:affordable], src[:affordable], tgt[:affordable]

    folds = teachers["fold"].to_numpy()
    log_ratios = teachers.select((length("tgt") / length("src")).log()).to_series().to_numpy()
    lowest_odds = LOWEST_ODDS - np.log(FULL_LEXICON_PAIRS / teachers.height).clip(0, 1)

    def learn(weights: Floats, noisy_share: float) -> MeaningScorer:
        rows = np.flatnonzero(weights >= MIN_SOUNDNESS)
        lexicon = Lexicon.fit(src[rows], tgt[rows], folds[rows] % lexicons, lexicons, weights[rows])
        evidence = Evidence(lexicon, float(np.exp(np.average(log_ratios, weights=weights))))
        pairs, decoys = examples.result()
        of_pairs = evidence.of(pairs, pairs["fold"].to_numpy())
        of_decoys = evidence.of(decoys, decoys["fold"].to_numpy())
        calibration = calibrate(pairs, of_pairs, decoys, of_decoys, noisy_share, lowest_odds)
        return MeaningScorer(evidence, calibration)

    with Progress("Learning a lexicon", None):
        weights = np.ones(affordable, np.float32)
        scorer = learn(weights, noisy_share=0.0)
        if scorer.calibration.noisy_share < RELEARN_FROM:
            return scorer
        is_own = ~teachers["is_trusted"].to_numpy()
        own_pairs = with_evidence_columns(teachers.filter(is_own), context.languages)
        weights[is_own] = scorer.calibration.soundness(scorer.evidence.of(own_pairs, folds[is_own]))
        if weights.max() >= MIN_SOUNDNESS:
            return learn(weights, scorer.calibration.noisy_share)
        return scorer


def _count_lexicons(links: int, max_links: int) -> int:
    """Return how many cross-validation lexicons to fit within the budget `max_links`.

    `links` is the cost of fitting all pairs once: the sum of source stems times target stems. With
    n lexicons, each pair is fitted n - 1 times, so a small corpus can afford more lexicons. The
    result is at least 2.
    """
    for count in (FOLDS, FOLDS // 2):
        if (count - 1) * links <= max_links:
            return count
    return 2
