"""Draw the figures of a study's report, as SVG."""

from tamis.evaluation.effects import Estimate
from tamis.evaluation.metric import Metric
from tamis.experiments.reports.charts import VALID_BLEU_LABEL, Interval, Series, chart, forest
from tamis.experiments.study.analysis import Analysis
from tamis.experiments.study.findings import is_claimed, tone, verdict_of
from tamis.experiments.study.grid import Contrast, Grid
from tamis.experiments.study.results import Finished

# These columns of the validation curves get a chart, with this label on its y axis.
CURVE_LABELS = {"loss": "Valid loss", "bleu": VALID_BLEU_LABEL}


def effects_plot(analysis: Analysis) -> str:
    """Return a forest plot of all effects, by the metric that decides."""
    main = analysis.metrics[0]
    intervals = []
    for effect in analysis.effects:
        contrast = effect.contrast
        intervals.append(_interval(contrast.label, contrast, effect.main, main))
        if effect.elsewhere:
            intervals.append(_interval("on the other corpora", contrast, effect.elsewhere, main))
    return forest(intervals, f"Change in test {main.label}, with 95% intervals")


def _interval(label: str, contrast: Contrast, estimate: Estimate, metric: Metric) -> Interval:
    """Return an estimate's row in the forest plot. Its label gets the verdict, if there is one."""
    if is_claimed(estimate) and contrast.kind != "interaction":
        verdict = verdict_of(contrast, estimate, metric)
        label += f" (it {verdict})" if contrast.kind == "ablation" else f" ({verdict})"
    if estimate.seeds > 1:
        low, high = estimate.low, estimate.high
    else:
        low = high = estimate.value
    return Interval(label, estimate.value, low, high, tone(contrast, estimate, metric))


def run_charts(grid: Grid, finished: list[Finished], metric: Metric) -> dict[str, str]:
    """Return charts by name: all runs' validation curves, and test score against share kept.

    The share kept is the share of the corpus's pairs that passed the filter.
    """

    def series(done: Finished, x: list[float], y: list[float], line: bool) -> Series:
        arm = done.trial.arm
        return Series(", ".join(arm), x, y, line, points=not line, group=grid.arms.index(arm))

    charts: dict[str, str] = {}
    curves = [(done, done.run.curve()) for done in finished]
    for column, label in CURVE_LABELS.items():
        lines = [
            series(done, curve["tokens"], curve[column], line=True)
            for done, curve in curves
            if column in curve
        ]
        if lines:
            charts[f"valid-{column}"] = chart(lines, "Tokens trained", label)

    points = []
    for done in finished:
        share = done.run.kept_share()
        if share is not None:
            score = done.measured.test.score(metric)
            points.append(series(done, [100 * share], [score], line=False))
    if points:
        charts["kept"] = chart(points, "Share of the pairs kept (%)", f"Test {metric.label}")
    return charts
