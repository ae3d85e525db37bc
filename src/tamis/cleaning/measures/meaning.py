"""Whether two sides mean the same: from 0 (unrelated) through 0.5 (no telling) to 1.

A lexicon or an encoder gives evidence on a pair. What that is worth is learned from the corpus too,
by telling its own pairs from decoys: sources joined to other targets of about the right length.
"""

from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logit

from tamis.cleaning.lexicon import Floats, count_links, fit_lexicon, shared_weight
from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.measures.lengths import length
from tamis.cleaning.stems import STEM_COLUMNS, bag_stems
from tamis.common.progress import Progress
from tamis.corpus.characters import checksums
from tamis.corpus.matching import template_key
from tamis.errors import UserError

MAX_FOLDS = 8
# Misaligned pairs from the web are often partly right, so some decoys are too.
HALF_RIGHT_EVERY = 4
CALIBRATION_PAIRS = 10_000
CALIBRATION_ROUNDS = 3
NEWTON_STEPS = 6
USUAL_MISALIGNED_SHARE = 0.2
# Past either of these, too many pairs look like decoys for the score to drop any.
MAX_MISALIGNED_SHARE = 0.85
MIN_ACCURACY = 0.75


class PairFeatures(Protocol):
    folds: int

    def evidence(self, pairs: pl.DataFrame) -> Floats:
        """[pairs, kinds of evidence], from the columns `src`, `tgt` and `src_template`."""


def _fold_hash(pairs: pl.DataFrame) -> NDArray[np.int64]:
    return checksums(pairs["src_template"])


