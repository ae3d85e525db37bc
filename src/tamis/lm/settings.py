"""These classes hold the `lm` section of params.yaml, apart from the networks' shapes."""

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

# A setting with this type annotation has no effect when a ready tokenizer is used.
FITTED = unless("lm.tokenizer.file", "lm.gpt.init")
Merges = Annotated[int, Bounds(ge=0, le=50_000)]
# These are the numbers of merges that the stage `vocabulary` compares.
Sweep = Annotated[list[Merges], NotEmpty()]


@dataclass(frozen=True)
class FittingSettings:
    """These settings say how a tokenizer of any size is fitted."""

    sample_characters: Annotated[Count, FITTED]
    character_coverage: Annotated[float, Bounds(ge=0.98, le=1), FITTED]


@dataclass(frozen=True)
class TextTokenizerSettings(FittingSettings):
    """These settings choose the tokenizer that all the language models share."""

    kind: Annotated[Literal["bpe", "characters"], FITTED]
    merges: Annotated[Merges, FITTED, only_if("lm.tokenizer.kind", "bpe")]
    file: UserPath

    @property
    def merges_in_use(self) -> int:
        """Return the number of merges to fit, which is 0 for a tokenizer of characters."""
        return self.merges if self.kind == "bpe" else 0


@dataclass(frozen=True)
class TextCorpusSettings:
    """These settings choose the text, and how the valid and test sets are held out of it."""

    preset: Annotated[Literal["shakespeare", "files", "wikitext2"], Affects.SPLIT]
    seed: Seed
    held_out_share: Annotated[float, Bounds(gt=0, le=0.25), Affects.SPLIT]


@dataclass(frozen=True)
class TextFiles:
    """This source of text is the user's own files. Each split names files or folders."""

    train: Annotated[list[str] | str | None, IsPath]
    valid: Annotated[list[str] | str | None, IsPath]
    test: Annotated[list[str] | str | None, IsPath]
    encoding: str

    def __post_init__(self) -> None:
        ReadingSettings(self.encoding)  # This refuses an unknown encoding.


@dataclass(frozen=True)
class HubText:
    """This source of text is a Hugging Face data set with a column `text`."""

    name: Annotated[str, IsPath]
    config: str
    revision: str | None


TextSource = DemoSource | TextFiles | HubText
# This gives the class of settings for each value of `lm.corpus.preset`.
TEXT_SOURCE_KINDS: dict[str, type[TextSource]] = {
    "shakespeare": DemoSource,
    "files": TextFiles,
    "wikitext2": HubText,
}


@dataclass(frozen=True)
class NGramSettings:
    """These settings give the order and the smoothing of the counted n-gram model."""

    order: Annotated[int, Bounds(ge=1, le=10)]
    smoothing: Literal["kneser_ney", "interpolation", "laplace", "stupid_backoff"]
    add_k: Annotated[Positive, only_if("lm.ngram.smoothing", "laplace")]
    backoff: Annotated[float, Bounds(gt=0, le=1), only_if("lm.ngram.smoothing", "stupid_backoff")]


@dataclass(frozen=True)
class LanguageTraining:
    """These settings are the `train` section of a neural language model."""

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
    """These settings are `lm.gpt`: the GPT's design, its size preset, and how it is trained."""

    preset: str
    stride: Count
    score_stride: Annotated[float, Bounds(gt=0, le=1)]
    init: Annotated[UserPath, Affects.TOKENIZER]
    init_rate: Annotated[Positive, only_if("lm.gpt.init")]
    train: LanguageTraining
