import copy
import math
from dataclasses import replace

import pytest

from tamis.decoding.settings import GREEDY
from tamis.evaluation.likelihood import likelihood
from tamis.evaluation.overlap import bleu
from tamis.evaluation.report import evaluate


@pytest.mark.parametrize(
    ("language", "tokenizer"),
    [("fr", "13a"), ("ko", "13a"), ("zh", "zh"), ("ZH-Hans", "zh"), ("cmn", "zh"), ("ja", "char")],
)
def test_the_signature_names_the_tokenizer_for_the_language(language, tokenizer):
    assert f"|tok:{tokenizer}|" in bleu(["a"], ["a"], language).signature


def test_bleu_by_hand():
    # 5 of 6 characters match, 4 of 5 pairs, 3 of 4 triples and 2 of 3 runs of four.
    expected = 100 * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25
    assert bleu(["今天天气很好"], ["今天天气很冷"], "zh").value == pytest.approx(expected)


def test_a_model_that_knows_nothing_has_its_vocabulary_as_perplexity(copy_model):
    network = copy.deepcopy(copy_model.network)
    network.embedding.weight.data.zero_()
    references = ["été", "red cat"]
    found = likelihood(replace(copy_model, network=network), ["cat", ""], references)
    tokens = sum(map(len, copy_model.tokenizer.encode(references)))
    assert found.perplexity == pytest.approx(len(copy_model.tokenizer))
    assert found.bits_per_byte == pytest.approx(tokens * math.log2(len(copy_model.tokenizer)) / 14)


def test_the_fingerprint_follows_the_pairs_and_not_their_order(copy_model):
    first, reordered, edited = (
        evaluate(copy_model, sources, references, GREEDY).fingerprint
        for sources, references in (
            (["cat", "dog"], ["chat", "chien"]),
            (["dog", "cat"], ["chien", "chat"]),
            (["cat", "dog"], ["chien", "chat"]),
        )
    )
    assert first == reordered != edited
