"""How probable the model finds the references."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap, zip_longest

import numpy as np
import torch

from tamis.model_folder import TrainedModel
from tamis.models.translator import Translator
from tamis.tokens.arrays import EncodedPairs, Sentences
from tamis.tokens.batches import pack_batches

BATCH_TOKENS = 4096


@dataclass(frozen=True)
class Likelihood:
    perplexity: float
    bits_per_byte: float


@torch.inference_mode()
def mean_loss(network: Translator, pairs: EncodedPairs) -> float:
    """Nats for each target token, EOS included, with no smoothing and no dropout."""
    was_training = network.training
    network.eval()
    batches = pack_batches(pairs, np.arange(len(pairs)), BATCH_TOKENS, network.device)
    nats = sum(network.token_losses(batch).double().sum().item() for batch in batches)
    network.train(was_training)
    return float(nats / len(pairs.tgt.ids))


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
    loss = mean_loss(model.network, pairs)
    bits = loss * len(pairs.tgt.ids) / math.log(2)
    # EOS is predicted too, and stands for the line feed.
    text_bytes = sum(len(reference.encode()) + 1 for reference in references)
    return Likelihood(math.exp(loss), bits / text_bytes)
