"""What a study's effects mean, in words."""

from collections.abc import Iterator

from tamis.evaluation.effects import Estimate
from tamis.evaluation.metric import Metric
from tamis.experiments.study.analysis import Analysis, Effect
from tamis.experiments.study.grid import Contrast

UNTOLD = "could not be told"


def is_claimed(estimate: Estimate) -> bool:
    return estimate.seeds > 1 and estimate.is_significant


def tone(contrast: Contrast, estimate: Estimate, metric: Metric) -> int:
    """1 if what the contrast is about helps, and -1 if it hurts."""
    about_absence = -1 if contrast.kind == "ablation" else 1
    return is_claimed(estimate) * metric.tone(estimate.value) * about_absence


def verdict_of(contrast: Contrast, estimate: Estimate, metric: Metric) -> str:
    return (UNTOLD, "helps", "hurts")[tone(contrast, estimate, metric)]


def interval(estimate: Estimate, metric: Metric, signed: bool = False) -> str:
    return f"{metric.show(estimate.low, signed)} to {metric.show(estimate.high, signed)}"


def findings(analysis: Analysis) -> Iterator[str]:
    main = analysis.metrics[0]
    for effect in (effect for effect in analysis.effects if effect.main.seeds > 1):
        yield " ".join([_finding(effect, main), *_exceptions(effect, analysis)])
    if any(effect.main.seeds == 1 for effect in analysis.effects):
        yield (
            "One seed cannot tell an effect from the luck of training, so none is claimed where "
            "there is only one. Run the study again with --seeds 3."
        )
    for contrast, why in analysis.untestable:
        yield f"{contrast.label} is not measured, because {why}."


def _size(estimate: Estimate, metric: Metric) -> str:
    return (
        f"{metric.show(estimate.value, True)} {metric.label} ({interval(estimate, metric, True)})"
    )


def _finding(effect: Effect, metric: Metric) -> str:
    contrast, estimate = effect.contrast, effect.main
    verdict, size = verdict_of(contrast, estimate, metric), _size(estimate, metric)
    reach = f" An effect of {metric.show(estimate.detectable)} could have been seen." * (
        verdict == UNTOLD
    )
    if contrast.kind == "ablation":
        said = f"{contrast.subject}: {verdict}. Without it, {size}.{reach}"
        if other := effect.elsewhere:
            said += f" On the other corpora's pairs alone: {verdict_of(contrast, other, metric)}"
            said += f", {_size(other, metric)}."
        return said
    if contrast.kind == "confirmation":
        outcome = {"helps": "is confirmed better than", "hurts": "is worse than"}.get(
            verdict, "is no better than"
        )
        return f"The search's winner {outcome} your settings: {size}.{reach}"
    if contrast.kind == "interaction":
        said = (
            "no interaction is shown"
            if verdict == UNTOLD
            else "each one's effect depends on the other"
        )
    else:
        said = "no effect is shown" if verdict == UNTOLD else f"this {verdict}"
    return f"{contrast.label}: {said}, {size}."


def _exceptions(effect: Effect, analysis: Analysis) -> Iterator[str]:
    """Where another metric, a corpus or an extra set shows what the main figure does not."""
    contrast, (main, *others) = effect.contrast, analysis.shown
    figures = [(f"By {metric.label}", effect.estimates[metric], metric) for metric in others]
    figures += [(f"On {name}", estimate, main) for name, estimate in effect.parts.items()]
    for where, estimate, metric in figures if contrast.kind != "interaction" else ():
        if tone(contrast, estimate, metric) not in (0, tone(contrast, effect.main, main)):
            verdict = verdict_of(contrast, estimate, metric)
            yield f"{where}, though, it {verdict}: {_size(estimate, metric)}."
