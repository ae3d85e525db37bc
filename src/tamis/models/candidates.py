"""A sampled softmax (Jean et al. 2015): a batch's own pieces, and a sample of the rest."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tamis.common.devices import on_device
from tamis.models.dropout import GENERATOR
from tamis.tokens.arrays import Indices

# Counts of columns are rounded up to this, so that the products have few shapes.
COLUMN_MULTIPLE = 64


class Candidates(NamedTuple):
    pieces: Tensor
    weights: Tensor  # how many pieces each stands for; 0 for those that round the count up
    labels: Tensor  # as places in `pieces`


class CandidateSampler:
    def __init__(self, counts: Indices, size: int) -> None:
        """A piece's chance grows with the root of its count. `size` is below the vocabulary's."""
        roots = np.sqrt(counts + 1.0)
        # The most frequent are certain, and the others share the draws that are left.
        falling = np.sort(roots)[::-1]
        factors = (size - np.arange(size)) / falling[::-1].cumsum()[::-1][:size]
        self._chances = np.minimum(1, roots * factors.max())
        self._ends, self._size = self._chances.cumsum(), size

    def draw(self, labels: Indices, device: torch.device) -> Candidates:
        """Evenly spaced draws from one random start, so that none comes twice."""
        start = float(torch.rand((), generator=GENERATOR.get()))
        drawn = self._ends[:-1].searchsorted(start + np.arange(self._size), side="right")
        weights = np.zeros(len(self._chances), np.float32)
        weights[drawn] = 1 / self._chances[drawn]
        weights[labels] = 1
        pieces = np.flatnonzero(weights > 0)
        filler = np.zeros(-len(pieces) % COLUMN_MULTIPLE, np.int32)
        arrays = np.append(pieces, filler), np.append(weights[pieces], filler).astype(np.float32)
        return Candidates(*(on_device(a, device) for a in (*arrays, pieces.searchsorted(labels))))
