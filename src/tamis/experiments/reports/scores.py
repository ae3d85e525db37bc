"""Make the tables of scores that reports, summaries and model cards show."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from tamis.common.files import flatten
from tamis.evaluation.metric import PLUGIN_DIGITS, all_metrics
from tamis.evaluation.metrics.bleu import BLEU
from tamis.evaluation.metrics.chrf import CHRF
from tamis.evaluation.metrics.prose import COPY_SCORES, MAX_SPAN_SHARE, PROSE_BLEU, PROSE_CHRF
from tamis.experiments.reports.documents import Block, Table, Text
from tamis.pipeline import layout
from tamis.translation.findings import run_findings
from tamis.translation.results import sets_in


def scores_table(
    heading: str,
    sets: Mapping[str, Mapping[str, Any]],
    plugin_keys: Iterable[str] = (),
    with_spans: bool = False,
) -> Table:
    """Return a table with a row for each set, and a column for each major or plug-in metric.

    `with_spans` adds the metrics for text that has many placeholders, tags and addresses.
    """
    figures_by_set = {name: flatten(figures) for name, figures in sets.items()}
    first_set = next(iter(figures_by_set.values()))
    metrics = [m for m in all_metrics(with_spans=with_spans) if m.standing == "major"]
    if with_spans:
        metrics = [BLEU, CHRF, PROSE_BLEU, PROSE_CHRF, *COPY_SCORES, *metrics]

    # Each column has a label and a number of decimals.
    columns = {m.key: (m.label, m.digits) for m in metrics if m.key in first_set}
    for key in plugin_keys:
        columns.setdefault(key, (key, PLUGIN_DIGITS))

    rows = []
    for name, figures in figures_by_set.items():
        cells = [f"{figures[key]:.{digits}f}" for key, (_, digits) in columns.items()]
        rows.append([name, *cells])
    header = [heading, *(label for label, _ in columns.values())]
    return Table(header, rows, range(1, len(header)))


def score_blocks(read_metrics: Callable[[Path], Any]) -> list[Block]:
    """Return the tables of a translation run's scores, followed by its warnings."""
    scores = read_metrics(layout.METRICS["eval"])
    before_tuning = sets_in(scores.get("before", {}))
    sets: dict[str, Any] = {}
    for name, figures in sets_in(scores).items():
        if before_tuning:
            sets[f"{name}, before fine-tuning"] = before_tuning[name]
        sets[name] = figures

    span_shares = {name: figures.get("span_share", 0) for name, figures in sets.items()}
    # These sets have many spans. The note below quotes the first, so the test set is put first.
    with_spans = [name for name in ("test", *span_shares) if span_shares[name] > MAX_SPAN_SHARE]
    blocks: list[Block] = [scores_table("Set", sets, scores["signature"], bool(with_spans))]
    if with_spans:
        name = with_spans[0]
        blocks.append(
            Text(
                f"Placeholders, tags and addresses are {span_shares[name]:.0%} of the {name} "
                "references, and are only copied. The prose scores leave them out. The copy scores "
                "are those of the untranslated source."
            )
        )
    if scores.get("distillation"):
        blocks.append(_distillation_table(scores["distillation"]))
    blocks += [Text(finding.text) for finding in run_findings(read_metrics)]
    return blocks


def _distillation_table(models: Mapping[str, Any]) -> Table:
    """Return the test scores, size and time of teacher and student, by beam and greedy search."""
    rows = []
    for name, model in models.items():
        for search in ("beam", "greedy"):
            figures = model[search]
            rows.append(
                [
                    f"{name}, {search}",
                    f"{figures['bleu']:.2f}",
                    f"{figures['chrf']:.2f}",
                    f"{model['parameters']:,}",
                    f"{figures['seconds']:.2f}",
                ]
            )
    return Table(["On test", "BLEU", "chrF", "Parameters", "Seconds"], rows, range(1, 5))
