"""Read the config.json and the tokenizer of a translator's folder. This needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import index
from pathlib import Path
from typing import Any, Self, get_args

from tamis.common.settings import Precision
from tamis.decoding.settings import MAX_BEAM, SearchSettings
from tamis.errors import UserError
from tamis.models.folder import CONFIG, is_imported, read_versioned, reading
from tamis.models.settings import Shape
from tamis.tokens.imported import VOCABULARY, bundled, load_tokenizer
from tamis.tokens.tokenizer import TOKENIZER, Tokenizer
from tamis.translation.model import ModelFacts
from tamis.translation.native.imported import imported_fields, read_imported_tokenizer

FORMAT_VERSION = 4


@dataclass(frozen=True)
class ModelConfig:
    """A config has a translator's direction, shape and limits, as its config.json stores them."""

    src: str
    tgt: str
    vocab_size: int
    shape: Shape
    max_source_tokens: int  # longer input is translated in parts
    target_tokens_per_source_token: float  # in its corpus; this bounds a translation's length
    domains: Sequence[str]
    search: SearchSettings | None = None  # the search that it was scored with
    stand_ins: Sequence[str] = ()  # as in `ModelFacts`
    plural_forms: Mapping[str, int] = field(default_factory=dict)  # as in `ModelFacts`

    @property
    def facts(self) -> ModelFacts:
        """These are the parts of the config that every kind of model has."""
        return ModelFacts(
            src=self.src,
            tgt=self.tgt,
            max_source_tokens=self.max_source_tokens,
            domains=self.domains,
            domains_are_languages=self.shape.design.domains_are_languages,
            search=self.search,
            stand_ins=self.stand_ins,
            plural_forms=self.plural_forms,
        )

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """Return the config with these stored fields. Raise ValueError if its search is invalid."""
        search = fields.get("search") and SearchSettings(**fields["search"])
        if search and not _is_valid(search):
            raise ValueError
        return cls(**{**fields, "shape": Shape(**fields["shape"]), "search": search})


def _is_valid(search: SearchSettings) -> bool:
    """Say whether stored search settings are within their bounds.

    `operator.index` raises a `TypeError` if a count is not an integer.
    """
    return (
        1 <= index(search.beam) <= MAX_BEAM
        and index(search.sample_top_k) >= 1
        and min(search.length_penalty, search.max_gap or 0) >= 0
        and min(search.uncopied_cost, search.piece_reward) >= 0
        and search.precision in get_args(Precision)
    )


def read_config(folder: Path, tgt: str | None = None) -> ModelConfig:
    """Return the config of a model that Tamis trained, or of a public Marian model.

    `tgt` chooses among the target languages of a public model that has several.
    """
    with reading(folder / CONFIG):
        if is_imported(folder):
            fields = imported_fields(folder, tgt)
        else:
            fields = read_versioned(folder, FORMAT_VERSION)
        if "kind" in fields:  # only a language model's config has this field
            raise UserError(f"{folder} has a language model. Use it with `tamis generate`.")
        fields["shape"].setdefault("architecture", "rotary")  # the only one in format version 1
        return ModelConfig.from_dict(fields)


def read_tokenizer(folder: Path, config: ModelConfig) -> Tokenizer:
    """Return a model's tokenizer. It counts as damaged if its size differs from the config's."""
    if is_imported(folder):
        return read_imported_tokenizer(folder, config.tgt)
    with reading(folder / TOKENIZER):
        tokenizer = load_tokenizer((folder / TOKENIZER).read_bytes())
        if len(tokenizer) != config.vocab_size:
            raise ValueError
        return tokenizer


def read_tokenizer_file(path: Path, tgt: str) -> Tokenizer:
    """Read a run's tokenizer.model, or a public model's vocabulary with the files beside it."""
    with reading(path):
        if path.name == VOCABULARY and is_imported(path.parent):
            return load_tokenizer(bundled(path.parent, tgt))
        return load_tokenizer(path.read_bytes())
