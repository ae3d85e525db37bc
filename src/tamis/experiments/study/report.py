"""A finished study as words, tables and charts."""

from collections.abc import Iterator
from dataclasses import replace

from tamis.common.files import write_csv, write_json
from tamis.errors import UserError
from tamis.evaluation.effects import MOST_SEEDS, Estimate
from tamis.evaluation.metric import Metric
from tamis.experiments.reports.charts import Series, chart
from tamis.experiments.reports.documents import Block, Charts, Document, Table, Text, p_value
from tamis.experiments.runs import CONFOUNDS
from tamis.experiments.study.analysis import Analysis, Contrast, Measured, analyse
from tamis.experiments.study.grid import Arm, Grid
from tamis.experiments.study.results import Finished, results_json, run_row
from tamis.experiments.study.runner import Study


def report(study: Study) -> Document:
    """Write the study's files, and return what is on its page."""
    grid, finished = study.grid, {}
    for trial in study.trials:
        if trial.commit:
            run = study.pipeline.run(study.project, trial.commit)
            scored = (
                run.scored("valid", replace(study.scoring, documents=None)),
                run.scored("test", study.scoring),
            )
            measured = Measured(*scored, run.training())
            finished[trial.name] = Finished(trial, run, measured)
    if not finished:
        raise UserError(f"Every run failed. The first: {study.trials[0].failure}")
    by_arm: dict[Arm, list[Measured | None]] = {arm: [] for arm in grid.arms}
    for trial in study.trials:
        by_arm[trial.arm].append(finished[trial.name].measured if trial.commit else None)
    analysis = analyse(grid, by_arm)
    runs = [run_row(grid, trial, finished.get(trial.name)) for trial in study.trials]
    verdict = [*_verdict(grid, analysis, list(finished.values())), *study.caveats]

    title = study.pipeline.title.format(study.name)
    document = Document(title, [Text(sentence, "verdict") for sentence in verdict])
    if fixed := grid.constants | study.shared:
        settings = ", ".join(map("=".join, fixed.items()))
        document.blocks.append(Text(f"In every run: {settings}."))
    document.section("Arms", *_arms(grid, analysis))
    if analysis.effects:
        document.section("Effects", *_effects(analysis))
    charts = _charts(grid, list(finished.values()), analysis.metrics[0])
    document.blocks.append(Charts(list(charts)))
    if failed := [[trial.name, trial.failure] for trial in study.trials if trial.failure]:
        document.section("Failed runs", Table(["Run", "Why"], failed, stacked=True))

    write_csv(study.folder / "runs.csv", runs)
    results = results_json(study, analysis, runs, " ".join(verdict))
    write_json(study.folder / "results.json", results)
    document.write_page(study.folder / "report.html")
    return document


def _verdict(grid: Grid, analysis: Analysis, finished: list[Finished]) -> Iterator[str]:
    main = analysis.metrics[0]
    effects = [(contrast, estimates[main]) for contrast, estimates in analysis.effects]
    judged = [(contrast, estimate) for contrast, estimate in effects if estimate.seeds > 1]
    for contrast, estimate in judged:
        yield _finding(contrast, estimate, main)
    if len(judged) < len(effects):
        yield (
            "One seed cannot tell an effect from the luck of training, so none is claimed where "
            "there is only one. Run the study again with --seeds 3."
        )
    for contrast, why in analysis.untestable:
        yield f"{contrast.label} is not measured, because {why}."
    if analysis.winner is not None:
        on_test = analysis.means[analysis.winner][main]
        yield (
            f"The best arm on valid is {grid.label(analysis.winner)}. On test it has "
            f"{main.show(on_test.value)} {main.label} ({_interval(on_test, main)})."
        )
    facts = [done.run.facts() for done in finished]
    if unlike := [name for name in CONFOUNDS if len({run.get(name) for run in facts}) > 1]:
        yield f"The runs differ in: {', '.join(unlike)}."
    if failed := len(grid.arms) * grid.seeds - len(finished):
        yield f"{failed} of the runs failed, and are listed below."


