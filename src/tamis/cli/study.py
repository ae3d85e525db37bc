"""`tamis study`."""

import os
import sys

from tamis.common.progress import say, show
from tamis.experiments.records import Project
from tamis.experiments.runs import Scoring
from tamis.experiments.study.grid import Grid
from tamis.experiments.study.lm import LanguageStudy
from tamis.experiments.study.report import report
from tamis.experiments.study.runner import Study
from tamis.experiments.study.translation import TranslationStudy


def study_and_print(
    overrides: list[str],
    seeds: int,
    name: str | None,
    jobs: int | None,
    scoring: Scoring,
    model: str | None,
    dry_run: bool,
    markdown: bool,
) -> None:
    grid = Grid.parse(overrides, seeds)
    keys = (key.lstrip("+") for key in grid.factors | grid.constants)
    is_of_text = model or any(key.startswith("lm.") for key in keys)
    pipeline = LanguageStudy(grid, model) if is_of_text else TranslationStudy(grid)
    study = Study(Project(), pipeline, name, scoring)
    study.run(jobs, dry_run)
    if dry_run:
        return
    document = report(study)
    show(document.as_markdown() if markdown else document.as_text())
    say(f"\nWrote report.html, results.json and runs.csv in {os.path.relpath(study.folder)}")
    if any(trial.failure for trial in study.trials):
        sys.exit(1)
