"""`tamis compare`."""

import json
from functools import partial
from pathlib import Path

from tamis.common.pages import refuse_overwriting
from tamis.common.progress import say, show
from tamis.errors import UserError
from tamis.experiments.compare.comparison import compare_runs
from tamis.experiments.compare.files import compare_files
from tamis.experiments.compare.verdict import describe, verdict
from tamis.experiments.records import WORKSPACE, Project
from tamis.experiments.runs import LanguageRun, Scoring, TranslationRun


def compare_and_print(
    a: str,
    b: str,
    references: Path | None,
    language: str | None,
    source: Path | None,
    set_name: str,
    scoring: Scoring,
    model: str | None,
    as_json: bool,
    markdown: bool,
    html: Path | None,
) -> None:
    if as_json and markdown:
        raise UserError("Choose one of --json and --markdown.")
    is_of_files = references or language or source
    if is_of_files and not (references and language and b != WORKSPACE):
        raise UserError("To compare two files, write: tamis compare --ref REF A B --lang de")
    if html:
        refuse_overwriting(html)
    if references and language:
        comparison = compare_files(a, b, references, language, source, scoring)
    else:
        project = Project()
        run = partial(LanguageRun, model=model) if model else TranslationRun
        first, second = run(project, a), run(project, b)
        comparison = compare_runs(first, second, set_name, scoring)
    document = describe(comparison)
    if as_json:
        show(json.dumps(comparison.as_json(verdict(comparison)), indent=2, ensure_ascii=False))
    else:
        show(document.as_markdown() if markdown else document.as_text())
    if html:
        document.write_page(html)
        say(f"Wrote {html}")
