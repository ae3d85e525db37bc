"""Search for the translations of encoded sources, in batches."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np
import torch

from tamis.common.devices import choose_precision, computing_in, memory_advice
from tamis.common.threads import map_batches, workers_on
from tamis.decoding.beam import Hypothesis, PieceRules, beam_search
from tamis.decoding.settings import SearchSettings
from tamis.models.dispatch import forms_for
from tamis.models.products import with_lowered_weights
from tamis.models.translator import Translator
from tamis.translation.native.folder import TrainedModel

# Source tokens times beams in one batch. A small model gets more, up to the same size of cache.
BATCH_TOKENS = {"cpu": 8_000, "cuda": 100_000, "mps": 20_000}
MAX_BATCH_FACTOR, FULL_SIZE = 4, 512 * 6
GPU_MEMORY_SHARE = 0.25
# Less is not worth a thread of its own.
MIN_SHARED_SENTENCES = 8
# A translation may run to twice its usual length and a little more. Only a loop gets that far.
LENGTH_FACTOR = 2
LENGTH_MARGIN = 10


def batch_size(longest: int, settings: SearchSettings, network: Translator) -> int:
    shape, device = network.shape, network.device
    factor = FULL_SIZE // (shape.width * shape.decoder_layers)
    tokens = BATCH_TOKENS[device.type] * min(max(factor, 1), MAX_BATCH_FACTOR)
    if device.type == "cuda":
        # Keys and values in float32, for each layer and for two copies that attention gathers.
        each = LENGTH_FACTOR * 2 * 4 * shape.width * (shape.decoder_layers + 2)
        room = GPU_MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory
        tokens = min(tokens, int(room / each))
    return max(1, tokens // settings.beam // (longest + LENGTH_MARGIN))


Job = tuple[tuple[int, ...], tuple[int, ...]]  # a source, and the seed of its sample if it has one


class Search:
    """With several models, they are an ensemble."""

    def __init__(self, models: Sequence[TrainedModel], settings: SearchSettings) -> None:
        self._config, self._settings, self._device = (
            models[0].config,
            settings,
            models[0].network.device,
        )
        self._precision = choose_precision(settings.precision, self._device)
        self._networks = [with_lowered_weights(model.network, self._precision) for model in models]
        self._rules = PieceRules.of(models[0].tokenizer)

    def run(
        self,
        sources: Sequence[Sequence[int]],
        wanted: int = 1,
        seeds: Sequence[tuple[int, ...]] = (),
        advance: Callable[[float], None] = lambda _: None,
    ) -> list[list[Hypothesis]]:
        """A source that comes again is searched once. `advance` hears the share that is done."""
        asked = list(zip(map(tuple, sources), seeds or [()] * len(sources), strict=True))
        jobs = list(dict.fromkeys(asked))
        settings = replace(self._settings, beam=max(self._settings.beam, wanted))
        tokens = sum(len(source) for source, _ in jobs)

        @memory_advice("Use a narrower beam, or another device.")
        def search_batch(batch: list[Job]) -> list[list[Hypothesis]]:
            given = [list(source) for source, _ in batch]
            rules = self._rules if self._copies(batch[0]) else self._rules.without_copying()
            draws = [np.random.default_rng(seed) for _, seed in batch if seed]
            with forms_for(tokens), computing_in(self._device, self._precision):
                limits = list(map(self.limit, given))
                return beam_search(self._networks, given, limits, settings, rules, wanted, draws)

        found: dict[Job, list[Hypothesis]] = {}
        batches = list(self._batches(jobs, settings))
        for batch, some in zip(
            batches, map_batches(search_batch, batches, self._device), strict=True
        ):
            found.update(zip(batch, some, strict=True))
            advance(len(found) / len(jobs))
        return [found[job] for job in asked]

    def limit(self, source: Sequence[int]) -> int:
        usual = len(source) * max(1.0, self._config.target_tokens_per_source_token)
        return math.ceil(LENGTH_FACTOR * usual) + LENGTH_MARGIN

    def _copies(self, job: Job) -> bool:
        return not set(job[0]).isdisjoint(self._rules.copied)

    def _batches(self, jobs: list[Job], settings: SearchSettings) -> Iterator[list[Job]]:
        """Longest first, so that a lack of memory shows at once. Plain sources go apart."""
        share = max(MIN_SHARED_SENTENCES, -(-len(jobs) // workers_on(self._device)))
        for _, alike in groupby(
            sorted(jobs, key=lambda job: (self._copies(job), -len(job[0]))), self._copies
        ):
            for first in alike:
                size = batch_size(len(first[0]), settings, self._networks[0]) // len(self._networks)
                yield [first, *islice(alike, max(0, min(size, share) - 1))]  # noqa: B031
