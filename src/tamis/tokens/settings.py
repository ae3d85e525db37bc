"""The `tokenizer` section of params.yaml."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.common.settings import Auto, Bounds, Count, Positive, UserPath, only_if, unless

# At least the 256 bytes and a small alphabet; at most what a 16-bit id can name.
VocabSize = Annotated[int, Bounds(ge=300, le=65_536)]
FITTED = unless("tokenizer.file", "train.init")
AUTO_SIZE = only_if("tokenizer.vocab_size", "auto")
# With its share of the source.
BYTES_A_TARGET_TOKEN = 10


@dataclass(frozen=True)
class TokenizerSettings:
    file: UserPath
    vocab_size: Annotated[VocabSize | Auto, FITTED]
    max_auto_size: Annotated[VocabSize, FITTED, AUTO_SIZE]
    auto_growth: Annotated[Positive, FITTED, AUTO_SIZE]
    auto_per_width: Annotated[tuple[Count, Count], FITTED, AUTO_SIZE]
    fit_on: Annotated[Literal["raw", "clean"], FITTED]
    sample_pairs: Annotated[Count, FITTED]
    character_coverage: Annotated[float, Bounds(ge=0.98, le=1), FITTED]

    def most_merges(self, width: int, budget: int) -> float:
        """That `auto` gives a model of this width, which is trained on so many target tokens."""
        low, high = (factor * width for factor in sorted(self.auto_per_width))
        return min(high, max(low, self.merges_for(budget * BYTES_A_TARGET_TOKEN)))

    def merges_for(self, text_bytes: float) -> float:
        """They grow with the root of the text's size, as its vocabulary does (Heaps' law)."""
        return self.auto_growth * math.sqrt(text_bytes)
