"""A model on a held-out set: what it writes, and how probable it finds the references."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import starmap, zip_longest
from typing import Any

import numpy as np

from tamis.common.progress import Progress
from tamis.decoding.settings import SearchSettings
from tamis.evaluation.metric import Outputs
from tamis.tokens.arrays import EncodedPairs, Sentences
from tamis.translation.inference.stand_ins import prepared_pair, with_count
from tamis.translation.inference.translator import LineTranslator
from tamis.translation.native.folder import TrainedModel
from tamis.translation.native.likelihood import pair_losses
from tamis.translation.results import UNPREPARED, set_fingerprint


def with_likelihood(
    model: TrainedModel,
    outputs: Outputs,
    domains: Sequence[str | None] = (),
    counts: Sequence[float | None] = (),
) -> Outputs:
    texts = list(zip(outputs.sources, outputs.references, strict=True))
    if model.tokenizer.stand_ins:
        texts = [prepared_pair(src, tgt, model.tokenizer) for src, tgt in texts]
    sources, references = zip(*texts, strict=True)
    asking = starmap(with_count, zip_longest(sources, map(model.config.shown_count, counts)))
    tagged = zip_longest(model.tokenizer.encode(asking), domains)
    pairs = EncodedPairs(
        Sentences.from_lists(list(starmap(model.tokenizer.tag, tagged))),
        Sentences.from_lists(model.tokenizer.for_targets.encode(references)),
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
    counts: Sequence[float | None] = (),
    likelihood: Mapping[str, Any] | None = None,  # the `bits` and `tokens`, if they are known
) -> Outputs:
    with Progress("Translating", len(sources)) as progress:
        found = LineTranslator([model], search).translate(
            sources, domains, progress.advance, counts=counts
        )
    outputs = Outputs(sources, references, [line.text for line in found], model.config.tgt)
    outputs = replace(outputs, source_language=model.config.src)
    return (
        replace(outputs, **likelihood)
        if likelihood
        else with_likelihood(model, outputs, domains, counts)
    )


def preparation_fingerprint(model: TrainedModel, sources: list[str], references: list[str]) -> str:
    """Likelihoods are comparable only where this is the same, since a stand-in is cheap."""
    if not model.tokenizer.stand_ins:
        return UNPREPARED
    pairs = [prepared_pair(src, tgt, None) for src, tgt in zip(sources, references, strict=True)]
    return set_fingerprint(*zip(*pairs, strict=True))
