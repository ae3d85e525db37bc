"""Settle every `auto`, from the model and the unfiltered corpus alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from tamis.training.settings import ModelTraining, RecipeName, TrainSettings

# Target tokens of corpus for each parameter. Outside this range another preset would do better.
SUITABLE_TOKENS_PER_PARAMETER = (0.05, 30.0)
# A smaller update has too few sentences to be worth its optimizer step.
MIN_AUTO_UPDATE_TOKENS = 256


@dataclass(frozen=True)
class Phase:
    """The budget, or an extension of it. No phase depends on those that follow."""

    start: int  # the updates before it
    updates: int
    tokens: int

    def share(self, share: float) -> int:
        return max(1, round(share * self.updates))

    def spread(self, count: int) -> list[int]:
        """Evenly spaced updates, the last one among them."""
        count = min(count, self.updates)
        return [self.start + self.updates * number // count for number in range(1, count + 1)]


@dataclass(frozen=True)
class Plan:
    phases: tuple[Phase, ...]
    checkpoints: frozenset[int]  # the updates that are followed by a validation and a checkpoint
    keep_last: int
    more_checkpoints: frozenset[int] = frozenset()  # and these too,
    often_below: float = 0.0  # while the valid loss is below this
    patience: int | None = None
    halt_at: int | None = None

    @property
    def tokens(self) -> int:
        return sum(phase.tokens for phase in self.phases)

    @property
    def updates(self) -> int:
        return sum(phase.updates for phase in self.phases)

    @property
    def end(self) -> int:
        return min(self.updates, self.halt_at or self.updates)

    def goals(self) -> Iterator[int]:
        """The tokens trained on, after each update."""
        before = 0
        for phase in self.phases:
            for update in range(1, phase.updates + 1):
                yield before + phase.tokens * update // phase.updates
            before += phase.tokens

    def validates(self, update: int, valid_loss: float) -> bool:
        is_often = valid_loss < self.often_below
        return update in self.checkpoints or (is_often and update in self.more_checkpoints)


def make_plan(settings: TrainSettings, model: ModelTraining, unfiltered_tokens: int) -> Plan:
    tokens = budget(settings, model, unfiltered_tokens)
    update_tokens = settings.update_tokens
    if update_tokens == "auto":
        # A longer run gets larger updates and more of them, in equal measure.
        update_tokens = max(math.isqrt(tokens), MIN_AUTO_UPDATE_TOKENS)
        update_tokens = min(update_tokens, settings.max_auto_update_tokens)
    phases: list[Phase] = []
    for phase_tokens in (tokens, *settings.extensions):
        start = sum(phase.updates for phase in phases)
        phases.append(Phase(start, math.ceil(phase_tokens / update_tokens), phase_tokens))

    rare, sure, every = settings.validation.rare_every, set[int](), set[int]()
    for phase in phases:
        spread = phase.spread(settings.checkpoints)
        averaged = spread[-settings.average_last :]
        every.update(spread)
        sure.update(spread[rare - 1 :: rare], averaged)
        # In a run of days, the first of the rare validations would come too late.
        if phase.start < (judged := first_judged(settings, model, phases[0])) < averaged[0]:
            sure.add(judged)
    checkpoints = frozenset(sure), settings.average_last, frozenset(every)
    often_below, patience = settings.validation.often_below, settings.validation.patience
    return Plan(tuple(phases), *checkpoints, often_below, patience, settings.halt_at)


def budget(settings: TrainSettings, model: ModelTraining, unfiltered_tokens: int) -> int:
    if settings.max_tokens != "auto":
        return settings.max_tokens
    wanted = min(max(model.passes * unfiltered_tokens, model.min_tokens), model.max_tokens)
    wanted = min(wanted, settings.max_auto_passes * unfiltered_tokens)
    # Two significant digits, so that a small edit of the corpus keeps the budget.
    return max(1, int(float(f"{wanted:.2g}")))


def recipe_name(settings: TrainSettings, model: ModelTraining) -> RecipeName:
    return model.recipe if settings.preset == "auto" else settings.preset


def warmup(settings: TrainSettings, model: ModelTraining, first: Phase) -> int:
    if recipe_name(settings, model) == "muon":
        return first.share(settings.muon.warmup_share)
    return min(model.classic_warmup, first.share(settings.classic.max_warmup_share))


def first_judged(settings: TrainSettings, model: ModelTraining, first: Phase) -> int:
    """The update from which a model must be using its source."""
    well_after = round(settings.diagnosis.after_warmups * warmup(settings, model, first))
    return max(settings.diagnosis.min_updates, min(well_after, first.updates))


def size_advice(parameters: int, corpus_tokens: int) -> str | None:
    low, high = SUITABLE_TOKENS_PER_PARAMETER
    facts = f"{parameters:,} parameters for {corpus_tokens:,} target tokens"
    if corpus_tokens < low * parameters:
        return (
            f"The model is too large for this corpus ({facts}) and will tend to memorise it. "
            "Add data, or choose a smaller model.preset if there is one."
        )
    if corpus_tokens > high * parameters:
        remedy = "A larger model.preset would learn more from it."
        return f"The model is too small for this corpus ({facts}). {remedy}"
    return None
