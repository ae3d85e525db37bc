"""`tamis study`."""

import os
import sys
from pathlib import Path

from tamis.experiments.grid import Grid
from tamis.experiments.language_study import LanguageStudy
from tamis.experiments.records import Project
from tamis.experiments.study import Study
from tamis.experiments.study_report import report
from tamis.experiments.translation_study import TranslationStudy
from tamis.progress import say, show


def study_and_print(
    overrides: list[str],
    seeds: int,
    name: str | None,
    jobs: int | None,
    documents: Path | None,
    model: str | None,
    dry_run: bool,
    markdown: bool,
) -> None:
    grid = Grid.parse(overrides, seeds)
    is_of_text = model or any(
        key.lstrip("+").startswith("lm.") for key in grid.factors | grid.constants
    )
    study = Study(
        Project(),
        LanguageStudy.of(grid, model) if is_of_text else TranslationStudy(grid),
        name,
        documents,
    )
    study.run(jobs, dry_run)
    if dry_run:
        return
    document = report(study)
    show(document.as_markdown() if markdown else document.as_text())
    say(f"\nWrote report.html, results.json and runs.csv in {os.path.relpath(study.folder)}")
    if any(trial.failure for trial in study.trials):
        sys.exit(1)
