"""What a translator's config.json says. Reading it needs no torch."""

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
from tamis.text.languages import UNKNOWN_LANGUAGE
from tamis.tokens.imported import load_tokenizer
from tamis.tokens.tokenizer import TOKENIZER, Tokenizer
from tamis.translation.inference.stand_ins import count_name
from tamis.translation.native.imported import imported_fields, read_imported_tokenizer

FORMAT_VERSION = 4
# With fewer examples of a form of the plural, a model can only have learned those very ones.
MIN_FORM_EXAMPLES = 10


@dataclass(frozen=True)
class ModelConfig:
    src: str
    tgt: str
    vocab_size: int
    shape: Shape
    max_source_tokens: int  # longer input is translated in parts
    target_tokens_per_source_token: float
    domains: Sequence[str]
    search: SearchSettings | None = None  # that it was scored with
    stand_ins: Sequence[str] = ()  # the kinds that it has learned
    # How many training pairs had each further form of the plural, by a number that takes the form.
    plural_forms: Mapping[str, int] = field(default_factory=dict)

    def shown_count(self, count: float | None) -> float | None:
        """Return the count if the model has ever been shown it, and otherwise None."""
        return count if count is not None and count_name(count) in self.plural_forms else None

    def knows_form(self, count: float) -> bool:
        return self.plural_forms.get(count_name(count), 0) >= MIN_FORM_EXAMPLES

    def check_domain(self, domain: str | None) -> None:
        if domain and domain not in (known := self.domains):
            offer = f"It knows {', '.join(known)}" if known else "It was trained without domains"
            raise UserError(f"The model has no domain {domain}. {offer}.")

    def goes(self, src: str, tgt: str) -> bool:
        """Say whether the model translates this way. A public model may not name its languages."""
        from tamis.text.language_labels import same_language

        if self.shape.is_imported and self.domains and self.tgt == UNKNOWN_LANGUAGE:
            return False  # it lists its target languages, and was read for one that it lacks
        sides = (self.src, src), (self.tgt, tgt)
        return all(own == UNKNOWN_LANGUAGE or same_language(own, wanted) for own, wanted in sides)

    def target_language(self, domain: str | None) -> str:
        """Return the language of a translation. A public model's domains are its languages."""
        if not (domain and self.shape.is_imported):
            return self.tgt
        from tamis.text.language_labels import single_language

        return single_language(domain) or self.tgt

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        search = fields.get("search") and SearchSettings(**fields["search"])
        if search and not (
            1 <= index(search.beam) <= MAX_BEAM
            and min(search.length_penalty, search.max_gap or 0) >= 0
            and search.precision in get_args(Precision)
        ):
            raise ValueError
        return cls(**{**fields, "shape": Shape(**fields["shape"]), "search": search})


def read_config(folder: Path, tgt: str | None = None) -> ModelConfig:
    """`tgt` chooses among the target languages of a public model that has several."""
    with reading(folder / CONFIG):
        if is_imported(folder):
            fields = imported_fields(folder, tgt)
        else:
            fields = read_versioned(folder, FORMAT_VERSION)
        if "kind" in fields:
            raise UserError(f"{folder} has a language model. Use it with `tamis generate`.")
        fields["shape"].setdefault("architecture", "rotary")  # format 1 knew no other
        return ModelConfig.from_dict(fields)


def read_tokenizer(folder: Path, config: ModelConfig) -> Tokenizer:
    if is_imported(folder):
        return read_imported_tokenizer(folder, config.tgt)
    with reading(folder / TOKENIZER):
        tokenizer = load_tokenizer((folder / TOKENIZER).read_bytes())
        if len(tokenizer) != config.vocab_size:
            raise ValueError
        return tokenizer
