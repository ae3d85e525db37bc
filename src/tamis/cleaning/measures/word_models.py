"""These measures use n-gram models of words to score fluency, and nearness to a domain.

A model finds a sentence that it was trained on likely, however garbled the sentence is. So the
sentences are split into two halves by a hash, and each half is scored by models that were trained
on the other half.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import polars as pl
from scipy.special import expit

from tamis.cleaning.measure import Context, Measure, Rule
from tamis.cleaning.noise import misorder
from tamis.common.settings import Share, only_if
from tamis.corpus.archives import texts_in
from tamis.errors import UserError
from tamis.models.ngram import Floats, NGram, Stream
from tamis.models.smoothing import Counts
from tamis.text.characters import checksums
from tamis.text.keys import sentence_key
from tamis.text.languages import UNSPACED_LETTERS
from tamis.text.tidying import tidy

# Each punctuation mark is a token too, since the place of a full stop says much about word order.
WORD = rf"[{UNSPACED_LETTERS}]|[\w--{UNSPACED_LETTERS}]+|\S"
# These are the ids of an unknown word and of a sentence's end. The words' ids follow them.
UNKNOWN, END = 0, 1
MIN_DOMAIN_SENTENCES = 20
# This is added to a sentence's length when its score is taken per word. Otherwise short sentences
# would get the highest and the lowest scores by chance.
PRIOR_WORDS = 10


@dataclass(frozen=True)
class Vocabulary:
    """A vocabulary gives ids to the words that an n-gram model knows."""

    words: pl.Series
    lowercase: bool

    @classmethod
    def of(cls, sentences: pl.Series, lowercase: bool) -> Self:
        """Return a vocabulary of the words that occur at least twice.

        The other words become `UNKNOWN`, from which a model learns how likely an unknown word is.
        """
        counts = _words(sentences, lowercase).explode(empty_as_null=False).value_counts(name="n")
        return cls(counts.filter(pl.col("n") > 1).to_series().sort(), lowercase)

    @property
    def size(self) -> int:
        """Return the number of ids, with `UNKNOWN` and `END`."""
        return END + 1 + len(self.words)

    def stream(self, sentences: pl.Series) -> Stream:
        """Return the ids of all the sentences' words as one stream, with `END` after each."""
        words = _words(sentences, self.lowercase)
        lengths = words.list.len().to_numpy().astype(np.int64)
        numbers = pl.int_range(END + 1, self.size, eager=True)
        every_word = words.explode(empty_as_null=False)
        ids = every_word.replace_strict(self.words, numbers, default=UNKNOWN)
        ended = np.insert(ids.to_numpy().astype(np.int64), np.cumsum(lengths), END)
        return Stream.joined(ended, lengths + 1, marker=self.size)

    def model(self, sentences: pl.Series, order: int) -> NGram:
        """Fit a Kneser-Ney model of this order to the sentences."""
        return Counts(self.stream(sentences), self.size, order).kneser_ney()


def _words(sentences: pl.Series, lowercase: bool) -> pl.Series:
    """Return the list of each sentence's words and signs."""
    if lowercase:
        sentences = sentences.str.to_lowercase()
    return sentences.str.extract_all(WORD)


def _halves(sentences: pl.Series) -> np.ndarray:
    """Return the half, 0 or 1, that each sentence belongs to. Copies are in the same half."""
    keys = sentences.alias("text").to_frame().select(sentence_key("text"))
    return checksums(keys.to_series()) % 2


@dataclass(frozen=True)
class ModelPair:
    """A model pair scores a sentence by how much likelier one model finds it than another."""

    side: str
    vocabulary: Vocabulary
    models: list[tuple[NGram, NGram]]  # There are two models for each half of the sentences.

    def log_ratios(self, pairs: pl.DataFrame) -> tuple[Floats, Floats]:
        """Return each sentence's log-likelihood ratio, and its number of words, counting `END`."""
        sentences = pairs[self.side]
        halves = _halves(sentences)
        ratios = np.zeros(pairs.height)
        lengths = np.ones(pairs.height)
        for half, (first, second) in enumerate(self.models):
            rows = halves == half
            if rows.any():
                stream = self.vocabulary.stream(sentences.filter(rows))
                # This is the index of the sentence that each scored word is in.
                owners = (np.cumsum(stream.depth == 0) - 1)[stream.is_scored]
                ratios[rows] = np.bincount(owners, first.score(stream) - second.score(stream))
                lengths[rows] = np.bincount(owners)
        return ratios, lengths


