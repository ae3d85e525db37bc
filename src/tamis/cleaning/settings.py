"""The `audit`, `noise`, `score` and `filter` sections of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.bounds import Bounds, Count, Share

NoiseKind = Literal["misaligned", "wrong_language", "untranslated", "misordered", "cut_short"]


@dataclass(frozen=True)
class AuditSettings:
    action: Literal["stop", "drop", "keep"]
    max_shifted_share: Share


@dataclass(frozen=True)
class NoiseSettings:
    rate: Share
    kinds: list[NoiseKind]

    def __post_init__(self) -> None:
        if not self.kinds:
            raise ValueError("kinds is empty. For no noise, set rate to 0")


@dataclass(frozen=True)
class ScoreSettings:
    meaning: Literal["lexicon", "encoder"]
    encoder: str
    min_pairs: Annotated[int, Bounds(ge=50)]
    sample_pairs: Count
    max_links: Count
    fluency: bool
    ngram_order: Annotated[int, Bounds(ge=2, le=10)]
    in_domain: str | None
    in_domain_side: Literal["src", "tgt"]


@dataclass(frozen=True)
class Thresholds:
    """One threshold a rule. A rule that is null, or left out, is off."""

    min_words: Count | None = None
    max_words: Count | None = None
    max_length_ratio: Annotated[float, Bounds(ge=1)] | None = None
    min_script_share: Share | None = None
    max_other_language: Share | None = None
    max_copied_share: Share | None = None
    max_number_mismatch: Share | None = None
    max_placeholder_mismatch: Annotated[int, Bounds(ge=0)] | None = None
    max_mojibake: Annotated[int, Bounds(ge=0)] | None = None
    max_markup_share: Share | None = None
    min_meaning: Share | None = None
    min_fluency: Share | None = None
    max_sources_per_target: Count | None = None
    max_copies: Count | None = None
    max_near_copies: Count | None = None
    drop_injected: bool = False


@dataclass(frozen=True)
class Selection:
    """Applied under any preset, to the pairs that it keeps."""

    min_own_score: float | None
    best_own_share: Share | None
    nearest_share: Share | None
    random_share: Share | None

    @property
    def uses_own_score(self) -> bool:
        return self.min_own_score is not None or self.best_own_share is not None
