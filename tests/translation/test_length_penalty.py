"""The stage `average` chooses a length penalty, and `decode` may leave the search to the model."""

from dataclasses import replace

import pytest

from tamis.decoding.settings import DecodeSettings
from tamis.evaluation.metric import Outputs
from tamis.translation import length_penalty
from tamis.translation.scoring import TextPairs
from tests.support.toy import PARAMS, toy_sentences


@pytest.mark.parametrize(
    ("pairs", "ideal", "chosen"),
    [(200, 0.6, 0.6), (200, 1.1, 1.0), (200, 2.0, 2.0), (50, 2.0, 1.0)],
)
def test_the_best_penalty_on_valid_is_chosen(monkeypatch, copy_model, pairs, ideal, chosen):
    def translate_set(_model, valid, search, _is_quiet):
        """Lose more of each line, the further the penalty is from the ideal one."""
        kept = 1 - abs(search.length_penalty - ideal) / 3
        lines = [line[: round(kept * len(line))] for line in valid.references]
        return Outputs(valid.sources, valid.references, lines, "fr")

    monkeypatch.setattr(length_penalty, "translate_set", translate_set)
    lines = toy_sentences(pairs)
    assert (
        length_penalty.best_length_penalty(copy_model, TextPairs.of_texts(lines, lines)) == chosen
    )


def test_only_what_is_auto_is_left_to_the_model():
    decode = PARAMS.get("decode", DecodeSettings)
    settled = decode.settled(2.0, "int8")
    assert (settled.length_penalty, settled.precision) == (2.0, "int8")
    assert replace(decode, length_penalty=1.0, precision="float32").settled(2.0, "int8") == (
        decode.settled()
    )
