"""Run by torchrun: each process checks that the group's gradient is the one it gets alone."""

import math
from dataclasses import replace

import torch

from tamis.training.distributed.group import ProcessGroup, joined_group
from tamis.training.settings import BatchTokens
from tamis.training.step import Stepper
from tamis.translation.native.task import TranslationTask
from tests.support.toy import CPU, take_step, toy_pairs, toy_task


def gradient(stepper, batches):
    losses = stepper.accumulate(batches)
    return losses.sum(), [parameter.grad.clone() for parameter in stepper.task.network.parameters()]


with joined_group(CPU) as group:
    shared, single = (toy_task(toy_pairs(300), update_tokens=400) for _ in range(2))
    settings = replace(shared.settings, batch_tokens=BatchTokens(100, 1, 1))
    together = Stepper(shared, shared.recipe(), settings, group)
    alone = Stepper(single, [], single.settings, ProcessGroup(CPU))
    rows = next(shared.updates())
    # As they are dealt, then very uneven, then with nothing for the second process.
    for batches in (together.batches(rows), [rows[:1], rows[1:-2], rows[-2:]], [rows]):
        torch.testing.assert_close(gradient(together, batches), gradient(alone, [rows]))

    if not group.is_main:
        loss = TranslationTask.loss
        together._gradients._objective.module._loss = lambda rows: loss(shared, rows) * math.nan
    batches = together.batches(rows)
    step = take_step(together, 1, batches)
    assert step.dropped_because == "the loss was not finite"
    assert shared.network.embedding.weight.equal(single.network.embedding.weight)
    print(f"process {group.rank} of {group.size} agrees")
