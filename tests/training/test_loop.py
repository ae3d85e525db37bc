"""The training loop learns, follows its plan, and leaves the right checkpoints."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from tamis.common.devices import choose_precision, computing_in
from tamis.common.files import write_json
from tamis.decoding.settings import SearchSettings
from tamis.errors import UserError
from tamis.evaluation.metrics.bleu import BLEU
from tamis.models.settings import Shape
from tamis.models.translator import Translator
from tamis.tokens.batches import pack
from tamis.training.checkpoints import Checkpoints, write_checkpoint
from tamis.training.distributed.group import ProcessGroup
from tamis.training.history import CheckpointInfo, History
from tamis.training.optim.muon import orthogonalize
from tamis.training.optim.recipes import build_recipe
from tamis.training.plan import make_plan, size_advice
from tamis.training.settings import BatchTokens
from tamis.training.step import Stepper
from tamis.training.task import Validation
from tamis.translation.native.attention import cross_attention
from tamis.translation.native.model import NativeModel
from tamis.translation.scoring import TextPairs, translate_set
from tamis.translation.stages.average import choose_final
from tests.support.toy import (
    CPU,
    PARAMS,
    SHAPE,
    TRAIN,
    by_model,
    run_task,
    take_step,
    toy_pairs,
    toy_sentences,
    toy_task,
    train_toy_model,
)

WMT14_TOKENS = 1_300_000_000
UNSEEN = toy_sentences(3100)[3000:]


def copying_bleu(model):
    """Return the BLEU with which a model copies sentences that it has not seen."""
    pairs = TextPairs.of_texts(UNSEEN, UNSEEN)
    return BLEU.score(BLEU.count(translate_set(NativeModel(model), pairs, SearchSettings(5, 1.0))))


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
        train_toy_model(toy_sentences(200), tmp_path, muon=muon, max_tokens=20_000)


def gradient(task, **changes):
    """Return the first update's gradient as one vector, and its number of batches."""
    stepper = Stepper(task, [], replace(task.settings, **changes), ProcessGroup(CPU))
    batches = stepper.batches(next(task.updates()))
    stepper.accumulate(batches)
    flat = torch.cat([parameter.grad.flatten() for parameter in task.network.parameters()])
    return flat / stepper.loss_scale, len(batches)


def test_accumulated_batches_give_the_gradient_of_one():
    task = toy_task(toy_pairs(300), update_tokens=600)
    whole, one = gradient(task)
    summed, many = gradient(task, batch_tokens=BatchTokens(100, 1, 1))
    assert one == 1 < 5 < many
    torch.testing.assert_close(summed, whole)


@pytest.mark.parametrize(("precision", "error"), [("bfloat16", 0.05), ("float16", 0.02)])
def test_half_precision_gives_nearly_the_same_gradient(precision, error):
    task = toy_task(toy_pairs(300))
    exact, _ = gradient(task)
    rounded, _ = gradient(task, precision=precision)
    assert 0 < (rounded - exact).norm() / exact.norm() < error


@pytest.mark.parametrize("multiple", [1, 32, 5000])
def test_padding_a_batch_changes_neither_loss_nor_gradient(multiple):
    task = toy_task(toy_pairs(300))
    results = []
    for rounding in (0, multiple):
        batch = pack(task.corpus.train, np.arange(40, 60), CPU, rounding)
        loss = task.network.loss(batch, 0.1) / len(batch.labels)
        results.append((loss, torch.autograd.grad(loss, list(task.network.parameters()))))
    assert len(batch.source.ids) % multiple == len(batch.target.ids) % multiple == 0
    assert len(batch.target.ids) > len(batch.labels)
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(("has_it", "chosen"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_cpu_trains_in_bfloat16_only_if_it_has_the_instructions(monkeypatch, has_it, chosen):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it})
    assert choose_precision("auto", CPU) == chosen
    assert choose_precision("float32", CPU) == torch.float32


def test_an_overflow_of_float16_drops_the_update_and_halves_the_scale():
    task = toy_task(toy_pairs(300), precision="float16")
    stepper = Stepper(task, task.recipe(), task.settings, ProcessGroup(CPU))
    stepper.loss_scale.fill_(2.0**30)
    batches = stepper.batches(next(task.updates()))
    before = task.network.embedding.weight.clone()
    while take_step(stepper, 1, batches).dropped_because:
        assert task.network.embedding.weight.equal(before)
    assert 2**10 < stepper.loss_scale < 2**29
    assert 0 < (task.network.embedding.weight - before).norm() < 10


def test_the_loss_of_each_example_adds_up_to_that_of_its_batch():
    task = toy_task(toy_pairs(300), label_smoothing=0.0)
    rows = np.array([7, 3, 200, 7, 11])
    alone = [task.loss(rows[[n]]).item() for n in range(len(rows))]
    assert task.example_losses(rows) == pytest.approx(alone, rel=1e-4)


def test_validation_is_rare_until_the_valid_loss_is_low():
    plan = make_plan(TRAIN, by_model("base"), WMT14_TOKENS)
    updates = range(1, plan.updates + 1)
    threshold = TRAIN.validation.often_below
    rare = [update for update in updates if plan.validates(update, threshold + 0.1)]
    often = [update for update in updates if plan.validates(update, threshold - 0.1)]
    assert rare[0] == 3 * 4000, "a run of days is diagnosed soon after its warm-up"
    assert (len(rare), len(often)) == (9, 21)
    assert rare[-5:] == often[-5:]


