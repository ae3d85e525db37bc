"""The metrics give the scores and signatures that they should."""

import copy
import math
from dataclasses import replace

import pytest

from tamis.evaluation.metric import Outputs
from tamis.evaluation.metrics.bleu import BLEU
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE, PERPLEXITY
from tamis.translation.native.model import NativeModel
from tamis.translation.results import set_fingerprint
from tamis.translation.scoring import TextPairs, with_likelihood


@pytest.mark.parametrize(
    ("language", "tokenizer"),
    [("fr", "13a"), ("ko", "13a"), ("zh", "zh"), ("ZH-Hans", "zh"), ("cmn", "zh"), ("ja", "char")],
)
def test_the_signature_names_the_tokenizer_for_the_language(language, tokenizer):
    assert f"|tok:{tokenizer}|" in BLEU.signature(Outputs((), ["a"], ["a"], language))


def test_bleu_equals_its_formula_on_chinese_characters():
    # 5 of 6 characters match, 4 of 5 pairs, 3 of 4 triples and 2 of 3 runs of four.
    expected = 100 * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25
    outputs = Outputs((), ["今天天气很冷"], ["今天天气很好"], "zh")
    assert BLEU.score(BLEU.count(outputs)) == pytest.approx(expected)


def test_a_model_that_knows_nothing_has_its_vocabulary_as_perplexity(copy_model):
    network = copy.deepcopy(copy_model.network)
    network.embedding.weight.data.zero_()
    references = ["été", "red cat"]
    outputs = with_likelihood(
        Outputs(["cat", ""], references, references, "fr"),
        NativeModel(replace(copy_model, network=network)),
        TextPairs.of_texts(["cat", ""], references),
    )
    tokens = sum(map(len, copy_model.tokenizer.encode(references)))
    assert PERPLEXITY.score(PERPLEXITY.count(outputs)) == pytest.approx(len(copy_model.tokenizer))
    assert BITS_PER_BYTE.score(BITS_PER_BYTE.count(outputs)) == pytest.approx(
        tokens * math.log2(len(copy_model.tokenizer)) / 14
    )


def test_the_fingerprint_follows_the_pairs_and_not_their_order():
    first = set_fingerprint(["cat", "dog"], ["chat", "chien"])
    reordered = set_fingerprint(["dog", "cat"], ["chien", "chat"])
    edited = set_fingerprint(["cat", "dog"], ["chien", "chat"])
    assert first == reordered != edited
