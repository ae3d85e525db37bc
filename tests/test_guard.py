import math
import random
import string

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import TRAIN, run_task, toy_pairs, toy_task

from tamis.training.guard import Guard
from tamis.training.settings import BatchTokens


def drops_of(losses, tokens=4000):
    guard, dropped = Guard(TRAIN.guard), []
    for update, loss in enumerate(losses):
        if guard.suspects([loss * tokens], [tokens]):
            dropped.append(update)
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
