"""The `decode` and `lm.generate` sections of params.yaml."""

from dataclasses import dataclass
from typing import Annotated

from tamis.common.settings import Bounds, Count, NonNegative, Positive, Precision

MAX_BEAM = 100


@dataclass(frozen=True)
class SearchSettings:
    beam: Annotated[int, Bounds(ge=1, le=MAX_BEAM)]
    length_penalty: NonNegative
    max_gap: Positive | None = None
    precision: Precision = "float32"


GREEDY = SearchSettings(beam=1, length_penalty=0.0)


@dataclass(frozen=True)
class SamplingSettings:
    temperature: NonNegative  # 0 is greedy
    top_k: Count | None
    top_p: Annotated[float, Bounds(gt=0, le=1)]
    max_tokens: Count
