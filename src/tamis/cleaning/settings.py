"""A preset in the `filter` section of params.yaml."""

from dataclasses import dataclass
from typing import Annotated

from tamis.bounds import Bounds, Count, Share


@dataclass(frozen=True)
class Thresholds:
    """One threshold a rule. None turns the rule off."""

    min_words: Count | None
    max_words: Count | None
    max_length_ratio: Annotated[float, Bounds(ge=1)] | None
    min_script_share: Share | None
    max_sources_per_target: Count | None
    max_copies: Count | None
