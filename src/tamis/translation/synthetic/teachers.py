"""A student beside its teacher."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tamis.decoding.settings import GREEDY
from tamis.evaluation.metric import Outputs, count_lines, scores_of
from tamis.evaluation.metrics.bleu import BLEU
from tamis.evaluation.metrics.chrf import CHRF
from tamis.translation.inference.translator import LineTranslator
from tamis.translation.loading import search_of
from tamis.translation.native.folder import TrainedModel

WARM_UP_LINES = 100


def scores_and_speeds(
    models: Sequence[TrainedModel],
    test: Outputs,
    domains: Sequence[str | None],
    counts: Sequence[float | None],
) -> dict[str, Any]:
    """With the model's own search, and greedily."""
    found: dict[str, Any] = {
        "parameters": sum(p.numel() for m in models for p in m.network.parameters())
    }
    domains = [each if each in models[0].config.domains else None for each in domains]
    for name, search in (("beam", search_of(models[0].config)), ("greedy", GREEDY)):
        translator = LineTranslator(models, search)
        translator.translate(test.sources[:WARM_UP_LINES])
        started = time.perf_counter()
        texts = [each.text for each in translator.translate(test.sources, domains, counts=counts)]
        seconds = round(time.perf_counter() - started, 3)
        scores = scores_of(count_lines(replace(test, translations=texts), [BLEU, CHRF]))
        found[name] = {**scores, "seconds": seconds}
    return found
