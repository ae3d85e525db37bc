import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from toy import CPU, PARAMS, encoded_pairs

from tamis.models import loss
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.tokens.batches import one_sentence_a_row, pack_batches
from tamis.tokens.tokenizer import BOS

torch.manual_seed(0)
NETWORK = Translator(Shape(32, 4, 2, 2, 64, 0.1), vocab_size=50).eval()
for parameter in NETWORK.parameters():
    parameter.data += 0.1 * torch.randn_like(parameter)
SENTENCE = st.lists(st.integers(3, 49), min_size=1, max_size=40)
PAIRS = st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=8)


def packed(pairs):
    encoded = encoded_pairs(*zip(*pairs, strict=True))
    [batch] = pack_batches(encoded, np.arange(len(pairs)), 10_000, CPU)
    return batch


@pytest.mark.parametrize(("preset", "millions"), [("base", 60), ("big", 209)])
def test_the_classic_sizes(preset, millions):
    with torch.device("meta"):
        network = Translator(PARAMS.get(f"model.{preset}", Shape), 32_000)
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=1)


@given(PAIRS)
@torch.no_grad()
def test_packed_pairs_do_not_see_each_other(pairs):
    alone = torch.cat([NETWORK.token_losses(packed([pair])) for pair in pairs])
    together = NETWORK.token_losses(packed(pairs))
    torch.testing.assert_close(together.sort().values, alone.sort().values, atol=1e-4, rtol=1e-4)


@given(st.lists(SENTENCE, min_size=1, max_size=4), SENTENCE)
@torch.no_grad()
def test_cached_decoding_matches_uncached(sources, target):
    cache = NETWORK.start(one_sentence_a_row(sources, CPU))
    steps = [NETWORK.step(torch.full([len(sources)], id_), cache) for id_ in [BOS, *target[:-1]]]
    for source, cached in zip(sources, torch.stack(steps, dim=1), strict=True):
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
    """The GPU's mixed precision, as far as a CPU can show it."""
    batch = packed([([5, 6, 7, 3], [8, 9, 3]), ([9, 3], [4, 5, 6, 7, 8, 3])])
    gradients = []
    for enabled in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            total = NETWORK.loss(batch, smoothing=0.1)
        parts = torch.autograd.grad(total, list(NETWORK.parameters()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
    assert 0 < (gradients[1] - gradients[0]).norm() / gradients[0].norm() < 0.1
