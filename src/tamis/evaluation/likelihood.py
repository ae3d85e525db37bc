"""How probable the model finds the references."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap, zip_longest

import numpy as np
import torch
from numpy.typing import NDArray

from tamis.model_folder import TrainedModel
from tamis.models.translator import Translator
from tamis.text import line_bytes
from tamis.tokens.arrays import EncodedPairs, Indices, Sentences
from tamis.tokens.batches import pack_batches

BATCH_TOKENS = 4096


@dataclass(frozen=True)
class Likelihood:
    perplexity: float
    bits_per_byte: float
    bits: NDArray[np.float64]  # of each sentence


@torch.inference_mode()
def pair_losses(network: Translator, pairs: EncodedPairs, rows: Indices) -> NDArray[np.float64]:
    """The nats of each row's target, EOS included, with no smoothing and no dropout."""
    was_training = network.training
    network.eval()
    distinct, of_row = np.unique(rows, return_inverse=True)
    nats = np.zeros(len(distinct))
    for batch in pack_batches(pairs, distinct, BATCH_TOKENS, network.device):
        owners = np.searchsorted(distinct, batch.label_rows)
        np.add.at(nats, owners, network.token_losses(batch).cpu().numpy())
    network.train(was_training)
    return nats[of_row]


def mean_loss(network: Translator, pairs: EncodedPairs) -> float:
    """Nats for each target token."""
    return float(pair_losses(network, pairs, np.arange(len(pairs))).sum() / len(pairs.tgt.ids))


def likelihood(
    model: TrainedModel,
    sources: Sequence[str],
    references: Sequence[str],
    domains: Sequence[str | None] = (),
) -> Likelihood:
    tagged = zip_longest(model.tokenizer.encode(sources), domains)
    pairs = EncodedPairs(
        Sentences.from_lists(list(starmap(model.tokenizer.tag, tagged))),
        Sentences.from_lists(model.tokenizer.encode(references)),
    )
    nats = pair_losses(model.network, pairs, np.arange(len(pairs)))
    bits = nats / math.log(2)
    perplexity = math.exp(nats.sum() / len(pairs.tgt.ids))
    return Likelihood(perplexity, float(bits.sum() / sum(map(line_bytes, references))), bits)