class LexicalFeatures:
    """Judges each pair by a lexicon that was fitted without it and without its template."""

    def __init__(self, sample: pl.DataFrame, max_links: int) -> None:
        src, tgt = bag_stems(sample["src"]), bag_stems(sample["tgt"])
        links = count_links(src, tgt)
        # Each of K lexicons learns from all but one fold, so a small corpus can afford more folds.
        folds = self.folds = int(np.clip(1 + max_links // max(1, links.sum()), 2, MAX_FOLDS))
        fold_of_pair = _fold_hash(sample) % folds
        affordable = np.cumsum(links) <= max_links
        self._lexicons = []
        with Progress("Learning a lexicon", folds) as progress:
            for fold in range(folds):
                others = affordable & (fold_of_pair != fold)
                self._lexicons.append(fit_lexicon(src[others], tgt[others]))
                progress.advance(1)
        seen = sum(np.bincount(bags.indices, minlength=STEM_COLUMNS) for bags in (src, tgt))
        self._rarity = np.log(2 * sample.height / (2 + seen)).clip(0).astype(np.float32)

    def evidence(self, pairs: pl.DataFrame) -> Floats:
        src, tgt = bag_stems(pairs["src"]), bag_stems(pairs["tgt"])
        fold_of_pair = _fold_hash(pairs) % self.folds
        lexical = np.zeros((pairs.height, 4), np.float32)
        for fold, lexicon in enumerate(self._lexicons):
            in_fold = fold_of_pair == fold
            lexical[in_fold] = lexicon.evidence(src[in_fold], tgt[in_fold])
        # Names, numbers and cognates need no lexicon.
        shared = shared_weight(src, tgt, self._rarity)
        unshared = src @ self._rarity + tgt @ self._rarity - 2 * shared
        src_stems, tgt_stems = np.diff(src.indptr), np.diff(tgt.indptr)
        sums = np.column_stack([lexical, shared, unshared, abs(src_stems - tgt_stems)])
        # Evidence grows with a pair's length, but more slowly: its words are not independent.
        size = (src_stems + tgt_stems + 2)[:, None]
        return np.hstack([10 * sums / size, sums / np.sqrt(size)]).astype(np.float32)


class EncoderFeatures:
    folds = 1  # it has seen none of the corpus

    def __init__(self, name: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise UserError(
                "score.meaning is encoder, which needs an extra. Run `pip install -e '.[encoder]'`."
            ) from None
        try:
            # Safetensors only and no remote code, so that loading the model runs none.
            safely = {"use_safetensors": True}
            self._model = SentenceTransformer(name, trust_remote_code=False, model_kwargs=safely)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"The encoder {name} cannot be loaded ({cause}). "
                "Check score.encoder and the network."
            ) from None
        self._one_at_a_time = Lock()  # it uses every core already

    def evidence(self, pairs: pl.DataFrame) -> Floats:
        with self._one_at_a_time:
            encode = partial(self._model.encode, normalize_embeddings=True, show_progress_bar=False)
            src, tgt = (encode(pairs[side].to_list()) for side in ("src", "tgt"))
        # Scaled up, since calibration expects weights near 1.
        return 10 * np.sum(src * tgt, axis=1, keepdims=True)


@dataclass(frozen=True)
class MeaningScorer:
    extractor: PairFeatures
    weights: np.ndarray

    def log_odds(self, pairs: pl.DataFrame) -> np.ndarray:
        return _with_constant(self.extractor.evidence(pairs)) @ self.weights

    def score(self, pairs: pl.DataFrame) -> pl.Series:
        return pl.Series(expit(self.log_odds(pairs)), dtype=pl.Float32)


def learn_meaning(context: Context) -> MeaningScorer | None:
    """None, with a word of why, if the corpus cannot teach it."""
    sample, settings, seed, tell = context.sample, context.settings, context.seed, context.tell
    src, tgt = template_key("src"), template_key("tgt")
    # Boilerplate would vouch for itself, so each template is counted once. Copies teach nothing.
    sample = (
        sample[np.random.default_rng(seed).permutation(sample.height)]
        .with_columns(src_template=src, tgt_template=tgt)
        .filter(
            pl.col("src_template") != pl.col("tgt_template"),
            pl.all_horizontal(pl.col("^.*_template$") != ""),
        )
        .filter(pl.all_horizontal(pl.col("^.*_template$").is_first_distinct()))
        .select("src", "tgt", "src_template")
    )
    if sample.height < settings.min_pairs:
        tell(f"The meaning rule is skipped: {sample.height:,} different pairs are too few.")
        return None
    if settings.meaning == "encoder":
        scorer = _calibrate(EncoderFeatures(settings.encoder), sample)
    else:
        scorer = _calibrate(LexicalFeatures(sample, settings.max_links), sample)
    if scorer is None:
        tell(
            "The meaning rule is skipped: it cannot tell this corpus's pairs from random ones. "
            "Check that the two sides are translations of each other."
        )
    return scorer


def _calibrate(extractor: PairFeatures, sample: pl.DataFrame) -> MeaningScorer | None:
    """`sample` is in random order, and may itself hold many misaligned pairs."""
    pairs = sample.head(CALIBRATION_PAIRS)
    real = _with_constant(extractor.evidence(pairs))
    mismatched = _decoys(pairs, extractor.folds)
    decoys = _with_constant(extractor.evidence(mismatched))
    features = np.vstack([real, decoys])
    labels = np.repeat([1.0, 0.0], [len(real), len(decoys)])
    wholly_wrong = ~mismatched["is_half_right"].to_numpy()
    trusted = np.ones(len(real), bool)
    weights = np.zeros(features.shape[1])
    # Alternately: weigh the evidence, and set aside the real pairs that must be misaligned.
    for _ in range(CALIBRATION_ROUNDS):
        importance = np.concatenate([trusted / trusted.mean(), np.ones(len(decoys))])
        for _ in range(NEWTON_STEPS):
            weights = _logistic_step(features, labels, importance, weights)
        odds, decoy_odds = real @ weights, decoys @ weights
        # Half of all misaligned pairs score under the median decoy, and few translations.
        misaligned_share = 2 * np.mean(odds < np.median(decoy_odds[wholly_wrong]))
        if misaligned_share > MAX_MISALIGNED_SHARE:
            return None
        trusted = odds >= np.quantile(odds, misaligned_share)
    accuracy = (np.mean(odds[trusted] > 0) + np.mean(decoy_odds < 0)) / 2
    # Where misaligned pairs are common, a doubtful pair gets less benefit of the doubt.
    share = max(misaligned_share, USUAL_MISALIGNED_SHARE)
    weights[-1] -= logit(share) - logit(USUAL_MISALIGNED_SHARE)
    return MeaningScorer(extractor, weights) if accuracy >= MIN_ACCURACY else None


def _decoys(pairs: pl.DataFrame, folds: int) -> pl.DataFrame:
    """Each source with the next target in length, from its own fold so that both are unseen."""
    target, other = pl.col("tgt"), pl.col("tgt").shift(1)
    middle = target.str.len_chars() // 2
    half_right = target.str.head(middle) + " " + other.str.slice(middle)
    is_half_right = pl.int_range(pl.len()) % HALF_RIGHT_EVERY == 0
    return (
        pairs.with_columns(fold=_fold_hash(pairs) % folds)
        .sort("fold", length("tgt"), maintain_order=True)
        .with_columns(is_half_right=is_half_right)
        .with_columns(tgt=pl.when("is_half_right").then(half_right).otherwise(other))
        .drop_nulls("tgt")
    )


def _with_constant(evidence: Floats) -> np.ndarray:
    return np.column_stack([evidence, np.ones(len(evidence))])


def _logistic_step(
    features: np.ndarray, labels: np.ndarray, importance: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """One Newton step of logistic regression, with a unit Gaussian prior on the weights."""
    predicted = expit(features @ weights)
    gradient = features.T @ (importance * (labels - predicted)) - weights
    curvature = (features.T * importance * predicted * (1 - predicted)) @ features
    return weights + np.linalg.solve(curvature + np.eye(len(weights)), gradient)


MEANING_SCORE = Measure("meaning", lambda pairs, scorer: scorer.score(pairs), learn_meaning)
MEANING = Rule("meaning", 180, MEANING_SCORE, "min_meaning", held_out=0.2)
