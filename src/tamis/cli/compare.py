"""`tamis compare`."""

import json
from pathlib import Path
from unicodedata import normalize

from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.evaluation.resampling import overlap_counts
from tamis.experiments.comparison import Comparison, compare_outputs, compare_runs
from tamis.experiments.comparison_text import describe, verdict
from tamis.experiments.records import WORKSPACE, Project
from tamis.experiments.results import LanguageRun, Scored, TranslationRun
from tamis.progress import say, show
from tamis.text import tidy


def compare_and_print(
    a: str,
    b: str,
    references: Path | None,
    language: str | None,
    set_name: str,
    model: str | None,
    as_json: bool,
    markdown: bool,
    html: Path | None,
) -> None:
    if as_json and markdown:
        raise UserError("Choose one of --json and --markdown.")
    if bool(references) != bool(language) or (references and b == WORKSPACE):
        raise UserError("To compare two files, write: tamis compare --ref REF A B --lang de")
    if references and language:
        comparison = _compare_files(a, b, references, language)
    else:
        project = Project()
        first, second = (
            LanguageRun(project, name, model) if model else TranslationRun(project, name)
            for name in (a, b)
        )
        comparison = compare_runs(first, second, set_name)
    document = describe(comparison)
    if as_json:
        show(json.dumps(comparison.as_json(verdict(comparison)), indent=2, ensure_ascii=False))
    else:
        show(document.as_markdown() if markdown else document.as_text())
    if html:
        document.write_page(html)
        say(f"Wrote {html}")


def _compare_files(a: str, b: str, path: Path, language: str) -> Comparison:
    references = _lines(path, keep=0)
    if not references:
        raise UserError(f"{path} is empty. Name the file with the reference translations.")

    def scored(name: str) -> Scored:
        outputs = _lines(Path(name), keep=len(references))
        if len(outputs) != len(references):
            raise UserError(
                f"{name} has {len(outputs):,} lines, and {path} has {len(references):,}. "
                "Each line must be the translation for the same line of the references."
            )
        return Scored("", overlap_counts(outputs, references, language), [], references, outputs)

    return compare_outputs((a, b), scored(a), scored(b))


def _lines(path: Path, keep: int) -> list[str]:
    """Without the blank lines at its end, unless they are among the first `keep`."""
    lines = [tidy(normalize("NFC", line)) for line in InputFile(path).lines()]
    while len(lines) > keep and not lines[-1]:
        lines.pop()
    return lines
