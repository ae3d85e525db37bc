"""The `tokenizer` section of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.common.settings import Auto, Bounds, Count, Positive, UserPath, only_if, unless

# At least the 256 bytes and a small alphabet; at most what a 16-bit id can name.
VocabSize = Annotated[int, Bounds(ge=300, le=65_536)]
FITTED = unless("tokenizer.file", "train.init")
AUTO_SIZE = only_if("tokenizer.vocab_size", "auto")


@dataclass(frozen=True)
class TokenizerSettings:
    file: UserPath
    vocab_size: Annotated[VocabSize | Auto, FITTED]
    max_auto_size: Annotated[VocabSize, FITTED, AUTO_SIZE]
    auto_growth: Annotated[Positive, FITTED, AUTO_SIZE]
    fit_on: Annotated[Literal["raw", "clean"], FITTED]
    sample_pairs: Annotated[Count, FITTED]
    character_coverage: Annotated[float, Bounds(ge=0.98, le=1), FITTED]