def test_patience_stops_a_run_that_no_longer_improves(tmp_path):
    # The valid targets are in another language, so their loss soon rises.
    pairs = toy_pairs(50) + [(text, text) for text in toy_sentences(500)[50:]]
    validation = replace(TRAIN.validation, patience=2, rare_every=1, sentences=5)
    outcome, metrics = run_task(toy_task(pairs, max_tokens=40_000, validation=validation), tmp_path)
    assert metrics["ended"] == "early"
    assert metrics["tokens"] < metrics["budget"]
    assert outcome.history.best == outcome.history.checked[-3]


def test_a_model_that_ignores_its_source_is_stopped_and_can_go_on(tmp_path, capsys):
    sources, targets = zip(*toy_pairs(3000), strict=True)
    shuffled = list(zip(sources, targets[1:] + targets[:1], strict=True))
    diagnosis = replace(TRAIN.diagnosis, min_updates=40)
    for _ in range(2):
        with pytest.raises(UserError, match=r"ignores its source. At update 40,"):
            run_task(toy_task(shuffled, max_tokens=16_000, diagnosis=diagnosis), tmp_path)
    capsys.readouterr()
    lenient = replace(diagnosis, min_rise=None)
    outcome, _ = run_task(toy_task(shuffled, max_tokens=16_000, diagnosis=lenient), tmp_path)
    assert "Resuming from update 40" in capsys.readouterr().err
    assert outcome.history.checked[-1].validation.scores["variety"] < 0.9


def test_attention_follows_the_source_of_a_copy(copy_model):
    [ids] = copy_model.tokenizer.encode(["red cat sees small dog here"])
    attention = cross_attention(copy_model, ids, ids)
    assert attention.weights.sum(-1) == pytest.approx(1, abs=1e-5)
    assert attention.weights.mean((0, 1)).argmax(-1)[:-1].tolist() == list(range(len(ids) - 1))
    assert 0 < attention.entropies[0] < 0.7 * attention.even_entropy


def schedules(preset, tokens):
    """Return the plan and the learning-rate schedules of a preset on a corpus of this size."""
    plan = make_plan(TRAIN, by_model(preset), tokens)
    width = PARAMS.get(f"model.{preset}", Shape).width
    recipe = build_recipe(Translator(SHAPE, 30), width, plan, TRAIN, by_model(preset))
    return plan, [part.schedule for part in recipe]


@pytest.mark.parametrize(
    ("preset", "width", "warmup", "scale"), [("base", 512, 4000, 1.0), ("big", 1024, 8000, 1.5)]
)
def test_wmt_gets_the_classic_recipe(preset, width, warmup, scale):
    plan, [rate] = schedules(preset, WMT14_TOKENS)
    assert plan.tokens == 4 * WMT14_TOKENS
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
    assert max(plan.checkpoints) == plan.updates
    assert 0 < rate(plan.updates) < 0.7 * rate(plan.updates * 2 // 5)


def test_advice_is_given_only_on_a_model_that_is_far_too_large_or_small():
    assert "too large" in size_advice(60_000_000, 500_000)
    assert "too small" in size_advice(5_000_000, WMT14_TOKENS)
    assert size_advice(1_700_000, 400_000) is size_advice(60_000_000, WMT14_TOKENS) is None


@pytest.mark.parametrize("shape", [(2, 16, 64), (2, 64, 16)])
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_orthogonalizing_keeps_directions_and_evens_their_sizes(shape, precision):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    with computing_in(CPU, precision):
        evened = orthogonalize(1e-5 * matrices, TRAIN.muon.newton_schulz_steps).float()
    assert torch.cosine_similarity(evened.flatten(1), (left @ right).flatten(1)).min() > 0.95
    sizes = torch.linalg.svdvals(evened)
    assert 0.65 < sizes.min() < sizes.max() < 1.25
    assert not orthogonalize(0 * matrices, 3).any()


def checkpoints_of(networks_and_losses, folder, config, keep_last):
    """Write a finished run's folder, with a checkpoint for each network and its valid loss."""
    history = History()
    for update, (network, loss) in enumerate(networks_and_losses, 1):
        sha256 = write_checkpoint(folder, update, network)
        history.checked.append(CheckpointInfo(update, update, Validation(loss), sha256))
    write_json(folder / "config.json", asdict(config))
    Checkpoints(folder, history, keep_last).write_index()
    return Checkpoints.open(folder)


def test_the_last_five_are_averaged_and_the_best_is_kept(tmp_path, copy_model):
    network = Translator(SHAPE, copy_model.config.vocab_size)

    def filled():
        for update, valid_loss in enumerate([3, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2], 1):
            for parameter in network.parameters():
                parameter.data.fill_(update)
            yield network, valid_loss

    checkpoints = checkpoints_of(filled(), tmp_path, copy_model.config, keep_last=5)
    assert [info.update for info in checkpoints.history.kept(5)] == [2, 8, 9, 10, 11, 12]
    average = checkpoints.average()
    assert average.keys() == network.state_dict().keys()
    assert all((tensor == 10).all() for tensor in average.values())


@pytest.mark.parametrize("chosen", ["best", "average"])
def test_the_final_model_is_the_better_on_valid(tmp_path, copy_model, chosen):
    untrained = Translator(SHAPE, copy_model.config.vocab_size)
    # The first network has the lower loss and is the best. The last alone is the average.
    if chosen == "best":
        networks = [copy_model.network, untrained]
    else:
        networks = [untrained, copy_model.network]
    checkpoints = checkpoints_of(zip(networks, (1, 2), strict=True), tmp_path, copy_model.config, 1)
    model, _, metrics = choose_final(
        checkpoints, copy_model.tokenizer, TextPairs.of_texts(UNSEEN, UNSEEN), untrained.device
    )
    assert metrics["chosen"] == chosen
    assert abs(metrics["best"]["greedy_bleu"] - metrics["average"]["greedy_bleu"]) > 80
    assert model.network.embedding.weight.equal(copy_model.network.embedding.weight)
