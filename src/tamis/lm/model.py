"""Join a predictor and a tokenizer into a language model, and generate text with it."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tamis.decoding.sampling import candidates
from tamis.decoding.settings import SamplingSettings
from tamis.lm.predictors import Predictor
from tamis.lm.tokenizer import TextTokenizer
from tamis.tokens.arrays import Indices

# This is the version of a language model's folder that this release writes.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class LanguageModel:
    """A language model is a predictor of token ids, with the tokenizer that gives it those ids."""

    predictor: Predictor
    tokenizer: TextTokenizer
    lowercase: bool  # whether it was trained on lower-case text

    def as_read(self, text: str) -> str:
        """Return a text as the model reads it: in lower case, if it was trained that way."""
        return text.lower() if self.lowercase else text

    def encode(self, text: str) -> Indices:
        """Return the token ids of a text as the model reads it."""
        return self.tokenizer.encode(self.as_read(text))


def generate(
    model: LanguageModel, prompt: str, settings: SamplingSettings, seed: int | None
) -> Iterator[str]:
    """Sample a continuation of the prompt, and yield its text token by token.

    It stops at the token that ends a document, or after `settings.max_tokens`.
    """
    random = np.random.default_rng(seed)
    end = model.tokenizer.end
    token_bytes = model.tokenizer.token_bytes
    textless = [token for token, text in enumerate(token_bytes) if not text and token != end]
    # A character may take several tokens.
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    read = model.predictor.reader()
    unread = model.encode(prompt).tolist()
    for _ in range(settings.max_tokens):
        scores = read(unread)
        scores[textless] = -np.inf
        ids, chances = candidates(scores, settings)
        token = int(random.choice(ids, p=chances))
        if token == end:
            return
        yield decoder.decode(token_bytes[token])
        unread = [token]
