"""An embedding table: its rows, and where they start."""

from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# Set in a thread that can take a table's gradient as the few rows that are not zero.
SPARSE_GRADIENTS = ContextVar("sparse_gradients", default=False)


def look_up(table: Tensor, ids: Tensor) -> Tensor:
    return functional.embedding(ids, table, sparse=SPARSE_GRADIENTS.get() and table.is_leaf)


@torch.no_grad()
def start_near_translations(table: Tensor, lexicon: np.ndarray, pull: float) -> None:
    """Turn random embeddings towards those of their translations, at about the same length.

    `pull` is the share of the variance that a piece takes from them, if only sources have it.
    """
    src, tgt, weights = (torch.from_numpy(lexicon[n].copy()) for n in ("src", "tgt", "weight"))
    near = torch.zeros_like(table)
    for some in torch.arange(len(src)).split(len(table)):  # no more memory than the table's
        near.index_add_(0, src[some], table[tgt[some]] * weights[some, None])
    shares = pull * table.new_zeros(len(table)).index_add_(0, src, weights).clamp(max=1)[:, None]
    table.mul_((1 - shares).sqrt()).add_(functional.normalize(near) * shares.sqrt())
