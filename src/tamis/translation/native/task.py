"""Train a translator on an encoded corpus."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tamis.common.devices import describe_device, memory_advice
from tamis.common.files import write_json
from tamis.common.findings import warn
from tamis.common.progress import say
from tamis.common.threads import in_threads, workers_on
from tamis.decoding.beam import PieceRules, beam_search
from tamis.decoding.settings import GREEDY, SearchSettings
from tamis.evaluation.metric import count_lines, scores_of
from tamis.evaluation.metrics.bleu import BLEU
from tamis.models.candidates import CandidateSampler
from tamis.models.embedding import start_near_translations
from tamis.models.folder import CONFIG
from tamis.models.products import ROW_MULTIPLE
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.tokens.arrays import EncodedCorpus, Indices
from tamis.tokens.batches import pack
from tamis.tokens.order import shuffled_updates
from tamis.tokens.tokenizer import EOS, Tokenizer
from tamis.training.forecast import Scoring, seconds_for
from tamis.training.history import Outcome
from tamis.training.loop import train
from tamis.training.optim.recipes import Recipe, build_recipe
from tamis.training.plan import Plan, first_judged, make_plan, recipe_name, size_advice
from tamis.training.resume.saver import RunContext
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.task import Validation
from tamis.translation.native.compilation import compile_for_training, is_compiled
from tamis.translation.native.config import ModelConfig
from tamis.translation.native.diagnosis import (
    ignored_source,
    overfitting,
    variety,
    with_shuffled_sources,
)
from tamis.translation.native.folder import TrainedModel
from tamis.translation.native.likelihood import pair_losses
from tamis.translation.native.model import NativeModel
from tamis.translation.native.search import batch_size
from tamis.translation.scoring import TextPairs, translate_set

# A model is trusted with sources up to the length of all but one in a thousand that it saw.
TRUSTED_LENGTH_QUANTILE = 0.999
MEASURED_PAIRS = 250_000
# With fewer different sources than this, shuffling them shows nothing.
MIN_JUDGED_SOURCES = 10
# With a smaller vocabulary, a sampled softmax would lose more than the time that it saves.
MIN_PIECES_A_DRAW = 6
COUNTED_TOKENS = 2_000_000
REHEARSED_PAIRS = 100
# A real search goes on past its best translation's end, and some translations run on.
SEARCH_OVERRUN = 1.5


@dataclass(frozen=True)
class TranslationTask:
    model: TrainedModel
    corpus: EncodedCorpus
    settings: TrainSettings
    by_model: ModelTraining
    seed: int
    scoring: Scoring = field(default_factory=Scoring)

    @property
    def network(self) -> Translator:
        return self.model.network

    @property
    def device(self) -> torch.device:
        return self.network.device

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.settings, self.by_model, self.corpus.facts.unfiltered_target_tokens)

    def recipe(self) -> Recipe:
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
        batch = pack(self.corpus.train, rows, self.device, multiple)
        return self.network.loss(
            batch, self.settings.label_smoothing, self._sampler, self.by_model.consistency
        )

    @cached_property
    def _sampler(self) -> CandidateSampler | None:
        size, vocab_size = self.by_model.softmax_sample, self.corpus.facts.vocab_size
        if not size or vocab_size <= MIN_PIECES_A_DRAW * size:
            return None
        ids = self.corpus.train.tgt.ids
        spread = ids[:: 1 + len(ids) // COUNTED_TOKENS]
        return CandidateSampler(np.bincount(spread, minlength=vocab_size), size)

    def example_losses(self, rows: Indices) -> NDArray[np.float64]:
        return pair_losses(self.network, self.corpus.train, rows)

    def place(self, row: int) -> tuple[str, int]:
        return self.corpus.places.of(row)

    def validate(self) -> Validation:
        valid, probe = self.corpus.valid, self.valid_sample
        nats = pair_losses(self.network, valid, np.arange(len(valid)))
        if not math.isfinite(loss := float(nats.sum() / len(valid.tgt.ids))):
            return Validation(loss)
        shuffled = with_shuffled_sources(valid, probe)
        rise = pair_losses(self.network, shuffled, np.arange(len(probe))).sum() - nats[probe].sum()
        # The stage `average` scores a checkpoint in the same way, on the whole valid set.
        sample = TextPairs(**self.corpus.valid_text).take(probe.tolist())
        outputs = translate_set(NativeModel(self.model), sample, GREEDY, is_quiet=True)
        texts = outputs.sources, outputs.references, outputs.translations
        scores = {
            **scores_of(count_lines(outputs, [BLEU])),
            "source_rise": round(float(rise) / len(shuffled.tgt.ids), 4),
            "variety": round(variety(outputs.translations, outputs.references), 3),
        }
        shown = zip(*(lines[: self.settings.validation.samples] for lines in texts), strict=True)
        roles = ("source", "reference", "translation")
        return Validation(loss, scores, [dict(zip(roles, sample, strict=True)) for sample in shown])

    def rehearse_scoring(self) -> tuple[float, float]:
        valid, rows = self.corpus.valid, np.arange(len(self.corpus.valid))
        # Of the length that most tokens are in.
        lengths = valid.tgt.lengths(rows)
        rows = rows[np.argsort(abs(lengths - np.average(lengths, weights=lengths)), kind="stable")]
        some = rows[:REHEARSED_PAIRS]
        loss = seconds_for(lambda: pair_losses(self.network, valid, some), self.device)
        loss /= int(lengths[some].sum())
        greedy = self._search_seconds(rows, GREEDY)
        beam = self._search_seconds(rows, self.scoring.search)
        tokens, probed = int(lengths.sum()), int(valid.tgt.lengths(self.valid_sample).sum())
        a_validation = (tokens + probed) * loss + probed * greedy
        averaging = 2 * tokens * (greedy + loss)
        scored = self.scoring.pairs * float(lengths.mean())
        return a_validation, averaging + scored * beam + max(0, scored - tokens) * loss

    def _search_seconds(self, rows: Indices, search: SearchSettings) -> float:
        """For a target token, by one batch whose sentences run to their references' lengths."""
        valid, device = self.corpus.valid, self.device
        size = batch_size(int(valid.src.lengths(rows[:1])[0]), search, self.network)
        rows = rows[: min(size, REHEARSED_PAIRS)]
        sources, limits = valid.src.lists(rows), valid.tgt.lengths(rows).clip(2).tolist()
        rules = PieceRules([EOS], np.zeros(self.model.config.vocab_size, bool))
        workers, work = (
            workers_on(device),
            partial(beam_search, [self.network], sources, limits, search),
        )
        # Each worker has a batch. The first call may compile kernels, so it is short.
        beam_search([self.network], sources[:1], [2], search, rules)
        seconds = seconds_for(
            lambda: list(in_threads(work, [rules] * workers, workers)), device, False
        )
        return SEARCH_OVERRUN * seconds / workers / sum(limits)

    def trouble(self, update: int, validation: Validation) -> str | None:
        min_rise = self.settings.diagnosis.min_rise
        too_early = update < first_judged(self.settings, self.by_model, self.plan.phases[0])
        sources = set(map(tuple, self.corpus.valid.src.lists(self.valid_sample)))
        if not min_rise or too_early or len(sources) < MIN_JUDGED_SOURCES:
            return None
        return ignored_source(update, validation, min_rise)

    @cached_property
    def valid_sample(self) -> Indices:
        """The same valid pairs for every seed, without those too long to translate whole."""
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
    lexicon_init: float = 0.0,
) -> TrainedModel:
    """With random weights, or with those of the parent that is to be fine-tuned."""
    torch.manual_seed(seed)
    if parent:  # its weights would fit any number of heads, but work with only one
        own = parent.config.shape
        shape = replace(shape, heads=own.heads) if own.design.has_presets else own
    config, network = _describe_model(corpus, shape), Translator(shape, corpus.facts.vocab_size)
    if parent:
        network.load_state_dict(parent.network.state_dict())
        longest = max(config.max_source_tokens, parent.config.max_source_tokens)
        known = sorted({*config.stand_ins, *parent.config.stand_ins})
        forms = dict(Counter(config.plural_forms) + Counter(parent.config.plural_forms))
        config = replace(config, max_source_tokens=longest, stand_ins=known, plural_forms=forms)
    else:
        start_near_translations(network.embedding.weight, corpus.lexicon, lexicon_init)
    return TrainedModel(config, network.to(device), tokenizer)


