"""Tables of scores, for reports, summaries and model cards."""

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
    more: Iterable[str] = (),
    with_spans: bool = False,
) -> Table:
    """Return a column for each metric that the sets have, and for the plug-ins' keys in `more`."""
    flat = {name: flatten(figures) for name, figures in sets.items()}
    metrics = [m for m in all_metrics(with_spans=with_spans) if m.standing == "major"]
    if with_spans:
        metrics = [BLEU, CHRF, PROSE_BLEU, PROSE_CHRF, *COPY_SCORES, *metrics]
    first = next(iter(flat.values()))
    shown = {m.key: (m.label, m.digits) for m in metrics if m.key in first}
    shown |= {key: (key, PLUGIN_DIGITS) for key in more if key not in shown}
    rows = [[name, *(f"{flat[name][key]:.{shown[key][1]}f}" for key in shown)] for name in flat]
    return Table([heading, *(label for label, _ in shown.values())], rows, range(1, len(shown) + 1))


def score_blocks(read_metrics: Callable[[Path], Any]) -> list[Block]:
    """Return a translation run's scores, and all that it has warned of."""
    scores = read_metrics(layout.METRICS["eval"])
    before, sets = sets_in(scores.get("before", {})), dict[str, Any]()
    for name, figures in sets_in(scores).items():
        sets |= {f"{name}, before fine-tuning": before[name]} if before else {}
        sets[name] = figures
    shares = {name: figures.get("span_share", 0) for name, figures in sets.items()}
    marked = [name for name in ("test", *shares) if shares[name] > MAX_SPAN_SHARE]
    blocks: list[Block] = [scores_table("Set", sets, scores["signature"], bool(marked))]
    if marked:
        blocks.append(
            Text(
                f"Placeholders, tags and addresses are {shares[marked[0]]:.0%} of the {marked[0]} "
                "references, and are only copied. The prose scores leave them out. The copy scores "
                "are those of the untranslated source."
            )
        )
    rows = [
        [
            f"{name}, {search}",
            f"{found['bleu']:.2f}",
            f"{found['chrf']:.2f}",
            f"{model['parameters']:,}",
            f"{found['seconds']:.2f}",
        ]
        for name, model in scores.get("distillation", {}).items()
        for search in ("beam", "greedy")
        for found in [model[search]]
    ]
    if rows:
        blocks.append(
            Table(["On test", "BLEU", "chrF", "Parameters", "Seconds"], rows, range(1, 5))
        )
    return [*blocks, *(Text(text) for _, text in run_findings(read_metrics))]
