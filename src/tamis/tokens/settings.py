"""The `tokenizer` and `lm.tokenizer` sections of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.bounds import Auto, Bounds, Count, NotEmpty, Positive

# At least the 256 bytes and a small alphabet; at most what a 16-bit id can name.
VocabSize = Annotated[int, Bounds(ge=300, le=65_536)]
Merges = Annotated[int, Bounds(ge=0, le=50_000)]
Sweep = Annotated[list[Merges], NotEmpty()]


@dataclass(frozen=True)
class TokenizerSettings:
    file: str | None
    vocab_size: VocabSize | Auto
    max_auto_size: VocabSize
    auto_growth: Positive
    fit_on: Literal["raw", "clean"]
    sample_pairs: Count
    character_coverage: Annotated[float, Bounds(ge=0.98, le=1)]


@dataclass(frozen=True)
class FittingSettings:
    sample_characters: Count
    character_coverage: Annotated[float, Bounds(ge=0.98, le=1)]


@dataclass(frozen=True)
class TextTokenizerSettings(FittingSettings):
    kind: Literal["bpe", "characters"]
    merges: Merges
    file: str | None

    @property
    def merges_in_use(self) -> int:
        return self.merges if self.kind == "bpe" else 0
