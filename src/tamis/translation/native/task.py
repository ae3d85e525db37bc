"""Train a translator on an encoded corpus, as a task for the training loop."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import islice
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tamis.common.devices import describe_device, memory_advice
from tamis.common.files import write_json
from tamis.common.findings import warn
from tamis.common.progress import say
from tamis.decoding.settings import GREEDY
from tamis.evaluation.metric import count_lines, scores_of
from tamis.evaluation.metrics.bleu import BLEU
from tamis.models.candidates import CandidateSampler
from tamis.models.dropout import GENERATOR
from tamis.models.first_weights import shrink_embeddings, start_copying, start_near_translations
from tamis.models.folder import CONFIG
from tamis.models.products import ROW_MULTIPLE
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.tokens.arrays import EncodedCorpus, Indices
from tamis.tokens.batches import pack
from tamis.tokens.order import shuffled_updates
from tamis.tokens.tokenizer import Tokenizer
from tamis.training.forecast import Scoring
from tamis.training.history import Outcome
from tamis.training.loop import train
from tamis.training.optim.recipes import Recipe, build_recipe
from tamis.training.plan import Plan, first_diagnosed_update, make_plan, recipe_name, size_advice
from tamis.training.resume.saver import RunContext
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.task import Validation
from tamis.translation.native.compilation import compile_for_training, is_compiled
from tamis.translation.native.config import ModelConfig
from tamis.translation.native.diagnosis import (
    ignored_source_message,
    overfitting_message,
    variety,
    with_shuffled_sources,
)
from tamis.translation.native.folder import TrainedModel
from tamis.translation.native.likelihood import pair_losses
from tamis.translation.native.model import NativeModel
from tamis.translation.native.names import NameSwapper
from tamis.translation.native.timing import scoring_seconds
from tamis.translation.scoring import TextPairs, translate_set

# A model's `max_source_tokens` is this quantile of the lengths of its training sources.
TRUSTED_LENGTH_QUANTILE = 0.999
# That length is measured on at most this many pairs, spread over the corpus.
MEASURED_PAIRS = 250_000
# The check for a model that ignores its source is skipped if the valid sample has fewer distinct
# sources than this, since shuffling them would show nothing.
MIN_JUDGED_SOURCES = 10
# The sampled softmax is used only if the vocabulary is more than this many times the sample's size.
# Below that, the time saved is not worth the loss in quality.
MIN_VOCABULARY_PER_SAMPLE = 6
# The sampled softmax estimates the pieces' frequencies from at most this many target tokens.
COUNTED_TOKENS = 2_000_000


@dataclass(frozen=True)
class TranslationTask:
    """A translation task is a model with its corpus and settings. It is the loop's `Task`."""

    model: TrainedModel
    corpus: EncodedCorpus
    settings: TrainSettings
    by_model: ModelTraining  # the settings that depend on the model's preset
    seed: int
    # This is what the stage `evaluate` will translate. Only the forecast of the time uses it.
    scoring: Scoring = field(default_factory=Scoring)

    @property
    def network(self) -> Translator:
        return self.model.network

    @property
    def device(self) -> torch.device:
        return self.network.device

    @cached_property
    def plan(self) -> Plan:
        """This is the run's budget of tokens, divided into updates."""
        return make_plan(self.settings, self.by_model, self.corpus.facts.unfiltered_target_tokens)

    def recipe(self) -> Recipe:
        """Return new optimizers for the network, with their learning-rate schedules."""
        width = self.network.shape.width
        return build_recipe(self.network, width, self.plan, self.settings, self.by_model)

    def updates(self) -> Iterator[Indices]:
        stretches = self.corpus.facts.stretches or [(len(self.corpus.train), 1.0)]
        return shuffled_updates(self.tokens, stretches, self.plan.goals(), self.seed)

    def tokens(self, rows: Indices) -> Indices:
        return self.corpus.train.tgt.lengths(rows)

    def sizes(self, rows: Indices) -> Indices:
        return self.corpus.train.sizes(rows)

    def loss(self, rows: Indices) -> Tensor:
        multiple = ROW_MULTIPLE if self.device.type == "cpu" else 0
        pairs = self.corpus.train
        if self._name_swapper:
            random = Random(int(torch.randint(2**62, (), generator=GENERATOR.get())))
            pairs, rows = self._name_swapper.swapped(rows, random), np.arange(len(rows))
        batch = pack(pairs, rows, self.device, multiple)
        return self.network.loss(
            batch, self.settings.label_smoothing, self._sampler, self.by_model.consistency
        )

    @cached_property
    def _name_swapper(self) -> NameSwapper | None:
        """This puts made-up names into the pairs. A public model's tokenizer would lose text."""
        shares = self.settings.made_up_names
        if not (shares.swapped or shares.added) or not self.network.shape.design.has_presets:
            return None
        return NameSwapper(self.corpus.train, self.model.tokenizer, shares)

    @cached_property
    def _sampler(self) -> CandidateSampler | None:
        """This draws the pieces of a sampled softmax. It is None if the full softmax is used."""
        sample_size = self.by_model.softmax_sample
        vocab_size = self.corpus.facts.vocab_size
        if not sample_size or vocab_size <= MIN_VOCABULARY_PER_SAMPLE * sample_size:
            return None
        ids = self.corpus.train.tgt.ids
        step = 1 + len(ids) // COUNTED_TOKENS
        return CandidateSampler(np.bincount(ids[::step], minlength=vocab_size), sample_size)

    def example_losses(self, rows: Indices) -> NDArray[np.float64]:
        return pair_losses(self.network, self.corpus.train, rows)

    def place(self, row: int) -> tuple[str, int]:
        return self.corpus.places.of(row)

    def validate(self, is_last: bool = False) -> Validation:
        valid = self.corpus.valid
        nats = pair_losses(self.network, valid, np.arange(len(valid)))
        loss = float(nats.sum() / len(valid.tgt.ids))
        if not math.isfinite(loss):
            return Validation(loss)
        source_rise = self._rise_with_shuffled_sources(nats)
        rows = self.valid_sample.tolist()
        if is_last:
            # With all pairs, this is the BLEU that the stage `average` gives the same checkpoint.
            rows += sorted(set(range(len(valid))) - set(rows))
        pairs = TextPairs(**self.corpus.valid_text).take(rows)
        outputs = translate_set(NativeModel(self.model), pairs, GREEDY, is_quiet=True)
        scores = {
            **scores_of(count_lines(outputs, [BLEU])),
            "source_rise": round(source_rise, 4),
            "variety": round(variety(outputs.translations, outputs.references), 3),
        }
        lines = zip(outputs.sources, outputs.references, outputs.translations, strict=True)
        samples = [
            {"source": source, "reference": reference, "translation": translation}
            for source, reference, translation in islice(lines, self.settings.validation.samples)
        ]
        return Validation(loss, scores, samples)

    def _rise_with_shuffled_sources(self, valid_nats: NDArray[np.float64]) -> float:
        """Return how much the loss per token rises when each target gets another pair's source."""
        rows = self.valid_sample
        shuffled = with_shuffled_sources(self.corpus.valid, rows)
        shuffled_nats = pair_losses(self.network, shuffled, np.arange(len(rows)))
        return float(shuffled_nats.sum() - valid_nats[rows].sum()) / len(shuffled.tgt.ids)

    def rehearse_scoring(self) -> tuple[float, float]:
        return scoring_seconds(self.network, self.corpus.valid, self.valid_sample, self.scoring)

    def reason_to_stop(self, update: int, validation: Validation) -> str | None:
        min_rise = self.settings.diagnosis.min_rise
        is_too_early = update < first_diagnosed_update(
            self.settings, self.by_model, self.plan.phases[0]
        )
        sources = {tuple(ids) for ids in self.corpus.valid.src.lists(self.valid_sample)}
        if not min_rise or is_too_early or len(sources) < MIN_JUDGED_SOURCES:
            return None
        return ignored_source_message(update, validation, min_rise)

    @cached_property
    def valid_sample(self) -> Indices:
        """These are the rows of the valid pairs that each validation translates.

        They are the same for every seed. Pairs too long to translate whole are left out.
        """
        valid = self.corpus.valid
        rows = np.random.default_rng(0).permutation(len(valid))
        lengths = valid.src.lengths(rows)
        rows = rows[lengths <= max(self.model.config.max_source_tokens, lengths.min())]
        return rows[: self.settings.validation.sentences]


