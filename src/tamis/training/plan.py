"""Plan a run's budget, updates and checkpoints, and settle each `auto` in the settings.

A plan depends on the settings and the unfiltered corpus, but not on the filter. So runs that
compare two filters get the same plan.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from tamis.training.settings import ModelTraining, RecipeName, TrainSettings

# A corpus suits a model if it has between these many target tokens for each parameter. Outside
# this range another preset would do better.
SUITABLE_TOKENS_PER_PARAMETER = (0.05, 30.0)
# A smaller update has too few sentences to be worth its optimizer step.
MIN_AUTO_UPDATE_TOKENS = 256


@dataclass(frozen=True)
class Phase:
    """A phase is a range of a run's updates: the first budget of tokens, or one extension.

    No phase depends on those that follow, so a finished run can be extended.
    """

    start: int  # the number of updates before it
    updates: int
    tokens: int

    def share(self, share: float) -> int:
        """Return how many updates make up this fraction of the phase, but at least 1."""
        return max(1, round(share * self.updates))

    def spread(self, count: int) -> list[int]:
        """Return up to `count` evenly spaced updates of the phase, ending with its last one."""
        count = min(count, self.updates)
        return [self.start + self.updates * number // count for number in range(1, count + 1)]


@dataclass(frozen=True)
class Plan:
    """A plan says how long a run trains, and after which updates it validates."""

    phases: tuple[Phase, ...]
    # These updates are always followed by a validation and a checkpoint.
    checkpoints: frozenset[int]
    # This many of the last checkpoints are kept, to be averaged.
    keep_last: int
    # These updates are validated too, while the valid loss is below `often_below`.
    more_checkpoints: frozenset[int] = frozenset()
    often_below: float = 0.0
    # The run stops after this many validations with no better loss.
    patience: int | None = None
    # The run ends at this update, even if its phases go on.
    halt_at: int | None = None

    @property
    def tokens(self) -> int:
        """Return the budget of tokens of all phases together."""
        return sum(phase.tokens for phase in self.phases)

    @property
    def updates(self) -> int:
        """Return the number of updates of all phases together."""
        return sum(phase.updates for phase in self.phases)

    @property
    def end(self) -> int:
        """Return the last update to train, which comes sooner if `halt_at` is set."""
        return min(self.updates, self.halt_at or self.updates)

    def goals(self) -> Iterator[int]:
        """Yield for each update the total of tokens that the run should have reached after it."""
        earlier_tokens = 0
        for phase in self.phases:
            for update in range(1, phase.updates + 1):
                yield earlier_tokens + phase.tokens * update // phase.updates
            earlier_tokens += phase.tokens

    def ends_phase(self, update: int) -> bool:
        """Say whether this update is the last of the budget, or the last of an extension."""
        return any(update == phase.start + phase.updates for phase in self.phases)

    def validates(self, update: int, valid_loss: float) -> bool:
        """Say whether a validation follows this update, given the latest valid loss."""
        is_often = valid_loss < self.often_below
        return update in self.checkpoints or (is_often and update in self.more_checkpoints)


def make_plan(settings: TrainSettings, model: ModelTraining, unfiltered_tokens: int) -> Plan:
    """Plan a translator's run, given the target tokens of its corpus before any filter."""
    phases = _phases(settings, budget(settings, model, unfiltered_tokens))
    rare_every = settings.validation.rare_every
    first_diagnosis = first_diagnosed_update(settings, model, phases[0])

    certain: set[int] = set()
    possible: set[int] = set()
    for phase in phases:
        spread = phase.spread(settings.checkpoints)
        averaged = spread[-settings.average_last :]
        possible.update(spread)
        certain.update(spread[rare_every - 1 :: rare_every])
        certain.update(averaged)
        # The check for a model that ignores its source gets a validation of its own. In a run of
        # days, the first regular validation would come too late.
        if phase.start < first_diagnosis < averaged[0]:
            certain.add(first_diagnosis)

    return Plan(
        phases=tuple(phases),
        checkpoints=frozenset(certain),
        keep_last=settings.average_last,
        more_checkpoints=frozenset(possible),
        often_below=settings.validation.often_below,
        patience=settings.validation.patience,
        halt_at=settings.halt_at,
    )


def _phases(settings: TrainSettings, budget_tokens: int) -> list[Phase]:
    """Return a phase for the budget and one for each extension, all with updates of one size."""
    update_tokens = settings.update_tokens
    if update_tokens == "auto":
        # The size of an update and the number of updates both grow with the square root of the
        # budget.
        update_tokens = max(math.isqrt(budget_tokens), MIN_AUTO_UPDATE_TOKENS)
        update_tokens = min(update_tokens, settings.max_auto_update_tokens)
    phases = []
    start = 0
    for tokens in (budget_tokens, *settings.extensions):
        updates = math.ceil(tokens / update_tokens)
        phases.append(Phase(start, updates, tokens))
        start += updates
    return phases


def budget(settings: TrainSettings, model: ModelTraining, unfiltered_tokens: int) -> int:
    """Return how many target tokens to train on, not counting extensions."""
    if settings.max_tokens != "auto":
        return settings.max_tokens
    wanted = min(max(model.passes * unfiltered_tokens, model.min_tokens), model.max_tokens)
    wanted = min(wanted, settings.max_auto_passes * unfiltered_tokens)
    # The budget is rounded to two significant digits, so that a small edit of the corpus does not
    # change it.
    return max(1, int(float(f"{wanted:.2g}")))


def recipe_name(settings: TrainSettings, model: ModelTraining) -> RecipeName:
    """Return the recipe that `train.preset` names, or the model preset's if that is `auto`."""
    return model.recipe if settings.preset == "auto" else settings.preset


def warmup(settings: TrainSettings, model: ModelTraining, first: Phase) -> int:
    """Return the number of updates over which the learning rate rises in a run's first phase."""
    if recipe_name(settings, model) == "muon":
        return first.share(settings.muon.warmup_share)
    return min(model.classic_warmup, first.share(settings.classic.max_warmup_share))


def first_diagnosed_update(settings: TrainSettings, model: ModelTraining, first: Phase) -> int:
    """Return the first update at which a translator is stopped if it ignores its source."""
    well_after_warmup = round(settings.diagnosis.after_warmups * warmup(settings, model, first))
    return max(settings.diagnosis.min_updates, min(well_after_warmup, first.updates))


def size_advice(parameters: int, corpus_tokens: int) -> str | None:
    """Return a warning if the model is far too large or too small for its corpus, or else None."""
    low, high = SUITABLE_TOKENS_PER_PARAMETER
    facts = f"{parameters:,} parameters for {corpus_tokens:,} target tokens"
    if corpus_tokens < low * parameters:
        return (
            f"The model is too large for this corpus ({facts}) and will tend to memorise it. "
            "Add data, or choose a smaller model.preset if there is one."
        )
    if corpus_tokens > high * parameters:
        return (
            f"The model is too small for this corpus ({facts}). "
            "A larger one would learn more from it. With model.preset=auto, a larger budget gives "
            "one: see `tamis plan`."
        )
    return None
