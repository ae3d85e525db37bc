"""Measure how probable a language model finds a text.

Every token of the text counts once. The markers around its documents do not count.
"""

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

# The bootstrap resamples blocks of this size, since neighbouring tokens are not independent.
BLOCK_BYTES = 1000


@dataclass(frozen=True)
class TextScores:
    """These are a model's log-probabilities of a text's tokens, with the size of each token."""

    scores: Floats  # the natural logarithm of each token's probability
    sizes: Indices  # each token's length in bytes

    @classmethod
    def of(cls, scores: Floats, documents: Sequence[Indices], tokenizer: TextTokenizer) -> Self:
        """Pair the scores of these documents' tokens with the tokens' sizes."""
        sizes_by_id = np.array([len(spelled) for spelled in tokenizer.token_bytes])
        return cls(scores, sizes_by_id[np.concatenate(documents)])

    @classmethod
    def read(cls, content: bytes) -> Self:
        """Read the content of a file that `write` has made."""
        arrays = safetensors.numpy.load(content)
        return cls(arrays["scores"], arrays["sizes"].astype(np.int64))

    def write(self, path: Path) -> None:
        """Write the scores and the sizes to a safetensors file."""
        path.parent.mkdir(parents=True, exist_ok=True)
        arrays: dict[str, np.ndarray] = {"scores": self.scores, "sizes": self.sizes.astype("u2")}
        path.write_bytes(safetensors.numpy.save(arrays))

    def figures(self) -> dict[str, float]:
        """Return the cross-entropy in nats per token, the perplexity, and the bits per byte."""
        nats = -float(self.scores.sum())
        bits = nats / math.log(2)
        counts = {
            PERPLEXITY: np.array([[bits, len(self.scores)]]),
            BITS_PER_BYTE: np.array([[bits, int(self.sizes.sum())]]),
        }
        return {"cross_entropy": round(nats / len(self.scores), 4), **scores_of(counts)}

    def blocks(self) -> Floats:
        """Return the bits and the bytes of each block of the text, as [blocks, 2].

        Blocks are cut by bytes, so they are the same under every tokenizer. A token that lies
        across an edge shares its bits between the two blocks.
        """
        running_bytes = np.r_[0, np.cumsum(self.sizes)]
        running_bits = np.r_[0, np.cumsum(-self.scores / math.log(2))]
        total_bytes = running_bytes[-1]
        edges = np.r_[np.arange(0, total_bytes, BLOCK_BYTES), total_bytes]
        bits_at_edges = np.interp(edges, running_bytes, running_bits)
        return np.column_stack([np.diff(bits_at_edges), np.diff(edges)])
