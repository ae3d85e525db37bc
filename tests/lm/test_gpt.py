"""The GPT and the neural n-gram model compute what their definitions say."""

import json
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import ByteLevelBPETokenizer
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from tamis.errors import UserError
from tamis.lm.folder import load_language_model
from tamis.lm.neural import GptPredictor, NeuralNGramPredictor
from tamis.lm.predictors import Mixture
from tamis.models import dispatch
from tamis.models.attention import Lookup
from tamis.models.costs import gpt_costs, translator_costs
from tamis.models.gpt import Gpt
from tamis.models.loss import smoothed_loss
from tamis.models.neural_ngram import NeuralNGram
from tamis.models.settings import GptShape, NeuralNGramShape
from tamis.models.translator import Translator
from tamis.tokens.batches import one_sentence_a_row
from tests.support.toy import CPU, SHAPE, toy_sentences

SIZE = 20
SMALL = {"width": 32, "heads": 4, "layers": 2, "feed_forward": 48, "context": 12, "dropout": 0.0}
SHAPES = [
    GptShape(**SMALL, shared_heads=2, latent=9, attention=kind, positions=positions, window=window)
    for kind, positions, window in product(
        ("multi_head", "grouped_query", "latent"), ("rotary", "learned"), (None, 1, 5)
    )
]
EVERY_SHAPE = pytest.mark.parametrize(
    "shape", SHAPES, ids=lambda shape: f"{shape.attention}-{shape.positions}-{shape.window}"
)


def new_gpt(shape):
    torch.manual_seed(0)
    return Gpt(shape, SIZE).eval()


def new_neural_ngram():
    torch.manual_seed(0)
    network = NeuralNGram(NeuralNGramShape(order=3, width=4, hidden=6, dropout=0.0), SIZE)
    torch.nn.init.normal_(network.output)
    return network


@EVERY_SHAPE
@torch.inference_mode()
def test_cached_and_uncached_logits_agree(shape):
    network = new_gpt(shape)
    ids = torch.randint(SIZE, (2, shape.context))
    whole = network(ids) @ network.output.T
    for chunk in (1, 3, 7):
        cache = network.empty_cache(rows=2)
        torch.testing.assert_close(network.read(ids[:, :8], cache, chunk), whole[:, 7])
        for place in range(8, shape.context):
            torch.testing.assert_close(network.read(ids[:, [place]], cache), whole[:, place])


@EVERY_SHAPE
@torch.inference_mode()
def test_a_token_sees_only_the_past_and_only_its_window(shape):
    network = new_gpt(replace(shape, layers=1))
    ids = torch.randint(SIZE - 1, (1, shape.context)).repeat(2, 1)
    ids[1, 3] = SIZE - 1
    first, second = network(ids)
    changed = ((first - second).abs().amax(1) > 1e-6).nonzero()[:, 0].tolist()
    assert changed == list(range(3, min(shape.context, 3 + (shape.window or shape.context))))


@pytest.mark.parametrize("shape", [*SHAPES, replace(SHAPES[3], bias=True)])
@torch.no_grad()
def test_the_estimate_is_what_a_gpt_really_costs(shape):
    network = new_gpt(shape)
    costs = gpt_costs(shape, SIZE)
    cache = network.empty_cache()
    ids = torch.randint(SIZE, (1, shape.context))
    network.read(ids[:, :-1], cache)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.read(ids[:, -1:], cache)
    parameters = sum(tensor.numel() for tensor in network.parameters())
    measured = {"parameters": parameters, "flops": counter.get_total_flops()}
    assert asdict(costs) == {**measured, "cache_bytes": cache.nbytes}


@torch.no_grad()
@dispatch.without_kernels()  # the counter does not see into kernels
def test_the_estimate_is_what_a_translator_really_costs():
    network = Translator(SHAPE, SIZE).eval()
    length = 6
    cache = network.start(one_sentence_a_row([[5] * length], CPU), length)
    costs = translator_costs(SHAPE, SIZE, length)
    places = torch.arange(length)[None]
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        states = network.step(torch.tensor([5]), cache, Lookup(places, length - 1), Lookup(places))
        states @ network.embedding.weight.T
    held = sum(layer.nbytes for layer in (*cache.source, *cache.past))
    parameters = sum(tensor.numel() for tensor in network.parameters())
    assert tuple(asdict(costs).values()) == (parameters, counter.get_total_flops(), held)


@given(st.lists(st.integers(0, SIZE - 1), max_size=40), st.integers(1, 14), st.sampled_from(SHAPES))
def test_every_token_is_scored_once_by_a_true_distribution(ids, stride, shape):
    gpt = GptPredictor(new_gpt(shape), end=0, stride=stride)
    ngram = NeuralNGramPredictor(new_neural_ngram(), end=0)
    for predictor in (gpt, ngram, Mixture({"a": gpt, "b": ngram}, {"a": 0.3, "b": 0.7})):
        read = predictor.reader()
        following = [read([]), *(read([token]) for token in ids)]
        assert np.exp(following).sum(1) == pytest.approx(1)
        assert predictor.reader()(ids) == pytest.approx(following[-1], abs=1e-4)
        one_by_one = [scores[token] for scores, token in zip(following, ids, strict=False)]
        assert predictor.score([np.array(ids, int)] * 2) == pytest.approx(one_by_one * 2, abs=1e-4)


