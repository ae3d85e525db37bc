"""Settle every `auto`, from the model and the unfiltered corpus alone."""

import math
from dataclasses import dataclass

from tamis.training.settings import ModelTraining, RecipeName, TrainSettings

# Target tokens of corpus for each parameter. Outside this range another preset would do better.
SUITABLE_TOKENS_PER_PARAMETER = (0.05, 30.0)
# A smaller update has too few sentences to be worth its optimizer step.
MIN_AUTO_UPDATE_TOKENS = 256


@dataclass(frozen=True)
class Plan:
    recipe: RecipeName
    tokens: int  # target tokens in the whole run
    updates: int
    checkpoints: tuple[int, ...]  # the updates that are followed by one


def make_plan(settings: TrainSettings, model: ModelTraining, unfiltered_tokens: int) -> Plan:
    tokens = settings.max_tokens
    if tokens == "auto":
        wanted = min(max(model.passes * unfiltered_tokens, model.min_tokens), model.max_tokens)
        wanted = min(wanted, settings.max_auto_passes * unfiltered_tokens)
        # Two significant digits, so that a small edit of the corpus keeps the budget.
        tokens = max(1, int(float(f"{wanted:.2g}")))
    update_tokens = settings.update_tokens
    if update_tokens == "auto":
        # A longer run gets larger updates and more of them, in equal measure.
        update_tokens = max(math.isqrt(tokens), MIN_AUTO_UPDATE_TOKENS)
        update_tokens = min(update_tokens, settings.max_auto_update_tokens)
    updates = math.ceil(tokens / update_tokens)
    count = min(settings.checkpoints, updates)
    return Plan(
        recipe=model.recipe if settings.preset == "auto" else settings.preset,
        tokens=tokens,
        updates=updates,
        checkpoints=tuple(updates * number // count for number in range(1, count + 1)),
    )


def size_advice(parameters: int, corpus_tokens: int) -> str | None:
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
            "A larger model.preset would learn more from it."
        )
    return None
