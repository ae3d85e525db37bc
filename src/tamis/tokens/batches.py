"""Batches by token count, with several sentences in a row instead of padding.

Packing makes it cheap to mix lengths, so a batch is a plain random sample of the corpus.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tamis.tokens.arrays import EncodedPairs, Indices, Sentences
from tamis.tokens.order import deal
from tamis.tokens.tokenizer import BOS, PAD

# Wider rows waste less on padding and more on attention that is masked out.
ROW_TOKENS = 64
# GPU kernels want aligned rows.
CUDA_ALIGNMENT = 8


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
    label_rows: Indices  # [tokens], the pair that each label belongs to


def pack_batches(
    pairs: EncodedPairs, rows: Indices, batch_tokens: int, device: torch.device
) -> Iterator[PairBatch]:
    """For scoring: like lengths share a batch, so that one long pair does not widen every row."""
    sizes = pairs.sizes(rows)
    order = np.argsort(-sizes, kind="stable")
    rows, sizes = rows[order], sizes[order]
    total = int(sizes.sum())
    batch_of_pair = (np.cumsum(sizes) - sizes) * -(-total // batch_tokens) // total
    for batch in np.unique(batch_of_pair):
        yield pack(pairs, rows[batch_of_pair == batch], device)


def pack(pairs: EncodedPairs, rows: Indices, device: torch.device) -> PairBatch:
    sizes = pairs.src.lengths(rows) + pairs.tgt.lengths(rows)
    shelves = deal(sizes, max(1, int(sizes.sum()) // max(2 * ROW_TOKENS, int(sizes.max()))))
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
        return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")

    label_rows = np.repeat(rows, pairs.tgt.lengths(rows))
    return PairBatch(
        Rows(*tensor(source)), Rows(*tensor(target)), tensor(labels), tensor(slots), label_rows
    )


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
