"""A finished study as words, tables and charts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tamis.common.files import write_csv, write_json
from tamis.errors import UserError
from tamis.evaluation.effects import MOST_SEEDS, Estimate
from tamis.evaluation.metric import Metric
from tamis.experiments.reports.charts import Interval, Series, chart, forest
from tamis.experiments.reports.documents import (
    Block,
    Charts,
    Document,
    Table,
    Text,
    p_value,
    with_signatures,
)
from tamis.experiments.runs import Run, findings_by_arm, parts_of, unlike_notes
from tamis.experiments.scored import left_out_note, on_unseen_lines
from tamis.experiments.study.analysis import Analysis, Measured, analyse
from tamis.experiments.study.findings import findings, interval, is_claimed, tone, verdict_of
from tamis.experiments.study.grid import Arm, Grid, NamedArms
from tamis.experiments.study.results import Finished, results_json, run_row
from tamis.experiments.study.runner import Study
from tamis.experiments.study.runs import Trial


def report(study: Study) -> Document:
    """Write the study's files, and return what is on its page."""
    grid = study.grid
    if not (trials := [trial for trial in study.trials if trial.commit]):
        raise UserError(f"Every run failed. The first: {study.trials[0].failure}")
    done, left_out = _measured_alike(study, trials)
    finished = {each.trial.name: each for each in done}
    by_arm: dict[Arm, list[Measured | None]] = {arm: [] for arm in grid.arms}
    for trial in study.trials:
        by_arm[trial.arm].append(finished[trial.name].measured if trial.commit else None)
    analysis = analyse(grid, by_arm)
    main, signatures = analysis.metrics[0], done[0].measured.test.signatures
    if is_ablation := any(effect.contrast.kind == "ablation" for effect in analysis.effects):
        analysis.effects.sort(key=lambda e: abs(e.main.value) * main.tone(e.main.value))
    runs = [run_row(grid, trial, finished.get(trial.name)) for trial in study.trials]
    runs_by_arm: dict[str, list[Run]] = defaultdict(list)
    for each in done:
        runs_by_arm[grid.label(each.trial.arm)].append(each.run)
    warnings = findings_by_arm(runs_by_arm)
    verdict = [*findings(analysis), *left_out, *warnings]
    verdict += [*_remarks(grid, analysis, done), *study.caveats]

    title = study.pipeline.title.format(study.name)
    document = Document(title, [Text(sentence, "verdict") for sentence in verdict])
    document.blocks += study.preface
    if fixed := grid.constants | study.shared:
        settings = ", ".join(map("=".join, fixed.items()))
        document.blocks.append(Text(f"In every run: {settings}."))
    if analysis.effects:
        document.blocks.append(Charts({"effects": _forest(analysis)}))
    document.section("Arms", *_arms(grid, analysis, signatures))
    if analysis.effects:
        document.section("Effects", *_effects(analysis, is_ablation, signatures))
    if any(effect.parts for effect in analysis.effects):
        document.section("Effects by corpus and test set", *_parts(analysis))
    document.blocks += [*study.appendix, Charts(dict(_charts(grid, done, main)))]
    if failed := [[trial.name, trial.failure] for trial in study.trials if trial.failure]:
        document.section("Failed runs", Table(["Run", "Why"], failed, stacked=True))

    write_csv(study.folder / "runs.csv", runs)
    results = results_json(study, analysis, runs, " ".join(verdict))
    results |= {"findings": warnings, "signatures": signatures}
    write_json(study.folder / "results.json", results | study.extras)
    document.write_page(study.folder / "report.html")
    document.write_figures(study.folder / "figures")
    return document


def _measured_alike(study: Study, trials: list[Trial]) -> tuple[list[Finished], list[str]]:
    """Score all runs on the lines that none has seen. Also returns a note if that is not all."""
    runs = [study.pipeline.run(study.project, trial.commit or "") for trial in trials]
    scoring, corpora = runs[0].settled(study.scoring, "test"), study.pipeline.corpora
    whole = [run.scored("test", scoring) for run in runs]
    tests = [
        replace(test, origins=[corpora.get(name, name) for name in test.origins])
        for test in on_unseen_lines(whole)
    ]
    valids = on_unseen_lines([run.scored("valid", scoring.for_other_sets()) for run in runs])

    parts = [parts_of(run, test, scoring) for run, test in zip(runs, tests, strict=True)]
    for name in {name for some in parts for name in some}:
        having = [some for some in parts if name in some]
        for some, part in zip(having, on_unseen_lines([s[name] for s in having]), strict=True):
            some[name] = part
    measured = map(Measured, valids, tests, [run.training() for run in runs], parts)
    return list(map(Finished, trials, runs, measured)), left_out_note(whole[0], tests[0], "test")


def _remarks(grid: Grid, analysis: Analysis, finished: list[Finished]) -> Iterator[str]:
    main = analysis.metrics[0]
    if analysis.winner is not None and not isinstance(grid, NamedArms):
        on_test = analysis.means[analysis.winner][main]
        yield (
            f"The best arm on valid is {grid.label(analysis.winner)}. On test it has "
            f"{main.show(on_test.value)} {main.label} ({interval(on_test, main)})."
        )
    yield from unlike_notes([done.run for done in finished])
    if failed := len(grid.arms) * grid.seeds - len(finished):
        yield f"{failed} of the runs failed, and are listed below."


