"""A model on a held-out set: what it writes, and how probable it finds the references."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import starmap, zip_longest
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tamis.common.progress import Progress
from tamis.common.threads import map_batches
from tamis.decoding.settings import SearchSettings
from tamis.evaluation.metric import Outputs
from tamis.models.translator import Translator
from tamis.tokens.arrays import EncodedPairs, Indices, Sentences
from tamis.tokens.batches import of_like_length, pack
from tamis.translation.folder import TrainedModel
from tamis.translation.lines import LineTranslator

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
    likelihood: Mapping[str, Any] | None = None,  # the `bits` and `tokens`, if they are known
) -> Outputs:
    with Progress("Translating", len(sources)) as progress:
        found = LineTranslator(model, search).translate(sources, domains, progress.advance)
    outputs = Outputs(sources, references, [line.text for line in found], model.config.tgt)
    return (
        replace(outputs, **likelihood) if likelihood else with_likelihood(model, outputs, domains)
    )
