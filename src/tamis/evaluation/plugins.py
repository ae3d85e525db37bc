"""The metrics in a user's plug-ins."""

from functools import partial

import numpy as np

from tamis.common.discovery import MARK
from tamis.evaluation.metric import Metric, Outputs, all_metrics, mean_of_lines
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import Plugin, marked_functions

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
    def scores(plugin: Plugin, outputs: Outputs) -> list[float] | None:
        if not outputs.sources:
            return None
        texts = map(list, (outputs.sources, outputs.translations, outputs.references))
        numbers = plugin.numbers(len(outputs.sources), *texts)
        for row in np.flatnonzero(~np.isfinite(numbers)):
            raise plugin.error(f"returned {numbers[row]} for line {row + 1}. Give each a score")
        return numbers.tolist()

    return [
        mean_of_lines(
            plugin.name,
            getattr(plugin.function, MARK)[1],
            f"{plugin.path.name} {plugin.version}",
            partial(scores, plugin),
        )
        for plugin in marked_functions(
            params, "metric", [*TAKEN_KEYS, *(m.key for m in all_metrics())]
        )
    ]
