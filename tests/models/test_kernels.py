"""Each CPU kernel, and its gradient, agrees with the plain torch form of its operation."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tamis.decoding.decoder import best_pieces
from tamis.models import dispatch, products
from tamis.models.gpt import Gpt
from tamis.models.layers import Residual, add_norm
from tamis.models.linear import Linear
from tamis.models.loss import cross_entropy, token_losses
from tamis.models.settings import GptShape, Shape
from tamis.models.translator import Translator
from tamis.training.optim.base import Verdict
from tamis.training.optim.muon import nesterov
from tests.support.toy import packed, stepwise_logits

PRECISIONS = pytest.mark.parametrize(
    ("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-2)]
)
SENTENCE = st.lists(st.integers(3, 49), min_size=1, max_size=70)


@contextmanager
def lowered(dtype):
    """Run the block under the CPU's autocast if `dtype` is bfloat16."""
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        yield


def assert_agrees(work, error=1e-5):
    """Assert that `work` returns the same tensors with and without the kernels, to a relative
    error.
    """
    with_kernels = work()
    with dispatch.without_kernels():
        plain = work()
    for actual, expected in zip(with_kernels, plain, strict=True):
        assert (actual.float() - expected.float()).norm() <= error * (expected.float().norm() + 0.1)


def jittered(network):
    """Add noise to a network's weights, so that no norm's weight is 1 and no bias is 0."""
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network.eval()


def with_gradients(output, inputs):
    """Return an output, and the gradients of a fixed random projection of it by each input."""
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return output, *torch.autograd.grad((output * direction).sum(), list(inputs))


@PRECISIONS
@given(st.integers(1, 9), st.sampled_from([16, 80]), st.booleans())
def test_the_residual_sum_and_its_norm(dtype, error, rows, width, has_branch):
    torch.manual_seed(rows)
    norm = jittered(torch.nn.LayerNorm(width))
    states = (5 + torch.randn(2, rows, width)).requires_grad_()
    branch = torch.randn(2, rows, width, dtype=dtype, requires_grad=True)
    inputs = [states, *norm.parameters()]
    if has_branch:
        inputs.append(branch)

    def work():
        with lowered(dtype):
            both = add_norm(Residual(states, branch if has_branch else None), norm)
        return with_gradients(torch.cat([part.float() for part in both]), inputs)

    assert_agrees(work, error)


@PRECISIONS
@given(st.sampled_from([16, 17, 50, 400]), st.sampled_from([0.0, 0.1]), st.sampled_from([1, 40]))
def test_the_cross_entropy(dtype, error, size, smoothing, scale):
    torch.manual_seed(size)
    logits, labels = scale * torch.randn(9, size).to(dtype), torch.randint(size, (9,))
    weights = torch.randint(4, (size,)).float().index_fill(0, labels, 1)
    assert_agrees(lambda: cross_entropy(logits.clone(), labels, smoothing, weights), error)
    assert_agrees(lambda: [token_losses(logits.float(), torch.eye(size), labels)], error)


@PRECISIONS
@pytest.mark.parametrize("is_dropped", [0.0, 1.0])
def test_nesterovs_momentum(dtype, error, is_dropped):
    gradients, before = torch.randn(2, 3, 5, 32)
    gradients[0, 0, 0] = torch.nan if is_dropped else 1
    verdict = Verdict(gradients[0, 0, 0] * 2, torch.tensor(is_dropped))

    def work():
        momentum = before.clone()
        with lowered(dtype):
            return nesterov(gradients.clone(), momentum, 0.9, verdict), momentum

    assert_agrees(work, error)
    ahead, momentum = work()
    assert momentum.equal(before) == (not ahead.any()) == bool(is_dropped)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_what_is_not_finite_reaches_the_loss_of_its_own_sentence_alone(value):
    network = Translator(Shape(32, 2, 1, 1, 32, 0.0, "rotary"), 50)
    batch = packed([([7] * 9, [8] * 9), ([5, 6], [4])])

    def spoil_the_first_source(module, inputs, output):
        return output.masked_fill(batch.source.ids[:, None] == 7, value)

    network.encoder[0].attention.query_key_value.register_forward_hook(spoil_the_first_source)
    assert network.token_losses(batch).isfinite().tolist() == (batch.label_rows == 1).tolist()


@PRECISIONS
@given(
    st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=4),
    st.sampled_from([16, 32]),
    st.sampled_from(["rotary", "marian"]),
)
def test_attention_by_sentence_in_a_translator(dtype, error, pairs, head, architecture):
    torch.manual_seed(0)
    network = jittered(Translator(Shape(2 * head, 2, 1, 1, 32, 0.0, architecture), 50))
    for layer in (*network.encoder, *network.decoder):
        layer.feed_forward.activation = torch.tanh  # Rounding would switch a ReLU here and there.

    def work():
        with lowered(dtype):
            states = network(packed(pairs))
        states, *gradients = with_gradients(states, network.parameters())
        return states, torch.cat([part.flatten() for part in gradients])

    assert_agrees(work, 3 * error)


@pytest.mark.parametrize("positions", ["rotary", "learned"])
@pytest.mark.parametrize("length", [2, 33, 70])
def test_attention_by_window_in_a_gpt(positions, length):
    torch.manual_seed(0)
    network = jittered(
        Gpt(GptShape(32, 2, 1, 32, 70, 0.0, 1, 4, "multi_head", positions, None, True), 50)
    )
    ids = torch.randint(50, (3, length))
    assert_agrees(lambda: with_gradients(network(ids), network.parameters()), 1e-4)


@given(st.lists(SENTENCE, min_size=1, max_size=3), SENTENCE.map(lambda ids: ids[:20]))
@torch.no_grad()
def test_attention_to_a_searchs_cache(sources, target):
    torch.manual_seed(0)
    network = jittered(Translator(Shape(64, 2, 1, 1, 32, 0.0, "rotary"), 50))
    assert_agrees(lambda: stepwise_logits(network, sources, target)[:1])


@given(st.sampled_from([16, 23, 300]), st.integers(1, 9))
def test_the_best_pieces(size, count):
    torch.manual_seed(size + count)
    logits, kinds = torch.randn(6, size), torch.arange(6) % 2
    bans = torch.zeros(2, size).index_fill(1, torch.tensor([2]), -torch.inf)
    bans[1, -5:] = -torch.inf
    assert_agrees(lambda: best_pieces(logits, bans, kinds, count))
    assert_agrees(
        lambda: best_pieces(logits.bfloat16(), bans, kinds, count * (1 + size // 100))[:1]
    )
    assert best_pieces(torch.full((1, size), 1e6), bans, kinds[:1], 3)[1].tolist() == [[0, 1, 3]]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
@pytest.mark.parametrize("size", [24, 100])
def test_products_by_onednn(monkeypatch, size):
    monkeypatch.setattr(products, "_prefers_onednn", lambda: True)
    layer, states = Linear(40, size), torch.randn(2, 33, 40, requires_grad=True)
    assert_agrees(lambda: with_gradients(layer(states), [states, *layer.parameters()]))
    with torch.no_grad():
        assert_agrees(lambda: [products.frozen_linear(layer.weight)(states[0])])


def test_the_kernels_agree_on_a_processor_without_wide_vectors(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    chosen = "best_pieces or (window and 33) or (cross_entropy and dtype1)"
    command = [sys.executable, "-m", "pytest", __file__, "-k", chosen]
    subprocess.run(command, env=environment, check=True)
