"""`tamis compare`."""

import json
from functools import partial
from pathlib import Path
from typing import Any, Literal

from tamis.common.files import written_whole
from tamis.common.pages import refuse_overwriting
from tamis.common.progress import say, show
from tamis.errors import UserError
from tamis.experiments.compare.comparison import (
    Comparison,
    compare_outputs,
    compare_runs,
    score_alike,
)
from tamis.experiments.compare.files import score_files
from tamis.experiments.compare.verdict import describe, verdict
from tamis.experiments.records import WORKSPACE, Project
from tamis.experiments.reports.documents import Document, Style
from tamis.experiments.runs import LanguageRun, TranslationRun, findings_by_arm, unlike_notes
from tamis.experiments.scored import Scored, Scoring

Result = tuple[Document, dict[str, Any]]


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
    if html:
        refuse_overwriting(html)
    if len(names) > 2 and len(set(names)) < len(names):
        raise UserError("A system is named twice. Name each once.")
    with_figure = bool(html or svg)
    if language or source or (scoring.references and Path(names[0]).is_file()):
        if not (scoring.references and language and len(names) > 1):
            raise UserError("To compare two files, write: tamis compare --ref REF A B --lang de")
        scored, faults = score_files(names, language, source, scoring)
        labels = names if len(names) > 2 else "AB"
        said = [f"{label} {f}" for label, found in zip(labels, faults, strict=True) for f in found]
        if len(names) > 2:
            document, content = _ranked(names, scored, [], said)
        else:
            comparison = compare_outputs((names[0], names[1]), *scored)
            comparison.faults = said
            document, content = _paired(comparison, with_figure)
    else:
        project, run = Project(), partial(LanguageRun, model=model) if model else TranslationRun
        runs = [run(project, name) for name in (names if len(names) > 1 else [*names, WORKSPACE])]
        if len(runs) > 2:
            alike = score_alike(runs, set_name, scoring)
            notes = [*alike.notes, *unlike_notes(runs)]
            findings = alike.remarks + findings_by_arm({run.record.name: [run] for run in runs})
            document, content = _ranked(names, alike.scored, notes, alike.faults(names), findings)
        else:
            document, content = _paired(
                compare_runs(runs[0], runs[1], set_name, scoring), with_figure
            )
    show(
        json.dumps(content, indent=2, ensure_ascii=False)
        if style == "json"
        else document.shown_as(style)
    )
    if html:
        document.write_page(html)
        say(f"Wrote {html}")
    if svg:
        with written_whole(svg) as folder:
            document.write_figures(folder)
        say(f"Wrote the figure in {svg}")


def _paired(comparison: Comparison, with_figure: bool) -> Result:
    return describe(comparison, with_figure), comparison.as_json(verdict(comparison))


def _ranked(
    names: list[str],
    scored: list[Scored],
    notes: list[str],
    faults: list[str],
    findings: list[str] | None = None,
) -> Result:
    from tamis.experiments.compare.ranking import Ranking

    ranking = Ranking.of(dict(zip(names, scored, strict=True)), notes, faults, findings)
    return ranking.describe(), ranking.as_json()
