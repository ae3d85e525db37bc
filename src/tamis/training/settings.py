"""The `train` section of params.yaml."""

from dataclasses import dataclass
from typing import Literal

from tamis.bounds import Auto, BelowOne, Count, NonNegative, Positive, Share

RecipeName = Literal["muon", "classic"]


@dataclass(frozen=True)
class AdamSettings:
    beta1: BelowOne
    beta2: BelowOne
    epsilon: Positive


@dataclass(frozen=True)
class ClassicRecipe:
    min_rate: NonNegative
    max_warmup_share: Share


@dataclass(frozen=True)
class MuonRecipe:
    rate: Positive
    adam_rate: Positive
    momentum: BelowOne
    weight_decay: NonNegative
    newton_schulz_steps: Count
    warmup_share: Share
    decay_share: Share


@dataclass(frozen=True)
class ModelTraining:
    """What `auto` means for one model preset, and its part of the classic schedule."""

    recipe: RecipeName
    passes: Positive
    min_tokens: Count
    max_tokens: Count
    classic_warmup: Count
    classic_rate: Positive


@dataclass(frozen=True)
class BatchTokens:
    cpu: Count
    cuda: Count


@dataclass(frozen=True)
class TrainSettings:
    preset: RecipeName | Auto
    max_tokens: Count | Auto
    max_auto_passes: Positive
    update_tokens: Count | Auto
    max_auto_update_tokens: Count
    batch_tokens: BatchTokens
    label_smoothing: BelowOne
    clip_norm: Positive
    checkpoints: Count
    average_last: Count
    adam: AdamSettings
    classic: ClassicRecipe
    muon: MuonRecipe