def _other_halves(sample: pl.Series) -> list[pl.Series]:
    """Return the training text for halves 0 and 1: the distinct sentences of the other half."""
    sample = sample.unique(maintain_order=True)
    return [sample.filter(_halves(sample) != half) for half in (0, 1)]


def learn_fluency(context: Context) -> ModelPair | None:
    """Fit one model to a side's sentences, and another to the same with their words shuffled.

    Return None if `score.fluency` is off, or if there are too few pairs.
    """
    if not context.settings.fluency:
        return None
    if context.sample["src"].n_unique() < context.settings.min_pairs:
        context.tell("The fluency rule is skipped: there are fewer pairs than score.min_pairs.")
        return None
    sample = context.sample[context.side]
    order = context.settings.ngram_order
    vocabulary = Vocabulary.of(sample, lowercase=False)
    random = np.random.default_rng(context.seed)
    models = []
    for learned in _other_halves(sample):
        garbled = pl.Series([misorder(text, random) for text in learned], dtype=pl.String)
        models.append((vocabulary.model(learned, order), vocabulary.model(garbled, order)))
    return ModelPair(context.side, vocabulary, models)


def fluency(pairs: pl.DataFrame, models: ModelPair) -> pl.Series:
    """Return the probability that each sentence's words are in their order, and not shuffled."""
    log_ratios, _ = models.log_ratios(pairs)
    return pl.Series(expit(log_ratios), dtype=pl.Float32)


def learn_domain(context: Context) -> ModelPair | None:
    """Fit one model to the in-domain text, and another to an equally long sample of the corpus.

    This is the method of Moore and Lewis (2010). Return None if there is no in-domain text.
    """
    in_domain = context.in_domain
    if in_domain is None:
        return None
    side = context.settings.in_domain_side
    order = context.settings.ngram_order
    vocabulary = Vocabulary.of(in_domain, lowercase=True)
    domain = vocabulary.model(in_domain, order)
    characters = in_domain.str.len_chars().sum()
    models = []
    for half in _other_halves(context.sample[side]):
        drawn = half.sample(fraction=1.0, shuffle=True, seed=context.seed)
        general_text = drawn.filter(drawn.str.len_chars().cum_sum() <= characters)
        models.append((domain, vocabulary.model(general_text, order)))
    return ModelPair(side, vocabulary, models)


def nearness(pairs: pl.DataFrame, models: ModelPair) -> pl.Series:
    """Return how much more each sentence is like the domain than the corpus, in nats per word."""
    ratios, lengths = models.log_ratios(pairs)
    return pl.Series(ratios / (lengths + PRIOR_WORDS), dtype=pl.Float32)


NEARNESS = Measure("nearness", nearness, learn_domain)
WORD_ORDER = Measure("fluency", fluency, learn_fluency, by_side=True)
MinFluency = Annotated[Share, only_if("score.fluency")]
FLUENCY = Rule(
    "fluency", rank=190, measure=WORD_ORDER, setting="min_fluency", kind=MinFluency, held_out=0.05
)


def read_in_domain(path: Path, most: int, seed: int) -> pl.Series:
    """Return a sample of up to `most` lines of the in-domain text. Raise if it has too few."""
    lines = [tidy(line) for file in texts_in(path) for line in file.lines()]
    sentences = pl.Series([line for line in lines if line], dtype=pl.String)
    if len(sentences) < MIN_DOMAIN_SENTENCES:
        raise UserError(
            f"{path} has {len(sentences)} lines of text, and a domain is learned from at least "
            f"{MIN_DOMAIN_SENTENCES}. Give score.in_domain more, with one sentence a line."
        )
    return sentences.sample(most, seed=seed) if len(sentences) > most else sentences
