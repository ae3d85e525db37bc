"""These classes hold the `train` section of params.yaml."""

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
# A setting with this type annotation has an effect only if `train.max_tokens` is `auto`.
AUTO_BUDGET = only_if("train.max_tokens", "auto")


def with_recipe(name: RecipeName) -> Only:
    """Return the type annotation for a setting that has an effect only with this recipe."""

    def is_in_use(params: Mapping[str, Any]) -> bool:
        by_model = params.get(f"train.by_model.{params.get('model.preset')}.recipe")
        chosen = params.get("train.preset")
        return name == (by_model if chosen == "auto" else chosen)

    return Only(is_in_use)


@dataclass(frozen=True)
class AdamSettings:
    """These are Adam's hyperparameters, which both recipes share."""

    beta1: BelowOne
    beta2: BelowOne
    epsilon: Positive


@dataclass(frozen=True)
class ClassicRecipe:
    """These settings are for the classic recipe: Adam with the Noam schedule."""

    min_rate: NonNegative
    max_warmup_share: Share


@dataclass(frozen=True)
class MuonRecipe:
    """These settings are for the recipe with Muon on the layers' matrices and Adam on the rest."""

    rate: Positive
    adam_rate: Positive
    momentum: BelowOne
    weight_decay: NonNegative
    newton_schulz_steps: Count
    warmup_share: Share
    decay_share: Share


@dataclass(frozen=True)
class EmbeddingSettings:
    """These are AdamW's hyperparameters for a translator's embeddings, in the recipe with Muon."""

    beta1: BelowOne
    beta2: BelowOne
    weight_decay: Annotated[NonNegative, unless("train.init")]


@dataclass(frozen=True)
class TranslatorMuonRecipe(MuonRecipe):
    """This is the section `train.muon`."""

    embeddings: EmbeddingSettings


@dataclass(frozen=True)
class ModelTraining:
    """These are the training settings of one model preset, from `train.by_model`."""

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
class MadeUpNames:
    """These are the shares of the training pairs whose names are swapped, or that get one added."""

    swapped: Share
    added: Share


@dataclass(frozen=True)
class BatchTokens:
    """These are the most tokens that a batch has on each kind of device."""

    cpu: Count
    cuda: Count
    mps: Count


@dataclass(frozen=True)
class GuardSettings:
    """These settings say how high a batch's loss may jump before its update is dropped."""

    ratio: Annotated[float, Bounds(gt=1)]
    smoothing: Annotated[float, Bounds(gt=0, le=1)]
    noise: NonNegative
    max_in_a_row: Count


@dataclass(frozen=True)
class ValidationSettings:
    """These settings say how often a run validates, on how much text, and when it stops early."""

    rare_every: Count
    often_below: NonNegative
    patience: Count | None
    sentences: Annotated[Count, Affects.SPEED]
    samples: Annotated[int, Bounds(ge=0), Affects.SPEED]


@dataclass(frozen=True)
class DiagnosisSettings:
    """These settings say when a translator is stopped for ignoring its source."""

    min_rise: Annotated[Positive | None, Affects.SPEED]
    after_warmups: Positive
    min_updates: Count


@dataclass(frozen=True)
class ParallelSettings:
    """These settings say how many processes and nodes train together, and where they meet."""

    processes: Annotated[Count | Auto, Affects.ROUNDING]
    nodes: Annotated[Count, Affects.ROUNDING]
    port: Annotated[int, Bounds(ge=1, le=65_535), Affects.SPEED]


@dataclass(frozen=True)
class LoopSettings:
    """These are the settings that the training loop reads, whatever the model."""

    precision: Precision
    batch_tokens: Annotated[BatchTokens, Affects.ROUNDING]
    save_seconds: Annotated[NonNegative, Affects.SPEED]
    clip_norm: Positive
    guard: GuardSettings
    adam: AdamSettings


@dataclass(frozen=True)
class TrainSettings(LoopSettings):
    """These settings are the whole `train` section, which a translator is trained with."""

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
    embedding_init: Annotated[Positive, unless("train.init")]
    copy_init: Annotated[NonNegative, unless("train.init")]
    made_up_names: MadeUpNames
    label_smoothing: BelowOne
    checkpoints: Count
    average_last: Count
    validation: ValidationSettings
    diagnosis: DiagnosisSettings
    parallel: ParallelSettings
    classic: Annotated[ClassicRecipe, with_recipe("classic")]
    muon: Annotated[TranslatorMuonRecipe, with_recipe("muon")]

    @property
    def extensions(self) -> list[int]:
        """Return the tokens of each extension of the budget, however `extend` was written."""
        if isinstance(self.extend, int):
            return [self.extend]
        return list(self.extend or ())
