"""A language model, from text to text."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tamis.decoding.sampling import candidates
from tamis.decoding.settings import SamplingSettings
from tamis.lm.predictors import Predictor
from tamis.lm.tokenizer import TextTokenizer
from tamis.tokens.arrays import Indices

FORMAT_VERSION = 2


@dataclass(frozen=True)
class LanguageModel:
    predictor: Predictor
    tokenizer: TextTokenizer
    lowercase: bool

    def as_read(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    def encode(self, text: str) -> Indices:
        return self.tokenizer.encode(self.as_read(text))


def generate(
    model: LanguageModel, prompt: str, settings: SamplingSettings, seed: int | None
) -> Iterator[str]:
    """What follows the prompt, in pieces as they come. It stops at the end of a text."""
    tokenizer, random = model.tokenizer, np.random.default_rng(seed)
    spelled = tokenizer.token_bytes
    unused = [token for token, text in enumerate(spelled) if not text and token != tokenizer.end]
    # A character may take several tokens.
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    read, latest = model.predictor.reader(), model.encode(prompt).tolist()
    for _ in range(settings.max_tokens):
        scores = read(latest)
        scores[unused] = -np.inf
        ids, chances = candidates(scores, settings)
        latest = [int(random.choice(ids, p=chances))]
        if latest[0] == tokenizer.end:
            return
        yield decoder.decode(spelled[latest[0]])
