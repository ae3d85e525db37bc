"""The guard drops the updates whose loss spikes, and a dropped update changes nothing."""

import math
import random
import string
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tamis.models.dispatch import without_kernels
from tamis.training.distributed.group import ProcessGroup
from tamis.training.guard import Guard
from tamis.training.resume import saves
from tamis.training.settings import BatchTokens
from tamis.training.step import Stepper
from tests.support.toy import CPU, TRAIN, run_task, take_step, toy_pairs, toy_task


def drops_of(losses, tokens=4000):
    """Return which of the updates with these mean losses a new guard would drop."""
    guard = Guard(TRAIN.guard)
    dropped = []
    for number, loss in enumerate(losses):
        if guard.suspects([loss * tokens], [tokens]):
            dropped.append(number)
        if math.isfinite(loss):
            guard.observe(loss)
    return dropped


def test_a_loss_over_the_ratio_is_dropped_and_one_under_it_is_not():
    assert drops_of([3.0] * 300 + [3.85, 3.0, 3.95, 3.0, math.nan, math.inf]) == [302, 304, 305]


def test_a_small_batch_may_stray_further():
    assert drops_of([3.0] * 300 + [4.2, 3.0, 4.8], tokens=100) == [302]


def test_the_average_moves_by_the_smoothing():
    guard = Guard(TRAIN.guard, average=2.0, seen=1000)
    guard.observe(2.2)
    assert guard.average == pytest.approx(2.001)


def test_a_loss_that_has_risen_for_good_does_not_stall_the_run():
    assert drops_of([2.0] * 300 + [5.0] * 300) == list(range(300, 300 + TRAIN.guard.max_in_a_row))


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=100))
def test_no_finite_losses_are_dropped_for_long(losses):
    dropped = set(drops_of(losses))
    run = TRAIN.guard.max_in_a_row + 1
    assert not any(set(range(start, start + run)) <= dropped for start in dropped)


def test_only_the_examples_that_explain_a_spike_are_blamed():
    guard = Guard(TRAIN.guard, average=2.0, seen=1000)
    tokens = np.array([10, 100, 10, 100, 10])
    assert guard.culprits(np.array([2, 9, 3, 8, 1.0]) * tokens, tokens).tolist() == [1, 3]
    assert guard.culprits(np.array([2, 9, np.nan, 8, 1]) * tokens, tokens).tolist() == [2]


def test_a_poisoned_line_is_dropped_and_traced_and_no_other(tmp_path, capsys):
    pairs = toy_pairs(3000)
    garbage = "".join(random.Random(0).choices(string.punctuation + string.digits, k=150))
    pairs[50 + 1233] = ("red cat", garbage)
    sizes = {"update_tokens": 300, "batch_tokens": BatchTokens(250, 1, 1)}
    task = toy_task(pairs, max_tokens=42_000, checkpoints=1, **sizes)
    outcome, metrics = run_task(task, tmp_path)
    assert 1 <= metrics["dropped_updates"] <= math.ceil(metrics["passes"])
    assert all(drop.places == [("toy", 1234)] for drop in outcome.history.drops)
    assert "Caused by toy, line 1234." in capsys.readouterr().err


@given(st.lists(st.sampled_from([2.0, 2.6, 2.6000002, 9.0, math.inf, math.nan]), max_size=30))
def test_the_device_drops_what_the_host_then_finds_suspect(means):
    guard = Guard(TRAIN.guard, average=2.0, seen=1000)
    tokens = [7001, 5000]
    for mean in [*means, *[9.0] * 12]:
        losses = np.float32([mean * tokens[0], 2.0 * tokens[1]])
        is_kept = (losses <= guard.bounds(tokens)).all()
        assert is_kept == (not guard.suspects(losses.tolist(), tokens))


@pytest.mark.parametrize("preset", ["muon", "classic"])
@pytest.mark.parametrize("forms", [nullcontext, without_kernels])
@pytest.mark.parametrize("factor", [50.0, math.nan])
def test_a_dropped_update_changes_no_weight_and_no_moment(preset, forms, factor):
    muon = replace(TRAIN.muon, weight_decay=0.1)
    task = toy_task(toy_pairs(300), preset=preset, muon=muon)
    stepper = Stepper(task, task.recipe(), task.settings, ProcessGroup(CPU))
    batches = stepper.batches(next(task.updates()))
    with forms():
        assert not take_step(stepper, 1, batches).dropped_because
        before = {name: tensor.clone() for name, tensor in saves._tensors(stepper).items()}
        losses = factor * stepper.accumulate(batches)
        for parameter in task.network.parameters():
            parameter.grad *= factor
        stepper.conclude(2, batches, losses)
    assert stepper.settle().dropped_because
    assert all(tensor.equal(before[name]) for name, tensor in saves._tensors(stepper).items())


def test_our_adam_with_its_clipping_is_pytorchs():
    ours, theirs = (toy_task(toy_pairs(300), preset="classic", clip_norm=0.05) for _ in range(2))
    stepper = Stepper(ours, ours.recipe(), ours.settings, ProcessGroup(CPU))
    adam = TRAIN.adam
    parameters = list(theirs.network.parameters())
    optimizer = torch.optim.Adam(parameters, 0, (adam.beta1, adam.beta2), adam.epsilon)
    for number, rows in zip(range(1, 4), ours.updates(), strict=False):
        losses = stepper.accumulate([rows])
        for parameter, its_twin in zip(parameters, ours.network.parameters(), strict=True):
            parameter.grad = its_twin.grad.clone()
        stepper.conclude(number, [rows], losses)
        stepper.settle()
        torch.nn.utils.clip_grad_norm_(parameters, 0.05)
        optimizer.param_groups[0]["lr"] = stepper.recipe[0].schedule(number)
        optimizer.step()
    torch.testing.assert_close(list(ours.network.parameters()), parameters, atol=1e-7, rtol=1e-6)
    means = [mean for our_adam in stepper.recipe[0].optimizers for mean in our_adam._means]
    wanted = sum(state["exp_avg"].abs().sum() for state in optimizer.state.values())
    assert float(sum(mean.abs().sum() for mean in means)) == pytest.approx(float(wanted), rel=1e-4)
