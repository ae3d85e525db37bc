"""Make the tables of a study's report. Each comes with a note on how to read it."""

from collections.abc import Mapping

from tamis.evaluation.effects import MOST_SEEDS, Estimate
from tamis.evaluation.metric import Metric
from tamis.experiments.reports.documents import Block, Table, Text, p_value, with_signatures
from tamis.experiments.study.analysis import Analysis
from tamis.experiments.study.findings import verdict_of
from tamis.experiments.study.grid import Grid


def arms_table(grid: Grid, analysis: Analysis, signatures: Mapping[str, str]) -> list[Block]:
    """Return the table of each arm's mean scores on valid and test."""
    main = analysis.metrics[0]
    header = [*grid.factors, "Seeds", f"Valid {main.label}"]
    header += [f"Test {metric.label}" for metric in analysis.shown]
    rows = []
    for arm, means in analysis.means.items():
        on_test = [_with_margin(means[metric], metric) for metric in analysis.shown]
        rows.append([*arm, str(means[main].seeds), main.show(analysis.valid[arm]), *on_test])

    has_seeds = all(means[main].seeds > 1 for means in analysis.means.values())
    covered = "seeds and test sentences" if has_seeds else "test sentences, and seeds if several"
    method = f"Means over seeds, with 95% intervals that cover {covered}."
    note = (
        f"{method} All arms share their sentences, so an effect is known more closely than the "
        "intervals of two arms suggest."
    )
    numbers = range(len(grid.factors), len(header))
    caption = with_signatures(method, signatures)
    return [Table(header, rows, numbers, caption=caption), Text(note, "aside")]


def effects_table(analysis: Analysis, signatures: Mapping[str, str]) -> list[Block]:
    """Return the table of the effects on test. A column that would be empty is left out."""
    main, *others = analysis.shown
    effects = analysis.effects
    columns = {
        "Change": [effect.contrast.label for effect in effects],
        main.label: [_change_cell(effect.main, main) for effect in effects],
        "p": [_p_cell(effect.main) for effect in effects],
        "On other corpora": [_change_cell(effect.elsewhere, main) for effect in effects],
    }
    for metric in others:
        columns[metric.label] = [
            _change_cell(effect.estimates[metric], metric) for effect in effects
        ]
    columns["Could have seen"] = [_detectable_cell(effect.main, main) for effect in effects]
    columns["Seeds for half that"] = [_seeds_for_half_cell(effect.main) for effect in effects]
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    numbers = range(1, len(columns))
    if analysis.is_ablation:
        columns["What is left out"] = [
            verdict_of(effect.contrast, effect.main, main) for effect in effects
        ]

    method = "On test. Intervals and p are corrected for the number of effects by Holm's rule."
    sentences = [method]
    if any(effect.contrast.kind == "interaction" for effect in effects):
        sentences.append(
            "An effect is averaged over the other factors, and an interaction (×) is how much the "
            "first effect changes with the second."
        )
    sentences.append(
        f"'Could have seen' is the true effect in {main.label} that four in five such studies "
        f"would find. Where it takes over {MOST_SEEDS} seeds to halve that, the test set is what "
        "is too small."
    )
    rows = list(zip(*columns.values(), strict=True))
    table = Table(list(columns), rows, numbers, caption=with_signatures(method, signatures))
    return [table, Text(" ".join(sentences), "aside")]


def parts_table(analysis: Analysis) -> list[Block]:
    """Return the table of each effect on each corpus of the test set and each extra test set."""
    main = analysis.metrics[0]
    rows = [
        [effect.contrast.label, name, _change_cell(estimate, main), _p_cell(estimate)]
        for effect in analysis.effects
        for name, estimate in effect.parts.items()
    ]
    method = "Corrected for all figures of the study by Bonferroni's rule."
    table = Table(["Change", "On", main.label, "p"], rows, {2, 3}, caption=method)
    return [table, Text(method, "aside")]


def _with_margin(estimate: Estimate, metric: Metric, signed: bool = False) -> str:
    return f"{metric.show(estimate.value, signed)} ± {metric.show(estimate.margin)}"


def _change_cell(estimate: Estimate | None, metric: Metric) -> str:
    """Format an effect. With one seed, its uncertainty is not known, so it gets no margin."""
    if estimate is None:
        return ""
    if estimate.seeds == 1:
        return metric.show(estimate.value, signed=True)
    return _with_margin(estimate, metric, signed=True)


def _p_cell(estimate: Estimate) -> str:
    return p_value(estimate.p) if estimate.seeds > 1 else ""


def _detectable_cell(estimate: Estimate, metric: Metric) -> str:
    return metric.show(estimate.detectable) if estimate.seeds > 1 else ""


def _seeds_for_half_cell(estimate: Estimate) -> str:
    """Format the number of seeds with which the study would detect an effect of half the size."""
    if estimate.seeds == 1:
        return ""
    seeds = estimate.seeds_to_detect(estimate.detectable / 2)
    return str(seeds) if seeds else f"over {MOST_SEEDS}"
