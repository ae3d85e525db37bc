"""Build batches in which the sentences lie end to end, instead of being padded.

Packing makes it cheap to mix lengths, so a batch is a plain random sample of the corpus.
"""

import math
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

# A row of `Rows` gets about this many source tokens, or target tokens. Wider rows waste less on
# padding, and more on attention that is masked out.
ROW_TOKENS = 32
# GPU kernels want rows whose width is a multiple of this.
CUDA_ALIGNMENT = 8


class Rows(NamedTuple):
    """This lays out a batch's sources or targets in padded rows of equal width.

    It is for attention kernels that cannot work on sentences laid end to end. Each row has a few
    whole sentences, and then padding. A slot is one position in a row.
    """

    sentences: Tensor  # [rows, width], each slot's sentence, numbered from 1; 0 on padding
    slots: Tensor  # [tokens], where each token is in the flattened rows
    occupants: Tensor  # [rows * width], the token in each slot; any token on padding


class Side(NamedTuple):
    """A side is the sources or the targets of a batch, laid end to end."""

    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens], from 0 in each sentence
    starts: Tensor  # [sentences + 1], in int32 as flash attention takes them
    longest: int  # the length of the longest sentence
    rows: Callable[[], Rows]  # computed on the first call, since it is often not needed


@dataclass(frozen=True)
class PairBatch:
    """A batch of pairs has the encoder's and the decoder's inputs, and the labels to predict."""

    source: Side
    target: Side  # BOS, then the target without its EOS
    labels: Tensor  # [tokens], the targets with their EOS
    host_labels: Indices  # [tokens], the labels again, in NumPy
    label_rows: Indices  # [tokens], the pair that each label belongs to


def batches_by_length(pairs: EncodedPairs, rows: Indices, batch_tokens: int) -> list[Indices]:
    """Split these pairs into batches of about `batch_tokens` at most, from the longest pair down.

    This is for scoring. Similar lengths share a batch, so one long pair does not widen every row.
    """
    sizes = pairs.sizes(rows)
    order = np.argsort(-sizes, kind="stable")
    rows, sizes = rows[order], sizes[order]
    total = int(sizes.sum())
    batch_count = math.ceil(total / batch_tokens)
    tokens_before = np.cumsum(sizes) - sizes
    batch_of_pair = tokens_before * batch_count // total
    return np.split(rows, np.flatnonzero(np.diff(batch_of_pair)) + 1)


def pack(pairs: EncodedPairs, rows: Indices, device: torch.device, multiple: int = 0) -> PairBatch:
    """Return the pairs with the indices `rows` as one batch on the device.

    The pairs are reordered, and the batch's `label_rows` tells which pair each label belongs to. If
    `multiple` is not 0, a filler pair without labels is appended, so that the numbers of source and
    of target tokens are both multiples of it.
    """
    # `shelves` says which row of `Rows` each pair goes into. Its source and its target get the same
    # row.
    sizes = pairs.src.lengths(rows) + pairs.tgt.lengths(rows)
    shelf_tokens = max(2 * ROW_TOKENS, int(sizes.max()))
    shelves = deal(sizes, max(1, int(sizes.sum()) // shelf_tokens))
    order = np.argsort(shelves, kind="stable")
    rows, shelves = rows[order], shelves[order]

    sources = pairs.src.take(rows)
    targets = pairs.tgt.take(rows)
    labels = targets.ids.astype(np.int64)
    label_rows = np.repeat(rows, pairs.tgt.lengths(rows))
    if multiple:
        sources = _with_filler(sources, multiple)
        targets = _with_filler(targets, multiple)
        shelves = np.append(shelves, shelves[-1] + 1)

    # The decoder reads each target one token late, with BOS in front.
    decoder_ids = np.roll(targets.ids, 1)
    decoder_ids[targets.offsets[:-1]] = BOS
    source = _side(sources, shelves, device)
    target = _side(Sentences(decoder_ids, targets.offsets), shelves, device)
    return PairBatch(source, target, on_device(labels, device), labels, label_rows)


def one_sentence_a_row(sentences: list[list[int]], device: torch.device) -> Side:
    """Return sentences as a `Side` on the device, in their order and with one to a padded row."""
    return _side(Sentences.from_lists(sentences), np.arange(len(sentences)), device)


def places_of(sentences: list[list[int]]) -> Indices:
    """Return the index of each token when the sentences are laid end to end.

    The result is [sentences, longest], with -1 after the end of each sentence.
    """
    lengths = np.array([len(sentence) for sentence in sentences])[:, None]  # [sentences, 1]
    starts = lengths.cumsum(0) - lengths  # [sentences, 1]
    positions = np.arange(lengths.max())  # [longest]
    return np.where(positions < lengths, starts + positions, -1)


def _with_filler(sentences: Sentences, multiple: int) -> Sentences:
    """Append a sentence of arbitrary ids, which brings the token count to the next multiple."""
    size = (len(sentences.ids) // multiple + 1) * multiple
    return Sentences(np.resize(sentences.ids, size), np.append(sentences.offsets, size))


def _side(sentences: Sentences, shelves: Indices, device: torch.device) -> Side:
    """Return sentences as a `Side` on the device.

    `shelves` has the number of each sentence's padded row, and must be in ascending order.
    """
    starts = sentences.offsets
    lengths = np.diff(starts)
    positions = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)
    return Side(
        ids=on_device(sentences.ids.astype(np.int64), device),
        positions=on_device(positions, device),
        starts=on_device(starts.astype(np.int32), device),
        longest=int(lengths.max()),
        rows=cache(lambda: _lay_out_rows(lengths, shelves, device)),
    )


def _lay_out_rows(lengths: Indices, shelves: Indices, device: torch.device) -> Rows:
    """Return the layout in which each sentence is in the row that `shelves` gives for it."""
    # Each of these is [tokens].
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    token = np.arange(len(sentence))
    shelf = shelves[sentence]
    column = token - np.searchsorted(shelf, shelf)

    # Every row ends in padding, so that padding has something to attend to.
    least_width = int(column.max()) + 2
    alignment = CUDA_ALIGNMENT if device.type == "cuda" else 1
    width = math.ceil(least_width / alignment) * alignment
    sentences, occupants = np.zeros((2, int(shelf[-1]) + 1, width), np.int64)
    sentences[shelf, column] = sentence + 1
    occupants[shelf, column] = token
    return Rows(
        sentences=on_device(sentences, device),
        slots=on_device(shelf * width + column, device),
        occupants=on_device(occupants.ravel(), device),
    )
