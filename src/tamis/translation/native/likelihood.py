"""How probable a model finds given translations."""

import numpy as np
import torch
from numpy.typing import NDArray

from tamis.common.threads import map_batches
from tamis.models.translator import Translator
from tamis.tokens.arrays import EncodedPairs, Indices
from tamis.tokens.batches import of_like_length, pack

BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384, "mps": 4096}


def pair_losses(network: Translator, pairs: EncodedPairs, rows: Indices) -> NDArray[np.float64]:
    """The nats of each row's target, EOS included, with no smoothing and no dropout."""

    @torch.inference_mode()
    def score(some: Indices) -> np.ndarray:
        batch = pack(pairs, some, network.device)
        losses = network.token_losses(batch).cpu().numpy()
        return np.bincount(np.searchsorted(distinct, batch.label_rows), losses, len(distinct))

    was_training = network.training
    network.eval()
    distinct, of_row = np.unique(rows, return_inverse=True)
    batches = of_like_length(pairs, distinct, BATCH_TOKENS[network.device.type])
    nats = sum(map_batches(score, batches, network.device), np.zeros(len(distinct)))
    network.train(was_training)
    return nats[of_row]
