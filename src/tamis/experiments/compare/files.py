"""Compare two systems by their output files, with no project."""

from pathlib import Path
from unicodedata import normalize

from tamis.common.text import tidy
from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tamis.evaluation.clusters import find_clusters, read_documents
from tamis.evaluation.metric import Outputs, all_metrics, count_lines
from tamis.experiments.compare.comparison import Comparison, compare_outputs
from tamis.experiments.compare.output_faults import output_faults
from tamis.experiments.runs import Scored, Scoring, check_countable
from tamis.pipeline.params import default_params
from tamis.pipeline.plugins import plugin_metrics


def compare_files(
    a: str,
    b: str,
    path: Path,
    language: str,
    source: Path | None,
    scoring: Scoring,
) -> Comparison:
    """With the sources, the project's plug-ins score them too."""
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
    sources = _lines(source, keep=len(references)) if source else []
    if source and len(sources) != len(references):
        raise UserError(f"{source} must have {len(references):,} lines, as {path} has. Align them.")
    # Without the sources, a line is taken for a repetition if both systems repeat themselves.
    both = [f"{one} {other}" if one and other else "" for one, other in zip(*outputs, strict=True)]
    names = read_documents(scoring.documents, len(references))
    clusters = find_clusters([references, sources or both], names)
    metrics = all_metrics(plugin_metrics(default_params()) if sources else (), scoring.metric)
    systems = (
        Outputs(sources, references, lines, language, scoring.tokenizer or "auto")
        for lines in outputs
    )
    first, second = (Scored("", count_lines(one, metrics), one, clusters) for one in systems)
    check_countable(metrics[0], first.counts)
    comparison = compare_outputs((a, b), first, second)
    for side, found in zip("AB", faults, strict=True):
        comparison.faults += [f"{side} {fault}" for fault in found]
    return comparison


def _lines(path: Path, keep: int) -> list[str]:
    """Without the blank lines at its end, unless they are among the first `keep`."""
    lines = [tidy(normalize("NFC", line)) for line in InputFile(path).lines()]
    while len(lines) > keep and not lines[-1]:
        lines.pop()
    return lines
