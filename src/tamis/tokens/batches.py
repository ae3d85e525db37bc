"""Batches by token count, with the sentences end to end instead of padded.

Packing makes it cheap to mix lengths, so a batch is a plain random sample of the corpus.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tamis.common.devices import on_device
from tamis.tokens.arrays import EncodedPairs, Indices, Sentences
from tamis.tokens.order import deal
from tamis.tokens.tokenizer import BOS

# Wider rows waste less on padding and more on attention that is masked out.
ROW_TOKENS = 32
# GPU kernels want aligned rows.
CUDA_ALIGNMENT = 8


class Rows(NamedTuple):
    """For attention kernels that need rows of one width. Each has a few sentences, then padding."""

    sentences: Tensor  # [rows, width], numbered from 1; 0 on padding
    slots: Tensor  # [tokens], where each is in the flattened rows
    occupants: Tensor  # [rows * width], the token in each slot; any token on padding


class Side(NamedTuple):
    """The sources or the targets of a batch."""

    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens], from 0 in each sentence
    starts: Tensor  # [sentences + 1], in int32 as flash attention takes them
    longest: int
    rows: Callable[[], Rows]  # laid out on the first call


@dataclass(frozen=True)
class PairBatch:
    source: Side
    target: Side  # BOS, then the target without its EOS
    labels: Tensor  # [tokens], the targets with their EOS
    host_labels: Indices  # the same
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
    sources, targets = (_gather(side, rows, multiple) for side in (pairs.src, pairs.tgt))
    shelves = np.append(shelves, shelves[-1] + 1) if multiple else shelves
    label_rows = np.repeat(rows, pairs.tgt.lengths(rows))
    labels, shifted = targets.ids[: len(label_rows)].astype(np.int64), np.roll(targets.ids, 1)
    shifted[targets.offsets[:-1]] = BOS
    source, target = (
        _side(part, shelves, device) for part in (sources, Sentences(shifted, targets.offsets))
    )
    return PairBatch(source, target, on_device(labels, device), labels, label_rows)


def one_sentence_a_row(sentences: list[list[int]], device: torch.device) -> Side:
    return _side(Sentences.from_lists(sentences), np.arange(len(sentences)), device)


def places_of(sentences: list[list[int]]) -> Indices:
    """[sentences, longest]: where their tokens are when laid end to end, and then -1."""
    lengths = np.array(list(map(len, sentences)))[:, None]
    positions, starts = np.arange(lengths.max()), lengths.cumsum(0) - lengths
    return np.where(positions < lengths, starts + positions, -1)


def _gather(side: Sentences, rows: Indices, multiple: int) -> Sentences:
    taken = side.take(rows)
    if not multiple:
        return taken
    size = (len(taken.ids) // multiple + 1) * multiple
    return Sentences(np.resize(taken.ids, size), np.append(taken.offsets, size))


def _side(sentences: Sentences, shelves: Indices, device: torch.device) -> Side:
    """`shelves` has the row of each sentence, and is sorted."""
    starts, lengths = sentences.offsets, np.diff(sentences.offsets)
    positions = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)
    return Side(
        on_device(sentences.ids.astype(np.int64), device),
        on_device(positions, device),
        on_device(starts.astype(np.int32), device),
        int(lengths.max()),
        cache(lambda: _rows(lengths, shelves, device)),
    )


def _rows(lengths: Indices, shelves: Indices, device: torch.device) -> Rows:
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    token, shelf = np.arange(len(sentence)), shelves[sentence]
    column = token - np.searchsorted(shelf, shelf)
    alignment = CUDA_ALIGNMENT if device.type == "cuda" else 1
    # Every row ends in padding, so that padding has something to attend to.
    width = -(-(int(column.max()) + 2) // alignment) * alignment
    sentences, occupants = np.zeros((2, int(shelf[-1]) + 1, width), np.int64)
    sentences[shelf, column], occupants[shelf, column] = sentence + 1, token
    arrays = sentences, shelf * width + column, occupants.ravel()
    return Rows(*(on_device(array, device) for array in arrays))
