"""A model on a held-out set: what it writes, and how probable it finds the references."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap, zip_longest

import numpy as np
import torch
from numpy.typing import NDArray

from tamis.common.progress import Progress
from tamis.decoding.settings import SearchSettings
from tamis.evaluation.metric import Outputs
from tamis.models.translator import Translator
from tamis.tokens.arrays import EncodedPairs, Indices, Sentences
from tamis.tokens.batches import pack_batches
from tamis.translation.folder import TrainedModel
from tamis.translation.lines import LineTranslator

BATCH_TOKENS = 4096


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


def with_likelihood(
    model: TrainedModel, outputs: Outputs, domains: Sequence[str | None] = ()
) -> Outputs:
    tagged = zip_longest(model.tokenizer.encode(outputs.sources), domains)
    pairs = EncodedPairs(
        Sentences.from_lists(list(starmap(model.tokenizer.tag, tagged))),
        Sentences.from_lists(model.tokenizer.encode(outputs.references)),
    )
    rows = np.arange(len(pairs))
    bits = pair_losses(model.network, pairs, rows) / math.log(2)
    return replace(outputs, bits=bits.tolist(), tokens=pairs.tgt.lengths(rows).tolist())


def translate_set(
    model: TrainedModel,
    sources: list[str],
    references: list[str],
    search: SearchSettings,
    domains: Sequence[str | None] = (),
) -> Outputs:
    with Progress("Translating", len(sources)) as progress:
        found = LineTranslator(model, search).translate(sources, domains, progress.advance)
    outputs = Outputs(sources, references, [line.text for line in found], model.config.tgt)
    return with_likelihood(model, outputs, domains)