def _finding(contrast: Contrast, estimate: Estimate, metric: Metric) -> str:
    size = f"{metric.show(estimate.value, signed=True)} {metric.label}"
    if contrast.is_interaction:
        depends = "each one's effect depends on the other"
        said = depends if estimate.is_significant else "no interaction is shown"
    elif estimate.is_significant:
        said = "this helps" if metric.improves(estimate.value) else "this hurts"
    else:
        said = "no effect is shown"
    return f"{contrast.label}: {said}, {size} ({_interval(estimate, metric, True)})."


def _interval(estimate: Estimate, metric: Metric, signed: bool = False) -> str:
    return f"{metric.show(estimate.low, signed)} to {metric.show(estimate.high, signed)}"


def _with_margin(estimate: Estimate, metric: Metric, signed: bool = False) -> str:
    return f"{metric.show(estimate.value, signed)} ± {metric.show(estimate.margin)}"


def _arms(grid: Grid, analysis: Analysis) -> Iterator[Block]:
    main, width = analysis.metrics[0], len(grid.factors)
    header = [*grid.factors, "Seeds", f"Valid {main.label}"]
    header += [f"Test {metric.label}" for metric in analysis.shown]
    rows = [
        [*arm, str(means[main].seeds), main.show(analysis.valid[arm])]
        + [_with_margin(means[metric], metric) for metric in analysis.shown]
        for arm, means in analysis.means.items()
    ]
    yield Table(header, rows, range(width, len(header)))
    has_seeds = all(means[main].seeds > 1 for means in analysis.means.values())
    covered = "seeds and test sentences" if has_seeds else "test sentences, and seeds if several"
    yield Text(
        f"Means over seeds, with 95% intervals that cover {covered}. All arms share their "
        "sentences, so an effect is known more closely than the intervals of two arms suggest.",
        "aside",
    )


def _effects(analysis: Analysis) -> Iterator[Block]:
    main, *others = analysis.shown
    header = ["Change", main.label, "p", *(metric.label for metric in others)]
    header += ["Could have seen", "Seeds for half that"]
    rows = []
    for contrast, estimates in analysis.effects:
        estimate = estimates[main]
        row = [contrast.label, *(_with_margin(estimates[m], m, True) for m in analysis.shown)]
        if estimate.seeds == 1:
            row = [contrast.label, *(m.show(estimates[m].value, True) for m in analysis.shown)]
        row.insert(2, p_value(estimate.p) if estimate.seeds > 1 else "")
        more = estimate.seeds_to_detect(estimate.detectable / 2) or f"over {MOST_SEEDS}"
        power = [main.show(estimate.detectable), str(more)] if estimate.seeds > 1 else ["", ""]
        rows.append(row + power)
    yield Table(header, rows, range(1, len(header)))
    yield Text(
        f"On test, averaged over the other factors. Intervals and p are corrected for "
        f"{len(rows)} comparison{'s' * (len(rows) > 1)}. An interaction (×) is how much the "
        f"first effect changes with the second. 'Could have seen' is the true effect in "
        f"{main.label} that four in five such studies would find. Where it takes over "
        f"{MOST_SEEDS} seeds to halve that, the test set is what is too small.",
        "aside",
    )


def _charts(grid: Grid, finished: list[Finished], metric: Metric) -> Iterator[str]:
    def series(done: Finished, x: list[float], y: list[float], line: bool) -> Series:
        arm = done.trial.arm
        return Series(", ".join(arm), x, y, line, points=not line, group=grid.arms.index(arm))

    curves = [(done, curve) for done in finished if (curve := done.run.curve())]
    for column, label in (("loss", "Valid loss"), ("bleu", "Valid BLEU (greedy, on a sample)")):
        if lines := [series(o, c["tokens"], c[column], True) for o, c in curves if column in c]:
            yield chart(lines, "Tokens trained", label)
    points = [
        series(done, [100 * share], [metric.score(done.measured.test.counts[metric])], False)
        for done in finished
        if (share := done.run.kept_share()) is not None
    ]
    if points:
        yield chart(points, "Share of the pairs kept (%)", f"Test {metric.label}")
