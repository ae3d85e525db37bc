"""The `decode` and `lm.generate` sections of params.yaml."""

from dataclasses import dataclass
from typing import Annotated

from tamis.common.settings import Bounds, Count, NonNegative, Positive, Precision

MAX_BEAM = 100


@dataclass(frozen=True)
class BeamSettings:
    """These settings say how wide a beam search is, and how it ranks its hypotheses."""

    beam: Annotated[int, Bounds(ge=1, le=MAX_BEAM)]
    length_penalty: NonNegative
    max_gap: Positive | None = None


@dataclass(frozen=True)
class SearchSettings(BeamSettings):
    """This is the `decode` section, which is stored with the model that was scored with it.

    The defaults are not those of a run, which come from params.yaml. They are the values that a
    model of format 3 or older was scored with, since such a model does not store them.
    """

    precision: Precision = "float32"
    sample_top_k: Count = 10
    uncopied_cost: NonNegative = 5.0
    piece_reward: NonNegative = 1.0
    distance_cost: NonNegative = 4.0


# Checkpoints are compared with this search, so a change to `decode` trains nothing again.
GREEDY = SearchSettings(beam=1, length_penalty=0.0)


@dataclass(frozen=True)
class SamplingSettings:
    temperature: NonNegative  # 0 is greedy
    top_k: Count | None
    top_p: Annotated[float, Bounds(gt=0, le=1)]
    max_tokens: Count
