"""Work out how probable a network finds the targets of encoded pairs."""

import numpy as np
import torch
from numpy.typing import NDArray

from tamis.common.threads import map_batches
from tamis.models.translator import Translator
from tamis.tokens.arrays import EncodedPairs, Indices
from tamis.tokens.batches import batches_by_length, pack

# A batch has at most this many tokens, by the type of device.
BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384, "mps": 4096}


def pair_losses(network: Translator, pairs: EncodedPairs, rows: Indices) -> NDArray[np.float64]:
    """Return each pair's negative log-likelihood in nats, summed over its target and EOS.

    `rows` are the indices of the pairs. No label smoothing or dropout is applied.
    """
    # A row that is asked for twice is scored once.
    distinct_rows, position_of_row = np.unique(rows, return_inverse=True)

    @torch.inference_mode()
    def score(batch_rows: Indices) -> np.ndarray:
        """Return a loss for each distinct row, which is 0 for those outside the batch."""
        batch = pack(pairs, batch_rows, network.device)
        token_losses = network.token_losses(batch).cpu().numpy()
        positions = np.searchsorted(distinct_rows, batch.label_rows)
        return np.bincount(positions, token_losses, len(distinct_rows))

    was_training = network.training
    network.eval()
    batches = batches_by_length(pairs, distinct_rows, BATCH_TOKENS[network.device.type])
    nats = sum(map_batches(score, batches, network.device), np.zeros(len(distinct_rows)))
    network.train(was_training)
    return nats[position_of_row]