@memory_advice("The model does not fit. Choose a smaller one.")
def new_model(
    corpus: EncodedCorpus,
    tokenizer: Tokenizer,
    shape: Shape,
    seed: int,
    device: torch.device,
    parent: TrainedModel | None = None,
    settings: TrainSettings | None = None,
) -> TrainedModel:
    """Return a model to train, with random weights or with those of the parent to fine-tune.

    With `settings`, random weights get the head start that those describe.
    """
    torch.manual_seed(seed)
    config = _config_for(corpus, shape)
    network = Translator(shape, corpus.facts.vocab_size)
    if parent:
        network.load_state_dict(parent.network.state_dict())
        config = _with_what_parent_learned(config, parent.config)
    elif settings:
        start_near_translations(network.embedding.weight, corpus.lexicon, settings.lexicon_init)
        if shape.design.pre_norm:
            shrink_embeddings(network, settings.embedding_init)
            start_copying(network, settings.copy_init)
    return TrainedModel(config, network.to(device), tokenizer)


def _config_for(corpus: EncodedCorpus, shape: Shape) -> ModelConfig:
    """Return the config of a model of this shape that is trained on this corpus."""
    sources = corpus.train.src
    targets = corpus.train.tgt
    step = math.ceil(len(sources) / MEASURED_PAIRS)
    lengths = sources.lengths(np.arange(0, len(sources), step))
    return ModelConfig(
        src=corpus.facts.src,
        tgt=corpus.facts.tgt,
        vocab_size=corpus.facts.vocab_size,
        shape=shape,
        max_source_tokens=int(np.quantile(lengths, TRUSTED_LENGTH_QUANTILE, method="higher")),
        target_tokens_per_source_token=round(len(targets.ids) / len(sources.ids), 3),
        domains=corpus.facts.domains,
        stand_ins=corpus.facts.stand_ins,
        plural_forms=corpus.facts.plural_forms,
    )


