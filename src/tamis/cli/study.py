"""`tamis study` trains several arms with several seeds, and reports what made a difference."""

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
    """Turn the command's options into a grid and a design.

    The design is an ablation or a search, which chooses the arms itself. It is None if the `-S`
    options define the arms.
    """
    has_two_designs = ablate and search
    has_stray_option = (control and not ablate) or ((runs or minutes) and not search)
    if has_two_designs or has_stray_option:
        raise UserError(
            "Use either --ablate (with --control) or --search (with --runs or --minutes)."
        )
    if search:
        from tamis.experiments.study.search import Search
        from tamis.experiments.study.space import split_ranges

        ranges, others = split_ranges(overrides)
        grid = Grid.parse(others, seeds)
        # In a search, a list of values is a choice to search over, not a factor.
        return replace(grid, factors={}), Search(ranges, grid.factors, runs, minutes)
    if not (overrides or ablate):
        raise UserError(
            "Say what to study: -S KEY=A,B, --ablate rules, --ablate corpora or --search."
        )
    grid = Grid.parse(overrides, seeds)
    if not ablate:
        return grid, None
    if grid.factors:
        raise UserError(f"--ablate makes the arms itself. Give {grid.varied[0]} one value.")
    return grid, Ablation(ablate, control)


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
    """Run a study and print its report. Exit with status 1 if any of its runs has failed."""
    keys = [key.lstrip("+") for key in grid.factors | grid.constants]
    is_of_language_model = model or any(key.startswith("lm.") for key in keys)
    if is_of_language_model and design:
        raise UserError("--ablate and --search are for translation. Vary a param with -S KEY=A,B.")
    pipeline = LanguageStudy(grid, model) if is_of_language_model else TranslationStudy()
    study = Study(Project(), pipeline, grid, name, scoring, design)
    study.run(jobs, cluster, dry_run)
    if dry_run:
        return
    show(report(study).shown_as(style))
    folder = os.path.relpath(study.folder)
    say(f"\nWrote report.html, results.json, runs.csv and figures/ in {folder}")
    if any(trial.failure for trial in study.trials):
        sys.exit(1)
