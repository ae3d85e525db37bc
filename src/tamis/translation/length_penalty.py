"""Choose the length penalty with which a model translates its valid set best."""

import math
from dataclasses import replace
from functools import cache

from tamis.decoding.settings import USUAL_PENALTY, SearchSettings
from tamis.evaluation.metric import count_lines, scores_of
from tamis.evaluation.metrics.bleu import BLEU
from tamis.evaluation.metrics.chrf import CHRF
from tamis.models.rounding import quickest_exact_precision
from tamis.translation.native.folder import TrainedModel
from tamis.translation.native.model import NativeModel
from tamis.translation.scoring import TextPairs, translate_set

# The penalty is chosen with this search, so that a change to `decode` reruns only the scoring.
SEARCH = SearchSettings(beam=5, length_penalty=USUAL_PENALTY, max_gap=4.0)
# These penalties are tried in turn, for as long as each one is better than the last.
LONGER = (1.5, 2.0, 3.0)
SHORTER = (0.6, 0.2)
# It is chosen on at most this many valid pairs. With fewer than the least, chance would choose.
MOST_PAIRS = 1000
LEAST_PAIRS = 200


def best_length_penalty(model: TrainedModel, valid: TextPairs) -> float:
    """Return the length penalty with the highest sum of BLEU and chrF on a sample of valid.

    The sum is used because chrF alone favours translations that are too long.
    """
    size = len(valid.sources)
    if size < LEAST_PAIRS:
        return USUAL_PENALTY
    sample = valid.take(range(0, size, math.ceil(size / MOST_PAIRS)))
    search = replace(SEARCH, precision=quickest_exact_precision(model.network))
    native = NativeModel(model)

    @cache
    def quality(penalty: float) -> float:
        outputs = translate_set(native, sample, replace(search, length_penalty=penalty), True)
        return float(sum(scores_of(count_lines(outputs, [BLEU, CHRF])).values()))

    best = USUAL_PENALTY
    for penalties in (LONGER, SHORTER):
        for penalty in penalties:
            if quality(penalty) <= quality(best):
                break
            best = penalty
        if best != USUAL_PENALTY:
            break
    return best
