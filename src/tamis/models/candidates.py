"""Choose the candidate pieces of a sampled softmax (Jean et al. 2015).

They are the pieces in a batch's targets, and a weighted sample of the other pieces.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tamis.common.devices import on_device
from tamis.models.dropout import GENERATOR
from tamis.tokens.arrays import Indices

# The number of candidates is rounded up to a multiple of this, so that the matrix products have few
# shapes.
COLUMN_MULTIPLE = 64


class Candidates(NamedTuple):
    """These are the pieces that one batch's softmax runs over, in place of the whole vocabulary."""

    pieces: Tensor  # [candidates]
    weights: Tensor  # [candidates], importance weights: 1 for a label, and 0 for padding
    labels: Tensor  # [tokens], as indices into `pieces`


class CandidateSampler:
    """A sampler draws `size` different pieces for each batch, and adds the batch's labels.

    A piece's chance grows with the square root of its count in `counts`, [vocabulary]. `size` must
    be below the size of the vocabulary.
    """

    def __init__(self, counts: Indices, size: int) -> None:
        roots = np.sqrt(counts + 1.0)
        # The chances must add up to `size`, with none above 1. So the k most frequent pieces get a
        # chance of 1, and the others share the remaining draws in proportion to their roots. That
        # factor of proportion is worked out for every k, and the largest is the right one.
        draws_left = size - np.arange(size)  # by k
        roots_left = np.sort(roots).cumsum()[::-1][:size]  # by k
        factor = (draws_left / roots_left).max()
        self._chances = np.minimum(1, roots * factor)
        self._running_chances = self._chances.cumsum()
        self._size = size

    def draw(self, labels: Indices, device: torch.device) -> Candidates:
        """Return the candidates for a batch with these labels."""
        # The draws are evenly spaced from one random start, so that no piece comes twice.
        start = float(torch.rand((), generator=GENERATOR.get()))
        drawn = self._running_chances[:-1].searchsorted(start + np.arange(self._size), side="right")
        weights = np.zeros(len(self._chances), np.float32)  # [vocabulary]
        weights[drawn] = 1 / self._chances[drawn]
        weights[labels] = 1
        pieces = np.flatnonzero(weights > 0)
        padding = np.zeros(-len(pieces) % COLUMN_MULTIPLE, np.int32)
        return Candidates(
            pieces=on_device(np.append(pieces, padding), device),
            weights=on_device(np.append(weights[pieces], padding).astype(np.float32), device),
            labels=on_device(pieces.searchsorted(labels), device),
        )
