"""A sampled softmax stands in for the full one, and embeddings start near their translations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tamis.models.candidates import CandidateSampler
from tamis.models.loss import smoothed_loss
from tamis.translation.native.encoding import learn_lexicon
from tamis.translation.native.task import new_model
from tests.support.toy import CPU, FRENCH, SHAPE, packed, run_task, toy_pairs, toy_task

COUNTS = 100_000 // np.arange(1, 2001) ** 2


@given(st.lists(st.integers(0, 1999), min_size=1, max_size=50), st.integers(1, 1999))
def test_candidates_have_each_label_and_no_piece_twice(labels, size):
    pieces, weights, places = CandidateSampler(COUNTS, size).draw(np.array(labels), CPU)
    assert pieces[places].tolist() == labels
    assert (weights[places] == 1).all()
    counted = pieces[weights > 0].tolist()
    assert size <= len(counted) == len(set(counted)) <= size + len(labels)


def test_on_average_a_sampled_softmax_gives_the_full_loss_and_gradient():
    torch.manual_seed(0)
    states = torch.randn(40, 16)
    table = (0.2 * torch.randn(2000, 16)).requires_grad_()
    labels = torch.randint(2000, (40,))
    sampler = CandidateSampler(COUNTS, 300)

    def loss_and_gradient(candidates):
        loss = smoothed_loss(states, table, labels, 0.1, candidates=candidates)
        return loss.detach(), *torch.autograd.grad(loss, table)

    draws = [loss_and_gradient(sampler.draw(labels.numpy(), CPU)) for _ in range(400)]
    loss, gradient = (torch.stack(parts).mean(0) for parts in zip(*draws, strict=True))
    full_loss, full_gradient = loss_and_gradient(None)
    others = ~torch.isin(torch.arange(2000), labels)
    assert loss.item() == pytest.approx(full_loss.item(), rel=1e-3)
    assert (gradient - full_gradient)[others].norm() < 0.2 * full_gradient[others].norm()
    assert (gradient - full_gradient).norm() < 0.02 * full_gradient.norm()


def test_a_sampled_softmax_learns_and_repeats_and_validation_is_exact(tmp_path):
    def new_task(sample):
        task = toy_task(toy_pairs(1000), max_tokens=70_000, checkpoints=1)
        return replace(task, by_model=replace(task.by_model, softmax_sample=sample))

    sampled, again, full = new_task(30), new_task(30), new_task(None)
    rows = np.arange(20)
    assert sampled.loss(rows) != full.loss(rows)
    assert sampled.validate() == full.validate()
    first, second, wanted = (
        run_task(task, tmp_path / str(number))[0].history.valid_loss
        for number, task in enumerate((sampled, again, full))
    )
    assert first == second == pytest.approx(wanted, abs=0.1)


def test_a_source_word_starts_nearest_to_its_translation():
    task = toy_task(toy_pairs(1000))
    tokenizer = task.model.tokenizer
    corpus = replace(task.corpus, lexicon=learn_lexicon(task.corpus.train, len(tokenizer)))
    plain, started = (
        new_model(corpus, tokenizer, SHAPE, 1, CPU, settings=settings).network.embedding.weight
        for settings in (None, replace(task.settings, embedding_init=1.0))
    )
    english = [ids[0] for ids in tokenizer.encode(FRENCH)]
    french = [ids[0] for ids in tokenizer.encode(FRENCH.values())]
    assert (started[english] @ started[french].T).argmax(1).tolist() == list(range(len(FRENCH)))
    assert started[french].equal(plain[french])
    assert started[english].norm(dim=1).tolist() == pytest.approx([1] * len(FRENCH), abs=0.2)


def test_a_new_model_already_favours_the_pieces_of_its_source():
    task = toy_task(toy_pairs(100))
    shape = replace(SHAPE, width=128, heads=2)
    pieces = task.corpus.train.src.ids[:20].tolist()
    batch = packed([([piece], [piece]) for piece in pieces])
    plain, copying = (
        new_model(task.corpus, None, shape, 1, CPU, settings=settings).network.token_losses(batch)
        for settings in (replace(task.settings, copy_init=0.0), task.settings)
    )
    assert copying.mean() < plain.mean() - 0.5


def test_a_fine_tuned_model_starts_from_its_parents_weights_alone():
    task = toy_task(toy_pairs(100))
    child = new_model(task.corpus, task.model.tokenizer, SHAPE, 2, CPU, task.model, task.settings)
    assert replace(task, model=child).validate() == task.validate()
