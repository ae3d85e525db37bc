"""Write text with any language model, a token at a time."""

import codecs
from collections.abc import Iterator

import numpy as np

from tamis.decoding.settings import SamplingSettings
from tamis.language.model import LanguageModel
from tamis.models.ngram import Floats
from tamis.tokens.arrays import Indices


def candidates(scores: Floats, settings: SamplingSettings) -> tuple[Indices, Floats]:
    """The tokens that may be drawn, and their chances. The temperature is applied first."""
    if not settings.temperature:
        return np.array([scores.argmax()]), np.ones(1)
    ids = np.arange(len(scores))
    if settings.top_k and settings.top_k < len(scores):
        ids = np.argpartition(-scores, settings.top_k - 1)[: settings.top_k]
    chances = np.exp((scores[ids] - scores.max()) / settings.temperature)
    if settings.top_p < 1:
        order = np.argsort(-chances)
        enough = np.searchsorted(np.cumsum(chances[order]), settings.top_p * chances.sum()) + 1
        ids, chances = ids[order[:enough]], chances[order[:enough]]
    return ids, chances / chances.sum()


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
