"""Batches by token count, with the sentences end to end instead of padded.

Packing makes it cheap to mix lengths, so a batch is a plain random sample of the corpus.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tamis.tokens.arrays import EncodedPairs, Indices, Sentences
from tamis.tokens.order import deal
from tamis.tokens.tokenizer import BOS

# Wider rows waste less on padding and more on attention that is masked out.
ROW_TOKENS = 32
# GPU kernels want aligned rows.
CUDA_ALIGNMENT = 8


class Side(NamedTuple):
    """The sources or the targets of a batch."""

    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens], from 0 in each sentence
    starts: Tensor  # [sentences + 1], in int32 as flash attention takes them
    longest: int
    # Other attention kernels need rows of one width. Each has a few sentences, and then padding.
    sentences: Tensor  # [rows, width], numbered from 1; 0 on padding
    slots: Tensor  # [tokens], where each is in the flattened rows
    occupants: Tensor  # [rows * width], the token in each slot; any token on padding


@dataclass(frozen=True)
class PairBatch:
    source: Side
    target: Side  # BOS, then the target without its EOS
    labels: Tensor  # [tokens], the targets with their EOS
    label_rows: Indices  # [tokens], the pair that each label belongs to


def of_like_length(pairs: EncodedPairs, rows: Indices, batch_tokens: int) -> list[Indices]:
    """For scoring: like lengths share a batch, so that one long pair does not widen every row."""
    sizes = pairs.sizes(rows)
    order = np.argsort(-sizes, kind="stable")
    rows, sizes = rows[order], sizes[order]
    total = int(sizes.sum())
    batch_of_pair = (np.cumsum(sizes) - sizes) * -(-total // batch_tokens) // total
    return np.split(rows, np.flatnonzero(np.diff(batch_of_pair)) + 1)


def pack(pairs: EncodedPairs, rows: Indices, device: torch.device, multiple: int = 0) -> PairBatch:
    """With `multiple`, a last pair that has no labels fills both sides to a multiple of it."""
    sizes = pairs.src.lengths(rows) + pairs.tgt.lengths(rows)
    shelves = deal(sizes, max(1, int(sizes.sum()) // max(2 * ROW_TOKENS, int(sizes.max()))))
    order = np.argsort(shelves, kind="stable")
    rows, shelves = rows[order], shelves[order]
    sides = pairs.src, pairs.tgt
    source, target = (_lay_out(side, rows, shelves, device, multiple) for side in sides)
    shifted = target.ids.roll(1).masked_fill(target.positions == 0, BOS)
    label_rows = np.repeat(rows, pairs.tgt.lengths(rows))
    labels = target.ids[: len(label_rows)]
    return PairBatch(source, target._replace(ids=shifted), labels, label_rows)


def one_sentence_a_row(sentences: list[list[int]], device: torch.device) -> Side:
    rows = np.arange(len(sentences))
    return _lay_out(Sentences.from_lists(sentences), rows, rows, device)


def _lay_out(
    side: Sentences, rows: Indices, shelves: Indices, device: torch.device, multiple: int = 0
) -> Side:
    """`shelves` is sorted."""
    lengths, offsets = side.lengths(rows), side.offsets[rows]
    if multiple:
        lengths = np.append(lengths, multiple - lengths.sum() % multiple)
        offsets, shelves = np.append(offsets, 0), np.append(shelves, shelves[-1] + 1)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    token = np.arange(len(sentence))
    position = token - starts[sentence]
    shelf = shelves[sentence]
    column = token - np.searchsorted(shelf, shelf)
    alignment = CUDA_ALIGNMENT if device.type == "cuda" else 1
    # Every row ends in padding, so that padding has something to attend to.
    width = -(-(int(column.max()) + 2) // alignment) * alignment
    sentences, occupants = np.zeros((2, int(shelf[-1]) + 1, width), np.int64)
    sentences[shelf, column], occupants[shelf, column] = sentence + 1, token

    def tensor(array: Indices, dtype: torch.dtype = torch.int64) -> Tensor:
        on_host = torch.tensor(array, dtype=dtype)
        if device.type == "cuda":  # only from pinned memory does a copy not wait for the GPU
            return on_host.pin_memory().to(device, non_blocking=True)
        return on_host.to(device)

    return Side(
        tensor(side.ids.take(offsets[sentence] + position, mode="wrap").astype(np.int64)),
        tensor(position),
        tensor(starts, torch.int32),
        int(lengths.max()),
        tensor(sentences),
        tensor(shelf * width + column),
        tensor(occupants.ravel()),
    )
