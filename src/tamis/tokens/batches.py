"""Batches by token count, with several sentences in a row instead of padding.

Packing makes it cheap to mix lengths, so a batch is a plain random sample of the corpus.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tamis.tokens.arrays import EncodedPairs, Indices, Sentences
from tamis.tokens.tokenizer import BOS, PAD

# Wider rows waste less on padding and more on attention that is masked out.
ROW_TOKENS = 64
# GPU kernels want aligned rows.
CUDA_ALIGNMENT = 8
LOOKAHEAD_PAIRS = 65_536


class Rows(NamedTuple):
    """Three tensors of shape [rows, width]."""

    ids: Tensor
    positions: Tensor  # from 0 in each sentence
    sentences: Tensor  # the sentence's number in the batch, from 1; 0 on padding


@dataclass(frozen=True)
class PairBatch:
    source: Rows
    target: Rows  # BOS, then the target without its EOS
    labels: Tensor  # [tokens], the targets with their EOS, and no padding
    label_slots: Tensor  # [tokens], where each label is predicted in the flattened target rows


def shuffled_updates(
    pairs: EncodedPairs,
    total_tokens: int,
    updates: int,
    seed: int,
    stretches: Sequence[tuple[int, float]] = (),
) -> Iterator[Indices]:
    """The pairs of each update, pass after pass. Together they reach `total_tokens`."""
    stream = _shuffled_passes(stretches or [(len(pairs), 1.0)], seed)
    waiting = np.empty(0, np.int64)
    totals = np.empty(0, np.int64)  # target tokens so far, after each waiting pair
    queued = 0
    for update in range(1, updates + 1):
        goal = total_tokens * update // updates
        while queued < goal or not len(waiting):
            rows = next(stream)
            waiting = np.concatenate([waiting, rows])
            totals = np.concatenate([totals, queued + np.cumsum(pairs.tgt.lengths(rows))])
            queued = int(totals[-1])
        taken = int(np.searchsorted(totals, goal)) + 1
        yield waiting[:taken]
        waiting, totals = waiting[taken:], totals[taken:]


def _shuffled_passes(stretches: Sequence[tuple[int, float]], seed: int) -> Iterator[Indices]:
    """A pass has a pair as often as its weight says. A fraction takes a new sample each time."""
    for number in count():
        random = np.random.default_rng([seed, number])
        parts, first = [], 0
        for size, weight in stretches:
            whole, extra = divmod(max(1, round(size * weight)), size)
            parts += [np.arange(first, first + size)] * whole
            parts.append(first + random.choice(size, extra, replace=False))
            first += size
        order = np.concatenate(parts)
        del parts
        random.shuffle(order)
        for start in range(0, len(order), LOOKAHEAD_PAIRS):
            yield order[start : start + LOOKAHEAD_PAIRS]


def pack_batches(
    pairs: EncodedPairs, rows: Indices, batch_tokens: int, device: torch.device
) -> Iterator[PairBatch]:
    """Pack these pairs into the fewest even batches of about `batch_tokens` a side."""
    sizes = np.maximum(pairs.src.lengths(rows), pairs.tgt.lengths(rows))
    # Like lengths share a batch, so that one long pair does not widen every row.
    order = np.argsort(-sizes, kind="stable")
    rows, sizes = rows[order], sizes[order]
    total = int(sizes.sum())
    batch_of_pair = (np.cumsum(sizes) - sizes) * -(-total // batch_tokens) // total
    for batch in np.unique(batch_of_pair):
        yield _pack(pairs, rows[batch_of_pair == batch], device)


def _pack(pairs: EncodedPairs, rows: Indices, device: torch.device) -> PairBatch:
    shelves = _shelve(pairs.src.lengths(rows) + pairs.tgt.lengths(rows))
    order = np.argsort(shelves, kind="stable")
    rows, shelves = rows[order], shelves[order]
    alignment = CUDA_ALIGNMENT if device.type == "cuda" else 1
    source = _lay_out(pairs.src, rows, shelves, alignment)
    target = _lay_out(pairs.tgt, rows, shelves, alignment)
    ids, positions, sentences = target
    slots = np.flatnonzero(sentences)
    labels = ids.ravel()[slots]
    ids.ravel()[slots] = np.where(positions.ravel()[slots] == 0, BOS, np.roll(labels, 1))

    def tensor(array: Indices) -> Tensor:
        return torch.from_numpy(array).to(device, non_blocking=True)

    return PairBatch(Rows(*tensor(source)), Rows(*tensor(target)), tensor(labels), tensor(slots))


def _shelve(sizes: Indices) -> Indices:
    """A row for each pair: longest first, each into the emptiest row."""
    row_count = max(1, int(sizes.sum()) // max(2 * ROW_TOKENS, int(sizes.max())))
    emptiest = [(0, shelf) for shelf in range(row_count)]
    shelves = np.empty_like(sizes)
    for pair in np.argsort(-sizes, kind="stable").tolist():
        filled, shelf = emptiest[0]
        heapq.heapreplace(emptiest, (filled + int(sizes[pair]), shelf))
        shelves[pair] = shelf
    return shelves


def _lay_out(side: Sentences, rows: Indices, shelves: Indices, alignment: int) -> Indices:
    """Ids, positions and sentence numbers as [3, rows, width]. `shelves` is sorted."""
    lengths = side.lengths(rows)
    sentence = np.repeat(np.arange(len(rows)), lengths)
    token = np.arange(len(sentence))
    position = token - (np.cumsum(lengths) - lengths)[sentence]
    shelf = shelves[sentence]
    column = token - np.searchsorted(shelf, shelf)
    width = -(-(int(column.max()) + 1) // alignment) * alignment
    layout = np.full((3, int(shelf[-1]) + 1, width), PAD, np.int64)
    layout[:, shelf, column] = (
        side.ids[side.offsets[rows][sentence] + position],
        position,
        sentence + 1,
    )
    return layout


def one_sentence_a_row(sentences: list[list[int]], device: torch.device) -> Rows:
    rows = np.arange(len(sentences))
    layout = _lay_out(Sentences.from_lists(sentences), rows, rows, alignment=1)
    return Rows(*torch.from_numpy(layout).to(device))
