"""This is the interface of all translation models: text in, candidates or likelihoods out.

A new kind of model is one module with a `TranslationModel` and a `ModelKind`, and one line in
`translation/loading.py`. Scoring, teachers, `tamis translate` and the API then work with it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.common.settings import DeviceName
from tamis.decoding.settings import SearchSettings
from tamis.errors import UserError
from tamis.text.languages import UNKNOWN_LANGUAGE
from tamis.translation.inference.glossary import NO_TERMS, Glossary
from tamis.translation.vocabulary import CharacterVocabulary, Vocabulary

# A function of this type is called with the share of the work that is done, from 0 to 1.
OnProgress = Callable[[float], None]


def ignore_progress(_: float) -> None:
    """Do nothing. This is the default for callers that show no progress."""


class Steering(NamedTuple):
    """This says what a translation must have, on a second try."""

    phrases: tuple[str, ...]  # it has each of these, as often as it is listed
    guide: str  # the first try, which it should otherwise stay close to


@dataclass(frozen=True)
class Request:
    """A request is one text to translate, with all the options for translating it."""

    text: str
    search: SearchSettings
    domain: str | None = None
    # This asks for one plural form, in a language that has more than two. It is a number that takes
    # the wanted form, such as 5 for the Polish "plików".
    form_count: float | None = None
    glossary: Glossary = NO_TERMS
    n_best: int = 1  # how many translations are wanted
    # With a seed, the translations are sampled instead of found by beam search. The seed is a
    # tuple, since the line's number and the sentence's number are appended to the user's seed.
    seed: tuple[int, ...] = ()
    steering: Steering | None = None  # only a model that `can_steer` follows this


class Candidate(NamedTuple):
    """A candidate is one translation that a model offers for a request."""

    text: str
    log_probability: float  # NaN if the model gives none
    tokens: int  # how many the model wrote, counting the end of the sentence
    score: float  # by which candidates are ranked, the highest first
    was_stopped: bool = False  # it reached the length limit before the model ended it


class Likelihood(NamedTuple):
    """A likelihood says how probable a model finds a given translation."""

    nats: float  # the negative logarithm of its probability
    tokens: int  # of the translation, counting the end of the sentence


@dataclass(frozen=True)
class ModelFacts:
    """These are a model's direction, domains and limits. They can be read without its weights."""

    src: str
    tgt: str
    max_source_tokens: int  # a longer sentence is translated in parts
    domains: Sequence[str] = ()
    domains_are_languages: bool = False  # each domain then names a target language
    search: SearchSettings | None = None  # the search that it was scored with, if it stores one
    # A stand-in is a reserved token that replaces a span such as `%s` or `<b>`. These are the kinds
    # of stand-ins, "values" and "tags", that the model has learned to copy.
    stand_ins: Sequence[str] = ()
    # This counts the training pairs of each plural form beyond the first two. The key is a number
    # that takes the form, such as "5".
    plural_forms: Mapping[str, int] = field(default_factory=dict)

    def translates(self, src: str, tgt: str) -> bool:
        """Say whether the model translates `src` to `tgt`.

        If the model's source or target language is unknown, it is taken to match.
        """
        from tamis.text.language_labels import same_language

        if self.domains_are_languages and self.domains and self.tgt == UNKNOWN_LANGUAGE:
            return False  # this multilingual model lacks the target language that was asked for
        reads_src = self.src == UNKNOWN_LANGUAGE or same_language(self.src, src)
        return reads_src and (self.tgt == UNKNOWN_LANGUAGE or same_language(self.tgt, tgt))

    def target_language(self, domain: str | None) -> str:
        """Return the language that the model writes for a request with this domain."""
        if not (domain and self.domains_are_languages):
            return self.tgt
        from tamis.text.language_labels import single_language

        return single_language(domain) or self.tgt

    def check_domain(self, domain: str | None) -> None:
        """Refuse a domain that the model was not trained with."""
        if domain and domain not in self.domains:
            known = ", ".join(self.domains)
            offer = f"It knows {known}" if known else "It was trained without domains"
            raise UserError(f"The model has no domain {domain}. {offer}.")

    def known_domain(self, domain: str | None) -> str | None:
        """Return the domain if the model was trained with it, and otherwise None."""
        return domain if domain in self.domains else None


class TranslationModel(ABC):
    """A translation model translates single sentences, exactly as they are given.

    `translation/inference/` does the rest for every kind of model. It cuts lines into sentences,
    protects placeholders and numbers, and applies the glossary. A model that gives no `vocabulary`
    is taken to have one token for each character.
    """

    # A model that follows `Request.steering` sets this to True. If any other model loses a
    # placeholder, the placeholder is inserted into its translation.
    can_steer = False
    # This is a serialized `Lexicon`, if the model has one. Warnings about prose need it.
    lexicon: bytes | None = None

    def __init__(self, facts: ModelFacts, vocabulary: Vocabulary | None = None) -> None:
        self.facts = facts
        self.vocabulary = vocabulary or CharacterVocabulary()

    @abstractmethod
    def generate(
        self, requests: Sequence[Request], on_progress: OnProgress = ignore_progress
    ) -> list[list[Candidate]]:
        """Return from one to `n_best` candidates for each request, the best first.

        For a request with a seed, return exactly `n_best` samples.
        """

    @abstractmethod
    def score(self, requests: Sequence[Request], targets: Sequence[str]) -> list[Likelihood]:
        """Return how probable each target is as the translation of its request."""

    def attend(
        self, requests: Sequence[Request], targets: Sequence[str]
    ) -> Sequence[NDArray[np.float32] | None]:
        """Return how much each character of a target depends on each character of its source.

        Each table is [target, source]. A model that cannot tell gives None, and tags are then
        placed by spelling and position alone.
        """
        return [None] * len(requests)

    def count_parameters(self) -> int | None:
        """Return the number of the model's weights, if that is known."""
        return None


class ModelKind(ABC):
    """A model kind recognises and loads the model folders of one format."""

    @abstractmethod
    def recognises(self, folder: Path) -> bool:
        """Say whether the folder holds a model of this kind."""

    @abstractmethod
    def load(
        self, folders: Sequence[Path], device: DeviceName, tgt: str | None
    ) -> TranslationModel:
        """Load one folder, or several as an ensemble.

        `tgt` chooses the target language of a model that has several.
        """

    def read_facts(self, folder: Path, tgt: str | None) -> ModelFacts:
        """Return the model's facts. Override this to avoid loading a large model's weights."""
        return self.load([folder], "cpu", tgt).facts

    def file_names(self, folder: Path) -> Sequence[str]:
        """Return the names of the files that the model is loaded from, for DVC to watch."""
        return sorted(path.name for path in folder.iterdir() if path.is_file())
