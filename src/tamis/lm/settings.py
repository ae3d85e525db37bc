"""The `lm` section of params.yaml, apart from the networks' shapes."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tamis.common.settings import (
    Affects,
    BelowOne,
    Bounds,
    Count,
    IsPath,
    NotEmpty,
    Positive,
    Seed,
    UserPath,
    only_if,
    unless,
)
from tamis.corpus.settings import DemoSource, ReadingSettings
from tamis.models.settings import GptDesign
from tamis.training.settings import MuonRecipe

FITTED = unless("lm.tokenizer.file", "lm.gpt.init")
Merges = Annotated[int, Bounds(ge=0, le=50_000)]
Sweep = Annotated[list[Merges], NotEmpty()]


@dataclass(frozen=True)
class FittingSettings:
    sample_characters: Annotated[Count, FITTED]
    character_coverage: Annotated[float, Bounds(ge=0.98, le=1), FITTED]


@dataclass(frozen=True)
class TextTokenizerSettings(FittingSettings):
    kind: Annotated[Literal["bpe", "characters"], FITTED]
    merges: Annotated[Merges, FITTED, only_if("lm.tokenizer.kind", "bpe")]
    file: UserPath

    @property
    def merges_in_use(self) -> int:
        return self.merges if self.kind == "bpe" else 0


@dataclass(frozen=True)
class TextCorpusSettings:
    preset: Annotated[Literal["shakespeare", "files", "wikitext2"], Affects.SPLIT]
    seed: Seed
    held_out_share: Annotated[float, Bounds(gt=0, le=0.25), Affects.SPLIT]


@dataclass(frozen=True)
class TextFiles:
    train: Annotated[list[str] | str | None, IsPath]
    valid: Annotated[list[str] | str | None, IsPath]
    test: Annotated[list[str] | str | None, IsPath]
    encoding: str

    def __post_init__(self) -> None:
        ReadingSettings(self.encoding)


@dataclass(frozen=True)
class HubText:
    name: Annotated[str, IsPath]
    config: str
    revision: str | None


TextSource = DemoSource | TextFiles | HubText
TEXT_SOURCE_KINDS: dict[str, type[TextSource]] = {
    "shakespeare": DemoSource,
    "files": TextFiles,
    "wikitext2": HubText,
}


@dataclass(frozen=True)
class NGramSettings:
    order: Annotated[int, Bounds(ge=1, le=10)]
    smoothing: Literal["kneser_ney", "interpolation", "laplace", "stupid_backoff"]
    add_k: Annotated[Positive, only_if("lm.ngram.smoothing", "laplace")]
    backoff: Annotated[float, Bounds(gt=0, le=1), only_if("lm.ngram.smoothing", "stupid_backoff")]


@dataclass(frozen=True)
class LanguageTraining:
    """The `train` section of a neural language model."""

    passes: Annotated[Positive, Affects.BUDGET]
    max_tokens: Annotated[Count, Affects.BUDGET]
    update_tokens: Count
    token_noise: BelowOne
    checkpoints: Count
    average_last: Count
    patience: Count | None
    muon: MuonRecipe


@dataclass(frozen=True)
class GptSettings(GptDesign):
    preset: str
    stride: Count
    score_stride: Annotated[float, Bounds(gt=0, le=1)]
    init: Annotated[UserPath, Affects.TOKENIZER]
    init_rate: Annotated[Positive, only_if("lm.gpt.init")]
    train: LanguageTraining
