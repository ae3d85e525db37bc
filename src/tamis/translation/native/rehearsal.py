"""A task on random tokens, for timing a model without its corpus."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch

from tamis.models.settings import Shape
from tamis.tokens.arrays import CorpusFacts, EncodedCorpus, EncodedPairs, Places, Sentences
from tamis.tokens.tokenizer import EOS, Tokenizer
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.translation.native.task import TranslationTask, new_model

PAIRS = 50_000


@dataclass(frozen=True)
class Outline:
    """What the speed of training depends on, of a corpus."""

    vocab_size: int
    target_tokens: int
    mean_length: float
    valid_pairs: int = PAIRS


def random_task(
    shape: Shape,
    settings: TrainSettings,
    by_model: ModelTraining,
    outline: Outline,
    device: torch.device,
) -> TranslationTask:
    """It can be trained, but having no tokenizer, it cannot be validated."""
    random = np.random.default_rng(0)
    lengths = random.gamma(3.0, outline.mean_length / 3, PAIRS)

    def side() -> Sentences:
        varied = (lengths * random.normal(1.0, 0.12, PAIRS)).clip(2, 250).astype(np.int64)
        offsets = np.concatenate([[0], np.cumsum(varied)])
        ids = random.integers(EOS + 1, outline.vocab_size, offsets[-1], np.uint16)
        return Sentences(ids, offsets)

    pairs = EncodedPairs(side(), side())
    end = outline.valid_pairs + 1
    valid = EncodedPairs(*(Sentences(s.ids, s.offsets[:end]) for s in (pairs.src, pairs.tgt)))
    facts = CorpusFacts("xx", "yy", outline.vocab_size, outline.target_tokens)
    corpus = EncodedCorpus(pairs, valid, facts, Places(["random"], np.zeros((PAIRS, 2), np.uint32)))
    model = new_model(corpus, cast(Tokenizer, None), shape, seed=0, device=device)
    return TranslationTask(model, corpus, settings, by_model, seed=0)
