"""Tamis's own Transformer, behind the interface of every translation model."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import islice

import numpy as np

from tamis.decoding.beam import Hypothesis
from tamis.decoding.edits import Edits, edit_losses
from tamis.decoding.settings import SearchSettings
from tamis.tokens.arrays import EncodedPairs, Sentences
from tamis.translation.model import (
    Candidate,
    Likelihood,
    OnProgress,
    Request,
    TranslationModel,
    Variants,
    ignore_progress,
)
from tamis.translation.native.folder import TrainedModel
from tamis.translation.native.likelihood import pair_losses
from tamis.translation.native.search import Search

# A search in half precision holds its own copy of the weights, so only a few are kept.
KEPT_SEARCHES = 4


class NativeModel(TranslationModel):
    """This runs one trained network, or several with the same tokenizer as an ensemble."""

    def __init__(self, *members: TrainedModel) -> None:
        super().__init__(members[0].config.facts, members[0].tokenizer)
        self.members = members
        self._tokenizer = members[0].tokenizer
        self._search_for = lru_cache(KEPT_SEARCHES)(partial(Search, members))

    def generate(
        self, requests: Sequence[Request], on_progress: OnProgress = ignore_progress
    ) -> list[list[Candidate]]:
        # Only requests with the same options can share a batch.
        groups: dict[tuple[SearchSettings, int, bool], list[int]] = defaultdict(list)
        for number, request in enumerate(requests):
            groups[request.search, request.n_best, bool(request.seed)].append(number)

        candidates: dict[int, list[Candidate]] = {}
        for numbers in groups.values():

            def on_group_progress(share: float, size: int = len(numbers)) -> None:
                on_progress((len(candidates) + share * size) / len(requests))

            found = self._generate_alike([requests[n] for n in numbers], on_group_progress)
            candidates.update(zip(numbers, found, strict=True))
        return [candidates[number] for number in range(len(requests))]

    def score(self, requests: Sequence[Request], targets: Sequence[str]) -> list[Likelihood]:
        pairs = EncodedPairs(
            Sentences.from_lists(self._encode_sources(requests)),
            Sentences.from_lists(self._tokenizer.for_targets.encode(targets)),
        )
        rows = np.arange(len(pairs))
        nats = np.mean([pair_losses(each.network, pairs, rows) for each in self.members], axis=0)
        return list(map(Likelihood, nats.tolist(), pairs.tgt.lengths(rows).tolist()))

    def score_variants(self, groups: Sequence[Variants]) -> list[list[Likelihood]]:
        """Return the likelihoods of the variants. Only the pieces near each change are scored."""
        encode = self._tokenizer.for_targets.encode
        sources = self._encode_sources([group.request for group in groups])
        originals = encode(group.original for group in groups)
        texts = iter(encode(text for group in groups for text in group.texts))
        jobs = [
            Edits(source, original, list(islice(texts, len(group.texts))))
            for source, original, group in zip(sources, originals, groups, strict=True)
        ]
        by_member = [edit_losses(member.network, jobs) for member in self.members]
        return [
            list(map(Likelihood, np.mean(nats, axis=0).tolist(), map(len, job.edited)))
            for job, *nats in zip(jobs, *by_member, strict=True)
        ]

    def count_parameters(self) -> int:
        return sum(
            weights.numel() for member in self.members for weights in member.network.parameters()
        )

    def _encode_sources(self, requests: Sequence[Request]) -> list[list[int]]:
        encoded = self._tokenizer.encode(request.text for request in requests)
        return [
            self._tokenizer.tag(ids, request.domain)
            for ids, request in zip(encoded, requests, strict=True)
        ]

    def _generate_alike(
        self, requests: list[Request], on_progress: OnProgress
    ) -> list[list[Candidate]]:
        """Return the candidates of requests that differ only in their text, domain and seed."""
        first = requests[0]
        search = self._search_for(first.search)
        sources = self._encode_sources(requests)
        if first.seed:
            turns = range(first.n_best)
            repeated = [source for source in sources for _ in turns]
            seeds = [(*request.seed, turn) for request in requests for turn in turns]
            samples = iter(search.run(repeated, 1, seeds, on_progress))
            found = [[sample for [sample] in islice(samples, first.n_best)] for _ in sources]
        else:
            found = search.run(sources, first.n_best, (), on_progress)
        return [
            [self._candidate(hypothesis, search.limit(source)) for hypothesis in hypotheses]
            for source, hypotheses in zip(sources, found, strict=True)
        ]

    def _candidate(self, hypothesis: Hypothesis, limit: int) -> Candidate:
        return Candidate(
            self._tokenizer.decode(hypothesis.ids),
            hypothesis.log_probability,
            tokens=len(hypothesis.ids) + 1,
            score=hypothesis.score,
            was_stopped=len(hypothesis.ids) == limit,
        )
