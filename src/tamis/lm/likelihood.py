"""How probable a language model finds a text. Every token counts once, and nothing else does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from tamis.evaluation.metric import scores_of
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE, PERPLEXITY
from tamis.lm.tokenizer import TextTokenizer
from tamis.models.ngram import Floats
from tamis.tokens.arrays import Indices

# Comparisons resample stretches of this size, since neighbouring tokens are not independent.
BLOCK_BYTES = 1000


@dataclass(frozen=True)
class TextScores:
    scores: Floats  # the natural logarithm of each token's probability
    sizes: Indices  # each token's bytes

    @classmethod
    def of(cls, scores: Floats, documents: Sequence[Indices], tokenizer: TextTokenizer) -> Self:
        sizes = np.array(list(map(len, tokenizer.token_bytes)))
        return cls(scores, sizes[np.concatenate(documents)])

    @classmethod
    def read(cls, content: bytes) -> Self:
        arrays = safetensors.numpy.load(content)
        return cls(arrays["scores"], arrays["sizes"].astype(np.int64))

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        arrays: dict[str, np.ndarray] = {"scores": self.scores, "sizes": self.sizes.astype("u2")}
        path.write_bytes(safetensors.numpy.save(arrays))

    def figures(self) -> dict[str, float]:
        nats = -float(self.scores.sum())
        sizes = {PERPLEXITY: len(self.scores), BITS_PER_BYTE: int(self.sizes.sum())}
        counts = {metric: np.array([[nats / math.log(2), size]]) for metric, size in sizes.items()}
        return {"cross_entropy": round(nats / len(self.scores), 4), **scores_of(counts)}

    def blocks(self) -> Floats:
        """[blocks, 2]: bits and bytes. The blocks are the same under every tokenizer."""
        ends = np.r_[0, np.cumsum(self.sizes)]
        edges = np.r_[np.arange(0, ends[-1], BLOCK_BYTES), ends[-1]]
        bits = np.interp(edges, ends, np.r_[0, np.cumsum(-self.scores / math.log(2))])
        return np.column_stack([np.diff(bits), np.diff(edges)])
