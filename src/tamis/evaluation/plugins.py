"""Turn the metric functions in a user's plug-ins into `Metric` objects."""

import numpy as np

from tamis.common.discovery import MARK
from tamis.evaluation.metric import Metric, Outputs, all_metrics, mean_of_lines
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import Plugin, marked_functions

# The JSON files in metrics/ use these keys beside the scores, so a plug-in's metric may not have
# one of them as its name.
TAKEN_KEYS = (
    "copy",
    "fingerprint",
    "intact",
    "origins",
    "pairs",
    "parent_overlap",
    "preparation",
    "prose",
    "seen_share",
    "span_share",
    "unseen",
)


def plugin_metrics(params: Params) -> list[Metric]:
    """Return the metrics of the plug-ins that the params name."""
    taken = [*TAKEN_KEYS, *(metric.key for metric in all_metrics())]
    return [_as_metric(plugin) for plugin in marked_functions(params, "metric", taken)]


def _as_metric(plugin: Plugin) -> Metric:
    _, higher_is_better = getattr(plugin.function, MARK)
    version = f"{plugin.path.name} {plugin.version}"
    return mean_of_lines(
        plugin.name, higher_is_better, version, lambda outputs: _line_scores(plugin, outputs)
    )


def _line_scores(plugin: Plugin, outputs: Outputs) -> list[float] | None:
    """Return the plug-in's score of each line, or None if the sources are not known."""
    if not outputs.sources:
        return None
    scores = plugin.numbers(
        len(outputs.sources),
        list(outputs.sources),
        list(outputs.translations),
        list(outputs.references),
    )
    unscored_rows = np.flatnonzero(~np.isfinite(scores))
    if len(unscored_rows):
        row = unscored_rows[0]
        raise plugin.error(f"returned {scores[row]} for line {row + 1}. Give each a score")
    return scores.tolist()
