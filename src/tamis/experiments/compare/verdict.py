"""Say in a few sentences what a comparison of two systems shows, and what it does not."""

from collections.abc import Sequence

from tamis.evaluation.bootstrap import Difference
from tamis.evaluation.metric import Metric
from tamis.experiments.compare.comparison import Comparison
from tamis.experiments.runs import CONFOUNDS

# With fewer independent sentences than this, the verdict warns that its intervals are rough.
FEW_SENTENCES = 100


def verdict(comparison: Comparison) -> str:
    """Return the verdict on the scores, followed by the runs' warnings."""
    return " ".join([verdict_on_scores(comparison), *comparison.findings])


def verdict_on_scores(comparison: Comparison) -> str:
    """Return what the scores show, and which lines they leave out."""
    return " ".join([_judgement(comparison), *comparison.remarks])


def no_verdict(faults: Sequence[str], of_runs: bool) -> str:
    """Return the text that replaces a verdict when a run or an output file has a fault."""
    remedy = "Use a set that no model has seen" if of_runs else "Mend the file"
    return (
        f"There is no verdict, because {' and '.join(faults)}. The scores measure that fault, not "
        f"the translations. {remedy}, and compare again."
    )


def _judgement(comparison: Comparison) -> str:
    if comparison.faults:
        return no_verdict(comparison.faults, of_runs=bool(comparison.set_name))
    if all(gap.low == gap.high == gap.delta == 0 for gap in comparison.differences.values()):
        return "There is no difference: the two score the same on every sentence."
    metric = comparison.deciding
    difference = comparison.differences[metric]
    if _differs_only_in_seed(comparison):
        return (
            f"Only the seed differs, so this is no effect but chance: a seed alone moved "
            f"{metric.label} by {metric.show(difference.delta, signed=True)}. Bear that in mind "
            "when you compare other pairs of single runs."
        )
    sentences = [_main_result(metric, difference), *_exceptions(comparison), *_caveats(comparison)]
    return " ".join(sentences)


def _differs_only_in_seed(comparison: Comparison) -> bool:
    causes = [change.name for change in comparison.effective_changes if change.kind != "outcome"]
    return causes == ["seed"] and not _confounds(comparison)


def _better_or_worse(metric: Metric, difference: Difference) -> str:
    return "better" if metric.improves(difference.delta) else "worse"


def _main_result(metric: Metric, difference: Difference) -> str:
    if difference.is_significant:
        size = metric.show(abs(difference.delta))
        return (
            f"B is {_better_or_worse(metric, difference)} than A by {size} {metric.label}, which "
            "the choice of test sentences does not explain."
        )
    change = metric.show(difference.delta, signed=True)
    return (
        f"No difference in {metric.label} is shown: the change of {change} could come from the "
        "choice of test sentences."
    )


def _exceptions(comparison: Comparison) -> list[str]:
    """Return a sentence for each other metric, corpus or set that contradicts the main result.

    A significant difference counts if the main result is the opposite, or is not significant.
    """
    (main_metric, main), *others = comparison.differences.items()
    main_outcome = _better_or_worse(main_metric, main) if main.is_significant else None
    sentences = []
    for metric, difference in others:
        outcome = _better_or_worse(metric, difference)
        if difference.is_significant and outcome != main_outcome:
            sentences.append(f"By {metric.label}, though, B is {outcome}.")
    for name, difference in comparison.parts.items():
        outcome = _better_or_worse(main_metric, difference)
        if difference.is_significant and outcome != main_outcome:
            sentences.append(f"On {name}, though, B is {outcome}.")
    return sentences


def _caveats(comparison: Comparison) -> list[str]:
    """Return sentences on what limits the result: a small set, a single seed, and confounds."""
    caveats = []
    units = comparison.clusters or comparison.sentences
    if units < FEW_SENTENCES:
        caveats.append(f"The set has only {units} independent parts, so the intervals are rough.")
    if comparison.set_name is None:
        caveats.append(
            "This is about these two outputs only: training with another seed may shift each."
        )
        return caveats
    if comparison.is_one_model:
        caveats.append(
            "This is about one trained model only; `tamis study` repeats it with more seeds."
        )
    else:
        caveats.append(
            "With one seed on each side, this is about these two models only: another seed may "
            "move the score as far. `tamis study` tells whether the change itself helps."
        )
    if confounds := _confounds(comparison):
        caveats.append(f"The runs also differ in: {', '.join(confounds)}.")
    return caveats


def _confounds(comparison: Comparison) -> list[str]:
    """Return the names of what differs besides the settings, and could also move the score."""
    changes = comparison.effective_changes
    names = [change.name for change in changes if change.name in CONFOUNDS]
    names += [f"the version of {change.name}" for change in changes if change.kind == "library"]
    kinds = {change.kind for change in changes}
    return names + [kind for kind in ("data", "code") if kind in kinds]
