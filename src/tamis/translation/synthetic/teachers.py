"""Score and time a model, so that a student can be shown beside its teacher."""

import time
from dataclasses import replace
from typing import Any

from tamis.decoding.settings import GREEDY
from tamis.evaluation.metric import Outputs, count_lines, scores_of
from tamis.evaluation.metrics.bleu import BLEU
from tamis.evaluation.metrics.chrf import CHRF
from tamis.translation.inference.translator import translate_lines
from tamis.translation.loading import default_search
from tamis.translation.model import TranslationModel
from tamis.translation.scoring import TextPairs

# This many lines are translated before the clock starts, so that loading kernels is not timed.
WARM_UP_LINES = 100


def scores_and_speeds(model: TranslationModel, test: TextPairs, outputs: Outputs) -> dict[str, Any]:
    """Return the model's size, and its test scores and seconds with beam and greedy search.

    `outputs` are the student's outputs on the test set. Their references and BLEU settings are
    reused, and their translations are replaced by this model's.
    """
    figures: dict[str, Any] = {}
    if parameters := model.count_parameters():
        figures["parameters"] = parameters
    for name, search in (("beam", default_search(model.facts)), ("greedy", GREEDY)):
        requests = test.requests(model.facts, search)
        translate_lines(model, requests[:WARM_UP_LINES])
        started = time.perf_counter()
        texts = [translation.text for translation in translate_lines(model, requests)]
        seconds = round(time.perf_counter() - started, 3)
        scores = scores_of(count_lines(replace(outputs, translations=texts), [BLEU, CHRF]))
        figures[name] = {**scores, "seconds": seconds}
    return figures
