"""Options belong to a request, so requests with different options can share one call."""

from dataclasses import replace

import pytest

from tamis.decoding.settings import GREEDY, SearchSettings
from tamis.translation.inference.glossary import Glossary
from tamis.translation.inference.translator import translate_lines
from tamis.translation.loading import load_translation_model
from tamis.translation.model import Request
from tests.support.toy import ROOT

WIDE = SearchSettings(beam=4, length_penalty=1.0)
# The model copies toy words. It is unsure of the others, so each option changes what it writes.
TEXTS = ["xq dog", "dog zw jk", "qq small dog eats %s jk"]
OPTIONS = [
    {"search": GREEDY},
    {"search": WIDE},
    {"search": WIDE, "n_best": 3},
    {"search": WIDE, "glossary": Glossary([("dog", "horse")])},
    {"search": GREEDY, "glossary": Glossary([("dog", "bird")])},
    {"search": WIDE, "seed": (1,), "n_best": 2},
    {"search": WIDE, "seed": (2,), "n_best": 2},
    {"search": WIDE, "seed": (3,)},
]


def with_close_confidence(translation):
    """Return the translation with confidences that may differ in their last digit."""
    return replace(
        translation,
        confidence=pytest.approx(translation.confidence, abs=2e-4),
        alternatives=tuple(with_close_confidence(other) for other in translation.alternatives),
    )


def test_one_call_with_mixed_options_gives_what_separate_calls_give():
    model = load_translation_model([ROOT / "tests/stored/model-1"], "cpu")
    requests = [Request(text, **options) for text in TEXTS for options in OPTIONS]
    progress = []

    together = translate_lines(model, requests, progress.append)

    apart = [translate_lines(model, [request])[0] for request in requests]
    assert together == [with_close_confidence(translation) for translation in apart]
    assert (progress, progress[-1]) == (sorted(progress), 1)
    # If two sets of options gave the same, mixing them up would go unnoticed.
    results_by_options = {tuple(apart[first :: len(OPTIONS)]) for first in range(len(OPTIONS))}
    assert len(results_by_options) == len(OPTIONS)
