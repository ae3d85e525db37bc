"""A run's validations score a checkpoint in the same way as the stage `average` does."""

import random
from dataclasses import replace

from tamis.training.checkpoints import Checkpoints
from tamis.translation.scoring import TextPairs
from tamis.translation.stages.average import choose_final
from tests.support.toy import CPU, TRAIN, run_task, toy_pairs, toy_task

PLACEHOLDERS = ("{name}", "{count}", "%s")


def pairs_with_placeholders(count):
    """Return toy pairs that each have one placeholder, at the same place on both sides."""
    draw = random.Random(0)
    pairs = []
    for source, target in toy_pairs(count):
        source_words, target_words = source.split(), target.split()
        place = draw.randint(0, len(source_words))
        placeholder = draw.choice(PLACEHOLDERS)
        source_words.insert(place, placeholder)
        target_words.insert(place, placeholder)
        pairs.append((" ".join(source_words), " ".join(target_words)))
    return pairs


def test_the_last_validation_has_the_greedy_bleu_of_its_checkpoint(tmp_path):
    # The run is short on purpose. A model that still loses placeholders scores differently with
    # and without their protection, so the two scores agree only if both treat them alike.
    task = toy_task(
        pairs_with_placeholders(1000),
        max_tokens=20_000,
        checkpoints=2,
        average_last=2,
        validation=replace(TRAIN.validation, sentences=10),
    )
    valid = TextPairs(**task.corpus.valid_text)
    assert len(task.valid_sample) < len(valid.sources)

    outcome, _ = run_task(task, tmp_path)
    checkpoints = Checkpoints.open(tmp_path / "checkpoints")
    _, _, metrics = choose_final(checkpoints, task.model.tokenizer, valid, CPU)

    best = outcome.history.best
    assert metrics["best"]["update"] == best.update == task.plan.updates
    assert metrics["best"]["greedy_bleu"] == best.validation.scores["bleu"]
    assert 5 < metrics["best"]["greedy_bleu"] < 95, "a score at either end would prove nothing"
