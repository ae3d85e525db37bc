"""`tamis study`."""

import os
import sys
from dataclasses import replace
from typing import Literal

from tamis.common.progress import say, show
from tamis.errors import UserError
from tamis.experiments.records import Project
from tamis.experiments.reports.documents import Style
from tamis.experiments.scored import Scoring
from tamis.experiments.study.ablation import Ablation
from tamis.experiments.study.grid import Grid
from tamis.experiments.study.lm import LanguageStudy
from tamis.experiments.study.report import report
from tamis.experiments.study.runner import Design, Study
from tamis.experiments.study.translation import TranslationStudy


def plan(
    overrides: list[str],
    seeds: int,
    ablate: Literal["rules", "corpora"] | None,
    control: bool,
    search: bool,
    runs: int | None,
    minutes: float | None,
) -> tuple[Grid, Design | None]:
    if (
        sum((bool(ablate), search)) > 1
        or (control and not ablate)
        or ((runs or minutes) and not search)
    ):
        raise UserError(
            "Use either --ablate (with --control) or --search (with --runs or --minutes)."
        )
    if search:
        from tamis.experiments.study.search import Search
        from tamis.experiments.study.space import split_ranges

        ranges, others = split_ranges(overrides)
        grid = Grid.parse(others, seeds)
        return replace(grid, factors={}), Search(ranges, grid.factors, runs, minutes)
    if not (overrides or ablate):
        raise UserError(
            "Say what to study: -S KEY=A,B, --ablate rules, --ablate corpora or --search."
        )
    grid = Grid.parse(overrides, seeds)
    if ablate and grid.factors:
        raise UserError(f"--ablate makes the arms itself. Give {grid.varied[0]} one value.")
    return grid, Ablation(ablate, control) if ablate else None


def study_and_print(
    grid: Grid,
    design: Design | None,
    name: str | None,
    jobs: int | None,
    cluster: str | None,
    scoring: Scoring,
    model: str | None,
    dry_run: bool,
    style: Style,
) -> None:
    keys = (key.lstrip("+") for key in grid.factors | grid.constants)
    is_of_text = model or any(key.startswith("lm.") for key in keys)
    if is_of_text and design:
        raise UserError("--ablate and --search are for translation. Vary a param with -S KEY=A,B.")
    pipeline = LanguageStudy(grid, model) if is_of_text else TranslationStudy()
    study = Study(Project(), pipeline, grid, name, scoring, design)
    study.run(jobs, cluster, dry_run)
    if dry_run:
        return
    show(report(study).shown_as(style))
    folder = os.path.relpath(study.folder)
    say(f"\nWrote report.html, results.json, runs.csv and figures/ in {folder}")
    if any(trial.failure for trial in study.trials):
        sys.exit(1)
