"""Look up the rows of an embedding table, and initialise a table from a bilingual lexicon."""

from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# A thread sets this to True if it can handle sparse gradients of the embedding table.
SPARSE_GRADIENTS = ContextVar("sparse_gradients", default=False)


def look_up(table: Tensor, ids: Tensor) -> Tensor:
    """Return the table's rows for these ids, with a sparse gradient if this thread accepts one."""
    return functional.embedding(ids, table, sparse=SPARSE_GRADIENTS.get() and table.is_leaf)


@torch.no_grad()
def start_near_translations(table: Tensor, lexicon: np.ndarray, pull: float) -> None:
    """Move each random embedding towards the embeddings of its piece's translations, in place.

    The embeddings keep about the same norm. The translations supply at most the share `pull` of an
    embedding's variance. The lexicon's weights scale that down by the fraction of the piece's
    occurrences that are in sources.
    """
    src = torch.from_numpy(lexicon["src"].copy())  # [entries]
    tgt = torch.from_numpy(lexicon["tgt"].copy())
    weights = torch.from_numpy(lexicon["weight"].copy())
    translations = torch.zeros_like(table)  # [vocabulary, width], their weighted sum
    # A chunk of entries takes no more memory than the table does.
    for chunk in torch.arange(len(src)).split(len(table)):
        translations.index_add_(0, src[chunk], table[tgt[chunk]] * weights[chunk, None])
    total_weights = table.new_zeros(len(table)).index_add_(0, src, weights)
    shares = pull * total_weights.clamp(max=1)[:, None]  # [vocabulary, 1]
    table.mul_((1 - shares).sqrt()).add_(functional.normalize(translations) * shares.sqrt())
