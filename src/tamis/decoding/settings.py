"""This module defines the `decode` and `lm.generate` sections of params.yaml."""

from dataclasses import dataclass
from typing import Annotated

from tamis.common.settings import Bounds, Count, NonNegative, Positive, Precision

MAX_BEAM = 100


@dataclass(frozen=True)
class BeamSettings:
    """These settings say how wide a beam search is, and how it ranks its hypotheses."""

    beam: Annotated[int, Bounds(ge=1, le=MAX_BEAM)]
    length_penalty: NonNegative  # Scores are divided by the length to this power.
    max_gap: Positive | None = None  # A beam this many nats behind the best one is dropped.


@dataclass(frozen=True)
class SearchSettings(BeamSettings):
    """This is the `decode` section. A final model stores the values that it was scored with.

    A run takes its values from params.yaml, not from the defaults here. The defaults are for models
    of format version 3 or older, which were scored with these values but do not store them.
    """

    precision: Precision = "float32"
    # A sampled translation draws each piece from this many of the most probable.
    sample_top_k: Count = 10
    # A hypothesis loses this many nats if it ends before it has copied every stand-in, which is a
    # reserved token for a placeholder or a tag of the source.
    uncopied_cost: NonNegative = 5.0
    # A second try, which must write a term or a lost span, gains this many nats for each piece that
    # it shares with the first try.
    piece_reward: NonNegative = 1.0


# Checkpoints are compared by greedy search, so that a change to `decode` needs no retraining.
GREEDY = SearchSettings(beam=1, length_penalty=0.0)


@dataclass(frozen=True)
class SamplingSettings:
    """These settings say how a language model draws each token, and how many it draws."""

    temperature: NonNegative  # 0 is greedy
    top_k: Count | None
    top_p: Annotated[float, Bounds(gt=0, le=1)]
    max_tokens: Count
