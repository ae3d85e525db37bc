"""A finished study as words, tables and charts."""

from collections.abc import Iterator

from tamis.errors import UserError
from tamis.evaluation.effects import MOST_SEEDS, Estimate
from tamis.evaluation.resampling import Metric, score
from tamis.experiments.analysis import Analysis, Contrast, Measured, analyse
from tamis.experiments.charts import Series, chart
from tamis.experiments.documents import Block, Charts, Document, Table, Text, p_value
from tamis.experiments.grid import Arm, Grid
from tamis.experiments.results import CONFOUNDS
from tamis.experiments.study import Study
from tamis.experiments.study_data import Finished, results_json, run_row
from tamis.storage import write_csv, write_json


def report(study: Study) -> Document:
    """Write the study's files, and return what is on its page."""
    grid, finished = study.grid, {}
    for trial in study.trials:
        if trial.commit:
            run = study.pipeline.run(study.project, trial.commit)
            measured = Measured(
                run.scored("valid"), run.scored("test", study.documents), run.training()
            )
            finished[trial.name] = Finished(trial, run, measured)
    if not finished:
        raise UserError(f"Every run failed. The first: {study.trials[0].failure}")
    by_arm: dict[Arm, list[Measured | None]] = {arm: [] for arm in grid.arms}
    for trial in study.trials:
        by_arm[trial.arm].append(finished[trial.name].measured if trial.commit else None)
    analysis = analyse(grid, by_arm)
    runs = [run_row(grid, trial, finished.get(trial.name)) for trial in study.trials]
    verdict = list(_verdict(grid, analysis, list(finished.values())))

    document = Document(
        study.pipeline.title.format(study.name), [Text(own, "verdict") for own in verdict]
    )
    if fixed := grid.constants | study.shared:
        document.blocks.append(
            Text("In every run: " + ", ".join(map("=".join, fixed.items())) + ".")
        )
    document.section("Arms", *_arms(grid, analysis))
    if analysis.effects:
        document.section("Effects", *_effects(analysis))
    document.blocks.append(
        Charts(list(_charts(grid, list(finished.values()), analysis.metrics[0])))
    )
    if failed := [[trial.name, trial.failure] for trial in study.trials if trial.failure]:
        document.section("Failed runs", Table(["Run", "Why"], failed, stacked=True))

    write_csv(study.folder / "runs.csv", runs)
    write_json(
        study.folder / "results.json", results_json(study, analysis, runs, " ".join(verdict))
    )
    document.write_page(study.folder / "report.html")
    return document


def _verdict(grid: Grid, analysis: Analysis, finished: list[Finished]) -> Iterator[str]:
    main = analysis.metrics[0]
    effects = [(contrast, own[main]) for contrast, own in analysis.effects]
    judged = [(contrast, own) for contrast, own in effects if own.seeds > 1]
    for contrast, own in judged:
        yield _finding(contrast, own, main)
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
    facts = [own.run.facts() for own in finished]
    if unlike := [name for name in CONFOUNDS if len({own.get(name) for own in facts}) > 1]:
        yield f"The runs differ in: {', '.join(unlike)}."
    if failed := len(grid.arms) * grid.seeds - len(finished):
        yield f"{failed} of the runs failed, and are listed below."


def _finding(contrast: Contrast, own: Estimate, metric: Metric) -> str:
    size = f"{metric.show(own.value, signed=True)} {metric.label} ({_interval(own, metric, True)})"
    if contrast.is_interaction:
        said = (
            "each one's effect depends on the other"
            if own.is_significant
            else "no interaction is shown"
        )
    elif own.is_significant:
        said = "this helps" if metric.improves(own.value) else "this hurts"
    else:
        said = "no effect is shown"
    return f"{contrast.label}: {said}, {size}."


def _interval(own: Estimate, metric: Metric, signed: bool = False) -> str:
    return f"{metric.show(own.low, signed)} to {metric.show(own.high, signed)}"


def _with_margin(own: Estimate, metric: Metric, signed: bool = False) -> str:
    return f"{metric.show(own.value, signed)} ± {metric.show(own.margin)}"


def _arms(grid: Grid, analysis: Analysis) -> Iterator[Block]:
    main, width = analysis.metrics[0], len(grid.factors)
    header = [*grid.factors, "Seeds", f"Valid {main.label}"]
    header += [f"Test {metric.label}" for metric in analysis.metrics]
    rows = [
        [*arm, str(means[main].seeds), main.show(analysis.valid[arm])]
        + [_with_margin(own, metric) for metric, own in means.items()]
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
    main, *others = analysis.metrics
    header = ["Change", main.label, "p", *(metric.label for metric in others)]
    header += ["Could have seen", "Seeds for half that"]
    rows = []
    for contrast, estimates in analysis.effects:
        own = estimates[main]
        row = [contrast.label, *(_with_margin(estimates[m], m, True) for m in analysis.metrics)]
        if own.seeds == 1:
            row = [contrast.label, *(m.show(estimates[m].value, True) for m in analysis.metrics)]
        row.insert(2, p_value(own.p) if own.seeds > 1 else "")
        more = own.seeds_to_detect(own.detectable / 2) or f"over {MOST_SEEDS}"
        rows.append(row + ([main.show(own.detectable), str(more)] if own.seeds > 1 else ["", ""]))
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
    def series(own: Finished, x: list[float], y: list[float], line: bool) -> Series:
        arm = own.trial.arm
        return Series(", ".join(arm), x, y, line, points=not line, group=grid.arms.index(arm))

    curves = [(own, curve) for own in finished if (curve := own.run.curve())]
    for column, label in (("loss", "Valid loss"), ("bleu", "Valid BLEU (greedy, on a sample)")):
        if lines := [series(o, c["tokens"], c[column], True) for o, c in curves if column in c]:
            yield chart(lines, "Tokens trained", label)
    points = [
        series(own, [100 * share], [score(metric, own.measured.test.counts[metric])], False)
        for own in finished
        if (share := own.run.kept_share()) is not None
    ]
    if points:
        yield chart(points, "Share of the pairs kept (%)", f"Test {metric.label}")
