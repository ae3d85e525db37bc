"""Score systems by their output files, with no project."""

from collections.abc import Sequence
from pathlib import Path

from tamis.errors import UserError
from tamis.evaluation.clusters import find_clusters, read_documents
from tamis.evaluation.metric import Outputs, all_metrics, count_lines, signatures_of
from tamis.evaluation.metrics.prose import has_many_spans
from tamis.evaluation.plugins import plugin_metrics
from tamis.experiments.compare.output_faults import output_faults
from tamis.experiments.scored import (
    Scored,
    Scoring,
    check_countable,
    read_beside,
    read_scored_lines,
)
from tamis.pipeline.params import default_params


def score_files(
    names: Sequence[str], language: str, source: Path | None, scoring: Scoring
) -> tuple[list[Scored], list[list[str]]]:
    """With each one's faults. With the sources, the project's plug-ins score them too."""
    path, *others = scoring.references
    references = read_scored_lines(path, keep=0)
    if not (count := len(references)):
        raise UserError(f"{path} is empty. Name the file with the reference translations.")
    outputs = [read_scored_lines(Path(name), keep=count) for name in names]
    faults = [list(output_faults(lines, references)) for lines in outputs]
    for name, lines, found in zip(names, outputs, faults, strict=True):
        if len(lines) != count:
            raise UserError(
                f"{name} has {len(lines):,} lines, and {path} has {count:,}. "
                + "".join(f"It {fault}. " for fault in found)
                + "Each line must be the translation for the same line of the references."
            )
    more = [read_beside(other, count) for other in others]
    for other, lines in zip(others, more, strict=True):
        for fault in output_faults(lines, references):
            raise UserError(f"{other} {fault}. Align it with {path}.")
    sources = read_beside(source, count) if source else []
    # Without the sources, a line is taken for a repetition if all systems repeat themselves.
    joined = [" ".join(row) if all(row) else "" for row in zip(*outputs, strict=True)]
    clusters = find_clusters(
        [references, sources or joined], read_documents(scoring.documents, count)
    )
    plugins = plugin_metrics(default_params()) if sources else []
    metrics = all_metrics(plugins, scoring.metric, has_many_spans(references))
    scored = []
    for lines in outputs:
        system = Outputs(
            sources, references, lines, language, scoring.tokenizer or "auto", more_references=more
        )
        counts = count_lines(system, metrics)
        check_countable(metrics[0], counts)
        scored.append(
            Scored("", counts, system, clusters, signatures=signatures_of(system, counts))
        )
    return scored, faults
