"""Search for the translations of encoded sources, in batches."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from tamis.common.devices import choose_precision, computing_in, memory_advice
from tamis.common.threads import map_batches, workers_on
from tamis.decoding.beam import Hypothesis, beam_search
from tamis.decoding.decoder import PieceRules
from tamis.decoding.settings import SearchSettings
from tamis.decoding.steering import BEAM_FACTOR, Goal, WordEdges, steered_search
from tamis.models.dispatch import kernels_if_worthwhile
from tamis.models.translator import Translator
from tamis.translation.model import OnProgress, Steering, ignore_progress
from tamis.translation.native.folder import TrainedModel
from tamis.translation.native.phrases import spelled, word_edges

# This is the limit on a batch's source tokens times the beam size, for each type of device.
BATCH_TOKENS = {"cpu": 8_000, "cuda": 400_000, "mps": 20_000}
# `BATCH_TOKENS` applies to a model whose width times decoder layers is `FULL_MODEL_SIZE`. A smaller
# model needs less cache per token, so its batch is larger, by a factor of up to `MAX_BATCH_FACTOR`.
FULL_MODEL_SIZE = 512 * 6
MAX_BATCH_FACTOR = 4
# The cache of keys and values may take this share of a GPU's memory.
GPU_MEMORY_SHARE = 0.25
# Fewer sentences than this are not worth a thread of their own.
MIN_SENTENCES_PER_WORKER = 8
# A translation is stopped at twice its expected length plus a margin. Only a model that repeats
# itself gets that far.
LENGTH_FACTOR = 2
LENGTH_MARGIN = 10
# A search is steered to at most this many phrases, since its work grows with their number.
MAX_PHRASES = 16

Job = TypeVar("Job")


def batch_size(longest: int, settings: SearchSettings, network: Translator) -> int:
    """Return how many sources one search may take, if the longest has this many tokens."""
    shape = network.shape
    device = network.device
    factor = FULL_MODEL_SIZE // (shape.width * shape.decoder_layers)
    tokens = BATCH_TOKENS[device.type] * min(max(factor, 1), MAX_BATCH_FACTOR)
    if device.type == "cuda":
        # Keys and values (2) in float32 (4 bytes) are held for each layer, and for two copies that
        # attention gathers.
        bytes_per_token = LENGTH_FACTOR * 2 * 4 * shape.width * (shape.decoder_layers + 2)
        memory = GPU_MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory
        tokens = min(tokens, int(memory / bytes_per_token))
    return max(1, tokens // settings.beam // (longest + LENGTH_MARGIN))


class _Job(NamedTuple):
    """A job is one source to search for, or to draw one sample for."""

    source: tuple[int, ...]
    seed: tuple[int, ...]  # empty for a beam search


class Search:
    """This runs beam searches with fixed settings, on one model or on several as an ensemble."""

    def __init__(self, models: Sequence[TrainedModel], settings: SearchSettings) -> None:
        self._config = models[0].config
        self._settings = settings
        self._device = models[0].network.device
        self._precision = choose_precision(settings.precision, self._device)
        self._networks = [model.network.in_precision(self._precision) for model in models]
        self._tokenizer = models[0].tokenizer
        self._rules = PieceRules.of(self._tokenizer)

    def run(
        self,
        sources: Sequence[Sequence[int]],
        wanted: int = 1,
        seeds: Sequence[tuple[int, ...]] = (),
        on_progress: OnProgress = ignore_progress,
    ) -> list[list[Hypothesis]]:
        """Return up to `wanted` hypotheses for each source, the best first.

        With a seed for each source, return one sample for each instead. A source that comes again
        with the same seed is searched only once.
        """
        seeds = seeds or [()] * len(sources)
        jobs = [_Job(tuple(source), seed) for source, seed in zip(sources, seeds, strict=True)]
        distinct_jobs = list(dict.fromkeys(jobs))
        settings = replace(self._settings, beam=max(self._settings.beam, wanted))
        tokens = sum(len(job.source) for job in distinct_jobs)

        @memory_advice("Use a narrower beam, or another device.")
        def search_batch(batch: list[_Job]) -> list[list[Hypothesis]]:
            ids = [list(job.source) for job in batch]
            limits = [self.length_limit(job.source) for job in batch]
            rules = self._rules if self._has_stand_ins(batch[0]) else self._rules.without_copying()
            generators = [np.random.default_rng(job.seed) for job in batch if job.seed]
            with self._computing(tokens):
                return beam_search(self._networks, ids, limits, settings, rules, wanted, generators)

        hypotheses: dict[_Job, list[Hypothesis]] = {}
        batches = list(self._batches(distinct_jobs, settings))
        results = map_batches(search_batch, batches, self._device)
        for batch, result in zip(batches, results, strict=True):
            hypotheses.update(zip(batch, result, strict=True))
            on_progress(len(hypotheses) / len(distinct_jobs))
        return [hypotheses[job] for job in jobs]

    def run_steered(
        self, sources: Sequence[list[int]], steerings: Sequence[Steering], wanted: int
    ) -> list[list[Hypothesis]]:
        """Return up to `wanted` hypotheses for each source, which have its required phrases."""
        settings = replace(self._settings, beam=max(self._settings.beam, wanted))
        wide = replace(settings, beam=BEAM_FACTOR * settings.beam)
        rules = self._rules.without_copying()

        @memory_advice("Use a narrower beam, or another device.")
        def search_batch(numbers: list[int]) -> list[list[Hypothesis]]:
            ids = [sources[number] for number in numbers]
            goals = [self._goal(sources[number], steerings[number]) for number in numbers]
            with self._computing(sum(map(len, sources))):
                return steered_search(
                    self._networks, ids, goals, settings, rules, self._edges, wanted
                )

        longest_first = sorted(range(len(sources)), key=lambda number: -len(sources[number]))
        batches = list(self._cut(longest_first, lambda number: len(sources[number]), wide))
        results = map_batches(search_batch, batches, self._device)
        hypotheses = dict(zip(longest_first, chain.from_iterable(results), strict=True))
        return [hypotheses[number] for number in range(len(sources))]

    @contextmanager
    def _computing(self, tokens: int) -> Iterator[None]:
        """Set the precision and the kernels for a job with this many source tokens."""
        if self._precision == torch.int8:
            # Rounding magnifies the tiny differences between a kernel and its plain form, so even a
            # small job uses the kernels. The rounded layers need no autocast.
            with computing_in(self._device, torch.float32):
                yield
        else:
            with kernels_if_worthwhile(tokens), computing_in(self._device, self._precision):
                yield

    @cached_property
    def _edges(self) -> WordEdges:
        return word_edges(self._tokenizer)

    def _goal(self, source: list[int], steering: Steering) -> Goal:
        """Return a search's goal, with up to `MAX_PHRASES` phrases that the tokenizer can spell."""
        tokenizer = self._tokenizer.for_targets
        phrases = [spelled(text, tokenizer) for text in steering.phrases[:MAX_PHRASES]]
        [guide] = tokenizer.encode([steering.guide])
        return Goal([phrase for phrase in phrases if phrase], guide, self.length_limit(source))

    def length_limit(self, source: Sequence[int]) -> int:
        """Return the number of tokens at which a translation of this source is stopped."""
        usual = len(source) * max(1.0, self._config.target_tokens_per_source_token)
        return math.ceil(LENGTH_FACTOR * usual) + LENGTH_MARGIN

    def _has_stand_ins(self, job: _Job) -> bool:
        return not set(job.source).isdisjoint(self._rules.copied)

    def _batches(self, jobs: list[_Job], settings: SearchSettings) -> Iterator[list[_Job]]:
        """Yield the jobs in batches, longest first, so that running out of memory happens early.

        Sources without stand-ins (reserved tokens for placeholders and tags) are batched
        separately, since their search need not track which stand-ins were copied.
        """
        plain = []
        with_stand_ins = []
        for job in sorted(jobs, key=lambda job: -len(job.source)):
            if self._has_stand_ins(job):
                with_stand_ins.append(job)
            else:
                plain.append(job)
        for group in (plain, with_stand_ins):
            yield from self._cut(group, lambda job: len(job.source), settings)

    def _cut(
        self, jobs: list[Job], length_of: Callable[[Job], int], settings: SearchSettings
    ) -> Iterator[list[Job]]:
        """Cut jobs, which are sorted with the longest first, into batches that fit the device."""
        per_worker = math.ceil(len(jobs) / workers_on(self._device))
        largest = max(MIN_SENTENCES_PER_WORKER, per_worker)
        start = 0
        while start < len(jobs):
            for_one_network = batch_size(length_of(jobs[start]), settings, self._networks[0])
            size = max(1, min(for_one_network // len(self._networks), largest))
            yield jobs[start : start + size]
            start += size
