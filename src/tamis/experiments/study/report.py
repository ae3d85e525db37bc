"""Score and analyse the runs of a finished study, and write its report and its files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tamis.common.files import write_csv, write_json
from tamis.errors import UserError
from tamis.experiments.reports.documents import Charts, Document, Table, Text
from tamis.experiments.runs import Run, confound_notes, findings_by_arm, parts_of
from tamis.experiments.scored import left_out_note, on_unseen_lines
from tamis.experiments.study.analysis import Analysis, Measured, analyse
from tamis.experiments.study.figures import effects_plot, run_charts
from tamis.experiments.study.findings import findings, interval
from tamis.experiments.study.grid import Arm, Grid, NamedArms, describe_settings
from tamis.experiments.study.results import Finished, results_json, run_row
from tamis.experiments.study.runner import Study
from tamis.experiments.study.runs import Trial
from tamis.experiments.study.tables import arms_table, effects_table, parts_table


def report(study: Study) -> Document:
    """Write the study's report.html, results.json, runs.csv and figures, and return the report."""
    grid = study.grid
    succeeded = [trial for trial in study.trials if trial.commit]
    if not succeeded:
        raise UserError(f"Every run failed. The first: {study.trials[0].failure}")
    finished, left_out = _measure_alike(study, succeeded)
    by_name = {done.trial.name: done for done in finished}
    analysis = _analyse_trials(study, by_name)

    runs_by_arm: dict[str, list[Run]] = defaultdict(list)
    for done in finished:
        runs_by_arm[grid.label(done.trial.arm)].append(done.run)
    warnings = findings_by_arm(runs_by_arm)
    verdict = [*findings(analysis), *left_out, *warnings]
    verdict += [*_remarks(grid, analysis, finished), *study.caveats]
    document = _document(study, analysis, finished, verdict)

    rows = [run_row(grid, trial, by_name.get(trial.name)) for trial in study.trials]
    write_csv(study.folder / "runs.csv", rows)
    results = results_json(study, analysis, rows, " ".join(verdict))
    results |= {"findings": warnings, "signatures": finished[0].measured.test.signatures}
    write_json(study.folder / "results.json", results | study.extras)
    document.write_page(study.folder / "report.html")
    document.write_figures(study.folder / "figures")
    return document


def _measure_alike(study: Study, trials: list[Trial]) -> tuple[list[Finished], list[str]]:
    """Score all runs on the lines that no run has seen in training.

    Return the scored runs, and a list with a note if any test lines were left out.
    """
    runs = [study.pipeline.read_run(study.project, trial.commit or "") for trial in trials]
    scoring = runs[0].settle_scoring(study.scoring, "test")
    whole_tests = [run.scored("test", scoring) for run in runs]
    # If the study wrote test files for all arms to share, each line is credited to the corpus that
    # it was drawn from, not to such a file.
    corpora = study.pipeline.corpora
    tests = [
        replace(test, origins=[corpora.get(name, name) for name in test.origins])
        for test in on_unseen_lines(whole_tests)
    ]
    valids = on_unseen_lines([run.scored("valid", scoring.for_other_sets()) for run in runs])

    parts_by_run = [parts_of(run, test, scoring) for run, test in zip(runs, tests, strict=True)]
    for name in {name for parts in parts_by_run for name in parts}:
        with_this_part = [parts for parts in parts_by_run if name in parts]
        judged = on_unseen_lines([parts[name] for parts in with_this_part])
        for parts, part in zip(with_this_part, judged, strict=True):
            parts[name] = part

    columns = zip(trials, runs, valids, tests, parts_by_run, strict=True)
    finished = [
        Finished(trial, run, Measured(valid, test, run.model_hash(), parts))
        for trial, run, valid, test, parts in columns
    ]
    return finished, left_out_note(whole_tests[0], tests[0], "test")


def _analyse_trials(study: Study, by_name: dict[str, Finished]) -> Analysis:
    """Return the study's statistics.

    In an ablation, the effects are sorted so that the most helpful rule, repair or corpus is first.
    """
    by_arm: dict[Arm, list[Measured | None]] = {arm: [] for arm in study.grid.arms}
    for trial in study.trials:
        by_arm[trial.arm].append(by_name[trial.name].measured if trial.commit else None)
    analysis = analyse(study.grid, by_arm)
    if analysis.is_ablation:
        sign = 1 if analysis.metrics[0].higher_is_better else -1
        analysis.effects.sort(key=lambda effect: sign * effect.main.value)
    return analysis


def _remarks(grid: Grid, analysis: Analysis, finished: list[Finished]) -> Iterator[str]:
    """Yield sentences on the best arm, on confounds, and on runs that failed."""
    main = analysis.metrics[0]
    if analysis.winner is not None and not isinstance(grid, NamedArms):
        on_test = analysis.means[analysis.winner][main]
        yield (
            f"The best arm on valid is {grid.label(analysis.winner)}. On test it has "
            f"{main.show(on_test.value)} {main.label} ({interval(on_test, main)})."
        )
    yield from confound_notes([done.run for done in finished])
    if failed := len(grid.arms) * grid.seeds - len(finished):
        yield f"{failed} of the runs failed, and are listed below."


def _document(
    study: Study, analysis: Analysis, finished: list[Finished], verdict: list[str]
) -> Document:
    grid = study.grid
    signatures = finished[0].measured.test.signatures
    title = study.pipeline.title.format(study.name)
    document = Document(title, [Text(paragraph, "verdict") for paragraph in verdict])
    document.blocks += study.preface
    if in_every_run := grid.constants | study.shared:
        document.blocks.append(Text(f"In every run: {describe_settings(in_every_run)}."))
    if analysis.effects:
        document.blocks.append(Charts({"effects": effects_plot(analysis)}))
    document.section("Arms", *arms_table(grid, analysis, signatures))
    if analysis.effects:
        document.section("Effects", *effects_table(analysis, signatures))
    if any(effect.parts for effect in analysis.effects):
        document.section("Effects by corpus and test set", *parts_table(analysis))
    document.blocks += study.appendix
    document.blocks.append(Charts(run_charts(grid, finished, analysis.metrics[0])))
    if failed := [[trial.name, trial.failure] for trial in study.trials if trial.failure]:
        document.section("Failed runs", Table(["Run", "Why"], failed, stacked=True))
    return document
