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
    read_aligned_lines,
    read_scored_lines,
)
from tamis.pipeline.params import default_params


def score_files(
    names: Sequence[str], language: str, source: Path | None, scoring: Scoring
) -> tuple[list[Scored], list[list[str]]]:
    """Score each output file against the references. Return the results, and each file's faults.

    If a file of sources is given, the project's plug-in metrics score the outputs too.
    """
    reference_path, *more_paths = scoring.references
    references = read_scored_lines(reference_path, keep=0)
    count = len(references)
    if not count:
        raise UserError(
            f"{reference_path} is empty. Name the file with the reference translations."
        )
    systems = [read_scored_lines(Path(name), keep=count) for name in names]
    faults = [output_faults(lines, references) for lines in systems]
    for name, lines, its_faults in zip(names, systems, faults, strict=True):
        if len(lines) != count:
            raise UserError(
                f"{name} has {len(lines):,} lines, and {reference_path} has {count:,}. "
                + "".join(f"It {fault}. " for fault in its_faults)
                + "Each line must be the translation for the same line of the references."
            )
    more_references = _read_more_references(more_paths, references, reference_path)
    sources = read_aligned_lines(source, count) if source else []

    # Without sources, two lines are taken to have the same source if every system gives both the
    # same translation.
    joined = [" ".join(row) if all(row) else "" for row in zip(*systems, strict=True)]
    documents = read_documents(scoring.documents, count)
    clusters = find_clusters([references, sources or joined], documents)

    plugins = plugin_metrics(default_params()) if sources else []
    metrics = all_metrics(plugins, scoring.metric, has_many_spans(references))
    tokenizer = scoring.tokenizer or "auto"
    scored = []
    for lines in systems:
        outputs = Outputs(
            sources, references, lines, language, tokenizer, more_references=more_references
        )
        counts = count_lines(outputs, metrics)
        check_countable(metrics[0], counts)
        signatures = signatures_of(outputs, counts)
        scored.append(Scored("", counts, outputs, clusters, signatures=signatures))
    return scored, faults


def _read_more_references(
    paths: Sequence[Path], references: list[str], reference_path: Path
) -> list[list[str]]:
    """Return the lines of further reference files, which must be aligned with the first."""
    more_references = [read_aligned_lines(path, len(references)) for path in paths]
    for path, lines in zip(paths, more_references, strict=True):
        if faults := output_faults(lines, references):
            raise UserError(f"{path} {faults[0]}. Align it with {reference_path}.")
    return more_references
