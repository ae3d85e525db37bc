"""Products in eight bits are exact in their whole numbers, on every kind of processor."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tamis.common.devices import computing_in, vnni_lanes
from tamis.decoding.decoder import best_pieces
from tamis.decoding.settings import SearchSettings
from tamis.models import dispatch
from tamis.models.linear import Linear
from tamis.models.rounding import RoundedLinear, quickest_exact_precision
from tamis.models.translator import Translator
from tamis.translation.native.search import Search
from tests.support.toy import CPU, SHAPE, toy_pairs, toy_sentences, toy_task, translated

NEEDS_VNNI = pytest.mark.skipif(not vnni_lanes(), reason="This processor has no VNNI.")
WIDE = replace(SHAPE, width=64, heads=1, feed_forward=128)
SEARCH = SearchSettings(beam=3, length_penalty=1.0, precision="int8")
INPUTS = st.integers(4, 20).map(lambda vectors: 16 * vectors)


def plain_layer(weight):
    with dispatch.without_kernels():
        return RoundedLinear(weight)


@NEEDS_VNNI
@given(st.integers(1, 200), INPUTS, st.integers(64, 200))
def test_the_kernel_gives_the_same_bits_as_the_plain_form(rows, inputs, outputs):
    torch.manual_seed(rows)
    states = torch.randn(rows, inputs) * torch.rand(rows, 1)
    weight = torch.randn(outputs, inputs)
    layer = RoundedLinear(weight)
    assert layer.for_kernel
    assert layer(states).equal(plain_layer(weight)(states))
    assert (layer(states) - states @ weight.T).norm() < 0.02 * (states @ weight.T).norm()


def test_sums_of_the_largest_bytes_do_not_saturate():
    for sign in (1, -1):
        result = RoundedLinear(sign * torch.ones(64, 1024))(torch.ones(3, 1024))
        assert result.flatten().tolist() == pytest.approx([sign * 1024] * 192)


def test_a_row_of_zeros_gives_zeros_and_a_nan_is_not_hidden():
    states = torch.zeros(2, 64)
    states[1, 5] = torch.nan
    result = RoundedLinear(torch.randn(64, 64))(states)
    assert not result[0].any()
    assert result[1].isnan().all()


@NEEDS_VNNI
@given(st.integers(1, 12), INPUTS, INPUTS)
def test_training_gets_nearly_the_exact_gradients(vectors, inputs, outputs):
    torch.manual_seed(vectors)
    layer = Linear(inputs, outputs, bias=False)
    states = torch.randn(1, 16 * vectors, inputs, requires_grad=True)
    direction = torch.randn(1, 16 * vectors, outputs)
    results = []
    for precision in (torch.int8, torch.float32):
        with computing_in(CPU, precision):
            output = layer(states).float()
        results.append([output, *torch.autograd.grad(output, [states, layer.weight], direction)])
    for rounded, exact in zip(*results, strict=True):
        assert 0 < (rounded - exact).norm() < 0.03 * exact.norm()


@NEEDS_VNNI
@given(st.integers(1, 120), st.integers(64, 1700))
def test_the_best_pieces_are_the_same_when_their_logits_are_never_stored(rows, pieces):
    from tamis.models.kernels.best_pieces import top_allowed

    torch.manual_seed(rows)
    layer = RoundedLinear(torch.randn(pieces, 64))
    states = torch.randn(rows, 64)
    bans = torch.where(torch.rand(2, pieces) < 0.3, -torch.inf, 0.0)
    kinds = torch.randint(2, (rows,))
    scores, ids = top_allowed(states, bans, kinds, 5, layer.for_kernel)
    logits = layer(states)
    with dispatch.without_kernels():
        expected_scores, expected_ids = best_pieces(logits, bans, kinds, 5)
    assert ids.equal(expected_ids)
    assert scores.allclose(expected_scores, atol=1e-4)


def test_a_line_does_not_depend_on_its_batch():
    model = toy_task(toy_pairs(100), WIDE).model
    model.network.eval()
    search = Search([model], SEARCH)
    sources = model.tokenizer.encode(toy_sentences(12))
    together = [best.ids for [best] in search.run(sources)]
    assert together == [search.run([source])[0][0].ids for source in sources]


def test_a_model_in_eight_bits_translates_where_no_kernel_suits(copy_model):
    lines = toy_sentences(20, seed=5)
    exact = translated(copy_model, lines, replace(SEARCH, precision="float32"))
    rounded = translated(copy_model, lines, SEARCH)
    assert [line.text for line in rounded] == [line.text for line in exact]


def test_eight_bits_are_chosen_only_where_they_are_quick_and_safe():
    public = replace(WIDE, architecture="imported-relu")
    own, narrow, imported = (
        quickest_exact_precision(Translator(shape, 100)) for shape in (WIDE, SHAPE, public)
    )
    assert own == ("int8" if vnni_lanes() else "float32")
    assert narrow == imported == "float32"


NARROW_REGISTERS = """
import torch
from tamis.common import devices
devices.vnni_lanes = lambda: 8
from tamis.models import dispatch
from tamis.models.rounding import RoundedLinear
states, weight = torch.randn(100, 80), torch.randn(70, 80)
with dispatch.without_kernels():
    plain = RoundedLinear(weight)
layer = RoundedLinear(weight)
assert layer.for_kernel.words.shape[2] == 16
assert layer(states).equal(plain(states))
"""


@NEEDS_VNNI
def test_the_kernel_for_256_bit_registers_gives_the_same_bits(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", NARROW_REGISTERS], env=environment, check=True)
