"""`tamis compare`."""

import json
from pathlib import Path
from unicodedata import normalize

from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.evaluation.clusters import find_clusters, read_documents
from tamis.evaluation.resampling import overlap_counts
from tamis.experiments.comparison import Comparison, compare_outputs, compare_runs
from tamis.experiments.comparison_text import describe, verdict
from tamis.experiments.output_faults import output_faults
from tamis.experiments.pages import refuse_overwriting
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
    documents: Path | None,
    tokenizer: str | None,
    model: str | None,
    as_json: bool,
    markdown: bool,
    html: Path | None,
) -> None:
    if as_json and markdown:
        raise UserError("Choose one of --json and --markdown.")
    if bool(references) != bool(language) or (references and b == WORKSPACE):
        raise UserError("To compare two files, write: tamis compare --ref REF A B --lang de")
    if html:
        refuse_overwriting(html)
    if references and language:
        comparison = _compare_files(a, b, references, language, documents, tokenizer or "auto")
    else:
        project = Project()
        first, second = (
            LanguageRun(project, name, model) if model else TranslationRun(project, name)
            for name in (a, b)
        )
        comparison = compare_runs(first, second, set_name, documents, tokenizer)
    document = describe(comparison)
    if as_json:
        show(json.dumps(comparison.as_json(verdict(comparison)), indent=2, ensure_ascii=False))
    else:
        show(document.as_markdown() if markdown else document.as_text())
    if html:
        document.write_page(html)
        say(f"Wrote {html}")


def _compare_files(
    a: str, b: str, path: Path, language: str, documents: Path | None, tokenizer: str
) -> Comparison:
    references = _lines(path, keep=0)
    if not references:
        raise UserError(f"{path} is empty. Name the file with the reference translations.")

    outputs = [_lines(Path(name), keep=len(references)) for name in (a, b)]
    faults = [list(output_faults(lines, references)) for lines in outputs]
    for name, lines, found in zip((a, b), outputs, faults, strict=True):
        if len(lines) != len(references):
            raise UserError(
                f"{name} has {len(lines):,} lines, and {path} has {len(references):,}. "
                + "".join(f"It {fault}. " for fault in found)
                + "Each line must be the translation for the same line of the references."
            )
    # Without the sources, a line is taken for a repetition if both systems repeat themselves.
    both = [
        f"{first} {second}" if first and second else ""
        for first, second in zip(*outputs, strict=True)
    ]
    clusters = find_clusters([references, both], read_documents(documents, len(references)))
    first, second = (
        Scored(
            "",
            overlap_counts(lines, references, language, tokenizer),
            [],
            references,
            lines,
            clusters,
        )
        for lines in outputs
    )
    comparison = compare_outputs((a, b), first, second)
    comparison.faults = [
        f"{side} {own}" for side, found in zip("AB", faults, strict=True) for own in found
    ]
    return comparison


def _lines(path: Path, keep: int) -> list[str]:
    """Without the blank lines at its end, unless they are among the first `keep`."""
    lines = [tidy(normalize("NFC", line)) for line in InputFile(path).lines()]
    while len(lines) > keep and not lines[-1]:
        lines.pop()
    return lines
