"""These are the `audit`, `repair`, `noise`, `score` and `filter` sections of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.common.settings import Bounds, Count, IsPath, Only, Share, UserPath, only_if
from tamis.corpus.settings import Entries

NoiseKind = Literal["misaligned", "wrong_language", "untranslated", "misordered", "cut_short"]
# This type annotation says that a param has an effect only when an n-gram model is fitted.
WITH_WORD_MODELS = Only(lambda params: params.get("score.fluency") or params.get("score.in_domain"))


@dataclass(frozen=True)
class AuditSettings:
    """These settings say what happens when the audit finds a fault, such as shifted lines."""

    action: Literal["stop", "drop", "keep"]
    max_shifted_share: Share


@dataclass(frozen=True)
class RepairSettings:
    """These settings switch each repair on or off."""

    entities: bool
    mojibake: bool
    soft_hyphens: bool


@dataclass(frozen=True)
class NoiseSettings:
    """These settings say what share of the training pairs is corrupted on purpose, and how."""

    rate: Share
    kinds: Annotated[list[NoiseKind], only_if("noise.rate")]

    def __post_init__(self) -> None:
        if not self.kinds:
            raise ValueError("kinds is empty. For no noise, set rate to 0")


@dataclass(frozen=True)
class ScoreSettings:
    """These settings say how the measures for meaning, fluency and domain are learned."""

    meaning: Literal["lexicon", "encoder"]
    encoder: Annotated[str, IsPath, only_if("score.meaning", "encoder")]
    encoder_pairs: Annotated[Literal["all", "unsure"], only_if("score.meaning", "encoder")]
    trusted: Annotated[Entries, IsPath]
    min_pairs: Annotated[int, Bounds(ge=50)]
    sample_pairs: Count
    max_links: Count
    fluency: bool
    ngram_order: Annotated[int, Bounds(ge=2, le=10), WITH_WORD_MODELS]
    in_domain: UserPath
    in_domain_side: Annotated[Literal["src", "tgt"], only_if("score.in_domain")]


@dataclass(frozen=True)
class Selection:
    """These are the settings of `filter` that apply whichever preset is used.

    They name the file of the user's overrides, and select among the pairs that the preset's rules
    keep.
    """

    overrides: UserPath
    min_own_score: float | None
    best_own_share: Share | None
    nearest_share: Share | None
    random_share: Share | None

    @property
    def uses_user_score(self) -> bool:
        """Say whether pairs are selected by the score column of the user's own files."""
        return self.min_own_score is not None or self.best_own_share is not None
