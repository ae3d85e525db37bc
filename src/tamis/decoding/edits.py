"""How probable small edits make a translation, without reading all of it again for each.

The edited texts form a tree of prefixes, which the decoder walks as it would a search's beams.
"""

from collections.abc import Iterator
from itertools import takewhile
from operator import eq
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from tamis.common.devices import on_device
from tamis.common.threads import map_batches
from tamis.models.attention import Lookup
from tamis.models.loss import token_losses
from tamis.models.translator import Translator
from tamis.tokens.arrays import Indices
from tamis.tokens.batches import one_sentence_a_row, places_of
from tamis.tokens.tokenizer import BOS

# This many pieces after an edit are scored anew. Later ones cost what they did without it.
REACH = 8
BATCH_SOURCES = 24


class Edits(NamedTuple):
    source: list[int]
    original: list[int]
    edited: list[list[int]]


def edit_losses(network: Translator, jobs: list[Edits]) -> list[NDArray[np.float64]]:
    """The nats of each job's edited translations."""
    batches = [jobs[start : start + BATCH_SOURCES] for start in range(0, len(jobs), BATCH_SOURCES)]
    found = map_batches(lambda batch: list(_of_batch(network, batch)), batches, network.device)
    return [nats for batch in found for nats in batch]


def _of_batch(network: Translator, jobs: list[Edits]) -> Iterator[NDArray[np.float64]]:
    heads, owners, tails = [], [], []
    for number, (_, original, edited) in enumerate(jobs):
        same = (sum(takewhile(bool, map(eq, ids[::-1], original[::-1]))) for ids in edited)
        tails.append([max(0, count - REACH) for count in same])
        heads += [
            original,
            *(ids[: len(ids) - n] for ids, n in zip(edited, tails[-1], strict=True)),
        ]
        owners += [number] * (1 + len(edited))
    rows = iter(_prefix_losses(network, [job.source for job in jobs], heads, np.array(owners)))
    for job, unscored in zip(jobs, tails, strict=True):
        from_end = np.cumsum([0, *next(rows)[: len(job.original)][::-1]])
        yield np.array([next(rows).sum() + from_end[count] for count in unscored])


@torch.inference_mode()
def _prefix_losses(
    network: Translator, sources: list[list[int]], targets: list[list[int]], owners: Indices
) -> NDArray[np.float64]:
    """[targets, longest], with zeros after each one's end. A shared prefix is scored once."""
    device, lengths = network.device, np.array(list(map(len, targets)))
    is_piece = np.arange(lengths.max()) < lengths[:, None]
    labels = np.zeros(is_piece.shape, np.int64)
    labels[is_piece] = np.concatenate(targets)
    given = np.column_stack([np.full(len(targets), BOS), labels[:, :-1]])
    nodes, levels, size = np.zeros_like(labels), [], 0
    for position, rows in enumerate(map(np.flatnonzero, is_piece.T)):
        parents = nodes[rows, position - 1] if position else owners[rows]
        keys = parents * len(network.embedding.weight) + labels[rows, position]
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        nodes[rows, position] = size + numbers
        levels.append((rows[firsts], size))
        size += len(firsts)
    cache, read = network.start(one_sentence_a_row(sources, device), size), places_of(sources)
    states = [
        network.step(
            on_device(given[rows, position], device),
            cache,
            Lookup(on_device(nodes[rows, : position + 1], device), first_new),
            Lookup(on_device(read[owners[rows]], device)),
        )
        for position, (rows, first_new) in enumerate(levels)
    ]
    wanted = np.concatenate([labels[rows, position] for position, (rows, _) in enumerate(levels)])
    losses = token_losses(torch.cat(states), network.projection(), on_device(wanted, device))
    return losses.cpu().numpy().astype(np.float64)[nodes] * is_piece
