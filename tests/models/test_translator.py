"""The translator gives the same loss and gradient however it is packed, cached or compiled."""

import copy
from functools import partial
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.nn.attention import varlen

from tamis.models import loss, packing
from tamis.models.dropout import Dropout
from tamis.models.loss import cross_entropy, pulled_together
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.tokens.tokenizer import BOS
from tamis.translation.native.compilation import compile_for_training, is_compiled
from tests.support.toy import CPU, PARAMS, TRAIN, packed, stepwise_logits

torch.manual_seed(0)
NETWORK = Translator(Shape(32, 4, 2, 2, 64, 0.1, "rotary"), vocab_size=50).eval()
for parameter in NETWORK.parameters():
    parameter.data += 0.1 * torch.randn_like(parameter)
SENTENCE = st.lists(st.integers(3, 49), min_size=1, max_size=40)
PAIRS = st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=8)


UNEVEN = [([5, 6, 7, 3], [8, 9, 3]), ([9] * 30, [4, 5] * 19), ([7, 3], [6] * 11)]


@pytest.mark.parametrize(("preset", "millions"), [("base", 60), ("big", 209)])
def test_the_classic_presets_have_their_published_parameter_counts(preset, millions):
    with torch.device("meta"):
        network = Translator(PARAMS.get(f"model.{preset}", Shape), 32_000)
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=1)


def loss_and_gradient(batch, network=NETWORK):
    """Return the loss and every parameter's gradient, joined into one vector."""
    total = network.loss(batch, smoothing=0.1)
    parts = torch.autograd.grad(total, list(network.parameters()))
    return torch.cat([total.detach()[None], *(part.flatten() for part in parts)])


@given(PAIRS)
def test_packed_pairs_do_not_see_each_other_and_padding_has_no_gradient(pairs):
    alone = sum(loss_and_gradient(packed([pair])) for pair in pairs)
    torch.testing.assert_close(loss_and_gradient(packed(pairs)), alone, atol=2e-3, rtol=1e-3)


def test_flash_attention_is_given_the_bounds_of_each_sentence(monkeypatch):
    """Flash attention needs a GPU, so a stand-in does what PyTorch documents for it."""

    def sentence_by_sentence(
        queries, keys, values, query_starts, key_starts, most_queries, most_keys, window_size
    ):
        assert (most_queries, most_keys) == (query_starts.diff().max(), key_starts.diff().max())
        mixed = []
        for query_span, key_span in zip(pairwise(query_starts), pairwise(key_starts), strict=True):
            parts = queries[slice(*query_span)], keys[slice(*key_span)], values[slice(*key_span)]
            heads = (part.transpose(0, 1) for part in parts)
            causal = {(-1, 0): True, (-1, -1): False}[window_size]
            mixed.append(functional.scaled_dot_product_attention(*heads, is_causal=causal))
        return torch.cat(mixed, dim=1).transpose(0, 1)

    batch = packed(UNEVEN)
    expected = loss_and_gradient(batch)
    monkeypatch.setattr(packing, "has_flash", lambda *_: True)
    # Without data, the real function still checks its arguments, both ways.
    meta = torch.device("meta")
    empty_network = copy.deepcopy(NETWORK).to(meta)
    empty_network(packed(UNEVEN, meta)).sum().backward()
    monkeypatch.setattr(varlen, "varlen_attn", sentence_by_sentence)
    torch.testing.assert_close(loss_and_gradient(batch), expected, atol=1e-4, rtol=1e-4)


def test_a_compiled_model_has_the_same_gradient_for_any_batch(monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    network = Translator(Shape(32, 2, 1, 1, 32, 0.0, "rotary"), vocab_size=50)
    compiled = copy.deepcopy(network)
    compile_for_training(compiled)
    torch._dynamo.config.suppress_errors = False
    for pairs, stance in ((UNEVEN * 3, "default"), (UNEVEN * 5, "fail_on_recompile")):
        with torch.compiler.set_stance(stance):
            actual = loss_and_gradient(packed(pairs), compiled)
        torch.testing.assert_close(
            actual, loss_and_gradient(packed(pairs), network), atol=1e-4, rtol=1e-4
        )
    cuda = torch.device("cuda")
    cases = [(cuda, 10**9), (cuda, 10**6), (CPU, 10**9)]
    assert [is_compiled(TRAIN, *case) for case in cases] == [True, False, False]


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_at_every_place_and_keeps_the_mean(rate):
    kept = Dropout(rate)(torch.ones(50_001, 4))
    assert (kept == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert kept.max() == pytest.approx(1 / (1 - rate), rel=1e-4)
    assert Dropout(rate).eval()(kept) is kept


@given(st.lists(SENTENCE, min_size=1, max_size=4), SENTENCE)
@torch.no_grad()
def test_cached_decoding_matches_uncached(sources, target):
    logits, _ = stepwise_logits(NETWORK, sources, [BOS, *target[:-1]])
    for source, cached in zip(sources, logits, strict=True):
        uncached = NETWORK(packed([(source, target)])) @ NETWORK.embedding.weight.T
        torch.testing.assert_close(cached, uncached, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_chunked_loss_and_its_gradients_are_pytorchs(monkeypatch, smoothing):
    monkeypatch.setitem(loss.LOGITS_PER_CHUNK, "cpu", 1)
    states = torch.randn(600, 16, requires_grad=True)
    embeddings = torch.randn(70, 16, requires_grad=True)
    labels = torch.randint(70, (600,))
    logits = states @ embeddings.T
    ours = loss.smoothed_loss(states, embeddings, labels, smoothing) / 600
    theirs = functional.cross_entropy(logits, labels, label_smoothing=smoothing)
    torch.testing.assert_close(ours, theirs)
    inputs = (states, embeddings)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs), torch.autograd.grad(theirs, inputs)
    )
    unsmoothed = functional.cross_entropy(logits, labels, reduction="none")
    torch.testing.assert_close(loss.token_losses(states, embeddings, labels), unsmoothed)


def test_bfloat16_gives_nearly_the_float32_gradient():
    """This tests the GPU's mixed precision, as far as a CPU can show it."""
    batch = packed([([5, 6, 7, 3], [8, 9, 3]), ([9, 3], [4, 5, 6, 7, 8, 3])])
    gradients = []
    for enabled in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            total = NETWORK.loss(batch, smoothing=0.1)
        parts = torch.autograd.grad(total, list(NETWORK.parameters()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
    assert 0 < (gradients[1] - gradients[0]).norm() / gradients[0].norm() < 0.1


def test_consistency_adds_the_gradient_of_a_pull_between_twin_rows():
    logits = torch.randn(6, 40, generator=torch.manual_seed(0))
    labels = torch.tensor([1, 1, 5, 5, 7, 7])
    _, gradient = pulled_together(cross_entropy, 2.0)(logits.clone(), labels, 0.1, torch.ones(40))
    twins = logits.softmax(-1)[[1, 0, 3, 2, 5, 4]]
    loss = torch.nn.functional.cross_entropy(
        logits.requires_grad_(), labels, label_smoothing=0.1, reduction="sum"
    )
    (loss + 2.0 * torch.nn.functional.cross_entropy(logits, twins, reduction="sum")).backward()
    torch.testing.assert_close(gradient, logits.grad, atol=1e-5, rtol=0)
