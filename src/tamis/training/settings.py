"""The `train` section of params.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from tamis.common.settings import (
    Affects,
    Auto,
    BelowOne,
    Bounds,
    Count,
    NonNegative,
    Only,
    Positive,
    Precision,
    Share,
    UserPath,
    only_if,
    unless,
)

RecipeName = Literal["muon", "classic"]
AUTO_BUDGET = only_if("train.max_tokens", "auto")


def with_recipe(name: RecipeName) -> Only:
    def is_in_use(params: Mapping[str, Any]) -> bool:
        by_model = params.get(f"train.by_model.{params.get('model.preset')}.recipe")
        chosen = params.get("train.preset")
        return name == (by_model if chosen == "auto" else chosen)

    return Only(is_in_use)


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
    """What `auto` means for one model preset, and the other settings that go by its size."""

    recipe: Annotated[RecipeName, only_if("train.preset", "auto")]
    passes: Annotated[Positive, Affects.BUDGET, AUTO_BUDGET]
    min_tokens: Annotated[Count, Affects.BUDGET, AUTO_BUDGET]
    max_tokens: Annotated[Count, Affects.BUDGET, AUTO_BUDGET]
    classic_warmup: Annotated[Count, with_recipe("classic")]
    classic_rate: Annotated[Positive, with_recipe("classic")]
    softmax_sample: Count | None = None
    consistency: NonNegative = 0.0
    weight_decay: Annotated[NonNegative, with_recipe("muon")] = 0.0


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
    sentences: Annotated[Count, Affects.SPEED]
    samples: Annotated[int, Bounds(ge=0), Affects.SPEED]


@dataclass(frozen=True)
class DiagnosisSettings:
    min_rise: Annotated[Positive | None, Affects.SPEED]
    after_warmups: Positive
    min_updates: Count


@dataclass(frozen=True)
class ParallelSettings:
    processes: Annotated[Count | Auto, Affects.ROUNDING]
    nodes: Annotated[Count, Affects.ROUNDING]
    port: Annotated[int, Bounds(ge=1, le=65_535), Affects.SPEED]


@dataclass(frozen=True)
class LoopSettings:
    """What the loop reads, for any model."""

    precision: Precision
    batch_tokens: Annotated[BatchTokens, Affects.ROUNDING]
    save_seconds: Annotated[NonNegative, Affects.SPEED]
    clip_norm: Positive
    guard: GuardSettings
    adam: AdamSettings


@dataclass(frozen=True)
class TrainSettings(LoopSettings):
    preset: RecipeName | Auto
    max_tokens: Annotated[Count | Auto, Affects.BUDGET]
    max_auto_passes: Annotated[Positive, Affects.BUDGET, AUTO_BUDGET]
    update_tokens: Count | Auto
    max_auto_update_tokens: Annotated[Count, only_if("train.update_tokens", "auto")]
    halt_at: Count | None
    extend: tuple[Count, ...] | Count | None
    init: Annotated[UserPath, Affects.TOKENIZER]
    init_rate: Annotated[Positive, only_if("train.init")]
    imported_rate: Annotated[Positive, only_if("train.init")]
    compile: Annotated[bool | Auto, Affects.ROUNDING]
    auto_compile_tokens: Annotated[Count, Affects.ROUNDING, only_if("train.compile", "auto")]
    lexicon_init: Annotated[BelowOne, unless("train.init")]
    label_smoothing: BelowOne
    checkpoints: Count
    average_last: Count
    validation: ValidationSettings
    diagnosis: DiagnosisSettings
    parallel: ParallelSettings
    classic: Annotated[ClassicRecipe, with_recipe("classic")]
    muon: Annotated[MuonRecipe, with_recipe("muon")]

    @property
    def extensions(self) -> list[int]:
        return [self.extend] if isinstance(self.extend, int) else list(self.extend or ())
