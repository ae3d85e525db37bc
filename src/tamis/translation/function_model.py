"""Wrap a user's function as a translation model, for example to run an exported model."""

import math
from collections.abc import Callable, Iterable, Sequence

from tamis.errors import UserError
from tamis.translation.model import (
    Candidate,
    Likelihood,
    ModelFacts,
    OnProgress,
    Request,
    TranslationModel,
    ignore_progress,
)
from tamis.translation.vocabulary import Vocabulary

TranslateSentences = Callable[[list[str]], Iterable[str]]


class FunctionModel(TranslationModel):
    """This model calls a function with many sentences, and takes a translation for each."""

    def __init__(
        self, function: TranslateSentences, facts: ModelFacts, vocabulary: Vocabulary
    ) -> None:
        super().__init__(facts, vocabulary)
        self._function = function

    def generate(
        self, requests: Sequence[Request], on_progress: OnProgress = ignore_progress
    ) -> list[list[Candidate]]:
        sources = [request.text for request in requests]
        outputs = list(self._function(sources)) if sources else []
        if len(outputs) != len(sources) or not all(isinstance(text, str) for text in outputs):
            raise UserError(
                f"The function was given {len(sources)} texts, and must return as many."
            )
        return [[Candidate(text, math.nan, tokens=1, score=0.0)] for text in outputs]

    def score(self, requests: Sequence[Request], targets: Sequence[str]) -> list[Likelihood]:
        raise UserError("A function gives no likelihoods. Load the model itself to score it.")
