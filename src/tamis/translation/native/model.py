"""Run Tamis's own Transformer behind the interface that every translation model has."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tamis.decoding.beam import Hypothesis
from tamis.decoding.settings import SearchSettings
from tamis.tokens.arrays import EncodedPairs, Sentences
from tamis.translation.model import (
    Candidate,
    Likelihood,
    OnProgress,
    Request,
    TranslationModel,
    ignore_progress,
)
from tamis.translation.native.attention import attention_by_characters
from tamis.translation.native.folder import TrainedModel
from tamis.translation.native.likelihood import pair_losses
from tamis.translation.native.search import Search

# At most this many `Search` objects are cached, since each one in half precision holds a copy of
# the weights.
KEPT_SEARCHES = 4


class NativeModel(TranslationModel):
    """This runs one trained network, or several with the same tokenizer as an ensemble."""

    can_steer = True

    def __init__(self, *members: TrainedModel) -> None:
        super().__init__(members[0].config.facts, members[0].tokenizer)
        self.members = members
        self.lexicon = members[0].lexicon
        self._tokenizer = members[0].tokenizer
        # This returns the `Search` for given settings, and makes it only once.
        self._search_for = lru_cache(KEPT_SEARCHES)(partial(Search, members))

    def generate(
        self, requests: Sequence[Request], on_progress: OnProgress = ignore_progress
    ) -> list[list[Candidate]]:
        # Only requests with the same options can share a batch.
        groups: dict[tuple[SearchSettings, int, bool, bool], list[int]] = defaultdict(list)
        for number, request in enumerate(requests):
            groups[
                request.search, request.n_best, bool(request.seed), bool(request.steering)
            ].append(number)

        candidates: dict[int, list[Candidate]] = {}
        for numbers in groups.values():

            def on_group_progress(share: float, size: int = len(numbers)) -> None:
                on_progress((len(candidates) + share * size) / len(requests))

            group = [requests[number] for number in numbers]
            of_group = self._generate_group(group, on_group_progress)
            candidates.update(zip(numbers, of_group, strict=True))
        return [candidates[number] for number in range(len(requests))]

    def score(self, requests: Sequence[Request], targets: Sequence[str]) -> list[Likelihood]:
        pairs = EncodedPairs(
            Sentences.from_lists(self._encode_sources(requests)),
            Sentences.from_lists(self._tokenizer.for_targets.encode(targets)),
        )
        rows = np.arange(len(pairs))
        by_member = [pair_losses(member.network, pairs, rows) for member in self.members]
        return _mean_likelihoods(by_member, pairs.tgt.lengths(rows).tolist())

    def attend(
        self, requests: Sequence[Request], targets: Sequence[str]
    ) -> list[NDArray[np.float32]]:
        sources = self._encode_sources(requests)
        return [
            attention_by_characters(self.members[0], source, request.text, target)
            for source, request, target in zip(sources, requests, targets, strict=True)
        ]

    def count_parameters(self) -> int:
        return sum(
            weights.numel() for member in self.members for weights in member.network.parameters()
        )

    def _encode_sources(self, requests: Sequence[Request]) -> list[list[int]]:
        """Return the token ids of each request's text, after its domain's tag if it has one."""
        encoded = self._tokenizer.encode(request.text for request in requests)
        return [
            self._tokenizer.tag(ids, request.domain)
            for ids, request in zip(encoded, requests, strict=True)
        ]

    def _generate_group(
        self, requests: list[Request], on_progress: OnProgress
    ) -> list[list[Candidate]]:
        """Return the candidates for requests that can share a batch.

        The requests must have the same search settings and `n_best`. Either all of them have a
        seed, or none has, and the same goes for steering.
        """
        first = requests[0]
        search = self._search_for(first.search)
        sources = self._encode_sources(requests)
        if steerings := [request.steering for request in requests if request.steering]:
            by_source = search.run_steered(sources, steerings, first.n_best)
        elif first.seed:
            # Each sample is a search of its own, whose seed ends in the sample's number.
            numbers = range(first.n_best)
            repeated = [source for source in sources for _ in numbers]
            seeds = [(*request.seed, number) for request in requests for number in numbers]
            samples = iter(search.run(repeated, 1, seeds, on_progress))
            by_source = [[sample for [sample] in islice(samples, first.n_best)] for _ in sources]
        else:
            by_source = search.run(sources, first.n_best, (), on_progress)
        return [
            [self._candidate(hypothesis, search.length_limit(source)) for hypothesis in hypotheses]
            for source, hypotheses in zip(sources, by_source, strict=True)
        ]

    def _candidate(self, hypothesis: Hypothesis, length_limit: int) -> Candidate:
        """Decode a hypothesis. One that is as long as the limit was stopped by the search."""
        return Candidate(
            self._tokenizer.decode(hypothesis.ids),
            hypothesis.log_probability,
            tokens=len(hypothesis.ids) + 1,  # its ids lack EOS
            score=hypothesis.score,
            was_stopped=len(hypothesis.ids) == length_limit,
        )


def _mean_likelihoods(
    losses_by_member: list[NDArray[np.float64]], lengths: list[int]
) -> list[Likelihood]:
    """Return the likelihood of each target, as the mean of the members' losses for it in nats."""
    mean_losses = np.mean(losses_by_member, axis=0).tolist()
    return [Likelihood(nats, tokens) for nats, tokens in zip(mean_losses, lengths, strict=True)]