def train_translator(task: TranslationTask, run: RunContext) -> tuple[Outcome, dict[str, object]]:
    """Write checkpoints to the run's output, and return the run with its metrics."""
    plan, group = task.plan, run.group
    parameters = sum(parameter.numel() for parameter in task.network.parameters())
    corpus_tokens = len(task.corpus.train.tgt.ids)
    recipe, device = recipe_name(task.settings, task.by_model), describe_device(task.device)
    if group.is_main:
        processes = f", in {group.size} processes" if group.size > 1 else ""
        say(f"Training {parameters:,} parameters with {recipe} on {device}{processes}.")
        say(
            f"{plan.tokens:,} target tokens: {plan.tokens / corpus_tokens:.2f} passes over "
            f"{len(task.corpus.train):,} pairs, in {plan.updates:,} updates."
        )
        if (sampled := len(task.valid_sample)) < (valid_pairs := len(task.corpus.valid)):
            say(
                f"Validation's BLEU is of a greedy search, on {sampled:,} of the "
                f"{valid_pairs:,} valid pairs."
            )
        if plan.end < plan.updates:
            say(f"It will end at update {plan.end:,}, because train.halt_at is set.")
        if advice := size_advice(parameters, corpus_tokens):
            warn("model size", advice)
    if is_compiled(task.settings, task.device, plan.tokens):
        compile_for_training(task.network)
    outcome = train(task, plan, task.recipe, task.settings, task.seed, run)
    if group.is_main:
        write_json(run.output / CONFIG, asdict(task.model.config))
        if advice := overfitting(outcome.history, has_remedy=not task.by_model.consistency):
            warn("overfitting", advice)
    return outcome, outcome.metrics(plan, task) | {
        "extension_tokens": sum(task.settings.extensions),
        "passes": round(outcome.history.tokens / corpus_tokens, 2),
        "recipe": recipe,
        **(
            {"back_translated_share": share}
            if (share := task.corpus.facts.back_translated_share)
            else {}
        ),
    }


def _describe_model(corpus: EncodedCorpus, shape: Shape) -> ModelConfig:
    sources, targets = corpus.train.src, corpus.train.tgt
    lengths = sources.lengths(np.arange(0, len(sources), -(-len(sources) // MEASURED_PAIRS)))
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
