"""Score small edits of a translation, without running the decoder over all of it for each edit.

The edited texts form a tree of prefixes, which the decoder walks as it would a search's beams.
"""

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

# This many pieces after an edit are scored again. Later pieces keep the losses that they have in
# the original translation.
REACH = 8
# A batch has the edits of this many sources.
BATCH_SOURCES = 24


class Edits(NamedTuple):
    """These are the token ids of a source, its translation, and edits of that translation."""

    source: list[int]
    original: list[int]
    edited: list[list[int]]


class _Level(NamedTuple):
    """A level is the nodes of a prefix tree that are at one position."""

    targets: Indices  # [nodes], for each node the index of a target that passes through it
    first_node: int  # The level's nodes are numbered consecutively from this.


def edit_losses(network: Translator, jobs: list[Edits]) -> list[NDArray[np.float64]]:
    """Return for each job the negative log-likelihood of each edited translation, in nats.

    It is an estimate: pieces more than `REACH` after an edit keep their original losses.
    """
    batches = [jobs[start : start + BATCH_SOURCES] for start in range(0, len(jobs), BATCH_SOURCES)]
    by_batch = map_batches(lambda batch: _batch_losses(network, batch), batches, network.device)
    return [losses for batch_losses in by_batch for losses in batch_losses]


def _batch_losses(network: Translator, jobs: list[Edits]) -> list[NDArray[np.float64]]:
    """Return the `edit_losses` of one batch of jobs."""
    # The decoder scores each original, and then each edited version without its unchanged tail.
    targets = []
    owners = []
    tail_lengths = []
    for index, job in enumerate(jobs):
        tails = [max(0, _common_suffix_length(ids, job.original) - REACH) for ids in job.edited]
        tail_lengths.append(tails)
        targets.append(job.original)
        targets += [ids[: len(ids) - tail] for ids, tail in zip(job.edited, tails, strict=True)]
        owners += [index] * (1 + len(job.edited))
    sources = [job.source for job in jobs]
    losses = _prefix_losses(network, sources, targets, np.array(owners))  # [targets, longest]

    results = []
    original_row = 0
    for job, tails in zip(jobs, tail_lengths, strict=True):
        original_losses = losses[original_row, : len(job.original)]
        tail_losses = np.cumsum([0, *original_losses[::-1]])  # by the tail's length
        edited_rows = enumerate(tails, original_row + 1)
        results.append(
            np.array([losses[row].sum() + tail_losses[tail] for row, tail in edited_rows])
        )
        original_row += 1 + len(tails)
    return results


def _common_suffix_length(ids: list[int], other_ids: list[int]) -> int:
    length = 0
    for piece, other_piece in zip(reversed(ids), reversed(other_ids), strict=False):
        if piece != other_piece:
            break
        length += 1
    return length


@torch.inference_mode()
def _prefix_losses(
    network: Translator, sources: list[list[int]], targets: list[list[int]], owners: Indices
) -> NDArray[np.float64]:
    """Return the loss of each target's pieces: [targets, longest], with zeros after its end.

    `owners` has the index of each target's source. A prefix that targets of one source share is
    scored only once.
    """
    device = network.device
    lengths = np.array([len(target) for target in targets])
    is_piece = np.arange(lengths.max()) < lengths[:, None]  # [targets, longest]
    labels = np.zeros(is_piece.shape, np.int64)  # [targets, longest]
    labels[is_piece] = np.concatenate(targets)
    inputs = np.column_stack([np.full(len(targets), BOS), labels[:, :-1]])  # [targets, longest]
    nodes, levels = _prefix_tree(labels, is_piece, owners, len(network.embedding.weight))

    # A node's number is also its slot in the decoder's cache.
    node_count = sum(len(level.targets) for level in levels)
    cache = network.start(one_sentence_a_row(sources, device), node_count)
    source_places = places_of(sources)
    states = []
    node_labels = []
    for position, (rows, first_node) in enumerate(levels):
        ids = on_device(inputs[rows, position], device)
        past = Lookup(on_device(nodes[rows, : position + 1], device), first_node)
        source = Lookup(on_device(source_places[owners[rows]], device))
        states.append(network.step(ids, cache, past, source))
        node_labels.append(labels[rows, position])
    all_labels = on_device(np.concatenate(node_labels), device)  # [nodes]
    node_losses = token_losses(torch.cat(states), network.projection(), all_labels)  # [nodes]
    return node_losses.cpu().numpy().astype(np.float64)[nodes] * is_piece


def _prefix_tree(
    labels: Indices, is_piece: NDArray[np.bool_], owners: Indices, vocab_size: int
) -> tuple[Indices, list[_Level]]:
    """Return the tree's node for each piece, [targets, longest], and the tree's levels.

    `labels` has the targets' pieces, `is_piece` is false on padding, and `owners` has the index of
    each target's source. Two pieces share a node if their targets have the same source, and are
    equal up to and including those pieces.
    """
    nodes = np.zeros_like(labels)
    levels = []
    node_count = 0
    for position in range(labels.shape[1]):
        rows = np.flatnonzero(is_piece[:, position])
        parents = nodes[rows, position - 1] if position > 0 else owners[rows]
        keys = parents * vocab_size + labels[rows, position]
        _, first_with_key, index_in_level = np.unique(keys, return_index=True, return_inverse=True)
        nodes[rows, position] = node_count + index_in_level
        levels.append(_Level(rows[first_with_key], node_count))
        node_count += len(first_with_key)
    return nodes, levels
