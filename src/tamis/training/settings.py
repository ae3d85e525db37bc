"""The `train` section of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.bounds import Auto, BelowOne, Bounds, Count, NonNegative, Positive, Precision, Share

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
    mps: Count


@dataclass(frozen=True)
class GuardSettings:
    ratio: Annotated[float, Bounds(gt=1)]
    smoothing: Annotated[float, Bounds(gt=0, le=1)]
    noise: NonNegative
    max_in_a_row: Count


@dataclass(frozen=True)
class ValidationSettings:
    rare_every: Count
    often_below: NonNegative
    patience: Count | None
    sentences: Count
    samples: Annotated[int, Bounds(ge=0)]


@dataclass(frozen=True)
class DiagnosisSettings:
    min_rise: Positive | None
    after_warmups: Positive
    min_updates: Count


@dataclass(frozen=True)
class ParallelSettings:
    processes: Count | Auto
    nodes: Count
    port: Annotated[int, Bounds(ge=1, le=65_535)]


@dataclass(frozen=True)
class LoopSettings:
    """What the loop reads, for any model."""

    precision: Precision
    batch_tokens: BatchTokens
    save_seconds: NonNegative
    clip_norm: Positive
    guard: GuardSettings
    adam: AdamSettings


@dataclass(frozen=True)
class TrainSettings(LoopSettings):
    preset: RecipeName | Auto
    max_tokens: Count | Auto
    max_auto_passes: Positive
    update_tokens: Count | Auto
    max_auto_update_tokens: Count
    halt_at: Count | None
    extend: tuple[Count, ...] | Count | None
    init: str | None
    init_rate: Positive
    compile: bool | Auto
    auto_compile_tokens: Count
    label_smoothing: BelowOne
    checkpoints: Count
    average_last: Count
    validation: ValidationSettings
    diagnosis: DiagnosisSettings
    parallel: ParallelSettings
    classic: ClassicRecipe
    muon: MuonRecipe

    @property
    def extensions(self) -> list[int]:
        return [self.extend] if isinstance(self.extend, int) else list(self.extend or ())


@dataclass(frozen=True)
class LanguageTraining:
    """The `train` section of a neural language model."""

    passes: Positive
    max_tokens: Count
    update_tokens: Count
    token_noise: BelowOne
    checkpoints: Count
    average_last: Count
    patience: Count | None
    muon: MuonRecipe


@dataclass(frozen=True)
class GptTraining:
    stride: Count
    score_stride: Annotated[float, Bounds(gt=0, le=1)]
    init: str | None
    init_rate: Positive
    train: LanguageTraining
