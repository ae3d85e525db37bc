from dataclasses import replace

import pytest
import torch
from toy import (
    PARAMS,
    SHAPE,
    TRAIN,
    by_model,
    encoded_pairs,
    toy_sentences,
    train_toy_model,
)

from tamis.decoding.settings import SearchSettings
from tamis.errors import UserError
from tamis.evaluation.report import evaluate
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.tokens.arrays import CorpusFacts, EncodedCorpus
from tamis.training.checkpoints import Checkpoints
from tamis.training.loop import accumulate
from tamis.training.muon import orthogonalize
from tamis.training.plan import make_plan, size_advice
from tamis.training.recipes import build_recipe
from tamis.training.selection import choose_final
from tamis.training.settings import BatchTokens
from tamis.training.translation import TranslationTask

WMT14_TOKENS = 1_300_000_000
UNSEEN = toy_sentences(3100)[3000:]


def copying_bleu(model):
    return evaluate(model, UNSEEN, UNSEEN, SearchSettings(5, 1.0)).scores["bleu"]


def test_muon_learns_to_copy(copy_model):
    assert copying_bleu(copy_model) > 95


def test_the_classic_recipe_learns_to_copy(tmp_path):
    model = train_toy_model(toy_sentences(3000), tmp_path, preset="classic", max_tokens=150_000)
    assert copying_bleu(model) > 90


def test_the_seed_alone_decides_the_weights(tmp_path, capsys):
    shape = replace(SHAPE, dropout=0.1)
    first, again, other = (
        train_toy_model(toy_sentences(200), tmp_path / str(run), shape, seed, max_tokens=1000)
        for run, seed in enumerate((1, 1, 2))
    )
    assert first.network.embedding.weight.equal(again.network.embedding.weight)
    assert not first.network.embedding.weight.equal(other.network.embedding.weight)
    printed = capsys.readouterr().err
    assert all(words in printed for words in ("passes", "4 updates", "Expected time"))


def test_a_diverged_run_fails(tmp_path):
    muon = replace(TRAIN.muon, rate=1e30, adam_rate=1e30)
    with pytest.raises(UserError, match="diverged"):
        train_toy_model(toy_sentences(200), tmp_path, muon=muon, max_tokens=2000)


def test_accumulated_batches_give_the_gradient_of_one():
    sentences = [[5 + (n * i) % 20 for i in range(1 + n % 17)] for n in range(100)]
    pairs = encoded_pairs(sentences, sentences[::-1])
    corpus = EncodedCorpus(pairs, pairs, CorpusFacts("en", "fr", 30, 900))
    network = Translator(SHAPE, 30)
    gradients, batches = [], []
    for batch_tokens in (100, 10_000):
        sizes = BatchTokens(batch_tokens, batch_tokens)
        settings = replace(TRAIN, update_tokens=600, batch_tokens=sizes)
        task = TranslationTask(
            network, corpus, make_plan(settings, by_model("tiny"), 900), settings, 1
        )
        update = next(task.updates())
        accumulate(task, update)
        batches.append(len(update.batches))
        gradients.append([parameter.grad.clone() for parameter in network.parameters()])
    assert batches[0] > 5
    assert batches[1] == 1
    torch.testing.assert_close(*gradients)


def schedules(preset, tokens):
    plan = make_plan(TRAIN, by_model(preset), tokens)
    width = PARAMS.get(f"model.{preset}", Shape).width
    recipe = build_recipe(Translator(SHAPE, 30), width, plan, TRAIN, by_model(preset))
    return plan, [part.schedule for part in recipe]


@pytest.mark.parametrize(
    ("preset", "width", "warmup", "scale"), [("base", 512, 4000, 1.0), ("big", 1024, 8000, 1.5)]
)
def test_wmt_gets_the_classic_recipe(preset, width, warmup, scale):
    plan, [rate] = schedules(preset, WMT14_TOKENS)
    assert (plan.recipe, plan.tokens) == ("classic", 4 * WMT14_TOKENS)
    assert plan.tokens / plan.updates == 25_000
    for update in (1, 100, warmup, 100_000):
        noam = width**-0.5 * min(update**-0.5, update * warmup**-1.5)
        assert rate(update) == pytest.approx(scale * noam)
    assert rate(10**9) == 1e-5


@pytest.mark.parametrize("preset", ["tiny", "small", "base", "big"])
@pytest.mark.parametrize("tokens", [8_000, 500_000, WMT14_TOKENS])
def test_any_model_on_any_corpus_gets_past_its_warm_up(preset, tokens):
    plan, (rate, *_) = schedules(preset, tokens)
    assert plan.updates > 400
    assert plan.tokens <= 30 * tokens
    assert plan.checkpoints[-1] == plan.updates
    assert 0 < rate(plan.updates) < 0.7 * rate(plan.updates * 2 // 5)


def test_advice_on_the_models_size():
    assert "too large" in size_advice(60_000_000, 500_000)
    assert "too small" in size_advice(5_000_000, WMT14_TOKENS)
    assert size_advice(1_700_000, 400_000) is size_advice(60_000_000, WMT14_TOKENS) is None


@pytest.mark.parametrize("shape", [(2, 16, 64), (2, 64, 16)])
def test_orthogonalizing_keeps_directions_and_evens_their_sizes(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    in_own_basis = left.mT @ orthogonalize(matrices, 5) @ right.mT
    sizes = in_own_basis.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(in_own_basis, sizes.diag_embed(), atol=1e-4, rtol=0)
    assert 0.65 < sizes.min() < sizes.max() < 1.25


def test_the_last_five_are_averaged_and_the_best_is_kept(tmp_path, copy_model):
    network = Translator(SHAPE, copy_model.config.vocab_size)
    checkpoints = Checkpoints(tmp_path, copy_model.config, keep_last=5)
    for update, valid_loss in enumerate([3, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2], 1):
        for parameter in network.parameters():
            parameter.data.fill_(update)
        checkpoints.add(update, network, valid_loss)
    reopened = Checkpoints.open(tmp_path)
    assert (reopened.best, len(list(tmp_path.glob("*.safetensors")))) == (2, 6)
    average = reopened.average()
    assert average.keys() == network.state_dict().keys()
    assert all((tensor == 10).all() for tensor in average.values())


@pytest.mark.parametrize("chosen", ["best", "average"])
def test_the_final_model_is_the_better_on_valid(tmp_path, copy_model, chosen):
    untrained = Translator(SHAPE, copy_model.config.vocab_size)
    checkpoints = Checkpoints(tmp_path, copy_model.config, keep_last=1)
    networks = (
        [copy_model.network, untrained] if chosen == "best" else [untrained, copy_model.network]
    )
    for update, network in enumerate(networks, 1):
        checkpoints.add(update, network, valid_loss=update)
    model, metrics = choose_final(
        checkpoints, copy_model.tokenizer, UNSEEN, UNSEEN, untrained.device
    )
    assert metrics["chosen"] == chosen
    assert abs(metrics["best"]["greedy_bleu"] - metrics["average"]["greedy_bleu"]) > 80
    assert model.network.embedding.weight.equal(copy_model.network.embedding.weight)