def test_the_neural_ngrams_loss_and_gradients_are_those_of_the_derivation():
    network = new_neural_ngram()
    contexts, labels = np.array([[1, 2], [2, 2], [7, 1]]), np.array([3, 0, 3])
    loss = smoothed_loss(network(torch.tensor(contexts)), network.output, torch.tensor(labels), 0.0)
    loss.backward()

    named = dict(network.named_parameters())
    order = ("embedding.weight", "hidden.weight", "hidden.bias", "output")
    table, matrix, bias, output = (named[name].detach().double().numpy() for name in order)
    inputs = table[contexts].reshape(3, -1)
    hidden = np.tanh(inputs @ matrix.T + bias)
    chances = np.exp(hidden @ output.T)
    chances /= chances.sum(1, keepdims=True)
    # This is backpropagation written out. Each `of_x` is the loss's gradient by x.
    of_logits = chances - np.eye(SIZE)[labels]
    of_sums = of_logits @ output * (1 - hidden**2)
    of_table = np.zeros_like(table)
    np.add.at(of_table, contexts, (of_sums @ matrix).reshape(3, 2, -1))

    assert loss.item() == pytest.approx(-np.log(chances[range(3), labels]).sum())
    wanted = (of_table, of_sums.T @ inputs, of_sums.sum(0), of_logits.T @ hidden)
    for name, gradient in zip(order, wanted, strict=True):
        assert named[name].grad.numpy() == pytest.approx(gradient, abs=1e-5)


def gpt2_by_the_paper(weights, ids):
    """Return the logits of a one-layer GPT-2, computed without any of our own layers."""

    def norm(states, name):
        return functional.layer_norm(
            states, (8,), weights[f"{name}.weight"], weights[f"{name}.bias"]
        )

    def linear(states, name):
        return states @ weights[f"h.0.{name}.weight"] + weights[f"h.0.{name}.bias"]

    states = weights["wte.weight"][ids] + weights["wpe.weight"][: len(ids)]
    parts = linear(norm(states, "h.0.ln_1"), "attn.c_attn").view(-1, 3, 2, 4).permute(1, 2, 0, 3)
    mixed = functional.scaled_dot_product_attention(*parts, is_causal=True)
    states = states + linear(mixed.transpose(0, 1).flatten(1), "attn.c_proj")
    inner = functional.gelu(linear(norm(states, "h.0.ln_2"), "mlp.c_fc"), approximate="tanh")
    return norm(states + linear(inner, "mlp.c_proj"), "ln_f") @ weights["wte.weight"].T


@pytest.mark.parametrize("prefix", ["", "transformer."])
def test_a_folder_like_gpt2s_loads_into_our_model(tmp_path, prefix):
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        toy_sentences(50), 300, special_tokens=["<|endoftext|>"], show_progress=False
    )
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"model_type": "gpt2", "n_embd": 8, "n_head": 2, "n_layer": 1, "n_positions": 64}
    (tmp_path / "config.json").write_text(json.dumps(config))
    sizes = {"ln_f": (8,), "h.0.ln_1": (8,), "h.0.ln_2": (8,), "h.0.mlp.c_proj": (32, 8)}
    sizes |= {"h.0.attn.c_attn": (8, 24), "h.0.attn.c_proj": (8, 8), "h.0.mlp.c_fc": (8, 32)}
    torch.manual_seed(0)
    weights = {"wte.weight": torch.randn(300, 8), "wpe.weight": torch.randn(64, 8)}
    for name, size in sizes.items():
        weights |= {f"{name}.weight": torch.randn(size), f"{name}.bias": torch.randn(size[-1])}
    stored = {prefix + name: tensor for name, tensor in weights.items()}
    stored["h.0.attn.bias"] = torch.ones(1)  # GPT-2's files store its attention mask.
    safetensors.torch.save_file(stored, tmp_path / "model.safetensors")

    model = load_language_model(tmp_path)
    text = "red cat\n été 猫 <|endoftext|>"
    ids = model.encode(text)
    assert b"".join(model.tokenizer.token_bytes[token] for token in ids) == text.encode()
    wanted = gpt2_by_the_paper(weights, [model.tokenizer.end, *ids[:-1]]).log_softmax(-1)
    assert model.predictor.score([ids]) == pytest.approx(wanted[range(len(ids)), ids], abs=1e-3)

    (tmp_path / "config.json").write_text(json.dumps(config | {"activation_function": "relu"}))
    with pytest.raises(UserError, match="activation_function=relu"):
        load_language_model(tmp_path)
