"""The `decode` section of params.yaml."""

from dataclasses import dataclass
from typing import Annotated

from tamis.bounds import Bounds, NonNegative

MAX_BEAM = 100


@dataclass(frozen=True)
class SearchSettings:
    beam: Annotated[int, Bounds(ge=1, le=MAX_BEAM)]
    length_penalty: NonNegative


GREEDY = SearchSettings(beam=1, length_penalty=0.0)
