"""Learn the meaning score from a sample of the corpus, and from trusted pairs if there are any."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit, logit

from tamis.cleaning.lexicon import Floats, Ints, Lexicon, count_links
from tamis.cleaning.meaning.calibration import LOWEST_ODDS, Calibration, calibrate
from tamis.cleaning.meaning.decoys import make_decoys
from tamis.cleaning.meaning.encoder import Encoder
from tamis.cleaning.meaning.evidence import FOLDS, Evidence, described, folds_of
from tamis.cleaning.measure import SIDES, Context
from tamis.cleaning.measures.lengths import length
from tamis.cleaning.shared_columns import with_columns_of_sides
from tamis.common.parallel import in_background
from tamis.common.progress import Progress
from tamis.text.stems import bag_stems

CALIBRATION_PAIRS, ENCODER_CALIBRATION_PAIRS = 6000, 400
# A small sample is meant to be quick, so it has fewer of those too.
SAMPLED_FOR_EACH = 8
# With fewer pairs of its own, the corpus only adds to the lexicon of the trusted ones.
MIN_OWN_PAIRS = 200
# From this share of noise on, the lexicon is learned again without it.
RELEARN_FROM = 0.08
MIN_SOUNDNESS = 0.2
# A lexicon from fewer pairs lacks many common words, so it must be surer to doubt a pair.
FULL_LEXICON_PAIRS = 5000
# Between these two scores, the lexicon is unsure.
UNSURE = (0.01, 0.9)


@dataclass(frozen=True)
class MeaningScorer:
    evidence: Evidence
    calibration: Calibration
    encoder: tuple[Encoder, Calibration] | None = None
    encodes_all: bool = True

    def log_odds(self, pairs: pl.DataFrame, folds: Ints | None = None) -> np.ndarray:
        """`pairs` is `described`. Without `folds`, it has `src_template` too."""
        evidence = self.evidence.of(pairs, folds_of(pairs) if folds is None else folds)
        odds = self.calibration.log_odds(evidence)
        if self.encoder:
            encoder, calibration = self.encoder
            rows = np.flatnonzero(
                self.encodes_all | (odds > logit(UNSURE[0])) & (odds < logit(UNSURE[1]))
            )
            odds[rows] = calibration.log_odds(_with_cosines(odds[rows], encoder, pairs[rows]))
        return odds

    def score(self, pairs: pl.DataFrame) -> pl.Series:
        return pl.Series(expit(self.log_odds(pairs)), dtype=pl.Float32)


def _with_cosines(odds: np.ndarray, encoder: Encoder, pairs: pl.DataFrame) -> np.ndarray:
    # Scaled up, since calibration expects weights near 1.
    return np.column_stack([np.zeros_like(odds), odds, 10 * encoder.cosines(pairs)])


def learn_meaning(context: Context) -> MeaningScorer | None:
    """None, with a word of why, if nothing can teach it."""
    settings, teachers = context.settings, _teachers(context)
    if teachers.height < settings.min_pairs:
        context.tell(
            "The meaning rule is skipped: the corpus has too few different pairs. "
            "Name clean ones to learn from in score.trusted (--trusted)."
        )
        return None
    scorer = _with_lexicon(teachers, context)
    is_telling = scorer.calibration.is_telling
    if settings.meaning == "encoder":
        encoder = Encoder(settings.encoder, context.device)
        pairs, decoys = _examples(teachers, ENCODER_CALIBRATION_PAIRS, context)
        of_pairs, of_decoys = (
            _with_cosines(scorer.log_odds(some, some["fold"].to_numpy()), encoder, some)
            for some in (pairs, decoys)
        )
        calibration = calibrate(pairs, of_pairs, decoys, of_decoys)
        encodes_all = settings.encoder_pairs == "all" or not is_telling
        scorer = replace(scorer, encoder=(encoder, calibration), encodes_all=encodes_all)
        is_telling = calibration.is_telling
    if not is_telling:
        context.tell(
            "The meaning rule is skipped: it cannot tell this corpus's pairs from random ones. "
            "Check that the two sides are translations of each other."
        )
    return scorer if is_telling else None


def _teachers(context: Context) -> pl.DataFrame:
    """In random order, with the corpus's own pairs and the trusted ones taking turns."""
    parts, templates = [], pl.col("src_template", "tgt_template")
    for is_trusted, pairs in enumerate((context.sample, context.trusted)):
        pairs = pairs.select(*SIDES, next_tgt=pl.col("tgt").shift(-1).fill_null(pl.col("tgt")))
        pairs = pairs[np.random.default_rng(context.seed).permutation(pairs.height)]
        # Boilerplate would vouch for itself, so each template counts once. Copies teach nothing.
        parts.append(
            with_columns_of_sides(pairs, "template")
            .filter(
                pl.col("src_template") != pl.col("tgt_template"), pl.all_horizontal(templates != "")
            )
            .filter(pl.all_horizontal(templates.is_first_distinct()))
            .with_columns(is_trusted=bool(is_trusted))
            .with_row_index("turn")
        )
    teachers = pl.concat(parts).sort("turn", "is_trusted").with_row_index("id")
    return teachers.select("id", *SIDES, "next_tgt", "is_trusted", fold=folds_of(teachers))


