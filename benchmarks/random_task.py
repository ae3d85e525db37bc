"""Make a training task on random tokens, to time a model without its corpus."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch

from tamis.models.settings import Shape
from tamis.tokens.arrays import CorpusFacts, EncodedCorpus, EncodedPairs, Places, Sentences
from tamis.tokens.tokenizer import EOS, Tokenizer
from tamis.training.settings import MadeUpNames, ModelTraining, TrainSettings
from tamis.translation.native.task import TranslationTask, new_model

PAIRS = 50_000  # in the random corpus


@dataclass(frozen=True)
class CorpusOutline:
    """An outline has those figures of a corpus that the speed of training depends on."""

    vocab_size: int
    target_tokens: int
    mean_length: float  # of a sentence, in tokens
    valid_pairs: int = PAIRS


def random_task(
    shape: Shape,
    settings: TrainSettings,
    by_model: ModelTraining,
    outline: CorpusOutline,
    device: torch.device,
) -> TranslationTask:
    """Return a task on a random corpus. It can train, but not validate: it has no tokenizer."""
    random = np.random.default_rng(0)
    # Lengths are spread roughly as in real text, and the sides of a pair differ only a little.
    lengths = random.gamma(3.0, outline.mean_length / 3, PAIRS)

    def random_side() -> Sentences:
        varied = (lengths * random.normal(1.0, 0.12, PAIRS)).clip(2, 250).astype(np.int64)
        offsets = np.concatenate([[0], np.cumsum(varied)])
        ids = random.integers(EOS + 1, outline.vocab_size, offsets[-1], np.uint16)
        return Sentences(ids, offsets)

    def valid_part(side: Sentences) -> Sentences:
        return Sentences(side.ids, side.offsets[: outline.valid_pairs + 1])

    pairs = EncodedPairs(random_side(), random_side())
    valid = EncodedPairs(valid_part(pairs.src), valid_part(pairs.tgt))
    facts = CorpusFacts("xx", "yy", outline.vocab_size, outline.target_tokens)
    corpus = EncodedCorpus(pairs, valid, facts, Places(["random"], np.zeros((PAIRS, 2), np.uint32)))
    settings = replace(settings, made_up_names=MadeUpNames(0.0, 0.0))
    model = new_model(corpus, cast(Tokenizer, None), shape, seed=0, device=device)
    return TranslationTask(model, corpus, settings, by_model, seed=0)
