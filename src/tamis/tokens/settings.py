"""The `tokenizer` section of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.bounds import Auto, Bounds, Count, Positive

# At least the 256 bytes and a small alphabet; at most what a 16-bit id can name.
VocabSize = Annotated[int, Bounds(ge=300, le=65_536)]


@dataclass(frozen=True)
class TokenizerSettings:
    file: str | None
    vocab_size: VocabSize | Auto
    max_auto_size: VocabSize
    auto_growth: Positive
    fit_on: Literal["raw", "clean"]
    sample_pairs: Count
    character_coverage: Annotated[float, Bounds(ge=0.98, le=1)]