def _examples(
    teachers: pl.DataFrame, size: int, context: Context
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Pairs to calibrate on, and their decoys."""
    is_trusted = teachers["is_trusted"]
    if (~is_trusted).sum() < MIN_OWN_PAIRS <= is_trusted.sum():
        teachers = teachers.filter("is_trusted")
    pairs = teachers.head(size)
    decoys = pl.concat(
        make_decoys(part, teachers.filter(is_trusted=part["is_trusted"][0]), context.seed)
        for part in pairs.partition_by("is_trusted")
    ).cast({"fold": pl.Int32})
    return described(pairs, context.languages), described(decoys, context.languages)


def _with_lexicon(teachers: pl.DataFrame, context: Context) -> MeaningScorer:
    size = min(CALIBRATION_PAIRS, context.settings.sample_pairs // SAMPLED_FOR_EACH)
    examples = in_background(_examples, teachers, max(size, MIN_OWN_PAIRS), context)
    src, tgt = map(bag_stems, with_columns_of_sides(teachers, "prose").select("^.*_prose$"))
    links, most = np.cumsum(count_links(src, tgt)), context.settings.max_links
    affordable = max(1, int((links <= most).sum()))
    # Each lexicon learns from all the others' folds, so a small corpus can afford more of them.
    lexicons = next((count for count in (FOLDS, FOLDS // 2) if (count - 1) * links[-1] <= most), 2)
    teachers, src, tgt = teachers[:affordable], src[:affordable], tgt[:affordable]
    folds, is_own = teachers["fold"].to_numpy(), ~teachers["is_trusted"].to_numpy()
    ratios = teachers.select((length("tgt") / length("src")).log()).to_series().to_numpy()
    lowest_odds = LOWEST_ODDS - np.log(FULL_LEXICON_PAIRS / teachers.height).clip(0, 1)

    def learn(weights: Floats, noisy_share: float = 0.0) -> MeaningScorer:
        rows = np.flatnonzero(weights >= MIN_SOUNDNESS)
        lexicon = Lexicon.fit(src[rows], tgt[rows], folds[rows] % lexicons, lexicons, weights[rows])
        evidence = Evidence(lexicon, float(np.exp(np.average(ratios, weights=weights))))
        pairs, decoys = examples.result()
        of_pairs, of_decoys = (
            evidence.of(some, some["fold"].to_numpy()) for some in (pairs, decoys)
        )
        calibration = calibrate(pairs, of_pairs, decoys, of_decoys, noisy_share, lowest_odds)
        return MeaningScorer(evidence, calibration)

    with Progress("Learning a lexicon", None):
        scorer = learn(weights := np.ones(affordable, np.float32))
        if scorer.calibration.noisy_share < RELEARN_FROM:
            return scorer
        own = described(teachers.filter(is_own), context.languages)
        weights[is_own] = scorer.calibration.soundness(scorer.evidence.of(own, folds[is_own]))
        return (
            learn(weights, scorer.calibration.noisy_share)
            if weights.max() >= MIN_SOUNDNESS
            else scorer
        )
