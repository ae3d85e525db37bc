"""This module defines the `tokenizer` section of params.yaml."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.common.settings import Auto, Bounds, Count, Positive, UserPath, only_if, unless

# A vocabulary must hold the 256 bytes and a small alphabet, and its ids must fit 16 bits.
VocabSize = Annotated[int, Bounds(ge=300, le=65_536)]
# These type annotations say that a setting has an effect only if a new tokenizer is fitted, or only
# if `vocab_size` is `auto`.
FITTED = unless("tokenizer.file", "train.init")
AUTO_SIZE = only_if("tokenizer.vocab_size", "auto")
# A corpus has about this many bytes of source and target text for each target token.
BYTES_PER_TARGET_TOKEN = 10


@dataclass(frozen=True)
class TokenizerSettings:
    """These settings name an existing tokenizer's file, or say how to fit a new tokenizer."""

    file: UserPath
    vocab_size: Annotated[VocabSize | Auto, FITTED]
    max_auto_size: Annotated[VocabSize, FITTED, AUTO_SIZE]
    auto_growth: Annotated[Positive, FITTED, AUTO_SIZE]
    auto_per_width: Annotated[tuple[Count, Count], FITTED, AUTO_SIZE]
    fit_on: Annotated[Literal["raw", "clean"], FITTED]
    sample_pairs: Annotated[Count, FITTED]
    character_coverage: Annotated[float, Bounds(ge=0.98, le=1), FITTED]

    def most_merges(self, width: int, budget: int) -> float:
        """Return the most merges that `auto` allows a model of this width and token budget.

        This is the number of merges that suits as much text as the budget covers. It is clamped to
        the range `auto_per_width` times the model's width.
        """
        low = min(self.auto_per_width) * width
        high = max(self.auto_per_width) * width
        for_budget = self.merges_for(budget * BYTES_PER_TARGET_TOKEN)
        return min(high, max(low, for_budget))

    def merges_for(self, text_bytes: float) -> float:
        """Return the number of BPE merges that suits a text of this many bytes.

        The number grows with the square root of the text's size, as the number of distinct words
        does (Heaps' law).
        """
        return self.auto_growth * math.sqrt(text_bytes)