def _with_what_parent_learned(config: ModelConfig, parent: ModelConfig) -> ModelConfig:
    """Return the config with the parent's length limit, stand-ins and plural forms merged in."""
    return replace(
        config,
        max_source_tokens=max(config.max_source_tokens, parent.max_source_tokens),
        stand_ins=sorted({*config.stand_ins, *parent.stand_ins}),
        plural_forms=dict(Counter(config.plural_forms) + Counter(parent.plural_forms)),
    )


def train_translator(task: TranslationTask, run: RunContext) -> tuple[Outcome, dict[str, object]]:
    """Train the model, write its checkpoints to `run.output`, and return outcome and metrics."""
    plan = task.plan
    if run.group.is_main:
        _announce(task, run.group.size)
    if is_compiled(task.settings, task.device, plan.tokens):
        compile_for_training(task.network)
    outcome = train(task, plan, task.recipe, task.settings, task.seed, run)
    if run.group.is_main:
        write_json(run.output / CONFIG, asdict(task.model.config))
        has_consistency_loss = bool(task.by_model.consistency)
        if advice := overfitting_message(outcome.history, has_consistency_loss):
            warn("overfitting", advice)

    metrics = outcome.metrics(plan, task) | {
        "extension_tokens": sum(task.settings.extensions),
        "passes": round(outcome.history.tokens / len(task.corpus.train.tgt.ids), 2),
        "recipe": recipe_name(task.settings, task.by_model),
        "shape": asdict(task.network.shape),
    }
    if task.corpus.facts.back_translated_share:
        metrics["back_translated_share"] = task.corpus.facts.back_translated_share
    return outcome, metrics


def _announce(task: TranslationTask, processes: int) -> None:
    """Tell the user what is about to be trained, and warn if the model's size does not suit."""
    plan = task.plan
    parameters = sum(parameter.numel() for parameter in task.network.parameters())
    corpus_tokens = len(task.corpus.train.tgt.ids)
    recipe = recipe_name(task.settings, task.by_model)
    device = describe_device(task.device)
    in_processes = f", in {processes} processes" if processes > 1 else ""
    say(f"Training {parameters:,} parameters with {recipe} on {device}{in_processes}.")
    say(f"The model has {task.network.shape.describe()}.")
    say(
        f"{plan.tokens:,} target tokens: {plan.tokens / corpus_tokens:.2f} passes over "
        f"{len(task.corpus.train):,} pairs, in {plan.updates:,} updates."
    )
    if len(task.valid_sample) < len(task.corpus.valid):
        say(
            f"Each validation translates {len(task.valid_sample):,} valid pairs greedily for its "
            f"BLEU. The last one translates all {len(task.corpus.valid):,}."
        )
    if plan.end < plan.updates:
        say(f"It will end at update {plan.end:,}, because train.halt_at is set.")
    if advice := size_advice(parameters, corpus_tokens):
        warn("model size", advice)