def _with_margin(estimate: Estimate, metric: Metric, signed: bool = False) -> str:
    return f"{metric.show(estimate.value, signed)} ± {metric.show(estimate.margin)}"


def _arms(grid: Grid, analysis: Analysis, signatures: Mapping[str, str]) -> Iterator[Block]:
    main, width = analysis.metrics[0], len(grid.factors)
    header = [*grid.factors, "Seeds", f"Valid {main.label}"]
    header += [f"Test {metric.label}" for metric in analysis.shown]
    rows = [
        [*arm, str(means[main].seeds), main.show(analysis.valid[arm])]
        + [_with_margin(means[metric], metric) for metric in analysis.shown]
        for arm, means in analysis.means.items()
    ]
    has_seeds = all(means[main].seeds > 1 for means in analysis.means.values())
    covered = "seeds and test sentences" if has_seeds else "test sentences, and seeds if several"
    method = f"Means over seeds, with 95% intervals that cover {covered}."
    yield Table(
        header, rows, range(width, len(header)), caption=with_signatures(method, signatures)
    )
    yield Text(
        f"{method} All arms share their sentences, so an effect is known more closely than the "
        "intervals of two arms suggest.",
        "aside",
    )


def _change(estimate: Estimate | None, metric: Metric) -> str:
    if not estimate:
        return ""
    return (
        _with_margin(estimate, metric, True)
        if estimate.seeds > 1
        else metric.show(estimate.value, True)
    )


def _effects(
    analysis: Analysis, is_ablation: bool, signatures: Mapping[str, str]
) -> Iterator[Block]:
    (main, *others), effects = analysis.shown, analysis.effects
    estimates = [effect.main for effect in effects]
    columns = {
        "Change": [effect.contrast.label for effect in effects],
        main.label: [_change(each, main) for each in estimates],
        "p": [p_value(each.p) * (each.seeds > 1) for each in estimates],
        "On other corpora": [_change(effect.elsewhere, main) for effect in effects],
        **{m.label: [_change(effect.estimates[m], m) for effect in effects] for m in others},
        "Could have seen": [main.show(each.detectable) * (each.seeds > 1) for each in estimates],
        "Seeds for half that": [
            str(each.seeds_to_detect(each.detectable / 2) or f"over {MOST_SEEDS}")
            * (each.seeds > 1)
            for each in estimates
        ],
        "What is left out": [verdict_of(e.contrast, e.main, main) * is_ablation for e in effects],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    method = "On test. Intervals and p are corrected for the number of effects by Holm's rule."
    rows, caption = list(zip(*columns.values(), strict=True)), with_signatures(method, signatures)
    yield Table(list(columns), rows, range(1, len(columns) - is_ablation), caption=caption)
    crossed = (
        " An effect is averaged over the other factors, and an interaction (×) is how much the "
        "first effect changes with the second."
    ) * any(effect.contrast.kind == "interaction" for effect in effects)
    yield Text(
        f"{method}{crossed} 'Could have seen' is the true effect in {main.label} that four in five "
        f"such studies would find. Where it takes over {MOST_SEEDS} seeds to halve that, the test "
        "set is what is too small.",
        "aside",
    )


def _parts(analysis: Analysis) -> Iterator[Block]:
    main = analysis.metrics[0]
    rows = [
        [effect.contrast.label, name, _change(each, main), p_value(each.p) * (each.seeds > 1)]
        for effect in analysis.effects
        for name, each in effect.parts.items()
    ]
    method = "Corrected for all figures of the study by Bonferroni's rule."
    yield Table(["Change", "On", main.label, "p"], rows, {2, 3}, caption=method)
    yield Text(method, "aside")


def _forest(analysis: Analysis) -> str:
    main, intervals = analysis.metrics[0], []
    for effect in analysis.effects:
        contrast = effect.contrast
        for label, each in (
            (contrast.label, effect.main),
            ("on the other corpora", effect.elsewhere),
        ):
            if each:
                edges = (each.low, each.high) if each.seeds > 1 else (each.value, each.value)
                word = (
                    verdict_of(contrast, each, main)
                    if is_claimed(each) and contrast.kind != "interaction"
                    else ""
                )
                label += f" ({'it ' * (contrast.kind == 'ablation')}{word})" * bool(word)
                intervals.append(Interval(label, each.value, *edges, tone(contrast, each, main)))
    return forest(intervals, f"Change in test {main.label}, with 95% intervals")


def _charts(grid: Grid, finished: list[Finished], metric: Metric) -> Iterator[tuple[str, str]]:
    def series(done: Finished, x: list[float], y: list[float], line: bool) -> Series:
        arm = done.trial.arm
        return Series(", ".join(arm), x, y, line, points=not line, group=grid.arms.index(arm))

    curves = [(done, curve) for done in finished if (curve := done.run.curve())]
    for column, label in (("loss", "Valid loss"), ("bleu", "Valid BLEU (greedy, on a sample)")):
        if lines := [series(o, c["tokens"], c[column], True) for o, c in curves if column in c]:
            yield f"valid-{column}", chart(lines, "Tokens trained", label)
    points = [
        series(done, [100 * share], [metric.score(done.measured.test.counts[metric])], False)
        for done in finished
        if (share := done.run.kept_share()) is not None
    ]
    if points:
        yield "kept", chart(points, "Share of the pairs kept (%)", f"Test {metric.label}")
