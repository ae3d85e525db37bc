"""Run the stages that train no network: count the n-grams, and mix the three models."""

from collections.abc import Sequence

import numpy as np

from tamis.common.progress import say
from tamis.lm.encoded import HELD_OUT, EncodedText, read_scores
from tamis.lm.folder import PARTS, save_mixture
from tamis.lm.model import LanguageModel
from tamis.lm.predictors import NGramPredictor, fit_mixture, mix
from tamis.lm.settings import NGramSettings
from tamis.models.ngram import NGram, Stream
from tamis.models.smoothing import Counts
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.tokens.arrays import Indices


def fit_ngram(
    train: Sequence[Indices],
    valid: Sequence[Indices],
    vocab_size: int,
    end: int,
    settings: NGramSettings,
) -> NGram:
    """Return a smoothed n-gram model of `train`. `valid` only tunes interpolation's weights."""
    ended = [np.append(ids, end) for ids in train]
    counts = Counts(Stream.of(ended, marker=vocab_size), vocab_size, settings.order)
    match settings.smoothing:
        case "kneser_ney":
            return counts.kneser_ney()
        case "interpolation":
            return counts.interpolation(counts.fit_weights(Stream.of(valid, marker=vocab_size)))
        case "laplace":
            return counts.laplace(settings.add_k)
        case "stupid_backoff":
            return counts.stupid_backoff(settings.backoff)


def count_ngrams(params: Params) -> None:
    """Run the stage `ngram`: fit the n-gram model, and save it with its held-out scores."""
    text = EncodedText.open()
    settings = params.get("lm.ngram", NGramSettings)
    tokenizer = text.tokenizer
    vocab_size = len(tokenizer.token_bytes)
    table = fit_ngram(
        text.splits["train"], text.splits["valid"], vocab_size, tokenizer.end, settings
    )
    lowercase = params.get("lm.lowercase", bool)
    text.publish("ngram", LanguageModel(NGramPredictor(table), tokenizer, lowercase))


def mix_models(_: Params) -> None:
    """Run the stage `mixture`: fit the models' weights on valid; save and score the mixture."""
    scores = {
        split: {name: read_scores(name, split).scores for name in PARTS} for split in HELD_OUT
    }
    weights = fit_mixture(scores["valid"])
    say("Weights: " + ", ".join(f"{name} {weight:.2f}" for name, weight in weights.items()))
    parts = {name: layout.LM_MODELS / name for name in PARTS}
    save_mixture(parts, weights, layout.LM_MODELS / "mixture")
    mixed_scores = {split: mix(scores[split], weights) for split in HELD_OUT}
    EncodedText.open().write_scores("mixture", mixed_scores)
