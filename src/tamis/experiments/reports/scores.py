"""Tables of scores, for reports, summaries and model cards."""

from collections.abc import Iterable, Mapping
from typing import Any

from tamis.evaluation.metric import PLUGIN_DIGITS, all_metrics
from tamis.experiments.reports.documents import Block, Table, Text
from tamis.translation.results import overlap_notes, sets_in


def scores_table(
    heading: str, sets: Mapping[str, Mapping[str, Any]], more: Iterable[str] = ()
) -> Table:
    """A column for each metric that the sets have, and for the keys of plug-ins in `more`."""
    first = next(iter(sets.values()))
    shown = {m.key: (m.label, m.digits) for m in all_metrics() if m.key in first}
    shown |= {key: (key, PLUGIN_DIGITS) for key in more if key not in shown}
    rows = [[name, *(f"{sets[name][key]:.{shown[key][1]}f}" for key in shown)] for name in sets]
    return Table([heading, *(label for label, _ in shown.values())], rows, range(1, len(shown) + 1))


def score_blocks(scores: Mapping[str, Any]) -> list[Block]:
    """From metrics/eval.json."""
    before, sets = sets_in(scores.get("before", {})), dict[str, Any]()
    for name, figures in sets_in(scores).items():
        sets |= {f"{name}, before fine-tuning": before[name]} if before else {}
        sets[name] = figures
    tables = [scores_table("Set", sets, scores["signature"])]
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
    tables += [
        Table(["On test", "BLEU", "chrF", "Parameters", "Seconds"], rows, range(1, 5))
    ] * bool(rows)
    return [*tables, *map(Text, overlap_notes(scores))]
