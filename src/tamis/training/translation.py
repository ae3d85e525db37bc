"""Train a translator on an encoded corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tamis.devices import describe_device
from tamis.evaluation.likelihood import mean_loss
from tamis.model_folder import ModelConfig
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.progress import duration, say
from tamis.tokens.arrays import EncodedCorpus
from tamis.tokens.batches import PairBatch, pack_batches, shuffled_updates
from tamis.training.checkpoints import Checkpoints
from tamis.training.forecast import expected_seconds
from tamis.training.loop import Update, train
from tamis.training.plan import Plan, make_plan, size_advice
from tamis.training.recipes import ScheduledOptimizer, build_recipe
from tamis.training.settings import ModelTraining, TrainSettings

# A model is trusted with sources up to the length of all but one in a thousand that it saw.
TRUSTED_LENGTH_QUANTILE = 0.999


@dataclass(frozen=True)
class TranslationTask:
    network: Translator
    corpus: EncodedCorpus
    plan: Plan
    settings: TrainSettings
    seed: int

    @property
    def device(self) -> torch.device:
        return self.network.device

    def updates(self) -> Iterator[Update[PairBatch]]:
        pairs = self.corpus.train
        batch_tokens = getattr(self.settings.batch_tokens, self.device.type)
        plan, stretches = self.plan, self.corpus.facts.stretches
        for rows in shuffled_updates(pairs, plan.tokens, plan.updates, self.seed, stretches):
            batches = list(pack_batches(pairs, rows, batch_tokens, self.device))
            yield Update(batches, int(pairs.tgt.lengths(rows).sum()))

    def loss(self, batch: PairBatch) -> Tensor:
        return self.network.loss(batch, self.settings.label_smoothing)

    def valid_loss(self) -> float:
        return mean_loss(self.network, self.corpus.valid)


def train_translator(
    corpus: EncodedCorpus,
    shape: Shape,
    settings: TrainSettings,
    model: ModelTraining,
    seed: int,
    device: torch.device,
    folder: Path,
) -> dict[str, float | str]:
    """Write checkpoints to `folder`, and return the run's metrics."""
    plan = make_plan(settings, model, corpus.facts.unfiltered_target_tokens)
    torch.manual_seed(seed)
    network = Translator(shape, corpus.facts.vocab_size).to(device)
    task = TranslationTask(network, corpus, plan, settings, seed)

    def recipe() -> list[ScheduledOptimizer]:
        return build_recipe(network, shape.width, plan, settings, model)

    parameters = sum(parameter.numel() for parameter in network.parameters())
    corpus_tokens = len(corpus.train.tgt.ids)
    say(f"Training {parameters:,} parameters with {plan.recipe} on {describe_device(device)}.")
    say(
        f"{plan.tokens:,} target tokens: {plan.tokens / corpus_tokens:.2f} passes over "
        f"{len(corpus.train):,} pairs, in {plan.updates:,} updates."
    )
    if advice := size_advice(parameters, corpus_tokens):
        say(advice)
    seconds = expected_seconds(task, plan, recipe(), len(corpus.valid.tgt.ids))
    say(f"Expected time: about {duration(seconds)}.")

    # The rehearsal drew a number of dropout masks that depends on the machine's speed.
    torch.manual_seed(seed + 1)
    checkpoints = Checkpoints(folder, _describe_model(corpus, shape), settings.average_last)
    outcome = train(task, plan, recipe(), settings.clip_norm, checkpoints)
    return {
        "budget": plan.tokens,
        "tokens": outcome.tokens,
        "steps": plan.updates,
        "passes": round(outcome.tokens / corpus_tokens, 2),
        "seconds": round(outcome.seconds, 1),
        "tokens_per_second": round(outcome.tokens / outcome.seconds),
        "parameters": parameters,
        "recipe": plan.recipe,
        "device": describe_device(device),
    }


def _describe_model(corpus: EncodedCorpus, shape: Shape) -> ModelConfig:
    sources, targets = corpus.train.src, corpus.train.tgt
    longest = np.quantile(np.diff(sources.offsets), TRUSTED_LENGTH_QUANTILE, method="higher")
    return ModelConfig(
        src=corpus.facts.src,
        tgt=corpus.facts.tgt,
        vocab_size=corpus.facts.vocab_size,
        shape=shape,
        max_source_tokens=int(longest),
        target_tokens_per_source_token=round(len(targets.ids) / len(sources.ids), 3),
        domains=corpus.facts.domains,
    )
