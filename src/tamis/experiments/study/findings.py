"""Say in words what a study's effects mean."""

from collections.abc import Iterator

from tamis.evaluation.effects import Estimate
from tamis.evaluation.metric import Metric
from tamis.experiments.study.analysis import Analysis, Effect
from tamis.experiments.study.grid import Contrast

UNTOLD = "could not be told"
VERDICT_BY_TONE = {1: "helps", -1: "hurts", 0: UNTOLD}
# For each verdict, these words complete the sentence "The search's winner ... your settings".
WINNER_IS = {
    "helps": "is confirmed better than",
    "hurts": "is worse than",
    UNTOLD: "is no better than",
}


def is_claimed(estimate: Estimate) -> bool:
    """Say whether an effect counts as shown. It must be significant, over more than one seed."""
    return estimate.seeds > 1 and estimate.is_significant


def tone(contrast: Contrast, estimate: Estimate, metric: Metric) -> int:
    """Return 1 if the tested change helps, -1 if it hurts, and 0 if neither is shown.

    For an ablation, the answer is about the rule, repair or corpus itself, not about leaving it
    out.
    """
    if not is_claimed(estimate):
        return 0
    direction = metric.tone(estimate.value)
    # An ablation measures leaving something out, so a worse score means that the thing helps.
    return -direction if contrast.kind == "ablation" else direction


def verdict_of(contrast: Contrast, estimate: Estimate, metric: Metric) -> str:
    """Return the result of `tone` in words: "helps", "hurts" or "could not be told"."""
    return VERDICT_BY_TONE[tone(contrast, estimate, metric)]


def interval(estimate: Estimate, metric: Metric, signed: bool = False) -> str:
    """Format an estimate's confidence interval as "LOW to HIGH"."""
    return f"{metric.show(estimate.low, signed)} to {metric.show(estimate.high, signed)}"


def findings(analysis: Analysis) -> Iterator[str]:
    """Yield a paragraph for each effect, and say why any contrast was not tested."""
    main = analysis.metrics[0]
    for effect in analysis.effects:
        if effect.main.seeds > 1:
            yield " ".join([_finding(effect, main), *_exceptions(effect, analysis)])
    if any(effect.main.seeds == 1 for effect in analysis.effects):
        yield (
            "One seed cannot tell an effect from the luck of training, so none is claimed where "
            "there is only one. Run the study again with --seeds 3."
        )
    for contrast, why in analysis.untestable:
        yield f"{contrast.label} is not measured, because {why}."


def _size(estimate: Estimate, metric: Metric) -> str:
    """Format an effect with its interval, as in "+1.74 BLEU (-0.10 to +3.59)"."""
    value = metric.show(estimate.value, signed=True)
    return f"{value} {metric.label} ({interval(estimate, metric, signed=True)})"


def _finding(effect: Effect, metric: Metric) -> str:
    """Return the sentences on an effect by the deciding metric, worded for its kind of contrast."""
    contrast = effect.contrast
    verdict = verdict_of(contrast, effect.main, metric)
    size = _size(effect.main, metric)
    reach = ""
    if verdict == UNTOLD:
        reach = f" An effect of {metric.show(effect.main.detectable)} could have been seen."

    if contrast.kind == "ablation":
        text = f"{contrast.subject}: {verdict}. Without it, {size}.{reach}"
        if effect.elsewhere:
            verdict_elsewhere = verdict_of(contrast, effect.elsewhere, metric)
            size_elsewhere = _size(effect.elsewhere, metric)
            text += f" On the other corpora's pairs alone: {verdict_elsewhere}, {size_elsewhere}."
        return text
    if contrast.kind == "confirmation":
        return f"The search's winner {WINNER_IS[verdict]} your settings: {size}.{reach}"
    if verdict == UNTOLD:
        return f"{contrast.label}: no {contrast.kind} is shown, {size}."
    if contrast.kind == "interaction":
        return f"{contrast.label}: each one's effect depends on the other, {size}."
    return f"{contrast.label}: this {verdict}, {size}."


def _exceptions(effect: Effect, analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each other metric, corpus or set that contradicts the main verdict.

    Only significant effects count.
    """
    contrast = effect.contrast
    if contrast.kind == "interaction":
        return
    main, *others = analysis.shown
    main_verdict = verdict_of(contrast, effect.main, main)
    figures = [(f"By {metric.label}", effect.estimates[metric], metric) for metric in others]
    figures += [(f"On {name}", estimate, main) for name, estimate in effect.parts.items()]
    for where, estimate, metric in figures:
        verdict = verdict_of(contrast, estimate, metric)
        if verdict not in (UNTOLD, main_verdict):
            yield f"{where}, though, it {verdict}: {_size(estimate, metric)}."
