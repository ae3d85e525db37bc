"""Lines of text in, lines of text out. Scoring, the command and the API all come through here."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, product, starmap, zip_longest
from typing import NamedTuple

import numpy as np

from tamis.decoding.beam import Hypothesis
from tamis.decoding.edits import Edits, edit_losses
from tamis.decoding.settings import SearchSettings
from tamis.translation.inference.drafts import Asked, Draft, Part, mend
from tamis.translation.inference.glossary import Glossary
from tamis.translation.inference.preparation import Line, Preparation
from tamis.translation.inference.translations import Translation, finished
from tamis.translation.native.folder import TrainedModel
from tamis.translation.native.search import Search

# Two hypotheses may spell the same text, so a list of the best asks for some more.
SPARE_HYPOTHESES = 3


class _Option(NamedTuple):
    """One translation of one part."""

    draft: Draft
    hypothesis: Hypothesis
    was_stopped: bool


class LineTranslator:
    def __init__(
        self,
        models: Sequence[TrainedModel],
        settings: SearchSettings,
        glossary: Glossary | None = None,
    ) -> None:
        self.models, self.config, self._tokenizer = models, models[0].config, models[0].tokenizer
        self.search = Search(models, settings)
        self.preparation = Preparation(self.config, self._tokenizer, glossary or Glossary())

    def translate(
        self,
        texts: Sequence[str],
        domains: Sequence[str | None] = (),
        advance: Callable[[int], None] = lambda _: None,
        n_best: int = 1,
        seed: tuple[int, int] | None = None,
        counts: Sequence[float | None] = (),
    ) -> list[Translation]:
        """One for each line. `advance` hears how many more lines are done.

        With a seed, and the number of the first line, they are samples. A line's count
        asks for the form of a plural that this number takes.
        """
        lines = list(starmap(self.preparation.prepared, zip_longest(texts, domains, counts)))
        parts = [(number, line, part) for number, line in enumerate(lines) for part in line.parts]
        sources, reported = self._sources([part for _, _, part in parts]), 0

        def report(share: float) -> None:
            nonlocal reported
            advance(int(share * len(lines)) - reported)
            reported = int(share * len(lines))

        if seed:
            places = [
                (seed[1] + n, place)
                for n, line in enumerate(lines)
                for place in range(len(line.parts))
            ]
            seeds = [(seed[0], *place, turn) for place in places for turn in range(n_best)]
            drawn = iter(
                self.search.run([s for s in sources for _ in range(n_best)], 1, seeds, report)
            )
            found = [[sample for [sample] in islice(drawn, n_best)] for _ in sources]
        else:
            found = self.search.run(sources, n_best + SPARE_HYPOTHESES * (n_best > 1), (), report)
        options: list[list[list[_Option]]] = [[] for _ in lines]
        for (number, line, part), source, hypotheses in zip(parts, sources, found, strict=True):
            outputs = (self._tokenizer.decode(each.ids) for each in hypotheses)
            drafts = (self.preparation.draft(line, part, output) for output in outputs)
            stopped = (len(each.ids) == self.search.limit(source) for each in hypotheses)
            options[number].append(list(map(_Option, drafts, hypotheses, stopped)))
        mend([each.draft for line in options for part in line for each in part], self._costs)
        return [
            self._best(line, some, n_best, bool(seed))
            for line, some in zip(lines, options, strict=True)
        ]

    def _sources(self, parts: Sequence[Part]) -> list[list[int]]:
        encoded = self._tokenizer.encode(part.shown for part in parts)
        return [
            self._tokenizer.tag(ids, part.domain) for ids, part in zip(encoded, parts, strict=True)
        ]

    def _costs(self, asked: Sequence[Asked]) -> Iterator[Iterable[tuple[float, int]]]:
        parts, originals, edited = zip(*asked, strict=True)
        encode = self._tokenizer.for_targets.encode
        waiting = iter(encode(chain.from_iterable(edited)))
        groups = (list(islice(waiting, len(some))) for some in edited)
        jobs = list(map(Edits, self._sources(parts), encode(originals), groups))
        by_model = (edit_losses(model.network, jobs) for model in self.models)
        for job, *nats in zip(jobs, *by_model, strict=True):
            yield zip(np.mean(nats, axis=0).tolist(), map(len, job.edited), strict=True)

    def _best(
        self, line: Line, options: list[list[_Option]], count: int, are_samples: bool
    ) -> Translation:
        """A line's translations are made of one option for each of its parts."""
        if are_samples:
            found = [self._translation(line, [part[n] for part in options]) for n in range(count)]
        else:
            by_text: dict[str, Translation] = {}
            for each in (self._translation(line, chosen) for chosen in _likeliest(options)):
                by_text.setdefault(each.text, each)
            found = list(by_text.values())[:count]
        return replace(found[0], alternatives=tuple(found[1:]))

    def _translation(self, line: Line, chosen: Sequence[_Option]) -> Translation:
        drafts = [option.draft for option in chosen]
        pieces = sum(len(option.hypothesis.ids) + 1 for option in chosen)
        nats = -sum(option.hypothesis.log_probability for option in chosen)
        confidence = round(math.exp(-nats / max(1, pieces)), 4)
        return finished(
            self.preparation, line, drafts, confidence, any(o.was_stopped for o in chosen)
        )


def _likeliest(options: list[list[_Option]]) -> list[tuple[_Option, ...]]:
    """The best ways to choose, as many as the longest list of options."""
    ways: list[tuple[float, tuple[_Option, ...]]] = [(0.0, ())]
    most = max(map(len, options), default=1)
    if most == 1:
        return [tuple(part[0] for part in options)]
    for part in options:
        longer = (
            (score + each.hypothesis.score, (*way, each))
            for (score, way), each in product(ways, part)
        )
        ways = heapq.nlargest(most, longer, key=lambda way: way[0])
    return [way for _, way in ways]
