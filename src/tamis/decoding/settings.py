"""This module defines the `decode` and `lm.generate` sections of params.yaml."""

from dataclasses import asdict, dataclass
from typing import Annotated

from tamis.common.settings import Auto, Bounds, Count, NonNegative, Positive, Precision

MAX_BEAM = 100
Beam = Annotated[int, Bounds(ge=1, le=MAX_BEAM)]
# With this length penalty, a hypothesis scores the mean log-probability of its pieces.
USUAL_PENALTY = 1.0


@dataclass(frozen=True)
class BeamSettings:
    """These settings say how wide a beam search is, and how it ranks its hypotheses."""

    beam: Beam
    length_penalty: NonNegative  # Scores are divided by the length to this power.
    max_gap: Positive | None = None  # A beam this many nats behind the best one is dropped.


@dataclass(frozen=True)
class SearchSettings(BeamSettings):
    """These settings define a search. A final model stores the values that it was scored with.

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


@dataclass(frozen=True)
class DecodeSettings:
    """This is the `decode` section: a search, of which two values may be left to each model."""

    beam: Beam
    length_penalty: NonNegative | Auto
    max_gap: Positive | None
    precision: Precision
    sample_top_k: Count
    uncopied_cost: NonNegative
    piece_reward: NonNegative

    def settled(
        self, length_penalty: float = USUAL_PENALTY, precision: Precision = "float32"
    ) -> SearchSettings:
        """Return the search, with these values in place of any that is `auto`."""
        search = asdict(self)
        for name, value in (("length_penalty", length_penalty), ("precision", precision)):
            if search[name] == "auto":
                search[name] = value
        return SearchSettings(**search)


# Checkpoints are compared by greedy search, so that a change to `decode` needs no retraining.
GREEDY = SearchSettings(beam=1, length_penalty=0.0)


@dataclass(frozen=True)
class SamplingSettings:
    """These settings say how a language model draws each token, and how many it draws."""

    temperature: NonNegative  # 0 is greedy
    top_k: Count | None
    top_p: Annotated[float, Bounds(gt=0, le=1)]
    max_tokens: Count
