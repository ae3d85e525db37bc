"""`tamis compare` tests whether runs or output files differ in quality."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tamis.common.files import written_whole
from tamis.common.pages import refuse_overwriting
from tamis.common.progress import say, show
from tamis.errors import UserError
from tamis.experiments.compare.common_scoring import score_alike
from tamis.experiments.compare.comparison import Comparison, compare_outputs, compare_runs
from tamis.experiments.compare.description import describe
from tamis.experiments.compare.files import score_files
from tamis.experiments.compare.verdict import verdict
from tamis.experiments.records import WORKSPACE, Project
from tamis.experiments.reports.documents import Document, Style
from tamis.experiments.runs import LanguageRun, Run, TranslationRun, confound_notes, findings_by_arm
from tamis.experiments.scored import Scored, Scoring


class Result(NamedTuple):
    """A result is one comparison or ranking in two forms: for a reader, and for `--json`."""

    document: Document
    content: dict[str, Any]


def compare_and_print(
    names: list[str],
    language: str | None,
    source: Path | None,
    set_name: str,
    scoring: Scoring,
    model: str | None,
    style: Style | Literal["json"],
    html: Path | None,
    svg: Path | None,
) -> None:
    """Compare the named runs or files, print the result, and write its page and figure if asked."""
    if html:
        refuse_overwriting(html)
    if len(names) > 2 and len(set(names)) < len(names):
        raise UserError("A system is named twice. Name each once.")
    with_figure = bool(html or svg)
    names_are_files = language or source or (scoring.references and Path(names[0]).is_file())
    if names_are_files:
        document, content = _compare_files(names, language, source, scoring, with_figure)
    else:
        document, content = _compare_revisions(names, set_name, scoring, model, with_figure)

    if style == "json":
        show(json.dumps(content, indent=2, ensure_ascii=False))
    else:
        show(document.shown_as(style))
    if html:
        document.write_page(html)
        say(f"Wrote {html}")
    if svg:
        with written_whole(svg) as folder:
            document.write_figures(folder)
        say(f"Wrote the figure in {svg}")


def _compare_files(
    names: list[str], language: str | None, source: Path | None, scoring: Scoring, with_figure: bool
) -> Result:
    """Compare two output files, or rank more."""
    if not (scoring.references and language and len(names) > 1):
        raise UserError("To compare two files, write: tamis compare --ref REF A B --lang de")
    scored, faults_by_file = score_files(names, language, source, scoring)
    labels = names if len(names) > 2 else ["A", "B"]
    faults = []
    for label, its_faults in zip(labels, faults_by_file, strict=True):
        faults += [f"{label} {fault}" for fault in its_faults]
    if len(names) > 2:
        return _ranked(names, scored, [], faults)
    comparison = compare_outputs((names[0], names[1]), *scored)
    comparison.faults = faults
    return _paired(comparison, with_figure)


def _compare_revisions(
    names: list[str], set_name: str, scoring: Scoring, model: str | None, with_figure: bool
) -> Result:
    """Compare two runs, or rank more. A single run is compared with the run in the workspace."""
    project = Project()
    revisions = names if len(names) > 1 else [*names, WORKSPACE]
    runs: list[Run] = [
        LanguageRun(project, revision, model) if model else TranslationRun(project, revision)
        for revision in revisions
    ]
    if len(runs) <= 2:
        return _paired(compare_runs(runs[0], runs[1], set_name, scoring), with_figure)
    alike = score_alike(runs, set_name, scoring)
    notes = alike.notes + confound_notes(runs)
    findings = alike.remarks + findings_by_arm({run.record.name: [run] for run in runs})
    return _ranked(names, alike.scored, notes, alike.faults(names), findings)


def _paired(comparison: Comparison, with_figure: bool) -> Result:
    return Result(describe(comparison, with_figure), comparison.as_json(verdict(comparison)))


def _ranked(
    names: list[str],
    scored: list[Scored],
    notes: list[str],
    faults: list[str],
    findings: list[str] | None = None,
) -> Result:
    # A ranking always draws a figure, and Matplotlib is slow to import.
    from tamis.experiments.compare.ranking import Ranking

    ranking = Ranking.of(dict(zip(names, scored, strict=True)), notes, faults, findings)
    return Result(ranking.describe(), ranking.as_json())
